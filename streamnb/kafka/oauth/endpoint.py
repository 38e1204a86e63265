"""Tokens by OAuth's client credentials grant, asked for as librdkafka does.

Errors name the endpoint's host and the status, and quote nothing else that was sent or received.
"""

import base64
import ipaddress
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.parse import urlencode, urlsplit

import msgspec

from streamnb.errors import BrokerError, SetupError
from streamnb.kafka import tls
from streamnb.kafka.oauth.token import Token

_TIMEOUT_SECONDS = 8
_MOST_BYTES = 1 << 20
_REFUSALS = HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN
_CAUSES = re.compile(  # those of RFC 6749
    rb'"error"\s*:\s*"(invalid_(?:request|client|grant|scope)|unauthorized_client'
    rb'|unsupported_grant_type)"'
)


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None  # seconds


def checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_safe = parts.scheme == "https" or (parts.scheme == "http" and _is_local(url))
        is_sound = re.fullmatch(r"[!-~]+", url) and parts.hostname and parts.port != 0
        if is_safe and is_sound and "@" not in parts.netloc:
            return url
    raise ValueError("an https URL with no user in it; http is for this machine only")


def from_endpoint(settings: Mapping[str, Any]) -> Token:
    """Raises `SetupError` if the credentials are refused, and `BrokerError` for any other fault."""
    name = (
        f"the token endpoint at {urlsplit(settings['sasl_oauthbearer_token_endpoint_url']).netloc}"
    )
    asked_at = time.time()
    try:
        status, body = _post(settings)
    except OSError as error:
        raise BrokerError(
            f"cannot reach {name}: {getattr(error, 'reason', None) or error}"
        ) from None
    except HTTPException:
        raise BrokerError(f"{name} gave no sound HTTP answer") from None
    if status in _REFUSALS:
        cause = f", {found[1].decode()}" if (found := _CAUSES.search(body)) else ""
        raise SetupError(
            f"{name} refused the credentials (HTTP {status}{cause}); "
            "check sasl.oauthbearer.client.id, .client.secret and .scope"
        )
    if status != HTTPStatus.OK:
        redirect = ", a redirect, which the secret does not follow" if status // 100 == 3 else ""
        raise BrokerError(f"{name} answered with HTTP {status}{redirect}")
    try:
        grant = msgspec.json.decode(body, type=_Grant, strict=False)  # some quote their numbers
    except (msgspec.DecodeError, UnicodeError):
        raise BrokerError(f"{name} gave no JSON with an access_token") from None
    expires_at = asked_at + grant.expires_in if grant.expires_in else None
    return Token.of(name, grant.access_token, expires_at, {})


def _post(settings: Mapping[str, Any]) -> tuple[int, bytes]:
    """The opener has no handler for redirects, and no proxy comes between two local processes."""
    url, form = (
        settings["sasl_oauthbearer_token_endpoint_url"],
        {"grant_type": "client_credentials"},
    )
    if scope := settings.get("sasl_oauthbearer_scope"):
        form["scope"] = scope
    pair = f"{settings['sasl_oauthbearer_client_id']}:{settings['sasl_oauthbearer_client_secret']}"
    basic = base64.b64encode(pair.encode(errors="surrogateescape")).decode()
    headers = {"Authorization": f"Basic {basic}", "Accept": "application/json"}
    context = tls.trusting(settings.get("https_ca_location"), "https.ca.location")
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler({} if _is_local(url) else None))
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.HTTPSHandler(context=context))
    asking = request.Request(url, urlencode(form).encode(), headers)
    with opener.open(asking, timeout=_TIMEOUT_SECONDS) as answer:
        return answer.status, answer.read(_MOST_BYTES)


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
