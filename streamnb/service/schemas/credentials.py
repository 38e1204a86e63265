"""A process's own settings for the registry, among its client settings. No message repeats one."""

from collections.abc import Mapping

from streamnb.errors import InputError
from streamnb.wording import brief

_PREFIX = "schema.registry."
_SOURCE, _USER = "basic.auth.credentials.source", "basic.auth.user.info"
_CERTIFICATE, _KEY_PASSWORD = "ssl.certificate.location", "ssl.key.password"
_KNOWN = "url", _SOURCE, _USER, "ssl.ca.location", _CERTIFICATE, "ssl.key.location", _KEY_PASSWORD


def credentials(options: Mapping[str, object]) -> dict[str, str]:
    """By the names that confluent-kafka's client of the registry has for them."""
    found = {}
    for key, value in options.items():
        if key.startswith((_PREFIX, "basic.auth.")):
            if (name := key.removeprefix(_PREFIX)) not in _KNOWN:
                raise InputError(
                    f"the client setting {brief(key)} is unknown; docs/schemas.md lists those "
                    "of a schema registry"
                )
            found[name] = str(value)
    found.pop("url", None)
    if found.pop(_SOURCE, "USER_INFO").upper() != "USER_INFO":
        raise InputError(f"the client setting {_SOURCE} must be USER_INFO")
    if ":" not in found.get(_USER, ":"):
        raise InputError(f"the client setting {_USER} must be USER:PASSWORD")
    if _CERTIFICATE in found:
        found.setdefault(_KEY_PASSWORD, "")  # with none, OpenSSL would prompt for it
    elif any(name.startswith("ssl.key.") for name in found):
        raise InputError(f"a key for the schema registry needs {_PREFIX}{_CERTIFICATE}")
    return found
