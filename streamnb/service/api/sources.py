"""Where the API gets its model: from a file, or from an app that it follows."""

import logging
import time
from functools import partial
from typing import Protocol

from streamnb.engine.layout import Layout
from streamnb.engine.scoring import Extras, warm_up
from streamnb.kafka.app import App
from streamnb.models.classifier import AnyModel
from streamnb.service.api.judge import Judge
from streamnb.service.config import registry_of
from streamnb.service.settings import Settings
from streamnb.service.tools.follow import Following
from streamnb.service.tools.replica import NoAppError, Replica

log = logging.getLogger("streamnb")

FIRST_WORKER_SECONDS = 30


class Source(Protocol):
    @property
    def judge(self) -> Judge: ...

    @property
    def age(self) -> float:
        """The model lacks no lesson that is older than this many seconds."""


class Saved:
    def __init__(self, model: AnyModel, layout: Layout, extras: Extras, saved_at: float) -> None:
        self.judge, self._saved_at = Judge(model, layout, extras), saved_at
        warm_up(model, extras, lone=True)

    @property
    def age(self) -> float:
        return max(time.time() - self._saved_at, 0)


class Followed:
    """The fields' names, the costs and the schema registry are the app's, as they now stand."""

    def __init__(self, app: App, reasons: int) -> None:
        self._app, self._following, self._reasons = app, _following(app, reasons), reasons
        self._replica: Replica | None = None
        _ = self.judge  # so that settings which cannot be used end the start

    @property
    def judge(self) -> Judge:
        if (replica := self._following.replica) is not self._replica:
            config, model = replica.config, replica.model
            extras = Extras(config.costs_for(model), self._reasons)
            settings = config.settings_on(Settings())
            schemas = partial(registry_of, settings, self._app)
            self._judge = Judge(model, settings.layout, extras, schemas)
            self._replica = replica
        return self._judge

    @property
    def age(self) -> float:
        return self._following.age


def _following(app: App, reasons: int) -> Following:
    """The app's first worker may have been started at the same time."""
    deadline = None
    while True:
        try:
            return Following(app, partial(warm_up, extras=Extras(None, reasons), lone=True))
        except NoAppError:
            if not deadline:
                log.info("waiting %d s for the first worker of %s", FIRST_WORKER_SECONDS, app.name)
                deadline = time.monotonic() + FIRST_WORKER_SECONDS
            if time.monotonic() > deadline:
                raise
        time.sleep(0.5)
