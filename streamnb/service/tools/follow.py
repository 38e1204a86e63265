"""A read-only model that keeps up with an app, in a thread of the caller's process."""

import logging
import os
import threading
import time
import weakref
from concurrent.futures import Future
from typing import Any, NoReturn, Self

from river import base

from streamnb.errors import BrokerError, InputError, StreamnbError
from streamnb.kafka.app import App
from streamnb.kafka.client import OutOfRangeError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import despite_trims
from streamnb.kafka.stop import Stop
from streamnb.service.tools.replica import Replica

log = logging.getLogger("streamnb")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0  # seconds between connections
_PASSED_ON = {
    *("predict_many", "predict_proba_many", "joint_log_likelihood", "joint_log_likelihood_many"),
    *("debug_one", "classes", "class_counts", "n_lessons", "to_bytes", "digest", "save"),
}


def follow(app: App) -> "FollowedModel":
    """The app's model, read-only, which goes on to take each lesson as the workers commit it.

    It holds all that is committed when this returns. It joins no group, so there can be any number.
    Raises `BrokerError` if the cluster cannot be reached now, and `SetupError` if no worker has
    served the app. Later faults are only logged and retried, while the model's `age` grows.
    """
    return FollowedModel(app)


class Following:
    """The thread, and its latest `replica`. Each serves until the next has caught up."""

    def __init__(self, app: App, stop: Stop | None = None) -> None:
        self._app, self.stop, self.pid = app, stop or Stop(), os.getpid()
        self._started: Future[None] = Future()
        self._reusable: Replica | None = None
        self._pause = _FIRST_PAUSE
        self.replica: Replica
        self._thread = threading.Thread(target=self._run, name="streamnb-follow", daemon=True)
        self._thread.start()
        try:
            self._started.result()
        except KeyboardInterrupt:
            self.stop.request()
            raise

    @property
    def age(self) -> float:
        return time.monotonic() - self.replica.current_at

    def close(self) -> None:
        self.stop.request()
        self._thread.join()

    def _run(self) -> None:
        while not (self.stop.requested and self._started.done()):
            try:
                despite_trims(self._connection)
            except Exception as error:
                if not self._started.done():
                    self._started.set_exception(error)
                    return
                self._recover(error)

    def _connection(self) -> None:
        with Cluster(self._app, self.stop) as cluster:
            earlier, self._reusable = self._reusable, None  # one that fails now is half moved on
            replica = Replica(cluster, earlier=earlier)
            if self.stop.requested and self._started.done():
                return
            replica.model.warm_up()
            self.replica, self._pause = replica, _FIRST_PAUSE
            if not self._started.done():
                self._started.set_result(None)
            try:
                replica.keep_up()
            except (BrokerError, OutOfRangeError):
                self._reusable = replica
                raise
            self._reusable = None if replica.has_strayed else replica

    def _recover(self, error: Exception) -> None:
        if not self.stop.requested:
            log.warning(
                "%s; the model is %.0f s old, and tries again in %.1f s", error, self.age,
                self._pause, exc_info=not isinstance(error, StreamnbError),
            )  # fmt: skip
            self.stop.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)


class FollowedModel(base.Classifier):
    """What `follow` gives: a model's methods for predicting, explaining and saving.

    Threads may share it. In a forked process it loads the model again when it is first used.
    """

    def __init__(self, app: App) -> None:
        self.app, self._lock = app, threading.Lock()
        self._start()

    @property
    def age(self) -> float:
        """It holds every lesson that was committed over this many seconds ago: as a rule, 1."""
        return self._own.age

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        return self._own.replica.model.predict_proba_one(x)

    def learn_one(self, x: Any, y: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            f"a followed model is read-only: send the label to the labels topic of {self.app.name}"
        )

    def close(self) -> None:
        """Stop following. It still answers, as it now stands."""
        self._following.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        if name not in _PASSED_ON:
            raise AttributeError(f"a followed model has no attribute {name!r}")
        return getattr(self._own.replica.model, name)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a followed model cannot be copied or pickled: call `follow` there too")

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _own(self) -> Following:
        """A fork has no thread, and its model would never change."""
        if self._following.pid != os.getpid() and not self._following.stop.requested:
            with self._lock:
                if self._following.pid != os.getpid():
                    self._start()
        return self._following

    def _start(self) -> None:
        self._following = Following(self.app)
        weakref.finalize(self, self._following.stop.request)
