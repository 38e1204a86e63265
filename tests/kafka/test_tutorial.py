"""The tutorials that need Kafka, as they are written, but on the tests' broker and a free port."""

import re
import shutil

import pytest

from tests.broker import free_port
from tests.support import require
from tests.tutorial import TUTORIALS, follow


@pytest.mark.parametrize("name", ["spam", "platform"])
def test_from_nothing_to_a_changed_verdict(job, tmp_path, name):
    require(shutil.which("curl"), "curl")
    page = (TUTORIALS / f"{name}.md").read_text("utf-8").replace("8080", str(free_port()))
    app = re.search(r"--app (\w+)", page)[1]
    page = re.sub(rf"(--app|serving|messages? to) {app}\b", rf"\1 {job.name}", page)
    local = {"STREAMNB_BROKERS": job.address, "no_proxy": "localhost"}
    follow(page, tmp_path, job.environment | local)
