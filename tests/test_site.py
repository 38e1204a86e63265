"""`make docs` builds a whole site, with sound links, that needs nothing from another machine."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from selectolax.lexbor import LexborHTMLParser

import streamnb
from streamnb.cli import main
from tests.browser import chromium
from tests.support import REPO, require


def make_docs(source, site):
    require(shutil.which("make"), "make")
    installed = ["--assume-old=.venv/installed-dev", f"BIN={Path(sys.executable).parent}"]
    command = ["make", "--file", REPO / "Makefile", *installed, f"SITE={site}", "docs"]
    return subprocess.run(command, cwd=source, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    done = make_docs(REPO, folder)
    assert done.returncode == 0, done.stderr
    return folder


@contextmanager
def served(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def reference(site, name):
    return LexborHTMLParser((site / "docs" / "reference" / f"{name}.html").read_text("utf-8"))


def test_every_public_name_is_in_the_reference(site):
    entries = reference(site, "python").css("dt[id]")
    assert {f"streamnb.{name}" for name in streamnb.__all__} <= {entry.id for entry in entries}


def test_every_command_and_option_is_in_the_reference(site):
    page = reference(site, "commands")
    for name, command in main.commands.items():
        shown = {flag.text() for flag in page.css(f"#streamnb-{name} dt .sig-name")}
        flags = {flag for each in command.params for flag in each.opts if flag.startswith("-")}
        assert page.css_first(f"#streamnb-{name}")
        assert flags <= shown


@pytest.mark.parametrize(("name", "entries"), [("python", "dl.py"), ("commands", "dl.option")])
def test_every_entry_of_the_reference_has_a_description(site, name, entries):
    def is_described(entry):
        body = next(each for each in entry.iter() if each.tag == "dd")
        text = " ".join(each.text() for each in body.iter() if each.tag == "p")
        return re.sub(r"^(Bases: \w+(, \w+)*|Required\b)|\[default: .*\]", "", text).strip()

    found = reference(site, name).css(entries)
    assert found
    assert [each.css_first("dt").id for each in found if not is_described(each)] == []


def test_search_finds_a_term_with_no_error_and_no_other_machine(site):
    asked, errors = [], []
    with served(site) as root, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda said: said.type == "error" and errors.append(said.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(root)
        page.fill(".sidebar-search", "tenant")
        page.press(".sidebar-search", "Enter")
        page.get_by_text("Search finished").wait_for()
        assert page.inner_text("ul.search a[href$='glossary.html#tenant']").endswith("Tenant")
        assert not errors
        assert all(url.startswith(root) for url in asked)


def test_a_broken_link_fails_the_build(tmp_path):
    shutil.copytree(REPO / "docs" / "site", tmp_path / "docs" / "site")
    broken = ["gone.md", "../README.md#gone-there", "#gone-here"]
    links = " ".join(f"[link]({to})" for to in [*broken, "../README.md#top"])
    (tmp_path / "README.md").write_text("# Top\n\n![picture](gone.png)\n")
    (tmp_path / "docs" / "index.md").write_text(
        f"# Index\n\n{links}\n\n```{{toctree}}\n../README\n```\n"
    )
    done = make_docs(tmp_path, tmp_path / "site")
    warnings = [line for line in done.stderr.splitlines() if "WARNING" in line]
    assert done.returncode
    assert len(warnings) == len(broken) + 1, done.stderr
    assert all("gone" in warning for warning in warnings)
