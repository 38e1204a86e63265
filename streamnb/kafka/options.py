"""Client settings, from kcat's names to kafka-python's.

Only settings that cannot weaken delivery are accepted. No message here repeats a value, since it
may be a secret.
"""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

from streamnb.errors import InputError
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


# kafka-python's name: how to read the value, and kcat's names where they differ by more than dots.
_SETTINGS: dict[str, tuple[Callable[[str], object], *tuple[str, ...]]] = {
    "security_protocol": (_one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),),
    "sasl_mechanism": (
        _one_of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI"),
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
_NAMES = {
    alias: name
    for name, (_, *aliases) in _SETTINGS.items()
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
        try:
            settings[_NAMES[key]] = _SETTINGS[_NAMES[key]][0](str(value))
        except ValueError as error:
            raise InputError(f"the client setting {key} must be {error}") from None
    protocol = settings.get("security_protocol", "PLAINTEXT")
    for layer in ("SASL", "SSL"):
        if layer not in protocol and any(name.startswith(layer.lower()) for name in settings):
            raise InputError(f"{layer} settings were given, but security.protocol is {protocol}")
    if settings.get("sasl_mechanism") == "GSSAPI":
        if not find_spec("gssapi"):
            raise InputError("sasl.mechanism=GSSAPI needs the kerberos extra: pip install gssapi")
    elif "SASL" in protocol:
        for key in ("sasl.mechanism", "sasl.username", "sasl.password"):
            if _NAMES[key] not in settings:
                raise InputError(f"security.protocol={protocol} needs the client setting {key}")
    return settings


def kcat_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `translate`, with the brokers."""
    found: dict[str, Any] = {"bootstrap.servers": ",".join(settings["bootstrap_servers"])}
    for name in settings.keys() & _SETTINGS.keys():
        value = settings[name]
        if name == "ssl_check_hostname":
            value = "https" if value else "none"
        aliases = _SETTINGS[name][1:]
        found[aliases[-1] if aliases else name.replace("_", ".")] = value or "none"
    return found
