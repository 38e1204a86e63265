"""What the workers of one job have in common."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from streamnb.errors import InputError
from streamnb.wording import brief

OUTPUTS = ("predictions", "rejected", "journal")  # a batch's transaction writes to these
ROLES = ("messages", "labels", *OUTPUTS)
CLIENTS = ("kafka-python", "confluent")


@dataclass(frozen=True)
class App:
    """One model, its topics and its cluster. The name is also the consumer group's.

    Parameters
    ----------
    name
        Topics are called `NAME.messages`, `NAME.labels`, and so on.
    brokers
        `host:port`, or several with commas between them.
    topics
        Other names for any of the topics, by role: `{"messages": "sms-inbound"}`.
    partitions
        For topics that have to be made. The default is that of the messages topic, or else 1.
    options
        Client settings, by kcat's names or kafka-python's. For OAUTHBEARER they may hold code that
        gives tokens: confluent-kafka's `oauth_cb`, or kafka-python's `sasl_oauth_token_provider`.
    client
        `"confluent"` moves the records with confluent-kafka, from the `fast` extra.
    """

    name: str
    brokers: str = "localhost:9092"
    topics: Mapping[str, str] = field(default_factory=dict)
    partitions: int | None = None
    options: Mapping[str, object] = field(default_factory=dict, repr=False)
    client: str = CLIENTS[0]

    def __post_init__(self) -> None:
        if unknown := self.topics.keys() - ROLES:
            raise InputError(f"no topic has the role {brief(unknown.pop())}: {', '.join(ROLES)}")
        if self.client not in CLIENTS:
            raise InputError(
                f"client must be one of {', '.join(CLIENTS)}, got {brief(self.client)}"
            )
        names = [self.topic(role) for role in (*ROLES, "snapshots")]
        for name in [self.name, *names]:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
                raise InputError(
                    f"{brief(name)} cannot name an app or a topic: "
                    "use at most 249 letters, digits, dots, dashes and underscores"
                )
        if len(set(names)) < len(names):
            raise InputError("each of an app's topics needs a name of its own")
        for broker in self.brokers.split(","):
            if not re.fullmatch(r"\s*([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?\s*", broker):
                raise InputError(f"a broker's address is host:port, got {brief(broker)}")

    def topic(self, role: str) -> str:
        """Besides the five, there is the topic of the journal's `snapshots`."""
        if role == "snapshots":
            return f"{self.topic('journal')}.snapshots"
        return self.topics.get(role, f"{self.name}.{role}")
