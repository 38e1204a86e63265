"""TLS for kafka-python. Its own takes no folder of authorities, revocation list or ciphers."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamnb.errors import InputError


def context(settings: Mapping[str, Any]) -> ssl.SSLContext:
    """Each setting means what it does to librdkafka."""
    made = trusting(settings.get("ssl_cafile"), "ssl.ca.location")
    made.check_hostname = settings.get("ssl_check_hostname", True)
    if certificate := settings.get("ssl_certfile"):
        with _using("ssl.certificate.location, ssl.key.location or ssl.key.password"):
            password = settings.get("ssl_password", "")  # with none, OpenSSL would prompt for it
            made.load_cert_chain(certificate, settings.get("ssl_keyfile"), password)
    if revoked := settings.get("ssl_crlfile"):
        with _using("ssl.crl.location"):
            made.load_verify_locations(revoked)
        made.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    if ciphers := settings.get("ssl_ciphers"):
        with _using("ssl.cipher.suites"):
            made.set_ciphers(ciphers)
    return made


def trusting(authorities: str | None, setting: str) -> ssl.SSLContext:
    """The authorities are a file or a folder, or else the system's."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with _using(setting):
        if not authorities:
            made.load_default_certs()
        elif Path(authorities).is_dir():
            made.load_verify_locations(capath=authorities)
        else:
            made.load_verify_locations(authorities)
    return made


@contextmanager
def _using(setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error.args[0]
        raise InputError(f"the client setting {setting} cannot be used: {cause}") from None
