"""Follows a tutorial as its reader would.

Each `sh` block goes to a shell, and each `python` block is pasted into one interpreter. A `text`
block straight after one is all that it must print, with `...` for whatever varies or is left out.
"""

import code
import io
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from tests.kafka.job import eventually
from tests.support import REPO

TUTORIALS = REPO / "docs" / "tutorials"
STEP = re.compile(
    r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
# The tests have their own installation and their own broker.
SETUP = {"python3 -m venv .venv && . .venv/bin/activate && pip install .\n", "make broker\n"}
# These only look, and what they wait for comes a moment after the step before.
LOOKS = re.compile(r"streamnb watch|curl .*/predict")


def shows(output, expected):
    pattern = ".*".join(map(re.escape, expected.strip().split("...")))
    return re.fullmatch(pattern, re.sub(r" +\n", "\n", output).strip(), re.DOTALL)


def follow(page, folder, environment=os.environ):
    """Run every step of the text `page`, in a `folder` that stands for the clone."""
    steps = STEP.findall(page)
    assert page.count("```") == 2 * sum(1 + bool(shown) for *_, shown in steps), "a stray block"
    (folder / "streamnb").symlink_to(REPO / "streamnb")
    with Reader(folder, environment) as reader:
        for language, source, expected in steps:
            if language == "python":
                output = reader.paste(source)
                assert shows(output, expected), f"{source}\n{output}"
            elif source not in SETUP:
                reader.enter(source, expected)


class Reader(ExitStack):
    def __init__(self, folder, environment):
        super().__init__()
        path = f"{Path(sys.executable).parent}:{environment['PATH']}"
        self._shell = {"shell": True, "cwd": folder, "env": environment | {"PATH": path}}
        self._folder, self._python = folder, code.InteractiveConsole()

    def paste(self, source):
        with chdir(self._folder), redirect_stdout(io.StringIO()) as out, redirect_stderr(out):
            for line in [*source.splitlines(), ""]:
                self._python.push(line)
        return out.getvalue()

    def enter(self, commands, expected):
        *servers, command = commands.split(" &\n")
        logs = [self._start(server) for server in servers]
        if not command:
            eventually(lambda: shows(logs[-1].read_text(), expected))
        elif LOOKS.match(command):
            eventually(lambda: self._run(command, expected), 20)
        else:
            assert self._run(command, expected), command

    def _run(self, command, expected):
        keys = "sq"  # for `review`
        done = subprocess.run(command, input=keys, capture_output=True, text=True, **self._shell)
        print(done.stdout, done.stderr)
        return not done.returncode and shows(done.stdout, expected)

    def _start(self, server):
        log = self._folder / f"{server.split()[1]}.log"
        self.callback(lambda: print(log.read_text()))
        with log.open("w") as file:
            process = subprocess.Popen(f"exec {server}", stdout=file, stderr=file, **self._shell)
        self.callback(_stop, process)
        return log


def _stop(process):
    process.send_signal(signal.SIGTERM)
    try:
        assert process.wait(10) == 0
    finally:
        process.kill()
