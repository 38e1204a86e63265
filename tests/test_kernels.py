"""How kernels are compiled, kept and called."""

import ast
import os
import pkgutil
import pty
import shutil
import subprocess
import sys
from importlib import import_module
from inspect import getsource, ismodule

import pytest

import streamnb
from tests.support import REPO

FILES = {
    "unrelated": "",
    "constants": "ONE = 1",
    "callee": """
from streamnb.constants import (
    ONE,
)
from streamnb.utils.kernel import inner
@inner
def callee():
    return ONE + 10
""",
    "caller": """
from streamnb import callee
from streamnb.utils.kernel import kernel
@kernel
def caller():
    return callee.callee()
""",
}
PROGRAM = "from streamnb.caller import caller; print(caller(), len(caller.stats.cache_hits))"


@pytest.fixture
def result_and_hits(tmp_path):
    """Writes files into a copy of the package, and runs a program there."""
    package = tmp_path / "streamnb"
    shutil.copytree(REPO / "streamnb", package, ignore=shutil.ignore_patterns("__pycache__"))
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(program=PROGRAM, **files):
        for name, source in files.items():
            (package / f"{name}.py").write_text(source)
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=env).split()

    return run


def test_a_change_in_another_file_is_compiled(result_and_hits):
    assert result_and_hits(**FILES) == [b"11", b"0"]
    assert result_and_hits(unrelated="TWO = 2") == [b"11", b"1"]
    assert result_and_hits(callee=FILES["callee"].replace("10", "20")) == [b"21", b"0"]
    assert result_and_hits(constants="ONE = 2") == [b"22", b"0"]


@pytest.mark.parametrize("n_writes", [1, 2, 3])
def test_a_run_that_ends_while_it_writes_the_cache_leaves_no_old_code(result_and_hits, n_writes):
    cut_short = f"""
import os
def replace(*paths, written=[]):
    written.append(os.rename(*paths))
    if len(written) == {n_writes}:
        os._exit(0)
os.replace = replace
{PROGRAM}
"""
    assert result_and_hits(**FILES)[0] == b"11"
    assert result_and_hits(cut_short, constants="ONE = 2") == []
    assert result_and_hits()[0] == b"12"


def test_two_runs_at_once_keep_their_kernels_for_other_types_apart(result_and_hits):
    halved = "from streamnb.utils.kernel import kernel\n@kernel\ndef half(x): return x // 2"
    start = "import os, subprocess, sys; from streamnb.halved import half\n"
    overtaken = f"""{start}
def replace(*paths):
    os.replace = os.rename
    other = {start!r} + "half._cache._cache_file._load_index = dict; half(2.0)"
    os.rename(*paths)
    subprocess.check_call([sys.executable, "-c", other])
os.replace = replace
half(2)
"""
    result_and_hits(overtaken, halved=halved)
    assert result_and_hits(f"{start}print(half(7.0), half(7))") == [b"3.0", b"3"]


def test_kernels_are_imported_from_a_zip_file(tmp_path):
    packed = shutil.make_archive(tmp_path / "packed", "zip", REPO, "streamnb")
    program = "import streamnb.features.tokens as found; print(found.__file__)"
    env = os.environ | {"PYTHONPATH": packed}
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=env)
    assert said.decode().startswith(packed)


def test_a_terminal_sees_the_kernels_counted_and_a_literal_compiles_nothing_again(tmp_path):
    (tmp_path / "program.py").write_text("""
from streamnb.cli.progress import notice_compiling
from streamnb.utils.kernel import inner, kernel
@inner
def twice(n):
    return 2 * n
@kernel
def total(n):
    return twice(n) + twice(1) + twice(2)
notice_compiling()
print(total(3))
""")
    ours, theirs = pty.openpty()
    command, env = [sys.executable, tmp_path / "program.py"], os.environ | {"TERM": "xterm"}
    assert subprocess.check_output(command, env=env, stderr=theirs) == b"12\n"
    screen = os.read(ours, 100_000).decode()
    assert screen.startswith("Compiling, on this first run only")
    assert "2 kernels compiled" in screen
    assert "3 kernels" not in screen


def inner_kernels_called_by_python(source, names):
    def value(node):
        if isinstance(node, ast.Attribute) and ismodule(owner := value(node.value)):
            return vars(owner).get(node.attr)
        return names.get(node.id) if isinstance(node, ast.Name) else None

    for statement in ast.parse(source).body:
        if not hasattr(names.get(getattr(statement, "name", None)), "py_func"):
            for node in ast.walk(statement):
                if getattr(value(node), "targetoptions", {}).get("no_cpython_wrapper"):
                    yield ast.unparse(node)


def test_python_calls_no_inner_kernel():
    """It has no entry for Python, so the call would crash the process."""
    names = {"hashing": import_module("streamnb.features.hashing")}
    assert [*inner_kernels_called_by_python("def f(): hashing.seed(1)", names)] == ["hashing.seed"]
    for found in pkgutil.walk_packages(streamnb.__path__, "streamnb."):
        module = import_module(found.name)
        assert not [*inner_kernels_called_by_python(getsource(module), vars(module))], found.name
