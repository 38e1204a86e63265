"""The Kafka worker: one session after another, until it is told to stop."""

import logging
import random
import time
import uuid
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path

from streamnb.engine.decoder import Decoder
from streamnb.engine.store import named_log
from streamnb.errors import BrokerError
from streamnb.kafka import topics, wire
from streamnb.kafka.app import ROLES, App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.member import Member
from streamnb.kafka.reader import Reader
from streamnb.kafka.stop import Stop
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import MinRisk, model_and_costs
from streamnb.service import journal
from streamnb.service.follower import JournalFollower, check_header, stored_header
from streamnb.service.session import Session
from streamnb.service.settings import Settings
from streamnb.service.state import StaleStateError, default_root, open_state
from streamnb.service.status import Status
from streamnb.service.task import Context
from streamnb.service.writer import Writer
from streamnb.utils import templates

log = logging.getLogger("streamnb")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0  # seconds between sessions


def serve(model: AnyModel | MinRisk, app: App, settings: Settings | None = None) -> None:
    """Score an app's messages and learn from its labels, exactly once, until SIGTERM or Ctrl-C.

    `model` is the app's starting point, and stays as it is: give every worker the same one, on
    every start. A `MinRisk` adds its decision to each prediction; its costs may change between
    starts. Raises `BrokerError` if the cluster cannot be reached at the start, and
    `SetupError` if an operator must act.
    """
    Worker(model, app, settings or Settings()).run()


def compile_kernels() -> None:
    """Fill the cache with all that a worker may need on either client, besides its model's."""
    wire.compile_kernels()
    named_log.compile_kernels()
    templates.compile_kernels()


class Worker:
    def __init__(self, model: AnyModel | MinRisk, app: App, settings: Settings) -> None:
        self.status, self.stop = Status(), Stop()
        self._app, self._settings = app, settings
        self._base, self._costs = model_and_costs(model)
        Decoder(settings.layout, self._base)  # which refuses a layout that the model cannot read
        self._header = journal.Header.of(self._base)
        self._writer_id = f"{app.name}-{uuid.uuid4().hex}"
        self._has_connected = False

    def run(self) -> None:
        with ExitStack() as stack:
            stack.enter_context(self.stop.on_signals())
            if self._settings.metrics_port is not None:
                from streamnb.service.metrics import endpoints

                host, port = self._settings.metrics_host, self._settings.metrics_port
                stack.enter_context(endpoints(self.status, host, port))
            named_log.compile_kernels()  # a cluster compiles those that its client needs
            templates.compile_kernels()
            self._until_stopped()
        log.info("stopped: %s", self.status)

    def _until_stopped(self) -> None:
        pause = _FIRST_PAUSE
        while not self.stop.requested:
            try:
                self._session()
                return
            except (BrokerError, StaleStateError) as error:
                if not (self._has_connected or self.stop.requested):
                    raise
                pause = _FIRST_PAUSE if self.status.ready else min(2 * pause, _LONGEST_PAUSE)
                self.status.ready, self.status.alive_at = False, time.monotonic()
                if not self.stop.requested:
                    self.status.recoveries += 1
                    log.warning("%s; trying again in %.1f s", error, pause)
                    self.stop.sleep(pause * random.uniform(0.8, 1.0))

    def _session(self) -> None:
        app, settings, header = self._app, self._settings, self._header
        with Cluster(app, self.stop) as cluster:
            found = topics.ensure(cluster, ROLES)
            self._has_connected = True
            writer = Writer(cluster, found, header, self._writer_id, self._base.largest_lesson)
            reader = Reader(cluster)
            check_header(stored_header(cluster, reader, found["journal"]), header, found["journal"])
            ids = [found[role].id for role in ("messages", "labels", "journal")]
            identity = f"{ids} {header.fingerprint.hex()}"
            root = Path(settings.state_dir or default_root()) / app.name
            with open_state(root, identity, str(settings.layout)) as state:
                model, offsets = state.restore() or (deepcopy(self._base), {})
                model.warm_up()  # before joining, as the group would not wait for it
                follower = JournalFollower(
                    Reader(cluster), found["journal"], header, model, offsets
                )
                member = Member(cluster, [found["messages"], found["labels"]])
                context = Context(
                    cluster, found, member, reader, follower, state, header, settings, self._costs
                )
                Session(context, writer, self.status).run()
