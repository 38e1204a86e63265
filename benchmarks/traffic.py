"""A broker, traffic and workers for the Kafka benchmarks."""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import confluent_kafka as rd
import msgspec
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks import data
from tests.broker import Broker


def messages(seed=0):
    """Endless sms, each with a word that is new, and whether it is spam."""
    rng, rows = random.Random(seed), list(zip(*data.messages("sms"), strict=True))
    for i in itertools.count():
        text, spam = rng.choice(rows)
        yield f"{text} ref{seed}x{i}", spam


def short_texts(seed=0):
    """The same, as a message's fields and its label."""
    return (({"text": text}, "spam" if spam else "ham") for text, spam in messages(seed))


@contextmanager
def broker():
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as running:
        yield running.address, Path(folder)


class Load:
    """An app whose input topics are there, and can be filled. Values are JSON, or `encode`d."""

    def __init__(self, address, folder, partitions=1, name=None, encode=None, source=None):
        """With a `name`, it sends other messages to an app that is there already.

        `source` gives each message's fields and its label. The default is `short_texts`.
        """
        self.address, self.name = address, name or f"load-{uuid.uuid4().hex[:8]}"
        self.state, self.partitions, self.topics = folder / self.name, partitions, {}
        self._producer = rd.Producer({"bootstrap.servers": address, "linger.ms": 2, "log_level": 0})
        self._messages = enumerate(source or short_texts(2 if name else 0), 10**9 if name else 0)
        self._encode = encode or msgspec.json.encode
        if name:
            return
        stamped = {"message.timestamp.type": "LogAppendTime"}  # by the broker, whoever writes
        topics = [
            NewTopic(f"{self.name}.messages", partitions),
            NewTopic(f"{self.name}.labels", partitions),
            NewTopic(f"{self.name}.predictions", partitions, config=stamped),
        ]
        admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
        for made in admin.create_topics(topics).values():
            made.result()
        for role in ("messages", "labels"):
            self._producer.list_topics(f"{self.name}.{role}")

    def send(self, n, labelled_every=10, rate=None, late=False):
        """A `late` label goes to the labels topic, a thousand messages after its own."""
        started, due = time.monotonic(), {}
        for sent, (i, (fields, y)) in enumerate(itertools.islice(self._messages, n)):
            value = {"id": f"{i * 2654435761 % 2**32:08x}"} | fields
            label = {"label": y} if i % labelled_every == 0 else {}
            if label and late:
                due[i + 1000] = {"id": value["id"]} | label
            self._produce("messages", value if late else value | label)
            if i in due:
                self._produce("labels", due.pop(i))
            if rate and (ahead := started + sent / rate - time.monotonic()) > 0:
                time.sleep(ahead)
            if sent % 20_000 == 0:
                self._producer.flush()
        self._producer.flush()
        return self

    def again(self):
        """A new app on the same input topics, which saves filling them for each round."""
        other = Load(self.address, self.state.parent, self.partitions)
        other.topics = {role: f"{self.name}.{role}" for role in ("messages", "labels")}
        return other

    def _produce(self, role, value):
        self._producer.produce(f"{self.name}.{role}", self._encode(value), value["id"])

    def serve(self, client, *flags):
        command = [sys.executable, "-m", "streamnb", "serve", "-b", self.address]
        command += ["--app", self.name, "--client", client, "--state-dir", self.state, *flags]
        command += [f"--{role}-topic={name}" for role, name in self.topics.items()]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    def run(self, client, *flags):
        """Serve all that has been sent."""
        worker = self.serve(client, "--exit-at-end", *flags)
        log = worker.communicate()[1]
        assert worker.returncode == 0, log
        return self

    def started(self, client, *flags):
        """A worker, once it serves."""
        worker = self.serve(client, *flags)
        assert any("serving" in line for line in worker.stderr)
        return worker

    def reader(self, role="predictions", start=rd.OFFSET_BEGINNING):
        consumer = rd.Consumer(
            {
                "bootstrap.servers": self.address,
                "group.id": "benchmark",
                "fetch.wait.max.ms": 10,
                "fetch.queue.backoff.ms": 10,
            }
        )
        consumer.assign(
            [rd.TopicPartition(f"{self.name}.{role}", p, start) for p in range(self.partitions)]
        )
        return consumer

    def times(self, n):
        """The broker's timestamps of the n predictions, in order."""
        consumer, times = self.reader(), []
        while len(times) < n:
            fetched = consumer.consume(min(10_000, n - len(times)), 20)
            assert fetched, "predictions are missing"
            times += [each.timestamp()[1] for each in fetched]
        consumer.close()
        return sorted(times)


def warm_up(place):
    """For the broker, and to compile the kernels."""
    Load(*place).send(200_000, late=True).run("kafka-python")


def stop(*workers):
    for worker in workers:
        worker.terminate()
        worker.communicate()


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def seconds_each(times):
    """The first tenth is left out as warm-up."""
    times = times[len(times) // 10 :]
    return (times[-1] - times[0]) / 1000 / len(times)
