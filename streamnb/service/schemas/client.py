"""Asking a registry for a schema, through confluent-kafka's client.

Only the registry's own word that it has no such schema is an `InputError`. Anything else that goes
wrong is a `RegistryError`, which quotes nothing of the answer, since that may repeat the request.
"""

import re
import weakref
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from streamnb.errors import InputError, RegistryError
from streamnb.service.schemas.credentials import credentials
from streamnb.wording import brief

TIMEOUT_SECONDS = 5.0

_NO_SCHEMA, _NO_VERSION = (40403,), (40401, 40402, 40403)  # the API's error codes
_LARGEST_ID = 2**31 - 1  # to a larger one, a registry answers as it does to a wrong URL
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
_CREDENTIALS = "refuses this process; check basic.auth.user.info and its rights"
_NONSENSE = "answers with something that is no schema; check the URL"
_MEANINGS = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: "has no such page; check the URL"}


class Definition(NamedTuple):
    """`references` has each schema that it needs, by name, after those that they need in turn."""

    kind: str
    schema: str
    references: dict[str, str]


class Client:
    def __init__(self, url: str, options: Mapping[str, object]) -> None:
        self._url = url
        settings = {"url": url, "timeout": TIMEOUT_SECONDS, "max.retries": 0} | credentials(options)
        try:
            # Each keeps its answers, whatever format they were asked in.
            self._as_text, self._as_binary = (SchemaRegistryClient(settings) for _ in range(2))
        except OSError as error:
            cause = error.strerror or error.args[0]
            raise InputError(f"a schema.registry.ssl setting cannot be used: {cause}") from None
        for client in (self._as_text, self._as_binary):
            weakref.finalize(self, client.close).atexit = False

    def definition(self, id_: int) -> Definition | None:
        """`None` if there is none. Raises `InputError` if one that it refers to is gone."""
        if id_ > _LARGEST_ID:
            return None
        client, form = self._as_text, None
        schema = self._ask(lambda: self._as_text.get_schema(id_), _NO_SCHEMA)
        if schema and schema.schema_type == "PROTOBUF":
            client, form = self._as_binary, "serialized"
            schema = self._ask(lambda: self._as_binary.get_schema(id_, fmt=form), _NO_SCHEMA)
        if not schema:
            return None
        kind, references = str(schema.schema_type or "AVRO"), dict[str, str]()
        if kind != "JSON":  # which is read without its schema
            self._gather(schema, client, form, references, set())
        if form and not all(map(_BASE64.fullmatch, [str(schema.schema_str), *references.values()])):
            raise self._failure("gives Protobuf schemas only as text, and not as format=serialized")
        return Definition(kind, str(schema.schema_str), references)

    def _gather(
        self, schema: Schema, client: Any, form: str | None, found: dict[str, str], seen: set[str]
    ) -> None:
        for each in schema.references or ():
            if (name := str(each.name)) in seen:
                continue
            seen.add(name)

            def version(each: Any = each) -> Any:
                return client.get_version(each.subject, each.version, True, form).schema

            if not (referred := self._ask(version, _NO_VERSION)):
                raise InputError(f"it refers to {brief(name)}, which the registry does not have")
            self._gather(referred, client, form, found, seen)
            found[name] = str(referred.schema_str)

    def _ask(self, question: Callable[[], Schema], absent: tuple[int, ...]) -> Schema | None:
        try:
            schema = question()
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status == HTTPStatus.NOT_FOUND and error.error_code in absent:
                return None
            raise self._failure(f"{_MEANINGS.get(status, 'fails')} (HTTP {status})") from None
        except Exception as error:  # the client lets through whatever its parts raise
            raise self._failure(_what_went_wrong(error)) from None
        if not (isinstance(schema.schema_str, str) and schema.schema_str):
            raise self._failure(_NONSENSE)
        return schema

    def _failure(self, what: str) -> RegistryError:
        """A bad answer must not be kept."""
        for client in (self._as_text, self._as_binary):
            client.clear_caches()  # type: ignore[no-untyped-call]
        return RegistryError(f"the schema registry at {self._url} {what}")


def _what_went_wrong(error: Exception) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, TimeoutError):
        return f"gives no answer in {TIMEOUT_SECONDS:g} s"
    if isinstance(cause, OSError):
        return f"cannot be reached: {cause.strerror or type(cause).__name__}"
    is_parsing = isinstance(error, ValueError | TypeError | AttributeError | LookupError)
    return _NONSENSE if is_parsing else f"cannot be reached: {type(error).__name__}"
