"""The program that serves a worker's endpoints, so that they answer while the worker cannot.

It uses the standard library alone and is run by its path, so it starts at once. It asks the worker
with a line of JSON that lists paths, and gets one with a status and a text for each.
"""

import json
import math
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

METRICS, HEALTH, READINESS = PATHS = "/metrics", "/healthz", "/readyz"

Answer = tuple[int, str]

YES: Answer = HTTPStatus.OK, "yes\n"
NO: Answer = HTTPStatus.SERVICE_UNAVAILABLE, "no\n"

_PATIENCE = 0.5  # seconds that a request waits for the worker
_REFRESH = 1.0  # between questions that nobody asked, so that there is a last answer to give
_WATCH = 0.1  # between looks at whether the worker is still there


class _Reply(NamedTuple):
    answer: Answer = NO
    asked_at: float = -math.inf
    came_at: float = -math.inf


class _Worker:
    """It has one question before it at a time. Requests that come meanwhile share the next."""

    def __init__(self, channel: socket.socket, stuck_seconds: float) -> None:
        self._channel, self._stuck_seconds = channel, stuck_seconds
        self._replies = dict.fromkeys(PATHS, _Reply())
        self._wanted = {HEALTH}
        self._news = threading.Condition()

    def answer(self, path: str) -> Answer:
        """A fresh one if it comes in time, or else the last, unless that is too old."""
        if path not in PATHS:
            return HTTPStatus.NOT_FOUND, f"try {METRICS}, {HEALTH} or {READINESS}\n"
        with self._news:
            now = time.monotonic()
            self._wanted.add(path)
            self._news.notify_all()
            self._news.wait_for(lambda: self._replies[path].asked_at >= now, _PATIENCE)
            reply = self._replies[path]
        return reply.answer if time.monotonic() < reply.came_at + self._stuck_seconds else NO

    def keep_asking(self) -> None:
        """Until the worker hangs up."""
        with suppress(OSError, ValueError), self._channel.makefile("rb") as lines:
            while True:
                with self._news:
                    self._news.wait_for(lambda: self._wanted, _REFRESH)
                    paths, asked_at = [*{HEALTH, READINESS, *self._wanted}], time.monotonic()
                    self._wanted.clear()
                send(self._channel, paths)
                answers = json.loads(lines.readline())
                with self._news:
                    for path, answer in zip(paths, answers, strict=True):
                        self._replies[path] = _Reply(answer, asked_at, time.monotonic())
                    self._news.notify_all()


class _Server(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, worker: _Worker) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.worker = listener, worker

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client may leave early
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        code, text = self.server.worker.answer(self.path.partition("?")[0])
        body = text.encode()
        self.send_response(code)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Probes come too often to be logged."""


def send(channel: socket.socket, value: object) -> None:
    channel.sendall(json.dumps(value).encode() + b"\n")


def _serve(listener: int, channel: int, parent: int, stuck_seconds: float) -> None:
    """A dead worker's forks may keep the channel open, so this also watches for a new parent."""
    for each in (signal.SIGINT, signal.SIGTERM):  # a worker that is stopping still gets probes
        signal.signal(each, signal.SIG_IGN)
    worker = _Worker(socket.socket(fileno=channel), stuck_seconds)
    server = _Server(socket.socket(fileno=listener), worker)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    asking = threading.Thread(target=worker.keep_asking, daemon=True)
    asking.start()
    while asking.is_alive() and os.getppid() == parent:
        asking.join(_WATCH)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
