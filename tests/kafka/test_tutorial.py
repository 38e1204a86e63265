"""docs/platform.md, run as it is written, but on the tests' own broker and a free port."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.broker import free_port
from tests.kafka.job import eventually
from tests.support import REPO, require

STEP = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


def test_from_nothing_to_a_changed_verdict(job, tmp_path):
    def shows(command, expected):
        done = subprocess.run(command, input="sq", capture_output=True, text=True, **shell)
        print(done.stdout, done.stderr)
        pattern = ".*".join(map(re.escape, expected.strip().split("...")))
        return not done.returncode and re.search(pattern, done.stdout, re.DOTALL)

    require(shutil.which("curl"), "curl")
    page = (REPO / "docs" / "platform.md").read_text().replace("8080", str(free_port()))
    (setup, _), *steps = STEP.findall(page.replace("--app chat", f"--app {job.name}"))
    assert setup.endswith("make broker\n")
    assert sum(bool(expected) for _, expected in steps) == 7
    (tmp_path / "streamnb").symlink_to(REPO / "streamnb")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = job.environment | {"STREAMNB_BROKERS": job.address, "PATH": path, "no_proxy": "localhost"}
    shell = {"shell": True, "cwd": tmp_path, "env": env}
    with ExitStack() as stack:
        for commands, expected in steps:
            *servers, command = commands.split(" &\n")
            for server in servers:
                process = subprocess.Popen(f"exec {server}", **shell)
                stack.callback(stops, process)
            if "/predict" in command:  # a lesson reaches the API a moment after the worker
                eventually(lambda c=command, e=expected: shows(c, e), 20)
            else:
                assert shows(command, expected), command


def stops(process):
    process.send_signal(signal.SIGTERM)
    try:
        assert process.wait(10) == 0
    finally:
        process.kill()
