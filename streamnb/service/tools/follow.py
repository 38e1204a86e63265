"""A read-only model that keeps up with an app, in a thread of the caller's process."""

import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import Any, NoReturn, Self

from river import base

from streamnb.errors import BrokerError, InputError, StreamnbError
from streamnb.kafka.app import App
from streamnb.kafka.client import OutOfRangeError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import despite_trims
from streamnb.kafka.stop import Stop
from streamnb.models.classifier import AnyModel
from streamnb.service.tools.replica import Replica
from streamnb.utils.locking import all_locked

log = logging.getLogger("streamnb")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0  # seconds between connections
_PROPERTIES = {"classes", "class_names", "class_counts", "n_lessons", "can_predict", "settings"}
_METHODS = {
    *("predict_many", "predict_proba_many", "joint_log_likelihood", "joint_log_likelihood_many"),
    *("debug_one", "as_class", "to_bytes", "digest", "save"),
}


def follow(app: App) -> "FollowedModel":
    """The app's model, read-only, which goes on to take each lesson as the workers commit it.

    It starts with every lesson that was committed before the call. It joins no consumer group, so
    any number of programs can follow one app. Faults after the start are only logged and retried,
    while the model's `age` grows.

    Parameters
    ----------
    app
        The app's name and cluster.

    Raises
    ------
    BrokerError
        If the cluster cannot be reached at the start.
    SetupError
        If no worker has served the app.
    """
    return FollowedModel(app)


class Following:
    """The thread, and its latest `replica`. Each serves until the next has caught up."""

    def __init__(
        self, app: App, warm_up: Callable[[AnyModel], None] = lambda model: model.warm_up()
    ) -> None:
        self._app, self._warm_up, self.stop, self._pause = app, warm_up, Stop(), _FIRST_PAUSE
        self._started: Future[None] = Future()
        self._has_started = False
        self.replica: Replica
        self.forget_thread()
        self.resume()
        try:
            self._started.result()
        except KeyboardInterrupt:
            self.stop.request()
            raise
        _RUNNING.add(self)

    @property
    def age(self) -> float:
        return time.monotonic() - self.replica.current_at

    def close(self) -> None:
        self.stop.request()
        if self._thread:
            self._thread.join()

    def forget_thread(self) -> None:
        """A fork has none, and starts its own if it uses the model."""
        self._thread: threading.Thread | None = None
        self._reusable: Replica | None = None
        self._starting = threading.Lock()

    def resume(self) -> Self:
        """Start the thread, unless this process has one."""
        with self._starting:
            if not self._thread:
                thread = threading.Thread(target=self._run, name="streamnb-follow", daemon=True)
                thread.start()
                self._thread = thread
        return self

    def _run(self) -> None:
        while not self.stop.requested:
            try:
                despite_trims(self._connection)
            except Exception as error:
                if not self._has_started:
                    self._started.set_exception(error)
                    return
                self._recover(error)

    def _connection(self) -> None:
        with Cluster(self._app, self.stop) as cluster:
            earlier, self._reusable = self._reusable, None  # one that fails now is half moved on
            replica = Replica(cluster, earlier=earlier)
            if self.stop.requested:
                return
            self._warm_up(replica.model)
            self.replica, self._pause = replica, _FIRST_PAUSE
            if not self._has_started:
                self._has_started = True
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


_RUNNING: weakref.WeakSet[Following] = weakref.WeakSet()
_HELD = threading.local()


def _before_fork() -> None:
    """So that the fork gets no model in the middle of a lesson."""
    _HELD.locks = ExitStack()
    _HELD.locks.enter_context(all_locked(*(each.replica.model for each in list(_RUNNING))))


def _after_fork(is_child: bool) -> None:
    _HELD.locks.close()
    for each in _RUNNING if is_child else ():
        each.forget_thread()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=partial(_after_fork, False),
        after_in_child=partial(_after_fork, True),
    )


class FollowedModel(base.Classifier):
    """What `follow` gives: a model's methods for predicting, explaining and saving.

    Threads may share it. A forked process begins to follow for itself when it first uses it.

    Parameters
    ----------
    app
        The app's name and cluster.
    """

    def __init__(self, app: App) -> None:
        self.app, self._following = app, Following(app)
        weakref.finalize(self, self._following.stop.request)

    @property
    def age(self) -> float:
        """The model lacks no lesson that is older than this many seconds. As a rule it is 1."""
        return self._following.resume().age

    @property
    def loss(self) -> dict[Any, Any] | None:
        """The app's costs, as `MinRisk` takes them."""
        return self._following.resume().replica.config.options.get("loss")

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Each class's probability, or `{}` while the model holds no lesson.

        Parameters
        ----------
        x
            A record, as the app's model takes it.
        """
        return self._following.resume().replica.model.predict_proba_one(x)

    def learn_one(self, x: Any, y: Any, **kwargs: Any) -> NoReturn:
        """This always raises `InputError`, because only the app's workers learn."""
        raise InputError(
            f"a followed model is read-only: send the label to the labels topic of {self.app.name}"
        )

    def close(self) -> None:
        """Stop following the app. The model still answers, as it now stands."""
        self._following.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return partial(self._call, name)
        if name in _PROPERTIES:
            return getattr(self._following.resume().replica.model, name)
        raise AttributeError(f"a followed model has no attribute {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a followed model cannot be copied or pickled: call `follow` there too")

    @property
    def _multiclass(self) -> bool:
        return True

    def _call(self, name: str, *arguments: Any, **settings: Any) -> Any:
        """A method that a caller keeps must not keep the model, which a new one may replace."""
        return getattr(self._following.resume().replica.model, name)(*arguments, **settings)
