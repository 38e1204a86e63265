"""The worker's side of `probes.py`: it starts that process, answers it, and replaces it."""

import json
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

from streamnb.errors import SetupError
from streamnb.service.monitoring import probes
from streamnb.service.monitoring.probes import Answer

log = logging.getLogger("streamnb")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0  # before it is started again
_SILENCE = 30.0  # it asks every second, so one that is silent for this long has hung


class Companion:
    """It serves from when this is made until `close`. Raises `SetupError` if it cannot start."""

    def __init__(
        self, answer: Callable[[str], Answer], host: str, port: int, stuck_seconds: float
    ) -> None:
        self._answer, self._stuck_seconds = answer, stuck_seconds
        self._host, self._port = host, port
        self._closing = threading.Event()
        self._start()
        self._thread = threading.Thread(target=self._keep, name="streamnb-probes", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """The port is free when this returns."""
        self._closing.set()
        self._process.kill()
        self._thread.join()

    def _start(self) -> None:
        """Returns once the process has its first answers."""
        with ExitStack() as held:
            try:
                self._channel, theirs = socket.socketpair()
                held.enter_context(self._channel).settimeout(_SILENCE)
                with theirs, self._listener() as listener:  # which no fork must keep open
                    self._process = held.enter_context(self._spawn(listener, theirs))
            except OSError as error:
                raise self._failure(error.strerror) from None
            held.callback(self._process.kill)
            self._questions = held.enter_context(self._channel.makefile("rb"))
            if not self._reply():
                raise self._failure("its process did not start")
            self._held = held.pop_all()

    def _listener(self) -> socket.socket:
        listener = socket.socket(socket.AF_INET6 if ":" in self._host else socket.AF_INET)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((self._host, self._port))
            listener.listen()
        except OSError:
            listener.close()
            raise
        return listener

    def _spawn(self, *sockets: socket.socket) -> subprocess.Popen[bytes]:
        """In a session of its own, where no signal to the worker's group or terminal reaches it."""
        descriptors = [each.fileno() for each in sockets]
        arguments = json.dumps([*descriptors, os.getpid(), self._stuck_seconds])
        command = [sys.executable, "-P", "-S", probes.__file__, arguments]
        return subprocess.Popen(command, pass_fds=descriptors, start_new_session=True)

    def _failure(self, cause: str | None) -> SetupError:
        return SetupError(f"cannot serve metrics on {self._host}:{self._port}: {cause}")

    def _reply(self) -> bool:
        """To one question. Returns whether the process is still there."""
        try:
            paths = json.loads(self._questions.readline())
            probes.send(self._channel, list(map(self._answer_for, paths)))
        except (OSError, ValueError):
            return False
        return True

    def _answer_for(self, path: str) -> Answer:
        try:
            return self._answer(path)
        except Exception:  # a fault in the metrics must not silence the probes
            log.exception("cannot answer %s", path)
            return probes.NO

    def _keep(self) -> None:
        while True:
            with self._held:
                while not self._closing.is_set() and self._reply():
                    pass
            if self._closing.is_set() or not self._start_again():
                return

    def _start_again(self) -> bool:
        """Returns false if it is closed first."""
        log.warning("the process that serves metrics and probes has ended; starting another")
        pause = _FIRST_PAUSE
        while not self._closing.wait(pause):
            try:
                self._start()
                return True
            except SetupError as error:
                log.warning("%s", error)
                pause = min(2 * pause, _LONGEST_PAUSE)
        return False
