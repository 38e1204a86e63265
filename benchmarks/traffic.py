"""A broker, traffic and workers for the Kafka benchmarks."""

import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import confluent_kafka as rd
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks import data
from tests.broker import Broker


def messages(seed=0):
    """Endless sms, each with a word that is new, and whether it is spam."""
    rng, rows = random.Random(seed), list(zip(*data.messages("sms"), strict=True))
    for i in itertools.count():
        text, spam = rng.choice(rows)
        yield f"{text} ref{seed}x{i}", spam


@contextmanager
def broker():
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as running:
        yield running.address, Path(folder)


class Load:
    """An app whose input topics are there, and can be filled. Values are JSON, or `encode`d."""

    def __init__(self, address, folder, partitions=1, name=None, encode=None):
        """With a `name`, it sends other messages to an app that is there already."""
        self.address, self.name = address, name or f"load-{uuid.uuid4().hex[:8]}"
        self.state, self.partitions = folder / self.name, partitions
        self._producer = rd.Producer({"bootstrap.servers": address, "linger.ms": 2, "log_level": 0})
        self._messages = enumerate(messages(), 10**9 if name else 0)
        self._encode = encode or json.dumps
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
        for sent, (i, (text, spam)) in enumerate(itertools.islice(self._messages, n)):
            value = {"id": f"{i * 2654435761 % 2**32:08x}", "text": text}
            label = {"label": "spam" if spam else "ham"} if i % labelled_every == 0 else {}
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

    def _produce(self, role, value):
        self._producer.produce(f"{self.name}.{role}", self._encode(value), value["id"])

    def serve(self, client, *flags, code=None):
        """`code` is a folder with another revision of streamnb."""
        command = [sys.executable, "-m", "streamnb", "serve", "-b", self.address]
        command += ["--app", self.name, "--client", client, "--state-dir", self.state, *flags]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=code)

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


def seconds_each(times):
    """The first tenth is left out as warm-up."""
    times = times[len(times) // 10 :]
    return (times[-1] - times[0]) / 1000 / len(times)
