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
    """One model, its Kafka topics and its cluster. Workers with the same app share the work.

    Parameters
    ----------
    name
        The name of the app and of its consumer group. Its topics are called `NAME.messages`,
        `NAME.labels`, `NAME.predictions`, `NAME.rejected` and `NAME.journal`.
    brokers
        A broker's address as `host:port`, or several with commas between them.
    topics
        Other names for any of those five topics, as in `{"messages": "sms-inbound"}`.
    partitions
        How many partitions to give the topics that have to be made. The default is as many as the
        messages topic has, or else 1.
    options
        Settings for the Kafka client, by kcat's names or kafka-python's. For OAUTHBEARER they may
        hold code that gives tokens: confluent-kafka's `oauth_cb`, or kafka-python's
        `sasl_oauth_token_provider`.
    client
        The library that moves the records: `"kafka-python"`, or `"confluent"` for confluent-kafka,
        which comes with the `fast` extra.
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
        """The name of one of the app's topics.

        Parameters
        ----------
        role
            One of `"messages"`, `"labels"`, `"predictions"`, `"rejected"`, `"journal"` and
            `"snapshots"`.
        """
        if role == "snapshots":
            return f"{self.topic('journal')}.snapshots"
        return self.topics.get(role, f"{self.name}.{role}")
