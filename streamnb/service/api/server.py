"""Listening, loading the model meanwhile, and stopping."""

import asyncio
import gc
import ipaddress
import logging
import re
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvloop
from aiohttp import web

from streamnb.errors import InputError, SetupError
from streamnb.service.api.routes import Routes
from streamnb.service.api.sources import Source
from streamnb.utils.caller import Caller

log = logging.getLogger("streamnb")

_GRACE_SECONDS = 5  # for the requests in hand, when it is told to stop
_SWITCH_SECONDS = 0.0005  # the longest that the follower's thread keeps a request waiting in Python


def serve(load: Callable[[], Source], host: str, port: int, token_file: str | None) -> None:
    """Until SIGTERM or Ctrl-C. It raises what `load` raises."""
    token = None if token_file is None else _token_in(token_file)
    sys.setswitchinterval(_SWITCH_SECONDS)
    uvloop.run(_serve(load, host, port, token))


async def _serve(load: Callable[[], Source], host: str, port: int, token: str | None) -> None:
    loop, routes = asyncio.get_running_loop(), Routes(token)
    stopped = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopped.set)
    quiet = logging.Logger("aiohttp", logging.CRITICAL)  # it would quote malformed requests
    runner = web.AppRunner(routes.application(), access_log=None, logger=quiet, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, host, port, token)
        loading = asyncio.wrap_future(Caller().submit(load))  # a stop need not wait for it
        stopping = asyncio.ensure_future(stopped.wait())
        both: list[asyncio.Future[Any]] = [loading, stopping]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        if loading.done():
            routes.source = loading.result()
            gc.freeze()  # or a full collection would stop all requests while it walks Numba
            lessons = f"{routes.source.judge.model.n_lessons:,}"
            log.info("answering on %s port %d; the model holds %s lessons", host, port, lessons)
            await stopping
    finally:
        for site in runner.sites:
            await site.stop()
        deadline = loop.time() + _GRACE_SECONDS
        while routes.n_in_hand and loop.time() < deadline:  # `cleanup` would read no more of a body
            await asyncio.sleep(0.01)
        await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int, token: str | None) -> None:
    try:
        found = socket.getaddrinfo(host or None, port, flags=socket.AI_PASSIVE)
        if not token and not all(ipaddress.ip_address(each[4][0]).is_loopback for each in found):
            raise InputError(f"other machines could reach --host {host}, so it needs --token-file")
        await web.TCPSite(runner, host, port, backlog=1024).start()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise SetupError(f"cannot listen on {host} port {port}: {cause}") from None


def _token_in(path: str) -> str:
    token = Path(path).read_text("utf-8-sig", "replace").strip()
    if not re.fullmatch(r"[!-~]{1,4000}", token):
        raise InputError(f"{path} must hold one token, in ASCII and without spaces")
    return token
