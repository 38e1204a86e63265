import subprocess
import sys

from tests.support import REPO


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip"]
    subprocess.run([*pip, "install", "-q", "--no-deps", "--target", tmp_path, REPO], check=True)
    program = "import streamnb.cli as cli; print(cli.__file__); cli.main(['demo'])"
    out = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert out.startswith(str(tmp_path))
    assert "320 records" in out
