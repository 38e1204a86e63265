"""One token for all the clients and sessions of a process, renewed when half of its life is over.

Any use starts a renewal that is due, in a thread of its own. While that fails, the old token serves
until it expires. Only then does the failure reach a caller.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from kafka.errors import KafkaConnectionError, SaslAuthenticationFailedError
from kafka.net.sasl import register_sasl_mechanism
from kafka.net.sasl.oauth import AbstractTokenProvider, SaslMechanismOAuth

from streamnb.errors import BrokerError, StreamnbError, origin
from streamnb.kafka import options
from streamnb.kafka.oauth.callbacks import from_callback, from_provider
from streamnb.kafka.oauth.endpoint import from_endpoint
from streamnb.kafka.oauth.token import Token
from streamnb.kafka.stop import Stop

log = logging.getLogger("streamnb")

# All in seconds. The first two run from the start of a renewal.
CLIENTS_PATIENCE = 0.25
PATIENCE = 10.0  # after this, another renewal may start
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # after one that failed


class Keeper(AbstractTokenProvider):  # type: ignore[misc]
    """`token` and `extensions` are for kafka-python, and `oauth_cb` is for confluent-kafka."""

    def __init__(self, source: Callable[[], Token], extensions: Mapping[str, str]) -> None:
        self._source, self._extensions = source, extensions
        self._news = threading.Condition()
        self._held: Token | None = None
        self._failure: StreamnbError | None = None  # of the latest renewal
        self._asked_at = self._answered_at = self._got_at = self._due_at = 0.0

    def require(self, stop: Stop) -> None:
        """Wait only if there is no token, and raise if none comes."""
        with self._news:
            self._renew_if_due()
            deadline = self._asked_at + PATIENCE
            while self._is_renewing and not (self._valid or stop.requested):
                if not self._news.wait(0.1) and time.time() > deadline:
                    break
            self._token()

    def discard(self, got_before: float) -> bool:
        """A broker has refused the token. Returns whether it was so old that another may do."""
        with self._news:
            if is_old := self._got_at < got_before:
                self._held, self._due_at = None, 0.0
            return is_old

    def token(self) -> str:
        """This runs on the client's I/O thread, which tries again after an error of this kind."""
        try:
            return self.current().value
        except StreamnbError as error:
            raise KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        held = self._held
        return {**self._extensions, **(held.extensions if held else {})}

    def oauth_cb(self, _: str | None) -> tuple[str, float, str, dict[str, str]]:
        """librdkafka asks again at 80% of the life that it is told. That is when a new one is due.

        Else it may sign in with a token's last second, and a broker hangs up on a second sign-in
        that follows so soon.
        """
        token, now = self.current(), time.time()
        pause = max(0 if self._is_renewing else self._due_at - now, _SHORTEST_PAUSE)
        return token.value, min(now + pause / 0.8, token.expires_at), "", self.extensions()

    def current(self) -> Token:
        """A session ends with its token, so a new one is worth a short wait."""
        with self._news:
            self._renew_if_due()
            seconds = min(self._asked_at - time.time(), 0) + CLIENTS_PATIENCE
            self._news.wait_for(lambda: not self._is_renewing, seconds)
            return self._token()

    @property
    def _valid(self) -> Token | None:
        return self._held if self._held and self._held.seconds_left > 0 else None

    @property
    def _is_renewing(self) -> bool:
        return self._answered_at < self._asked_at

    def _token(self) -> Token:
        if token := self._valid:
            return token
        if failure := self._failure:
            raise type(failure)(str(failure))  # a new one, as threads would share its traceback
        raise BrokerError("the token endpoint or callback gave no answer in time")

    def _renew_if_due(self) -> None:
        if (now := time.time()) >= self._due_at:
            self._asked_at, self._answered_at = now, 0.0
            self._due_at, self._failure = now + PATIENCE, None
            threading.Thread(target=self._renew, name="streamnb-token", daemon=True).start()

    def _renew(self) -> None:
        try:
            outcome: Token | StreamnbError = self._source()
        except StreamnbError as error:
            outcome = error
        except Exception as error:
            outcome = BrokerError(f"getting a token failed with {origin(error)}")
        with self._news:
            now = time.time()
            self._answered_at = max(now, self._asked_at)
            if isinstance(outcome, Token):
                self._held, self._got_at = outcome, now
                self._due_at = now + outcome.seconds_left / 2
            else:
                left = self._held.seconds_left if self._held else 0.0
                self._failure = outcome
                self._due_at = now + min(max(left / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE)
                if left > 0:
                    log.warning("%s; the token in hand lasts %.0f s more", outcome, left)
            self._news.notify_all()


class _Mechanism(SaslMechanismOAuth):  # type: ignore[misc]
    """A broker refuses a token twice. The client waits for the second time, and mostly drops that.

    Other clients in the process, whose tokens are no `Keeper`'s, go on as before.
    """

    def receive(self, auth_bytes: bytes) -> None:
        if auth_bytes and isinstance(self.token_provider, Keeper):
            cause = auth_bytes.decode(errors="replace")
            raise SaslAuthenticationFailedError(f"the broker refused the token: {cause}")
        super().receive(auth_bytes)


register_sasl_mechanism("OAUTHBEARER", _Mechanism, overwrite=True)

_keepers: dict[object, Keeper] = {}


def keeper_for(settings: Mapping[str, Any]) -> Keeper:
    """Equal settings share one. A fork gets its own, as it lacks any thread that is renewing."""
    own = {name: settings[name] for name in options.OAUTH if name in settings}
    source: Callable[[], Token] = partial(from_endpoint, own)
    if (code := own.get("oauth_cb")) is not None:
        source = partial(from_callback, code, own.get("sasl_oauthbearer_config"))
    elif (code := own.get("sasl_oauth_token_provider")) is not None:
        source = partial(from_provider, code)
    key = os.getpid(), id(code), *((name, str(v)) for name, v in own.items() if v is not code)
    return _keepers.setdefault(key, Keeper(source, own.get("sasl_oauthbearer_extensions", {})))
