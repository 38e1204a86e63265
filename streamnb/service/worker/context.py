"""What the parts of one session share."""

from dataclasses import dataclass

from streamnb.engine.scoring import Extras
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.member import Member
from streamnb.kafka.reader import Reader
from streamnb.kafka.topics import Topic
from streamnb.service.config import Config
from streamnb.service.follower import JournalFollower
from streamnb.service.settings import Settings
from streamnb.service.snapshots import Snapshots
from streamnb.service.worker.gate import Gate
from streamnb.service.worker.state import State


@dataclass
class Context:
    cluster: Cluster
    topics: dict[str, Topic]
    member: Member
    reader: Reader  # for rebuilding join stores, one at a time
    follower: JournalFollower
    snapshots: Snapshots
    state: State
    config: Config
    settings: Settings
    extras: Extras
    writer_id: str
    gate: Gate
