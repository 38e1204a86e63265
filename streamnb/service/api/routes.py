"""The API's paths, and who may ask for them."""

import asyncio
import hmac
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus

import msgspec
from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from prometheus_client import CONTENT_TYPE_LATEST

from streamnb.engine.batch import Batch
from streamnb.engine.documents import is_array
from streamnb.engine.framing import is_framed
from streamnb.engine.layout import Values
from streamnb.errors import InputError, RegistryError, SetupError, origin
from streamnb.mail.parser import MAX_BYTES
from streamnb.service.api import openapi
from streamnb.service.api.gatherer import Gatherer
from streamnb.service.api.judge import Answers, Judge
from streamnb.service.api.metrics import Metrics
from streamnb.service.api.openapi import AGE_HEADER, Failure, Readiness
from streamnb.service.api.sources import Source

log = logging.getLogger("streamnb")

BODY_SECONDS = 30.0

_JSON = "application/json"
_KINDS: dict[str, Values] = {_JSON: "json", "message/rfc822": "mail"}
_SMALL = 32_000  # bytes; a larger body is read in a thread, so that others can pass it
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_OPEN = {"/healthz", "/readyz"}  # these need no token

_Read = tuple[Batch, Answers]


class RefusedError(Exception):
    def __init__(
        self, status: HTTPStatus, cause: str, index: int | None = None, **headers: str
    ) -> None:
        self.status, self.failure, self.headers = status, Failure(cause, index), headers


class Routes:
    """Until it has a `source`, it is not ready."""

    def __init__(self, token: str | None) -> None:
        self.source: Source | None = None
        self.n_in_hand = 0
        self._token, self._metrics = token and token.encode(), Metrics()
        self._thread = ThreadPoolExecutor(1, "streamnb-large")
        self._gatherers: dict[Values, Gatherer] = {}
        self._paths: dict[str, tuple[str, Callable[[web.Request], Awaitable[web.Response]]]] = {
            "/predict": ("POST", self._predict),
            "/healthz": ("GET", self._health),
            "/readyz": ("GET", self._readiness),
            "/metrics": ("GET", self._figures),
            "/openapi.json": ("GET", self._description),
        }

    def application(self) -> web.Application:
        application = web.Application(client_max_size=MAX_BYTES + 1)
        for path in (*self._paths, "/{other:.*}"):
            application.router.add_route("*", path, self._handle)
        return application

    async def _handle(self, request: web.Request) -> web.Response:
        started, self.n_in_hand = time.perf_counter(), self.n_in_hand + 1
        try:
            response = await self._route(request)(request)
        except InputError as error:
            response = _refusal(_bad_message(str(error)))
        except (RegistryError, SetupError) as error:
            response = _refusal(RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)))
        except RefusedError as error:
            response = _refusal(error)
        except Exception as error:
            log.error("a request failed with %s", origin(error))
            response = _refusal(RefusedError(HTTPStatus.INTERNAL_SERVER_ERROR, origin(error)))
        finally:
            self.n_in_hand -= 1
        if request.path == "/predict":
            self._metrics.on_request(response.status, time.perf_counter() - started)
        return response

    def _route(self, request: web.Request) -> Callable[[web.Request], Awaitable[web.Response]]:
        if (path := request.path) not in _OPEN:
            self._admit(request)
        if path not in self._paths:
            raise RefusedError(HTTPStatus.NOT_FOUND, f"no such path; try {', '.join(self._paths)}")
        method, handler = self._paths[path]
        if request.method != method and (request.method, method) != ("HEAD", "GET"):
            cause = f"{path} takes only {method}"
            raise RefusedError(HTTPStatus.METHOD_NOT_ALLOWED, cause, Allow=method)
        return handler

    def _admit(self, request: web.Request) -> None:
        """With no token, any program on this machine may ask. A page in its browser may not."""
        if self._token:
            scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
            is_right = hmac.compare_digest(given.strip().encode(errors="replace"), self._token)
            if not (is_right and scheme.lower() == "bearer"):
                cause = "the header `Authorization: Bearer TOKEN` is missing or wrong"
                raise RefusedError(HTTPStatus.UNAUTHORIZED, cause, None, **_CHALLENGE)
        elif hdrs.ORIGIN in request.headers:
            cause = "a request with an Origin, as from a web page, needs an API with --token-file"
            raise RefusedError(HTTPStatus.FORBIDDEN, cause)

    async def _predict(self, request: web.Request) -> web.Response:
        source, body = self._ready(), await _body(request)
        judge, media = source.judge, request.headers.get(hdrs.CONTENT_TYPE, "").partition(";")[0]
        kind = _KINDS.get(media.strip().lower(), judge.values)
        if is_framed(body):  # in another thread than large bodies, as it may wait for the registry
            answer = await self._lines(judge, await asyncio.to_thread(judge.read_framed, body))
        elif kind == "json" and is_array(body):
            read = await self._read(partial(judge.read_array, body), len(body))
            answer = b"[%s]\n" % (await self._lines(judge, read, True))[:-1].replace(b"\n", b",")
        elif len(body) > _SMALL:
            read = await self._read(partial(judge.read_each, [body], kind), len(body))
            answer = await self._lines(judge, read)
        elif kind == "json" and (prediction := judge.lone(body)):
            self._metrics.on_verdicts([prediction.prediction])
            answer = msgspec.json.encode(prediction) + b"\n"
        else:
            answer = await self._gatherer(kind).prediction(body)
        headers = {"Content-Type": _JSON, AGE_HEADER: f"{source.age:.1f}"}
        return web.Response(body=answer, headers=headers)

    async def _read(self, read: Callable[[], _Read], size: int) -> _Read:
        return await asyncio.wrap_future(self._thread.submit(read)) if size > _SMALL else read()

    async def _lines(self, judge: Judge, read: _Read, is_array: bool = False) -> bytes:
        """All the predictions, or none."""
        batch, answers = read
        for _ in () if answers.causes else judge.answer(batch, answers):
            await asyncio.sleep(0)
        if answers.causes:
            index, cause = min(answers.causes.items())
            raise _bad_message(cause, index if is_array else None)
        self._metrics.on_verdicts(answers.verdicts)
        return b"".join(answers.lines)

    def _gatherer(self, kind: Values) -> Gatherer:
        def answer(messages: list[bytes]) -> Answers:
            batch, answers = (judge := self._ready().judge).read_each(messages, kind)
            deque(judge.answer(batch, answers), 0)
            self._metrics.on_verdicts(answers.verdicts)
            return answers

        if kind not in self._gatherers:
            self._gatherers[kind] = Gatherer(answer)
        return self._gatherers[kind]

    async def _health(self, request: web.Request) -> web.Response:
        return web.Response(text="yes\n")

    async def _readiness(self, request: web.Request) -> web.Response:
        source = self._ready()
        return _json(Readiness(source.judge.model.n_lessons, round(source.age, 1)))

    async def _figures(self, request: web.Request) -> web.Response:
        text = self._metrics.text(self.source)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _description(self, request: web.Request) -> web.Response:
        return _json(openapi.description(needs_token=bool(self._token)))

    def _ready(self) -> Source:
        if not self.source:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "the model is still being loaded")
        return self.source


async def _body(request: web.Request) -> bytes:
    too_large = f"too large: the limit for a request is {MAX_BYTES:,} bytes"
    if (request.content_length or 0) > MAX_BYTES:
        raise InputError(too_large)
    try:
        if request.content.is_eof():
            return await request.read()
        async with asyncio.timeout(BODY_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise InputError(too_large) from None
    except TimeoutError:
        cause = f"the body did not come within {BODY_SECONDS:.0f} s"
        raise RefusedError(HTTPStatus.REQUEST_TIMEOUT, cause) from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise InputError("the body is cut short, or is not encoded as its headers say") from None


def _bad_message(cause: str, index: int | None = None) -> RefusedError:
    is_large = cause.startswith("too large")
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if is_large else HTTPStatus.BAD_REQUEST
    return RefusedError(status, cause if index is None else f"message {index}: {cause}", index)


def _refusal(error: RefusedError) -> web.Response:
    response = _json(error.failure, error.status)
    response.headers.update(error.headers)
    return response


def _json(value: object, status: int = HTTPStatus.OK) -> web.Response:
    return web.Response(body=msgspec.json.encode(value) + b"\n", status=status, content_type=_JSON)
