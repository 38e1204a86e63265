"""The Kafka worker: one session after another, until it is told to stop."""

import logging
import random
import time
import uuid
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from streamnb.engine.decoder import Decoder
from streamnb.engine.scoring import Extras, warm_up
from streamnb.engine.store import named_log
from streamnb.errors import BrokerError, SetupError
from streamnb.kafka import topics, wire
from streamnb.kafka.app import App
from streamnb.kafka.client import OutOfRangeError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.member import Member
from streamnb.kafka.reader import Reader
from streamnb.kafka.stop import Stop
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import MinRisk, model_and_costs
from streamnb.service.config import Request
from streamnb.service.follower import JournalFollower
from streamnb.service.monitoring.status import Status
from streamnb.service.restore import starting_point
from streamnb.service.settings import Settings
from streamnb.service.worker.context import Context
from streamnb.service.worker.enrolment import Enrolment, ReconfiguredError
from streamnb.service.worker.gate import Gate
from streamnb.service.worker.pipeline import BatchError
from streamnb.service.worker.session import Session
from streamnb.service.worker.snapshotter import Snapshotter
from streamnb.service.worker.state import StaleStateError, State, default_root, open_state
from streamnb.service.worker.writer import Writer
from streamnb.utils import templates

log = logging.getLogger("streamnb")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0  # seconds between sessions


def serve(model: AnyModel | MinRisk | None, app: App, settings: Settings | None = None) -> None:
    """Score an app's messages and learn from its labels, exactly once, until SIGTERM or Ctrl-C.

    The app keeps its model and its settings on the broker. Any setting that is given here, other
    than a default, changes that setting for the whole app.

    Parameters
    ----------
    model
        The model that a new app starts from. This object itself learns nothing. Later workers may
        give `None`. A `MinRisk` adds its decision to each prediction.
    app
        The app's name, topics and cluster.
    settings
        The worker's settings. The default is `Settings()`.

    Raises
    ------
    BrokerError
        If the cluster cannot be reached at the start. Later faults are logged and retried.
    SetupError
        If an operator must act before the worker can go on.
    """
    Worker(model, app, settings or Settings()).run()


def compile_kernels() -> None:
    """Fill the cache with all that a worker may need on either client, besides its model's."""
    wire.compile_kernels()
    named_log.compile_kernels()
    templates.compile_kernels()


class Worker:
    """The settings that are `named` change the app's even where they are at their defaults."""

    def __init__(
        self, model: AnyModel | MinRisk | None, app: App, settings: Settings,
        named: Collection[str] = (),
    ) -> None:  # fmt: skip
        if settings.schema_registry is None and (url := app.options.get("schema.registry.url")):
            settings = replace(settings, schema_registry=str(url))
        self.status, self.stop, self._settings = Status(), Stop(), settings
        base, costs = (None, None) if model is None else model_and_costs(model)
        if base:
            Decoder(settings.layout, base)  # which refuses a layout that the model cannot read
        self._request = Request(app, base, costs, settings, named)
        self._snapshotter = Snapshotter(self.status)
        self._writer_id = f"{app.name}-{uuid.uuid4().hex}"
        self._n_writers = 0
        self._has_connected = self._is_connected = False

    def run(self) -> None:
        with ExitStack() as stack:
            stack.enter_context(self.stop.on_signals())
            if self._settings.metrics_port is not None:
                from streamnb.service.monitoring.metrics import endpoints

                host, port = self._settings.metrics_host, self._settings.metrics_port
                stack.enter_context(endpoints(self.status, host, port))
            named_log.compile_kernels()  # a cluster compiles those that its client needs
            self._until_stopped()
        log.info("stopped: %s", self.status)

    def _until_stopped(self) -> None:
        pause, status = _FIRST_PAUSE, self.status
        while not self.stop.requested:
            try:
                self._session()
                return
            except ReconfiguredError as change:
                status.ready = False
                log.info("%s", change)
            except (BrokerError, StaleStateError, BatchError, OutOfRangeError) as error:
                is_trimmed = isinstance(error, OutOfRangeError)  # a new session tells for sure
                if not (self._has_connected or is_trimmed or self.stop.requested):
                    raise
                pause = min(2 * pause, _LONGEST_PAUSE) if status.setbacks else _FIRST_PAUSE
                status.ready, status.setbacks = False, status.setbacks + 1
                status.alive_at = min(status.alive_at, time.monotonic())
                if not self._is_connected:  # then a restart would not help
                    status.is_blocked = False
                    status.note_progress(is_sure=True)
                if not self.stop.requested:
                    status.recoveries += 1
                    cause = "records were deleted while they were read" if is_trimmed else error
                    log.warning("%s; trying again in %.1f s", cause, pause)
                    self.stop.sleep(pause * random.uniform(0.8, 1.0))

    def _session(self) -> None:
        self._is_connected = False
        with Cluster(self._request.app, self.stop) as cluster:
            self._is_connected = True
            app = Enrolment(cluster, self._request, is_first=not self._has_connected)
            self._has_connected = True
            header, model = app.config.header, app.config.empty_model()
            name = self._next_transactional_id(cluster)
            writer = Writer(cluster, app.topics, header, name, model.largest_lesson)
            root = Path(app.settings.state_dir or default_root()) / app.config.app
            identity = f"{[app.topics[r].id for r in topics.ALIGNED]} {header.fingerprint.hex()}"
            reading = f"{app.settings.layout} {model.facts}{' framed' if app.registry else ''}"
            with open_state(root, identity, reading) as state:
                context = self._context(cluster, app, state)
                Session(context, writer, self._snapshotter, self.status).run()

    def _next_transactional_id(self, cluster: Cluster) -> str:
        """End what the last session left open, and go on under another name.

        If a broker lost one of that transaction's markers, the name's next would stand in.
        """
        if self._n_writers:
            cluster.producer(f"{self._writer_id}-{self._n_writers}")
        self._n_writers += 1
        return f"{self._writer_id}-{self._n_writers}"

    def _context(self, cluster: Cluster, app: Enrolment, state: State) -> Context:
        """The request is published only once the model has proved to take its settings."""
        found, config, journal = app.topics, app.config, app.topics["journal"]
        model, offsets = start = starting_point(
            cluster, journal, app.snapshots, config, self._request.model, state.restore()
        )
        app.publish(start, self._writer_id)
        self._request = replace(self._request, is_granted=True)
        _grow(cluster, found)
        extras = Extras(config.costs_for(model), app.settings.reasons)
        warm_up(model, extras)  # before joining, as the group would not wait for it
        follower = JournalFollower(Reader(cluster), journal, config.header, model, offsets)
        member = Member(cluster, [found["messages"], found["labels"]])
        return Context(
            cluster, found, member, Reader(cluster), follower, app.snapshots, state,
            config, app.settings, extras, self._writer_id, Gate(app.registry),
        )  # fmt: skip


def _grow(cluster: Cluster, found: dict[str, topics.Topic]) -> None:
    try:
        if topics.grow(cluster, found):
            n = found["messages"].n_partitions
            raise ReconfiguredError(f"the labels topic and the journal now have {n} partitions too")
    except SetupError as error:
        log.warning("%s; allow Alter on that topic", error)
