"""Getting and keeping OAuth tokens. `test_operations.py` takes them to a broker."""

import time
from concurrent.futures import ThreadPoolExecutor
from traceback import format_exception
from types import SimpleNamespace

import pytest
from kafka.errors import KafkaConnectionError

from streamnb import BrokerError, InputError, SetupError, StreamnbError
from streamnb.kafka import options
from streamnb.kafka.oauth import endpoint, keeper, token
from streamnb.kafka.stop import Stop
from tests.broker import free_port
from tests.kafka.issuer import SECRET, Issuer, jwt
from tests.kafka.job import eventually

URL = "sasl.oauthbearer.token.endpoint.url"
BEARER = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}
CREDENTIALS = BEARER | {
    URL: "https://login.example/token",
    "sasl.oauthbearer.client.id": "filter",
    "sasl.oauthbearer.client.secret": SECRET,
}
NOW = 2_000_000_000


@pytest.fixture
def clock(monkeypatch):
    """It stands still until a test sets `now`."""
    stopped = SimpleNamespace(now=NOW, time=lambda: stopped.now)
    for module in (endpoint, keeper, token):
        monkeypatch.setattr(module, "time", stopped)
    return stopped


def keeper_for(settings):
    return keeper.keeper_for(options.translate(settings))


def got(settings):
    """The token, its expiry and the extensions, as a new session finds them."""
    (kept := keeper_for(settings)).require(Stop())
    return kept.token(), kept.current().expires_at, kept.extensions()


def failure(settings, kind):
    with pytest.raises(StreamnbError) as caught:
        got(settings)
    assert caught.type is kind
    assert SECRET not in "".join(format_exception(caught.value))
    return str(caught.value)


def test_all_clients_share_one_token_until_half_of_its_life_is_over(issuer, clock):
    more = {"sasl.oauthbearer.scope": "a b", "sasl.oauthbearer.extensions": "pool=p-1, c=x=y"}
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(got, [issuer.settings | more] * 8))
    assert answers == [(issuer.tokens[0], NOW + 600, {"pool": "p-1", "c": "x=y"})] * 8
    clock.now += 299
    assert got(issuer.settings | more) == answers[0]
    assert issuer.forms == [{"grant_type": ["client_credentials"], "scope": ["a b"]}]
    clock.now += 1
    eventually(lambda: got(issuer.settings | more)[1] == NOW + 900)
    assert len(issuer.tokens) == 2


def test_librdkafka_is_led_to_ask_again_when_the_next_token_is_due(issuer, clock):
    first, kept = got(issuer.settings)[0], keeper_for(issuer.settings)
    clock.now += 100
    assert kept.oauth_cb(None) == (first, clock.now + 200 / 0.8, "", {})
    issuer.is_awake.clear()
    clock.now += 200
    assert kept.oauth_cb(None) == (first, clock.now + 1 / 0.8, "", {})


def test_an_endpoint_that_hangs_holds_up_no_client(issuer, clock):
    first, kept = got(issuer.settings)[0], keeper_for(issuer.settings)
    issuer.is_awake.clear()
    clock.now += 599
    assert kept.token() == first
    clock.now += 1
    with pytest.raises(KafkaConnectionError, match="no answer in time"):
        kept.token()
    (stop := Stop()).request()
    with pytest.raises(BrokerError, match="no answer in time"):
        kept.require(stop)
    issuer.is_awake.set()
    assert got(issuer.settings)[0] == issuer.tokens[1]


@pytest.mark.parametrize(("status", "kind"), [(503, BrokerError), (401, SetupError)])
def test_a_failed_renewal_is_a_warning_until_the_token_expires(issuer, clock, caplog, status, kind):
    first, issuer.answer = got(issuer.settings), (status, {})
    clock.now += 400
    eventually(lambda: got(issuer.settings) == first and "lasts 200 s more" in caplog.text)
    clock.now += 49
    assert (got(issuer.settings), len(issuer.forms)) == (first, 2)  # it pauses between tries
    clock.now += 151
    assert f"HTTP {status}" in failure(issuer.settings, kind)
    issuer.answer, clock.now = None, clock.now + 1
    assert got(issuer.settings)[0] == issuer.tokens[1]
    assert not issuer.leaks(caplog.text)


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        ((400, {"error": "invalid_scope"}), SetupError, "credentials (HTTP 400, invalid_scope)"),
        ((403, {"error": SECRET}), SetupError, "credentials (HTTP 403)"),
        ((429, {}), BrokerError, "HTTP 429"),
        ((302, {}), BrokerError, "a redirect, which the secret does not follow"),
        ((307, {}), BrokerError, "a redirect, which the secret does not follow"),
        ((200, SECRET), BrokerError, "no JSON with an access_token"),
        ((200, {"access_token": f"{SECRET}\x01a=b"}), SetupError, "ASCII text with no spaces"),
        ((200, {"access_token": SECRET, "expires_in": -1}), BrokerError, "has expired"),
    ],
)
def test_an_endpoints_fault_is_named_without_its_words(issuer, answer, kind, cause):
    issuer.answer = answer
    assert cause in failure(issuer.settings, kind)
    assert len(issuer.forms) == 1


def test_an_endpoint_that_is_away_or_not_trusted_gets_no_secret(issuer, pki):
    away = issuer.settings | {URL: f"https://127.0.0.1:{free_port()}/?key={SECRET}"}
    assert "Connection refused" in failure(away, BrokerError)
    for authorities, kind, cause in [
        (pki, BrokerError, "certificate verify failed"),
        (pki / "missing", InputError, "https.ca.location cannot be used: No such file"),
    ]:
        assert cause in failure(issuer.settings | {"https.ca.location": authorities}, kind)
    assert not issuer.forms


def test_plain_http_on_this_machine_goes_through_no_proxy(pki, monkeypatch):
    with Issuer(pki, "http") as issuer, Issuer(pki, "http") as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        assert (got(issuer.settings)[0], proxy.forms) == (issuer.tokens[0], [])


def test_an_endpoints_expiry_may_be_quoted_or_left_to_the_token(issuer, clock):
    issuer.answer = 200, {"access_token": "opaque", "expires_in": "3599"}
    assert got(issuer.settings)[1] == NOW + 3599
    clock.now = time.time()
    issuer.answer = 200, {"access_token": jwt(issuer.key, 5000)}
    other = issuer.settings | {"sasl.oauthbearer.scope": "other"}
    assert got(other)[1] == pytest.approx(clock.now + 5000, abs=300)


@pytest.mark.parametrize("unit", [1, 1000], ids=["seconds", "milliseconds"])
def test_a_callback_as_for_confluent_kafka(clock, unit):
    settings = BEARER | {"sasl.oauthbearer.config": "given", "sasl.oauthbearer.extensions": "a=1"}
    settings["oauth_cb"] = lambda config: (config, (NOW + 900) * unit, "who", {"b": "2"})
    assert got(settings) == ("given", NOW + 900, {"a": "1", "b": "2"})


def test_a_provider_as_for_kafka_python_is_asked_twice_a_minute(clock):
    provider = SimpleNamespace(token=iter(["one", "two"]).__next__, extensions=lambda: {"a": "1"})
    settings = BEARER | {"sasl_oauth_token_provider": provider}
    assert got(settings) == got(settings) == ("one", NOW + 60, {"a": "1"})
    clock.now += 30
    eventually(lambda: got(settings)[0] == "two")


@pytest.mark.parametrize(
    ("callback", "kind", "cause"),
    [
        (lambda _: {}[SECRET], BrokerError, "oauth_cb failed with KeyError at test_tokens.py:"),
        (lambda: SECRET, SetupError, "a function of one argument"),
        (lambda _: SECRET, SetupError, "must return (token, expiry)"),
        (lambda _: (SECRET, 3600), SetupError, "as a time, in seconds since 1970"),
        (lambda _: (SECRET, NOW - 1), BrokerError, "has expired"),
        (lambda _: (SECRET.encode(), NOW + 9), SetupError, "ASCII text"),
        (lambda _: ("t", NOW + 9, "", {"auth": SECRET}), SetupError, "extensions from oauth_cb"),
    ],
)
def test_a_callbacks_fault_is_named_without_its_words(clock, callback, kind, cause):
    assert cause in failure(BEARER | {"oauth_cb": callback}, kind)


def test_no_repr_holds_a_token_and_no_client_gets_the_secret():
    assert SECRET not in repr(token.Token(SECRET, NOW, {"a": SECRET}))
    settings = options.translate(CREDENTIALS)
    settings |= {"bootstrap_servers": [], "sasl_oauth_token_provider": keeper.keeper_for(settings)}
    assert SECRET not in repr(options.kcat_settings(settings))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (BEARER, "needs one source of tokens"),
        (CREDENTIALS | {"oauth_cb": print}, "needs one source of tokens"),
        (CREDENTIALS | {"sasl.mechanism": "PLAIN"}, "sasl.mechanism is not OAUTHBEARER"),
        (CREDENTIALS | {"sasl.oauthbearer.method": "default"}, "method is not oidc"),
        (CREDENTIALS | {"sasl.oauthbearer.client.id": ""}, "setting sasl.oauthbearer.client.id"),
        (BEARER | {"sasl.oauthbearer.method": "oidc"}, f"needs the client setting {URL}"),
        (BEARER | {"oauth_cb": SECRET}, "must be a function, given from Python"),
        (BEARER | {"sasl_oauth_token_provider": print}, "with a method token"),
        (CREDENTIALS | {"sasl.oauthbearer.extensions": SECRET}, "as in a=1,b=2"),
        *(
            (CREDENTIALS | {URL: url}, "must be an https URL")
            for url in (
                *("http://login.example", "http://127.0.0.1.example", "http://localhost@a.example"),
                *(
                    "https://a:b@login.example",
                    "https://login.example:x",
                    "file:///token",
                    "https:",
                ),
            )
        ),
    ],
)
def test_a_bad_setting_is_named_without_its_value(given, cause):
    with pytest.raises(InputError, match=cause) as error:
        options.translate(given)
    assert SECRET not in str(error.value)
