"""An app's own settings, which its broker keeps, and what a starting worker asks to change."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

import msgspec

from streamnb import catalog
from streamnb.engine.decoder import Decoder
from streamnb.engine.layout import Layout
from streamnb.errors import InputError, SetupError
from streamnb.kafka.app import ROLES, App
from streamnb.models.classifier import AnyModel
from streamnb.models.risk import Costs
from streamnb.service.journal import NEW_APP, Header
from streamnb.service.settings import Settings

if TYPE_CHECKING:
    from streamnb.service.schemas.registry import Registry

# What an app keeps of `Settings`, besides the layout and the window.
_OWN = "cache_bytes", "silence", "keep_journal", "reasons", "schema_registry"
_TOPICS = {role: f"{role}_topic" for role in ROLES if role != "journal"}


class Config(msgspec.Struct, frozen=True):
    """The whole of an app's settings, or a change to them, which holds only what it changes."""

    app: str
    header: Header
    model: dict[str, Any] = {}  # settings, in place of those in the header
    options: dict[str, Any] = {}  # in place of the defaults
    journal_id: str = ""
    began: int = 0  # when the app did; 0 if its journal is older than this record
    n_partitions: int = 0  # of the inputs and the journal together
    grown_at: int = 0  # when that number last rose

    def then(self, change: "Config") -> "Config":
        """Of two workers that each began an app, the second is ignored."""
        if (change.app, change.header) != (self.app, self.header):
            return self
        grown = change if change.n_partitions > self.n_partitions else self
        return msgspec.structs.replace(
            self, model=self.model | change.model, options=self.options | change.options,
            n_partitions=grown.n_partitions, grown_at=grown.grown_at,
        )  # fmt: skip

    def runs_as(self, other: "Config | None") -> bool:
        """Whether a worker that runs by this one runs by the other too."""
        parts = "app", "header", "model", "options"
        return all(getattr(self, part) == getattr(other, part, None) for part in parts)

    def check_owner(self, app: App) -> None:
        if app.name != self.app:
            raise SetupError(
                f"{app.topic('journal')} is the journal of the app {self.app}, and a journal "
                f"belongs to one app: give --app {self.app}, or another --journal-topic"
            )

    def fitted(self, model: AnyModel) -> AnyModel:
        """The same counts, under the app's present settings."""
        return cast(AnyModel, catalog.adjusted(model, self.model))

    def empty_model(self) -> AnyModel:
        return self.fitted(catalog.from_recipe(self.header.recipe))

    def app_on(self, app: App) -> App:
        """The app with its own topics, on the cluster that `app` names."""
        named = {role: self.options.get(option) for role, option in _TOPICS.items()}
        topics = {role: name for role, name in named.items() if name}
        return replace(app, topics=topics | {"journal": app.topic("journal")})

    def settings_on(self, settings: Settings) -> Settings:
        """A worker's own settings, with the app's for those that all its workers share."""
        options = _DEFAULTS | self.options
        layout = msgspec.convert({each.name: options[each.name] for each in fields(Layout)}, Layout)
        window = timedelta(milliseconds=options["label_window"])
        own = {name: options[name] for name in _OWN}
        return replace(settings, layout=layout, label_window=window, **own)

    def decoder(self, model: AnyModel, app: App) -> Decoder:
        """What reads the app's records as its workers do.

        It asks the app's schema registry, with the credentials in `app`, for each id that is new to
        it, and raises `RegistryError` if that is away.
        """
        settings = self.settings_on(Settings())
        return Decoder(settings.layout, model, registry_of(settings, app))

    def costs_for(self, model: AnyModel) -> Costs | None:
        return Costs(loss, model.as_class) if (loss := self.options.get("loss")) else None


@dataclass(frozen=True)
class Request:
    """What a worker was started with. A setting at its default asks for nothing, unless `named`."""

    app: App
    model: AnyModel | None
    costs: Costs | None
    settings: Settings
    named: Collection[str] = ()
    is_granted: bool = False  # then it asks for nothing more, so that a later change stands

    def change(self, stored: Config | None) -> Config:
        """Raises `SetupError` if the app is another's, or its counts cannot fit the request."""
        options = self._asked(_options(self.app, self.settings, self.costs), _DEFAULTS)
        if not stored:
            header = Header.of(self.model or catalog.create("spam", {}))
            return Config(self.app.name, header, options=_unlike(options, _DEFAULTS))
        stored.check_owner(self.app)
        if self.is_granted:
            return Config(stored.app, stored.header)
        try:
            model = _unlike(self._model_change(stored), stored.empty_model().settings)
        except InputError as error:
            raise SetupError(
                f"{self.app.topic('journal')} belongs to {stored.header}: {error}. "
                f"Leave out --model, --set and --load to go on with that; {NEW_APP}"
            ) from None
        return Config(
            stored.app, stored.header, model, _unlike(options, _DEFAULTS | stored.options)
        )

    def _model_change(self, stored: Config) -> dict[str, Any]:
        first = catalog.from_recipe(stored.header.recipe)
        model = self.model or first
        if model.kind != first.kind:
            raise InputError(f"this is the {model.kind} model")
        if model.n_lessons and not base_in(model, stored.header):
            raise InputError("this one holds other lessons")
        unasked = model.defaults, first.settings
        asked = self._asked(model.settings, *unasked)
        catalog.adjusted(first, asked)  # which refuses a change to what the counts mean
        return {name: value for name, value in asked.items() if name in first.adjustable}

    def _asked(self, given: dict[str, Any], *unasked: dict[str, Any]) -> dict[str, Any]:
        named = given if self.settings.reset else self.named
        return {
            name: value
            for name, value in given.items()
            if name in named or not any(name in each and each[name] == value for each in unasked)
        }


def registry_of(settings: Settings, app: App) -> "Registry | None":
    """Nothing is asked of it yet. Raises `InputError` if the credentials cannot be used."""
    if not settings.schema_registry:
        return None
    try:
        from streamnb.service.schemas.registry import Registry
    except ImportError:
        raise SetupError(
            "a schema registry needs the schemas extra: pip install '.[schemas]'"
        ) from None
    return Registry(settings.schema_registry, app.options)


def base_in(model: AnyModel | None, header: Header) -> AnyModel | None:
    """The model under its first settings, if it has the counts that the app began with."""
    if not (model and model.n_lessons and model.kind == header.recipe.kind):
        return None
    first = catalog.from_recipe(header.recipe).settings
    base: AnyModel = catalog.adjusted(model, {k: first[k] for k in first.keys() & model.adjustable})
    return base if Header.of(base) == header else None


def _unlike(asked: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in asked.items() if value != present[name]}


def _options(app: App, settings: Settings, costs: Costs | None) -> dict[str, Any]:
    options = asdict(settings.layout) | {name: getattr(settings, name) for name in _OWN}
    options |= {option: app.topics.get(role) for role, option in _TOPICS.items()}
    options |= {"label_window": settings.window_ms, "loss": costs and costs.loss}
    return msgspec.msgpack.decode(msgspec.msgpack.encode(options), type=dict[str, Any])


_DEFAULTS = _options(App("any"), Settings(), None)
