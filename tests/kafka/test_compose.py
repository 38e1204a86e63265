"""docker-compose.yml, without a Docker engine: its own settings and commands, run natively."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
import yaml

import streamnb
from tests.broker import VERSION, Broker, free_port
from tests.kafka.job import Job, eventually
from tests.kafka.traffic import Traffic
from tests.support import REPO, STREAMNB, require

SERVICES = yaml.safe_load((REPO / "docker-compose.yml").read_text())["services"]


def test_compose_accepts_the_file():
    require(shutil.which("docker-compose") or shutil.which("docker"), "docker-compose")
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    started = subprocess.check_output([*compose, "config", "--services"], cwd=REPO, text=True)
    assert sorted(started.split()) == ["demo-filter", "demo-replay", "kafka", "spam-filter"]
    command = [*compose, "--profile", "api", "config", "--services"]
    assert "api" in subprocess.check_output(command, cwd=REPO, text=True).split()
    assert SERVICES["api"]["command"][-1] == f"/run/secrets/{SERVICES['api']['secrets'][0]}"


def ask_api(port):
    url, headers = f"http://127.0.0.1:{port}/predict", {"Authorization": "Bearer token"}
    with suppress(OSError), urlopen(Request(url, b'{"text": "mine"}', headers)) as answer:
        return json.load(answer)
    return None


def test_the_stack_runs(java, tmp_path):
    ports = {port: str(free_port()) for port in ("19092", "9092", "9093", "8080")}

    def local(text):
        return re.sub(r"(?:kafka|127\.0\.0\.1)?:(\d+)", lambda m: f"127.0.0.1:{ports[m[1]]}", text)

    def start(name, *flags, **settings):
        service = SERVICES[name]
        command = service.get("command") or service["entrypoint"][1:]
        env = spam.environment | {k: local(v) for k, v in service["environment"].items()}
        process = subprocess.Popen([*STREAMNB, *command, *flags], env=env, **settings)
        stack.callback(process.kill)
        return process

    assert SERVICES["kafka"]["image"] == f"apache/kafka:${{KAFKA_VERSION:-{VERSION}}}"
    assert all(service["init"] for service in SERVICES.values())
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): local(value)
        for name, value in SERVICES["kafka"]["environment"].items()
        if name.startswith("KAFKA_")
    }
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(tmp_path, int(ports["9092"]), settings))
        spam, demo = (
            stack.enter_context(Job(broker.address, tmp_path, n)) for n in ("spam", "demo")
        )
        start("spam-filter"), start("demo-filter")
        sample, own = start("demo-replay"), start("replay", stdin=subprocess.PIPE)
        own.communicate(json.dumps({"text": "mine", "label": "ham"}).encode())
        assert own.returncode == sample.wait() == 0
        eventually(lambda: not demo.lag() and not spam.lag())
        assert streamnb.export(demo.app).n_lessons == len(demo.predictions()) == 320
        assert streamnb.export(spam.app).class_counts == {False: 1}
        (token := tmp_path / "api-token").write_text("token")
        start("api", "--host", "127.0.0.1", "--port", ports["8080"], "--token-file", token)
        assert eventually(lambda: ask_api(ports["8080"]))["lessons"] == 1
        assert "1 labelled" in start("watch", stdout=subprocess.PIPE, text=True).stdout.readline()


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_image_leaves_no_kernel_for_the_spam_filter_to_compile(job, tmp_path):
    def run(command, *arguments):
        subprocess.run([*STREAMNB, command, *job.flags, *arguments], env=env, check=True)

    cache, path = tmp_path / "kernels", f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = job.environment | {"NUMBA_CACHE_DIR": str(cache), "PATH": path}
    step = (REPO / "Dockerfile").read_text().rpartition("\nRUN ")[2].partition("\n\n")[0]
    subprocess.run(step, shell=True, env=env, check=True)
    compiled = set(cache.rglob("*.nbc"))
    mail = (
        "From: a@b.example\nSubject: =?utf-8?q?h=C3=A9?=\nContent-Type: text/html\n\n<p>Buy</p>\n"
    )
    (tmp_path / "spam.mbox").write_text(f"From a Mon Jan  1 00:00:00 2024\n{mail}")
    (tmp_path / "own.csv").write_text('text,label\n"hello, you",ham\n')
    traffic = Traffic(job, seed=1)
    traffic.send(3000)
    job.send("messages", mail.encode(), {"text": mail, "label": "spam"})
    run("replay", "--sample", "--label-delay", "5")
    run("replay", tmp_path / "own.csv")
    run("replay", "--spam", tmp_path / "spam.mbox")
    for state in ("first", "first", "rebuilt"):
        run("serve", "--exit-at-end", "--state-dir", tmp_path / state)
        traffic.correct_all()
    run("watch", "--once")
    small = [
        "--app",
        f"{job.name}-2",
        "--messages-topic",
        job.topic("messages"),
        "--set",
        "max_tokens=99",
    ]
    run("serve", "--exit-at-end", *small)
    run("export", tmp_path / "model.snb")
    assert sorted(each.name for each in set(cache.rglob("*.nbc")) - compiled) == []
