"""An app of its own on the test broker, seen from outside through plain kafka-python clients."""

import json
import os
import signal
import time
import urllib.request
import uuid
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition, errors
from prometheus_client.parser import text_string_to_metric_families

import streamnb
from streamnb.kafka.app import CLIENTS
from streamnb.service.worker.state import newest_model
from tests.broker import free_port
from tests.kafka.forked import Forked

# A dead or frozen worker is noticed in seconds.
QUICK = {"session.timeout.ms": 2500, "transaction.timeout.ms": 3000}

# What a broker says of a group while it is still making or loading the offsets topic.
JUST_STARTED = (
    errors.CoordinatorNotAvailableError,
    errors.CoordinatorLoadInProgressError,
    errors.NotCoordinatorError,
)

on_both_clients = pytest.mark.parametrize("client", CLIENTS)

# For slow tests of what does not depend on the client: `make faults` runs them on the second.
on_the_second_client_too = pytest.mark.parametrize(
    "client", [CLIENTS[0], pytest.param(CLIENTS[1], marks=pytest.mark.long)]
)


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class Process:
    """A `streamnb serve` process. `sabotage` names functions of `tests.kafka.saboteur`."""

    def __init__(self, job, name, flags, sabotage):
        self._job, self.state, self.port = job, job.folder / name, free_port()
        self._log = job.folder / f"{name}-{self.port}.log"
        command = [" ".join(sabotage), "serve"]
        command += [*job.flags, "--state-dir", self.state, "--metrics-port", self.port, *flags]
        command += [f"-X{key}={value}" for key, value in QUICK.items()]
        self.popen = Forked("tests.kafka.saboteur", command, self._log)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def model(self):
        return newest_model(self.state / self._job.name)

    @property
    def running(self):
        return self.popen.poll() is None

    def get(self, path):
        """The status and the body. The status is 0 if nothing listens."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=9) as answer:
                return answer.status, answer.read().decode()
        except OSError as error:
            return getattr(error, "code", 0), ""

    def metric(self, name):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [each.value for family in families for each in family.samples if each.name == name]

    def ready(self):
        assert self.running, self.log
        return self.get("/readyz")[0] == 200

    def stop(self):
        self.popen.send_signal(signal.SIGTERM)
        assert self.popen.wait(timeout=10) == 0, self.log

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Job(ExitStack):
    def __init__(self, address, folder, name=None, client="kafka-python"):
        super().__init__()
        self.address, self.folder = address, folder
        self.name = name or f"app-{uuid.uuid4().hex[:8]}"
        self.flags = ["-b", address, "--app", self.name, "--client", client]
        self.app = streamnb.App(self.name, address, client=client)
        self.environment = os.environ | {"STREAMNB_STATE_DIR": str(folder / "state")}
        self.processes = []
        self.reconnect()

    def __exit__(self, *error):
        for process in self.processes:
            process.kill()
            print(process.log)  # pytest shows it if the test failed
        return super().__exit__(*error)

    def reconnect(self):
        self.admin = self.client(KafkaAdminClient)
        self.producer = self.client(KafkaProducer, max_request_size=30 << 20, linger_ms=5)

    def client(self, kind, **settings):
        """By default it would stay away for up to 30 s after a broker is back."""
        settings |= {"bootstrap_servers": self.address, "reconnect_backoff_max_ms": 500}
        return self.enter_context(closing(kind(**settings)))

    def topic(self, role):
        return self.app.topic(role)

    def create(self, *roles, partitions=1, configs=None):
        wanted = {"num_partitions": partitions, "configs": configs or {}}
        self.admin.create_topics({self.topic(role): wanted for role in roles})
        self.admin.wait_for_topics([self.topic(role) for role in roles])

    def send(self, role, *values, **settings):
        """Dicts go as JSON, keyed by their id."""
        sends = []
        for value in values:
            keyed = isinstance(value, dict) and "id" in value
            record = {"key": str(value["id"]).encode()} if keyed else {}
            record["value"] = json.dumps(value).encode() if isinstance(value, dict) else value
            sends.append(self.producer.send(self.topic(role), **record | settings))
        for send in sends:
            send.get(timeout=60)

    def partitions(self, role):
        [topic] = self.admin.describe_topics([self.topic(role)])
        return [TopicPartition(topic["name"], p) for p in range(len(topic["partitions"]))]

    def ends(self, role):
        latest = dict.fromkeys(self.partitions(role), OffsetSpec.LATEST)
        found = self.admin.list_partition_offsets(latest, "read_uncommitted")
        return {partition: each.offset for partition, each in found.items()}

    def starts(self, role):
        earliest = dict.fromkeys(self.partitions(role), OffsetSpec.EARLIEST)
        return {tp: each.offset for tp, each in self.admin.list_partition_offsets(earliest).items()}

    def grow(self, role, n):
        """Add partitions. The producer is a new one, so its keys hash anew."""
        self.admin.create_partitions({self.topic(role): n})
        eventually(lambda: len(self.partitions(role)) == n)
        self.reconnect()

    def read(self, role):
        """Every committed record, once the transactions that are open now have ended."""
        ends, records = self.ends(role), []
        settings = {"isolation_level": "read_committed", "fetch_max_wait_ms": 20}
        with closing(KafkaConsumer(bootstrap_servers=self.address, **settings)) as consumer:
            consumer.assign(list(ends))
            consumer.seek_to_beginning()
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for some in consumer.poll(50).values():
                    records += some
        return records

    def predictions(self):
        return [json.loads(record.value) for record in self.read("predictions")]

    def causes(self):
        name = "__connect.errors.exception.message"
        return [dict(record.headers)[name].decode() for record in self.read("rejected")]

    def lag(self):
        ends = self.ends("messages") | self.ends("labels")
        try:
            committed = self.admin.list_group_offsets({self.name: list(ends)})[self.name]
        except JUST_STARTED:
            return sum(ends.values())
        return sum(end - max(committed[partition].offset, 0) for partition, end in ends.items())

    def drain(self, model=None, state="state", **settings):
        """Serve in this process until the inputs end."""
        settings = streamnb.Settings(state_dir=self.folder / state, exit_at_end=True, **settings)
        streamnb.serve(model, self.app, settings)

    def start(self, name="state", *flags, sabotage=()):
        self.processes.append(Process(self, name, flags, sabotage))
        return self.processes[-1]
