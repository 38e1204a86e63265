"""The endpoints answer whatever the worker does, and go when it goes."""

import http.client
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from streamnb import SetupError
from streamnb.service.monitoring import metrics
from streamnb.service.monitoring.status import Status

HOST = "127.0.0.1"

# It runs each line of its input. It is never short of progress, so only its silence is unhealthy.
WORKER = """
import ctypes, math, os, signal, sys
from streamnb.service.monitoring import metrics
for each in (signal.SIGINT, signal.SIGTERM):
    signal.signal(each, lambda *_: print("signalled", flush=True))
libc, metrics.STUCK_SECONDS = ctypes.PyDLL(None), float(sys.argv[2])
status = metrics.Status(ready=True, alive_at=math.inf)
with metrics.endpoints(status, "127.0.0.1", int(sys.argv[1])):
    print("serving", flush=True)
    for line in sys.stdin:
        exec(line)
"""
HOLD_THE_GIL = r"libc.write(1, b'held\n', 5); libc.read(0, ctypes.create_string_buffer(1), 1)"


@pytest.fixture
def port():
    with socket.create_server((HOST, 0)) as unused:
        return unused.getsockname()[1]


@pytest.fixture
def start(port):
    def started(stuck_seconds=600):
        worker = stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-c", WORKER, str(port), str(stuck_seconds)],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True,
            )
        )  # fmt: skip
        stack.callback(_kill_group, worker.pid)
        assert worker.stdout.readline() == "serving\n"
        return worker

    with ExitStack() as stack:
        yield started


@pytest.fixture
def spawned(monkeypatch):
    """The processes that this one starts."""
    found, popen = [], subprocess.Popen

    def noted(*arguments, **options):
        found.append(popen(*arguments, **options))
        return found[-1]

    monkeypatch.setattr(subprocess, "Popen", noted)
    return found


def _kill_group(pid):
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def tell(worker, line):
    print(line, file=worker.stdin, flush=True)
    return worker.stdout.readline().strip()


def get(port, path="/healthz"):
    """The status and the text, or `None` twice if nothing listens."""
    with closing(http.client.HTTPConnection(HOST, port, timeout=20)) as connection:
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError:
            return None, None


def codes(port):
    return [get(port, path)[0] for path in ("/healthz", "/readyz")]


def soon(condition):
    """A loaded machine may be slow, but it gets there."""
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_free(port):
    with suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


def test_the_answers_are_the_workers(port):
    with metrics.endpoints(status := Status(), HOST, port):
        assert codes(port) == [200, 503]
        status.ready, status.commits = True, 7
        soon(lambda: get(port, "/readyz?verbose") == (200, "yes\n"))
        soon(lambda: "streamnb_commits_total 7.0" in get(port, "/metrics")[1])
        assert get(port, "/") == (404, "try /metrics, /healthz or /readyz\n")
        status.alive_at = time.monotonic() - metrics.STUCK_SECONDS
        soon(lambda: codes(port) == [503, 503])
    assert is_free(port)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has process metrics")
def test_the_process_metrics_are_the_workers(port):
    own = [m for m in metrics.ProcessCollector(registry=None).collect() if "start_time" in m.name]
    with metrics.endpoints(Status(), HOST, port):
        soon(lambda: get(port, "/metrics")[0] == 200)
        lines = map(str.split, get(port, "/metrics")[1].splitlines())
    found = [float(words[1]) for words in lines if words[0] == own[0].name]
    assert found == [own[0].samples[0].value]


def test_a_fault_in_the_metrics_leaves_the_probes_alone(port, caplog):
    with metrics.endpoints(Status(predictions=None), HOST, port):
        assert (get(port, "/metrics")[0], get(port)[0]) == (503, 200)
        soon(lambda: "cannot answer /metrics" in caplog.text)


def test_a_port_in_use_is_refused(port):
    refusal = pytest.raises(SetupError, match=f"on {HOST}:{port}: Address already in use$")
    with socket.create_server((HOST, port)), refusal, metrics.endpoints(Status(), HOST, port):
        pass


def test_a_process_that_cannot_start_is_an_error(port, monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(SetupError, match="did not start"), metrics.endpoints(Status(), HOST, port):
        pass
    assert is_free(port)


def test_probes_are_answered_at_once_while_the_gil_is_held_and_a_client_dawdles(start, port):
    def round_of_probes():
        began = time.monotonic()
        answers = list(pool.map(get, [port] * 12, ["/healthz", "/readyz"] * 6))
        assert answers == [(200, "yes\n")] * 12
        return time.monotonic() - began

    assert tell(start(), HOLD_THE_GIL) == "held"
    with socket.create_connection((HOST, port)) as slow, ThreadPoolExecutor(12) as pool:
        slow.sendall(b"GET /hea")
        assert any(round_of_probes() < 1 for _ in range(10))  # the machine may hold up a few


@pytest.mark.parametrize("by_signal", [False, True], ids=["the GIL", "SIGSTOP"])
def test_a_worker_that_stays_silent_is_unhealthy_until_it_answers(start, port, by_signal):
    worker = start(stuck_seconds=1.5)
    if by_signal:
        os.killpg(worker.pid, signal.SIGSTOP)
    else:
        tell(worker, HOLD_THE_GIL)
    soon(lambda: get(port) == (503, "no\n"))
    assert get(port, "/readyz")[0] == 503
    os.killpg(worker.pid, signal.SIGCONT)
    print(file=worker.stdin, flush=True)
    soon(lambda: codes(port) == [200, 200])


def test_the_port_is_freed_when_a_worker_with_a_fork_is_killed(start, port):
    worker = start()
    assert tell(worker, "print('forked', flush=True) if os.fork() else libc.pause()") == "forked"
    assert codes(port) == [200, 200]
    worker.kill()
    soon(lambda: is_free(port))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_to_the_group_leaves_the_probes_up_until_the_worker_ends(start, port, number):
    worker = start()
    os.killpg(worker.pid, number)
    assert worker.stdout.readline() == "signalled\n"
    assert codes(port) == [200, 200]
    worker.stdin.close()
    assert (worker.wait(20), is_free(port)) == (0, True)


def test_the_process_ignores_a_request_to_stop_and_is_replaced_if_killed(port, spawned, caplog):
    with metrics.endpoints(Status(ready=True), HOST, port):
        [first] = spawned
        first.send_signal(signal.SIGINT)
        first.terminate()
        assert (codes(port), first.poll()) == ([200, 200], None)
        first.kill()
        soon(lambda: len(spawned) == 2 and codes(port) == [200, 200])
        assert "starting another" in caplog.text
    assert [each.returncode for each in spawned] == [-signal.SIGKILL] * 2
