from streamnb import App, Layout, Settings, SpamFilter
from streamnb.engine.records import Reject
from streamnb.service.config import Request
from tests.engine.test_decoder import decoded


def decoder_of(url, model=None, options=None, **layout):
    """As a tool gets it from an app's stored settings."""
    app, model = App("any", options=options or {}), model or SpamFilter()
    config = Request(app, model, None, Settings(Layout(**layout), schema_registry=url)).change(None)
    return config.decoder(model, app)


def read(registry, value, role="message", model=None, key=None, **layout):
    """A record's id, content and label, or the cause of its reject."""
    [found] = decoded(decoder_of(registry.url, model, **layout), role, value, key=key)
    return found.cause if isinstance(found, Reject) else (found.id, found.x, found.label)


def framed(id_, payload=b""):
    return b"\0" + id_.to_bytes(4) + payload
