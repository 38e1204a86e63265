"""Tokens from the user's own code, written for confluent-kafka or for kafka-python."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from streamnb.errors import BrokerError, SetupError, origin
from streamnb.kafka.oauth.token import Token

# As seconds since 1970, these are the years 2001 and 5138. As milliseconds, the second is 1973.
_EARLIEST, _LATEST = 1e9, 1e11


def from_callback(callback: Callable[[str | None], object], config: str | None) -> Token:
    """Signers often give the expiry in milliseconds, which would never have a token renewed."""
    try:
        with suppress(ValueError):  # some compiled functions show no signature
            inspect.signature(callback).bind(config)
    except TypeError:
        raise SetupError("oauth_cb must be a function of one argument") from None
    with _calling("oauth_cb"):
        answer = callback(config)
    match answer:
        case [value, int() | float() as expiry, *more] if len(more) <= 2:
            if not _EARLIEST < expiry < math.inf:
                raise SetupError("oauth_cb must give the expiry as a time, in seconds since 1970")
            seconds = expiry / 1000 if expiry > _LATEST else expiry
            return Token.of("oauth_cb", value, seconds, (more[1:] and more[1]) or {})
    raise SetupError(
        "oauth_cb must return (token, expiry) or (token, expiry, principal, extensions)"
    )


def from_provider(provider: Any) -> Token:
    with _calling("sasl_oauth_token_provider"):
        value = provider.token()
        extensions = provider.extensions() if hasattr(provider, "extensions") else None
    return Token.of("sasl_oauth_token_provider", value, None, extensions or {})


@contextmanager
def _calling(name: str) -> Iterator[None]:
    """The error's own message may quote a secret."""
    try:
        yield
    except Exception as error:
        raise BrokerError(f"{name} failed with {origin(error)}") from None
