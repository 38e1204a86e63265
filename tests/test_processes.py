import itertools
import os
import subprocess
import sys
import time
from functools import partial

import pytest

from streamnb.utils import processes
from streamnb.utils.processes import Pool


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(processes, "spare_cores", lambda: 2)
    with Pool() as pool:
        yield pool


def with_pid(item):
    print("what it prints is no answer", end="")
    return item, os.getpid()


def failing_elsewhere(home, marker, item):
    if os.getpid() != home:
        marker.touch()
        os._exit(1)
    return item


def endless():
    for i in itertools.count():
        time.sleep(0.002)
        yield i, [i, -i]


def until_elsewhere(results, n):
    """The other processes that gave the first `n` answers that were not made here."""
    pids = []
    for i, (tag, [(a, pid), (b, _)]) in enumerate(results):
        assert (tag, a, b) == (i, i, -i)
        pids += [pid] * (pid != os.getpid())
        if len(pids) == n:
            break
    return set(pids)


def test_results_keep_their_order_and_no_process_is_left(pool):
    pids = until_elsewhere(pool.map(with_pid, endless()), 50)
    pool.close()
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_the_work_of_a_process_that_dies_is_done_here(pool, tmp_path):
    function, after = partial(failing_elsewhere, os.getpid(), tmp_path / "died"), 0
    for i, result in enumerate(pool.map(function, endless())):
        assert result == (i, [i, -i])
        if (after := after + (tmp_path / "died").exists()) == 50:
            break


def test_a_short_job_starts_no_process(pool, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert list(pool.map(abs, [("a", [-1]), ("b", [])])) == [("a", [1]), ("b", [])]


def test_a_process_ends_when_its_pipe_closes():
    child = subprocess.run(
        [sys.executable, "-m", processes.__name__], input=b"", capture_output=True
    )
    assert b"EOFError" in child.stderr
