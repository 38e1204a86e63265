"""Processes that start at once: each is a fork of one that has loaded streamnb and its kernels.

A fresh interpreter takes two seconds to get that far, and the tests start hundreds of workers.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.kafka.preloaded"])


class Forked:
    """`python -m MODULE ARGUMENTS > LOG 2>&1`, with the methods of a `subprocess.Popen`."""

    def __init__(self, module, arguments, log):
        log.touch()
        self._process = _CONTEXT.Process(target=_run, args=(module, arguments, log, {**os.environ}))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(f"process {self.pid}", timeout)
        return self.returncode

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            if self.returncode is None:
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(module, arguments, log, environment):
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = map(str, arguments)
    runpy.run_module(module, run_name="__main__", alter_sys=True)
