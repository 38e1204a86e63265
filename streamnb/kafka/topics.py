"""Making an app's topics, and refusing those on which the guarantees would not hold."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafka import TopicPartition
from kafka import errors as kafka_errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.partitioner import murmur2

from streamnb.errors import BrokerError, SetupError
from streamnb.kafka.app import ROLES
from streamnb.kafka.client import describe
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.kafka_python import translated

ALL = (*ROLES, "snapshots")
SNAPSHOT_PARTITIONS = 3

ALIGNED = ("messages", "labels", "journal")  # partition p of each belongs to one worker
_LASTING = ("journal", "snapshots")  # only streamnb may delete their records
_LASTING_SETTINGS = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_LEAST_RECORD_BYTES = 100_000  # room for the largest lesson, twice
_MOST_RECORD_BYTES = 1 << 20
_SPREAD_SECONDS = 10


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # changes when a topic is deleted and made again
    n_partitions: int

    def __getitem__(self, partition: int) -> TopicPartition:
        return TopicPartition(self.name, partition)

    @property
    def partitions(self) -> list[TopicPartition]:
        return [self[partition] for partition in range(self.n_partitions)]

    def partition_of(self, key: bytes) -> int:
        """Where Java's producer would send a record with this key."""
        return int(murmur2(key) & 0x7FFFFFFF) % self.n_partitions if self.n_partitions > 1 else 0


def existing(cluster: Cluster, roles: Sequence[str]) -> dict[str, Topic]:
    """Those of the app's topics that exist, by role."""
    role_of = {cluster.app.topic(role): role for role in roles}
    found = {}
    describe = partial(cluster.admin.describe_topics, list(role_of))
    for topic in cluster.ask("describing the topics", describe):
        with translated(f"describing the topic {topic['name']}"):
            _raise_unless(topic, kafka_errors.UnknownTopicOrPartitionError)
        if topic["partitions"]:
            name = topic["name"]
            found[role_of[name]] = Topic(name, str(topic["topic_id"]), len(topic["partitions"]))
    if "snapshots" in found and found["snapshots"].n_partitions < SNAPSHOT_PARTITIONS:
        raise SetupError(
            f"{found['snapshots'].name} needs {SNAPSHOT_PARTITIONS} partitions: raise it to that "
            "with kafka-topics.sh --alter --partitions"
        )
    return found


def require(cluster: Cluster, role: str) -> Topic:
    if found := existing(cluster, [role]):
        return found[role]
    app = cluster.app
    raise SetupError(
        f"there is no topic {app.topic(role)}: has `streamnb serve` run for {app.name}?"
    )


def ensure(cluster: Cluster, roles: Sequence[str], may_create: bool = True) -> dict[str, Topic]:
    """The app's topics, by role. Missing ones are made, with the cluster's replication factor."""
    app, found = cluster.app, existing(cluster, roles)
    missing = [role for role in roles if role not in found]
    if missing and not may_create:
        raise BrokerError(f"the topic {app.topic(missing[0])} is gone")
    is_new = not set(missing).isdisjoint(ALIGNED)
    _check_partitions(found, app.partitions, is_new)
    if missing:
        n = app.partitions or next((found[r].n_partitions for r in ALIGNED if r in found), 1)
        wanted = {
            app.topic(role): {
                "num_partitions": SNAPSHOT_PARTITIONS if role == "snapshots" else n,
                "configs": _LASTING_SETTINGS if role in _LASTING else {},
            }
            for role in missing
        }
        create = partial(cluster.admin.create_topics, wanted, raise_errors=False)
        for topic in cluster.call("making the topics", create)["topics"]:
            with translated(f"making the topic {topic['name']}"):
                _raise_unless(topic, kafka_errors.TopicAlreadyExistsError)
        found = _awaited(cluster, roles, dict.fromkeys(missing, 1))
        _check_partitions(found, app.partitions, is_new)
    return found


def total_partitions(topics: Mapping[str, Topic]) -> int:
    return sum(topics[role].n_partitions for role in ALIGNED)


def grow(cluster: Cluster, topics: Mapping[str, Topic]) -> bool:
    """Give the labels and the journal as many partitions as the messages. Returns whether it did.

    An output that has as many as the journal grows with it, where that is allowed.
    """
    n, before = topics["messages"].n_partitions, topics["journal"].n_partitions
    outputs = [role for role in ("predictions", "rejected") if topics[role].n_partitions == before]
    if not (roles := [role for role in ALIGNED if topics[role].n_partitions < n]):
        return False
    wanted = {topics[role].name: n for role in [*roles, *(outputs if before < n else ())]}
    add = partial(cluster.admin.create_partitions, wanted, raise_errors=False)
    for result in cluster.call("adding partitions", add).to_dict()["results"]:
        if result["name"] in (topics[role].name for role in roles):
            with translated(f"adding partitions to {result['name']}"):
                _raise_unless(result, kafka_errors.InvalidPartitionsError)  # another worker did
    _awaited(cluster, roles, dict.fromkeys(roles, n))
    return True


def delete_before(cluster: Cluster, offsets: Mapping[TopicPartition, int]) -> None:
    """One partition at a time, since for several the client does not say what went wrong."""
    for partition, start in cluster.starts(offsets).items():
        if offsets[partition] > start:
            delete = partial(cluster.admin.delete_records, {partition: offsets[partition]})
            cluster.ask(f"deleting records of {partition.topic}", delete)


def close_segments_within(cluster: Cluster, topic: Topic, time_ms: int) -> None:
    """A broker frees the space of deleted records only when their whole segment is deleted."""
    if int(settings_of(cluster, [topic])[topic]["segment.ms"]) > time_ms:
        wanted = {"segment.ms": str(max(time_ms // 2, 1))}
        resource = ConfigResource(ConfigResourceType.TOPIC, topic.name, wanted)
        alter = partial(cluster.admin.alter_configs, [resource], raise_on_unknown=False)
        if (result := cluster.call("changing a topic", alter)["topic"][topic.name]) != "OK":
            raise SetupError(f"cannot lower segment.ms of {topic.name}: {describe(result)}")


def settings_of(cluster: Cluster, topics: Iterable[Topic]) -> dict[Topic, dict[str, str]]:
    """Those of a topic are empty if they may not be read."""
    by_name = {topic.name: topic for topic in topics}
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in by_name]
    read = partial(cluster.admin.describe_configs, resources, config_filter="all")
    described = cluster.ask("reading the topics' settings", read)["topic"]
    return {
        topic: {key: found["value"] for key, found in described[name].items()}
        for name, topic in by_name.items()
    }


def largest_record(cluster: Cluster, outputs: Mapping[str, Topic]) -> int:
    """The bytes that every output topic accepts in a batch. Refuses one that would lose records."""
    described, limits = settings_of(cluster, outputs.values()), [_MOST_RECORD_BYTES]
    for role, topic in outputs.items():
        if not (settings := described[topic]):
            if existing(cluster, [role]).get(role) is None:
                raise BrokerError(f"the topic {topic.name} is unknown to the broker")
            # It may be new, and not yet known to the broker that was asked.
            time.sleep(1)
            if not (settings := settings_of(cluster, [topic])[topic]):
                raise SetupError(
                    f"cannot read the settings of {topic.name}: allow DescribeConfigs on it"
                )
        needed = _LASTING_SETTINGS if role in _LASTING else {"cleanup.policy": "delete"}
        if wrong := [f"{key}={value}" for key, value in needed.items() if settings[key] != value]:
            raise SetupError(
                f"{topic.name} would lose records: set {','.join(wrong)} on that topic"
            )
        limits.append(int(settings["max.message.bytes"]))
        if limits[-1] < _LEAST_RECORD_BYTES:
            raise SetupError(
                f"{topic.name} needs max.message.bytes of {_LEAST_RECORD_BYTES} or more"
            )
    return min(limits)


def _awaited(cluster: Cluster, roles: Sequence[str], least: Mapping[str, int]) -> dict[str, Topic]:
    """The topics, once those in `least` have so many partitions. Each broker learns in its time."""
    deadline, names = time.monotonic() + _SPREAD_SECONDS, list(map(cluster.app.topic, least))
    while time.monotonic() < deadline:
        cluster.call("making the topics", partial(cluster.admin.wait_for_topics, names))
        found = existing(cluster, roles)
        if len(found) == len(roles) and all(found[r].n_partitions >= n for r, n in least.items()):
            return found
        time.sleep(0.05)
    raise BrokerError(f"the new partitions of {names[0]} did not appear")


def _check_partitions(topics: Mapping[str, Topic], asked: int | None, is_new: bool) -> None:
    """The topics of an app that has run may have grown since."""
    aligned = [topics[role] for role in ALIGNED if role in topics]
    counts = {topic.n_partitions for topic in aligned}
    if is_new and len(counts) > 1:
        have = ", ".join(f"{topic.name} has {topic.n_partitions}" for topic in aligned)
        raise SetupError(
            f"a label meets its message only if their topics and the journal have the same number "
            f"of partitions, but {have}: raise each to {max(counts)} with "
            "kafka-topics.sh --alter --partitions, or use a new labels topic and a new --app"
        )
    if asked and counts and (asked > max(counts) or (is_new and asked < max(counts))):
        raise SetupError(
            f"{aligned[0].name} already has {aligned[0].n_partitions} partitions, not {asked}: "
            "leave out --partitions, or add some to that topic with kafka-topics.sh --alter"
        )


def _raise_unless(answer: dict[str, Any], harmless: type[Exception]) -> None:
    error = kafka_errors.for_code(answer["error_code"])
    if error not in (kafka_errors.NoError, harmless):
        raise error(answer.get("error_message") or answer["name"])
