"""Making an app's topics, and refusing those on which the guarantees would not hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafka import TopicPartition
from kafka import errors as kafka_errors
from kafka.admin import ConfigResource, ConfigResourceType

from streamnb.errors import SetupError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.kafka_python import translated

_ALIGNED = ("messages", "labels", "journal")  # partition p of each belongs to one worker
_JOURNAL_SETTINGS = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_LEAST_RECORD_BYTES = 100_000  # room for the largest lesson, twice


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


def existing(cluster: Cluster, roles: Sequence[str]) -> dict[str, Topic]:
    """Those of the app's topics that exist, by role."""
    role_of = {cluster.app.topic(role): role for role in roles}
    found = {}
    describe = partial(cluster.admin.describe_topics, list(role_of))
    for topic in cluster.call("describing the topics", describe):
        with translated(f"describing the topic {topic['name']}"):
            _raise_unless(topic, kafka_errors.UnknownTopicOrPartitionError)
        if topic["partitions"]:
            name = topic["name"]
            found[role_of[name]] = Topic(name, str(topic["topic_id"]), len(topic["partitions"]))
    return found


def require(cluster: Cluster, role: str) -> Topic:
    if found := existing(cluster, [role]):
        return found[role]
    app = cluster.app
    raise SetupError(
        f"there is no topic {app.topic(role)}: has `streamnb serve` run for {app.name}?"
    )


def ensure(cluster: Cluster, roles: Sequence[str]) -> dict[str, Topic]:
    """The app's topics, by role. Missing ones are made, with the cluster's replication factor."""
    app, found = cluster.app, existing(cluster, roles)
    _check_partitions(found, app.partitions)
    if missing := [role for role in roles if role not in found]:
        n = app.partitions or next((found[r].n_partitions for r in _ALIGNED if r in found), 1)
        wanted = {
            app.topic(role): {
                "num_partitions": n,
                "configs": _JOURNAL_SETTINGS if role == "journal" else {},
            }
            for role in missing
        }
        create = partial(cluster.admin.create_topics, wanted, raise_errors=False)
        for topic in cluster.call("making the topics", create)["topics"]:
            with translated(f"making the topic {topic['name']}"):
                _raise_unless(topic, kafka_errors.TopicAlreadyExistsError)
        cluster.call("making the topics", partial(cluster.admin.wait_for_topics, list(wanted)))
        found = existing(cluster, roles)
        _check_partitions(found, app.partitions)
    return found


def largest_record(cluster: Cluster, outputs: dict[str, Topic]) -> int:
    """The bytes that every output topic accepts in a batch. Refuses one that would lose records."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, t.name) for t in outputs.values()]
    describe = partial(cluster.admin.describe_configs, resources, config_filter="all")
    described = cluster.call("reading the topics' settings", describe)["topic"]
    limits = []
    for role, topic in outputs.items():
        settings = {key: found["value"] for key, found in described[topic.name].items()}
        if not settings:
            raise SetupError(
                f"cannot read the settings of {topic.name}: allow DescribeConfigs on it"
            )
        needed = _JOURNAL_SETTINGS if role == "journal" else {"cleanup.policy": "delete"}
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


def _check_partitions(topics: dict[str, Topic], asked: int | None) -> None:
    aligned = [topics[role] for role in _ALIGNED if role in topics]
    counts = {topic.n_partitions for topic in aligned}
    if len(counts) > 1:
        have = ", ".join(f"{topic.name} has {topic.n_partitions}" for topic in aligned)
        raise SetupError(
            f"a label meets its message only if their topics and the journal have the same number "
            f"of partitions, but {have}: raise each to {max(counts)} with "
            "kafka-topics.sh --alter --partitions, or use a new labels topic and a new --app"
        )
    if asked and counts and counts != {asked}:
        raise SetupError(
            f"{aligned[0].name} already has {counts.pop()} partitions, not {asked}: "
            "leave out --partitions, or use a new --app"
        )


def _raise_unless(answer: dict[str, Any], harmless: type[Exception]) -> None:
    error = kafka_errors.for_code(answer["error_code"])
    if error not in (kafka_errors.NoError, harmless):
        raise error(answer.get("error_message") or answer["name"])
