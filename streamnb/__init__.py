"""Bayesian classifiers that learn one record at a time, for River and Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING

from streamnb.errors import BrokerError, InputError, ModelFileError, SetupError, StreamnbError

if TYPE_CHECKING:
    from streamnb.catalog import load
    from streamnb.kafka.app import App
    from streamnb.kafka.export import export
    from streamnb.kafka.settings import Settings
    from streamnb.kafka.worker import serve
    from streamnb.stream.layout import Layout
    from streamnb.text.spam_filter import SpamFilter

__all__ = [
    "App",
    "BrokerError",
    "InputError",
    "Layout",
    "ModelFileError",
    "Settings",
    "SetupError",
    "SpamFilter",
    "StreamnbError",
    "export",
    "load",
    "serve",
]

# Numba takes a second to import, so each name is imported when it is first used.
_HOMES = {
    "App": "streamnb.kafka.app",
    "Layout": "streamnb.stream.layout",
    "Settings": "streamnb.kafka.settings",
    "SpamFilter": "streamnb.text.spam_filter",
    "export": "streamnb.kafka.export",
    "load": "streamnb.catalog",
    "serve": "streamnb.kafka.worker",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
