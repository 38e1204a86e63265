"""A kernel is compiled once, and again when anything that it may hold has changed."""

import os
import shutil
import subprocess
import sys

from tests.support import REPO

FILES = {
    "unrelated": "",
    "constants": "ONE = 1",
    "callee": """
from streamnb.constants import (
    ONE,
)
from streamnb.utils.kernel import inner
@inner
def callee():
    return ONE + 10
""",
    "caller": """
from streamnb import callee
from streamnb.utils.kernel import kernel
@kernel
def caller():
    return callee.callee()
""",
}
PROGRAM = "from streamnb.caller import caller; print(caller(), len(caller.stats.cache_hits))"


def test_a_change_in_another_file_is_compiled(tmp_path):
    package = tmp_path / "streamnb"
    shutil.copytree(REPO / "streamnb", package, ignore=shutil.ignore_patterns("__pycache__"))
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def result_and_hits(**files):
        for name, source in files.items():
            (package / f"{name}.py").write_text(source)
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=env).split()

    assert result_and_hits(**FILES) == [b"11", b"0"]
    assert result_and_hits(unrelated="TWO = 2") == [b"11", b"1"]
    assert result_and_hits(callee=FILES["callee"].replace("10", "20")) == [b"21", b"0"]
    assert result_and_hits(constants="ONE = 2") == [b"22", b"0"]
