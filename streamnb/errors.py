"""The errors that streamnb raises on purpose. Each message names its cause."""

import traceback
from pathlib import Path


class StreamnbError(Exception):
    """The base of them all: the command line prints one as a single line."""


class InputError(StreamnbError, ValueError):
    """A record, label, setting or file cannot be used. Nothing was changed."""


class ModelFileError(InputError):
    """A model file is damaged, or is not one that this release can read."""


class ImpossibleEvidenceError(InputError):
    """A network gives the evidence a probability of 0, so nothing follows from it."""


class TooLargeError(InputError):
    """An exact answer would take more memory than the stated limit."""


class BrokerError(StreamnbError):
    """Kafka could not be reached, or failed a request. Trying again may help."""


class RegistryError(StreamnbError):
    """The schema registry gave no usable answer. No record is to blame. Trying again may help."""


class SetupError(StreamnbError):
    """The topics, offsets, credentials or disk need an operator. Trying again will not help."""


def origin(error: BaseException) -> str:
    """The kind of an unexpected error, and where it was raised. Its message may quote a record."""
    *_, frame = traceback.extract_tb(error.__traceback__)
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
