"""The manual's examples run: its Python sessions, the commands after a `$`, and its tutorials."""

import doctest
import re
import shlex

import pytest

from tests.support import REPO, cli
from tests.tutorial import TUTORIALS, follow

PAGES = [*sorted(REPO.glob("*.md")), *sorted((REPO / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("consumers", "streamnb"):
        (tmp_path / folder).symlink_to(REPO / folder)
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed
    for command in re.findall(r"^\$ streamnb (.*)", page.read_text("utf-8"), re.MULTILINE):
        assert cli(*shlex.split(command)).stdout


@pytest.mark.parametrize("name", ["drift", "network"])
def test_a_tutorial_that_needs_no_broker(name, tmp_path):
    follow((TUTORIALS / f"{name}.md").read_text("utf-8"), tmp_path)


@pytest.mark.parametrize(
    "steps",
    [
        "```python\nprint(12)\n```\n\n```text\n1\n```",
        "```python\n1 / 0\n```",
        "```sh\necho 12\n```\n\n```text\n...1\n```",
        "```sh\nfalse\n```",
        "```console\n$ true\n```",
    ],
)
def test_a_tutorial_that_goes_wrong_fails(steps, tmp_path):
    with pytest.raises(AssertionError):
        follow(steps, tmp_path)
