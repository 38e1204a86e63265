import streamnb
from streamnb.kafka import topics
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import Reader
from streamnb.service import journal
from streamnb.service.follower import JournalFollower
from tests.kafka.job import on_both_clients
from tests.support import ROWS


@on_both_clients
def test_pages_that_were_fetched_are_not_lost_when_catching_up_is_interrupted(job, monkeypatch):
    job.create("messages", partitions=4)
    job.send("messages", *ROWS)
    job.drain()
    monkeypatch.setattr(journal, "_BATCH_ENTRIES", 1)
    model = streamnb.SpamFilter()
    with Cluster(job.app) as cluster:
        topic = topics.require(cluster, "journal")
        follower = JournalFollower(Reader(cluster), topic, journal.Header.of(model), model, {})
        ends = cluster.high_watermarks(topic.partitions)
        assert any(model.n_lessons for _ in follower.catch_up(ends))
        assert model.n_lessons < len(ROWS)
        list(follower.catch_up(ends))
    assert model.n_lessons == len(ROWS)
