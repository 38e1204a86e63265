"""The log of a command that keeps running."""

import logging


def log_to_stderr() -> None:
    """Our own log only: the client's can hold records and passwords."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log = logging.getLogger("streamnb")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
