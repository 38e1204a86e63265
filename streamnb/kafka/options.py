"""Client settings, from kcat's names to kafka-python's.

Only settings that cannot weaken delivery are accepted. No message here repeats a value, since it
may be a secret.
"""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

from streamnb.errors import InputError
from streamnb.kafka.oauth.endpoint import checked_url
from streamnb.kafka.oauth.token import EXTENSIONS, are_extensions
from streamnb.wording import brief


def _one_of(*choices: str) -> Callable[[str], str]:
    def choose(value: str) -> str:
        for choice in choices:
            if choice.lower() == value.lower():
                return choice
        raise ValueError(f"one of {', '.join(choices)}")

    return choose


def _positive(value: str) -> int:
    if not (value.isascii() and value.isdigit() and int(value)):
        raise ValueError("a whole number above 0")
    return int(value)


def _checks_hostname(value: str) -> bool:
    return _one_of("https", "none", "true", "false")(value or "none") in ("https", "true")


def _codec(value: str) -> str | None:
    codec = _one_of("none", "gzip", "snappy", "lz4", "zstd")(value)
    return None if codec == "none" else codec


def _extensions(value: str) -> dict[str, str]:
    parts = (pair.partition("=") for pair in value.split(",") if pair.strip())
    pairs = {name.strip(): text.strip() for name, _, text in parts}
    if not are_extensions(pairs):
        raise ValueError(f"{EXTENSIONS}, as in a=1,b=2")
    return pairs


def _function(value: object) -> object:
    if not callable(value):
        raise ValueError("a function, given from Python")
    return value


def _provider(value: object) -> object:
    if isinstance(value, type) or not callable(getattr(value, "token", None)):
        raise ValueError("an object with a method token(), given from Python")
    return value


# kafka-python's name: how to read the value, and kcat's names where they differ by more than dots.
_Table = dict[str, tuple[Callable[[Any], object], *tuple[str, ...]]]
_SETTINGS: _Table = {
    "security_protocol": (_one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),),
    "sasl_mechanism": (
        _one_of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "OAUTHBEARER"),
        "sasl.mechanisms",
    ),
    "sasl_plain_username": (str, "sasl.username"),
    "sasl_plain_password": (str, "sasl.password"),
    "sasl_kerberos_service_name": (str,),
    "ssl_cafile": (str, "ssl.ca.location"),
    "ssl_certfile": (str, "ssl.certificate.location"),
    "ssl_keyfile": (str, "ssl.key.location"),
    "ssl_password": (str, "ssl.key.password"),
    "ssl_crlfile": (str, "ssl.crl.location"),
    "ssl_ciphers": (str, "ssl.cipher.suites"),
    "ssl_check_hostname": (_checks_hostname, "ssl.endpoint.identification.algorithm"),
    "client_id": (str,),
    "client_rack": (str,),
    "compression_type": (_codec, "compression.codec"),
    "session_timeout_ms": (_positive,),
    "heartbeat_interval_ms": (_positive,),
    "max_poll_interval_ms": (_positive,),
    "transaction_timeout_ms": (_positive,),
}
# The rest say where tokens come from. No client is given them.
_CODE: _Table = {"oauth_cb": (_function,), "sasl_oauth_token_provider": (_provider,)}
_CREDENTIALS: _Table = {
    "sasl_oauthbearer_token_endpoint_url": (checked_url,),
    "sasl_oauthbearer_client_id": (str, "sasl.oauthbearer.client.credentials.client.id"),
    "sasl_oauthbearer_client_secret": (str, "sasl.oauthbearer.client.credentials.client.secret"),
}
OAUTH: _Table = {
    **_CODE,
    **_CREDENTIALS,
    "sasl_oauthbearer_method": (_one_of("default", "oidc"),),
    "sasl_oauthbearer_scope": (str,),
    "sasl_oauthbearer_extensions": (_extensions,),
    "sasl_oauthbearer_config": (str,),
    "https_ca_location": (str,),
}
_ALL = _SETTINGS | OAUTH
_NAMES = {
    alias: name
    for name, (_, *aliases) in _ALL.items()
    for alias in (name, name.replace("_", "."), *aliases)
}
_OF_THE_REGISTRY = ("schema.registry.", "basic.auth.")  # no Kafka client may be given these


def translate(options: Mapping[str, object]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in options.items():
        if str(key).startswith(_OF_THE_REGISTRY):
            continue
        if key not in _NAMES:
            raise InputError(
                f"the client setting {brief(key)} is unknown, or is one that streamnb must choose "
                "itself; docs/kafka.md lists those that can be set"
            )
        name = _NAMES[key]
        try:
            settings[name] = _ALL[name][0](value if name in _CODE else str(value))
        except ValueError as error:
            raise InputError(f"the client setting {key} must be {error}") from None
    protocol = settings.get("security_protocol", "PLAINTEXT")
    for layer in ("SASL", "SSL"):
        if layer not in protocol and any(name.startswith(layer.lower()) for name in settings):
            raise InputError(f"{layer} settings were given, but security.protocol is {protocol}")
    if settings.get("sasl_mechanism") == "OAUTHBEARER":
        _check_token_source(settings)
    elif settings.keys() & OAUTH:
        raise InputError("OAuth settings were given, but sasl.mechanism is not OAUTHBEARER")
    elif settings.get("sasl_mechanism") == "GSSAPI":
        if not find_spec("gssapi"):
            raise InputError("sasl.mechanism=GSSAPI needs the kerberos extra: pip install gssapi")
    elif "SASL" in protocol:
        for key in ("sasl.mechanism", "sasl.username", "sasl.password"):
            if _NAMES[key] not in settings:
                raise InputError(f"security.protocol={protocol} needs the client setting {key}")
    return settings


def _check_token_source(settings: Mapping[str, Any]) -> None:
    method = settings.get("sasl_oauthbearer_method")
    has_endpoint = method == "oidc" or bool(settings.keys() & _CREDENTIALS)
    if has_endpoint + len(settings.keys() & _CODE) != 1:
        raise InputError(
            "sasl.mechanism=OAUTHBEARER needs one source of tokens: sasl.oauthbearer.method=oidc "
            "with its settings, or from Python either oauth_cb or sasl_oauth_token_provider"
        )
    if has_endpoint and method == "default":
        raise InputError("client credentials were given, but sasl.oauthbearer.method is not oidc")
    for name in _CREDENTIALS if has_endpoint else ():
        if not settings.get(name):
            key = name.replace("_", ".")
            raise InputError(f"sasl.oauthbearer.method=oidc needs the client setting {key}")


def kcat_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `translate`, with the brokers."""
    found: dict[str, Any] = {"bootstrap.servers": ",".join(settings["bootstrap_servers"])}
    for name in settings.keys() & _SETTINGS.keys():
        value = settings[name]
        if name == "ssl_check_hostname":
            value = "https" if value else "none"
        aliases = _SETTINGS[name][1:]
        found[aliases[-1] if aliases else name.replace("_", ".")] = value or "none"
    if keeper := settings.get("sasl_oauth_token_provider"):
        found["oauth_cb"] = keeper.oauth_cb
    return found
