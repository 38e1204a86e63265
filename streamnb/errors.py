"""The errors that streamnb raises on purpose. Each message names its cause."""


class StreamnbError(Exception):
    """The base of them all: the command line prints one as a single line."""


class InputError(StreamnbError, ValueError):
    """A record, label, setting or file cannot be used. Nothing was changed."""


class ModelFileError(InputError):
    """A model file is damaged, or is not one that this release can read."""


class BrokerError(StreamnbError):
    """Kafka could not be reached, or failed a request. Trying again may help."""


class SetupError(StreamnbError):
    """The topics, offsets, credentials or disk need an operator. Trying again will not help."""


def brief(value: object, limit: int = 60) -> str:
    """Quote a user's value for an error message: short, with control characters escaped."""
    text = repr(value[:limit] if isinstance(value, str | bytes) else value)
    return text if len(text) <= limit else text[: limit - 1] + "…"
