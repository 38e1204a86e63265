import os
import subprocess
import sys

from tests.support import REPO


def test_the_wheel_runs_the_demo_outside_the_checkout_with_nowhere_to_write(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--target", tmp_path, REPO], check=True)
    for package in (tmp_path / "streamnb").rglob("__init__.py"):
        package.with_name("__pycache__").touch()  # a file there stops even root
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    program = "import streamnb.cli as cli; print(cli.__file__); cli.main(['demo'])"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path))
    assert "320 records" in done.stdout
    assert done.stderr.startswith("Compiling")
