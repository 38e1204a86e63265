"""How hot loops are compiled. Kernels check no bounds: validate whatever reaches them."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.types import unliteral
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Hashes = NDArray[np.uint64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

P = ParamSpec("P")
R = TypeVar("R")

_OWN_IMPORT = re.compile(r"\nfrom (streamnb[\w.]*) import (\([^)]*|.*)")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on its first call, and keep the machine code on disk."""
    return _cached(function)


def lean(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that makes no array. So it need not count references, which slows a tight loop.

    Only another such kernel may take an array that it returns: a `kernel` would free it twice.
    """
    return _cached(function, _nrt=False)


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """A `lean` kernel that only kernels may call. LLVM inlines it, which compiles sooner than
    `inlined` does, and spares the passing of many arrays."""
    return _cached(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def fused(function: Callable[P, R]) -> Callable[P, R]:
    """A `lean` kernel that may fuse × and +, so that its last bits depend on the processor."""
    return _cached(function, _nrt=False, fastmath={"contract"})


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` into the kernels that call it, which saves the cost of a call."""
    return cast(Callable[P, R], numba.njit(inline="always", error_model="numpy")(function))


def jitable(function: Callable[P, R]) -> Callable[P, R]:
    """Python calls `function` as it is, and kernels compile it."""
    return register_jitable(_nrt=False)(function)


@inlined
def prefetch(array: NDArray[Any], i: int) -> None:
    """Start to load `array[i]` into the cache, and go on without waiting for it."""
    _prefetch_at(np.int64(array.ctypes.data) + i * array.strides[0])  # type: ignore[call-arg]


@intrinsic
def _prefetch_at(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        to_read, keep_close, is_data = word(0), word(3), word(1)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), to_read, keep_close, is_data])

    return numba.void(numba.intp), emit


def _cached(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    # Else Numba compiles it once more for each literal, such as 0, that another kernel passes.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda types, named: typed([*map(unliteral, types)], named)
    with suppress(OSError, RuntimeError):  # no source, or nowhere to write: each process compiles
        digest = _source_digest(function.__module__)
        compiled.enable_caching()
        files = compiled._cache._cache_file
        # Numba watches the kernel's own file alone, but drops an index of another version unread.
        files._version += digest
        files.save = partial(_save, files)
    return cast(Callable[P, R], compiled)


def _save(files: Any, key: tuple[Any, ...], code: Any) -> None:
    """Numba numbers its files in turn, and writes the index first. So after an interruption, or
    beside another process, an entry could lead to older code, or to code for other types."""
    types_and_processor = repr(key[:2]).encode()
    name = files._data_name(int.from_bytes(hashlib.sha256(types_and_processor).digest()[:8]))
    files._save_data(name, code)
    files._save_index(files._load_index() | {key: name})


@cache
def _source_digest(module: str) -> str:
    """Of a module and all that it imports from this package: whatever its kernels may hold."""
    found: Any = sys.modules[module]
    source = found.__loader__.get_data(found.__file__).decode("latin-1")
    imported = {
        f"{parent}.{name}" if f"{parent}.{name}" in sys.modules else parent
        for parent, names in _OWN_IMPORT.findall(source)
        for name in re.findall(r"\w+", names)
    }
    digests = map(_source_digest, sorted(imported))
    return hashlib.sha256("".join([source, *digests]).encode()).hexdigest()
