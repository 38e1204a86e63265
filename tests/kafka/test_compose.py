"""docker-compose.yml, without a Docker engine: its own settings and commands, run natively."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack

import yaml

import streamnb
from tests.broker import VERSION, Broker, free_port
from tests.kafka.job import Job, eventually
from tests.support import REPO, STREAMNB, require

SERVICES = yaml.safe_load((REPO / "docker-compose.yml").read_text())["services"]


def test_compose_accepts_the_file():
    require(shutil.which("docker-compose") or shutil.which("docker"), "docker-compose")
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    started = subprocess.check_output([*compose, "config", "--services"], cwd=REPO, text=True)
    assert sorted(started.split()) == ["demo-filter", "demo-replay", "kafka", "spam-filter"]


def test_the_stack_runs(java, tmp_path):
    ports = {port: str(free_port()) for port in ("19092", "9092", "9093")}

    def local(text):
        return re.sub(r"(?:kafka|127\.0\.0\.1)?:(\d+)", lambda m: f"127.0.0.1:{ports[m[1]]}", text)

    def start(name, **settings):
        service = SERVICES[name]
        command = service.get("command") or service["entrypoint"][1:]
        env = spam.environment | {k: local(v) for k, v in service["environment"].items()}
        process = subprocess.Popen([*STREAMNB, *command], env=env, **settings)
        stack.callback(process.kill)
        return process

    assert SERVICES["kafka"]["image"] == f"apache/kafka:{VERSION}"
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
        assert "1 labelled" in start("watch", stdout=subprocess.PIPE, text=True).stdout.readline()
