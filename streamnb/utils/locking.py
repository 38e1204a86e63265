"""One lock for each model, so that threads may share it.

Kernels release the GIL and check no bounds, so two at once on the same counts can crash the
interpreter. A public method takes the lock, and a private one expects its caller to hold it.
"""

import copy
import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, Self, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class Guarded:
    """Has a re-entrant `_lock`. A copy or a pickle is taken under it, and gets a new one."""

    __slots__ = ("_lock",)  # not in `vars`, so that it is never copied

    _wraps: ClassVar[str] = ""
    """The attribute that holds a wrapped model. Users can reach both, so both have one lock."""

    @property
    def lock(self) -> threading.RLock:
        """The model's lock. Hold it to keep other threads out for several calls."""
        return self._lock

    def share_lock(self, wrapper: "Guarded") -> None:
        """Take the lock of a `wrapper` that will hold this model.

        No other thread may have the model yet.
        """
        self._lock = wrapper.lock

    def _set_lock(self) -> None:
        """For `__init__`, once any wrapped model is in place."""
        wrapped = vars(self).get(self._wraps)
        self._lock = wrapped.lock if isinstance(wrapped, Guarded) else threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """A copy, since pickle reads it after the lock is released."""
        return self._copied_state({})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._set_lock()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Without this, the state would be copied twice."""
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__(self._copied_state(memo))
        return twin

    def _copied_state(self, memo: dict[int, Any]) -> dict[str, Any]:
        with self._lock:
            return copy.deepcopy(vars(self), memo)


def locked(method: F) -> F:
    """Hold the model's lock for the whole call. It goes below `@property`.

    On a path where a further call costs too much, write `with self._lock:` instead.
    """

    @functools.wraps(method)
    def holding_the_lock(self: Guarded, /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return method(self, *args, **kwargs)

    return cast(F, holding_the_lock)


@contextmanager
def all_locked(*models: object) -> Iterator[None]:
    """Hold the locks of those that have one. Every thread takes them in the same order.

    The caller must not already hold only some of them.
    """
    with ExitStack() as stack:
        for lock in sorted((m.lock for m in models if isinstance(m, Guarded)), key=id):
            stack.enter_context(lock)
        yield
