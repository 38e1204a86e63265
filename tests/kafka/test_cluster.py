"""Exactly once while brokers fail, under load. A short form has a worker on each client."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

import pytest

from streamnb.kafka.app import CLIENTS
from tests.api.server import Api
from tests.broker import Broker, Trio
from tests.kafka.job import QUICK, Job, eventually
from tests.kafka.traffic import Traffic

LONG = [pytest.mark.long, pytest.mark.timeout(1800)]

short_and_long = pytest.mark.parametrize(
    ("clients", "rounds"),
    [
        pytest.param(CLIENTS, 1, id="short"),
        *(pytest.param([client] * 2, 5, id=client, marks=LONG) for client in CLIENTS),
    ],
)


@pytest.fixture(scope="module")
def trio(java, kernels, tmp_path_factory):
    with Trio(tmp_path_factory.mktemp("trio")) as running:
        yield running


def answered(worker):
    return sum(worker.metric("streamnb_predictions_total"))


def wait_for_answers(workers):
    before = {worker: answered(worker) for worker in workers}
    eventually(lambda: all(worker.ready() and answered(worker) > n for worker, n in before.items()))


@contextmanager
def under_load(address, folder, clients, pause=0.05):
    """An app's job and its workers, which are fed during the block and audited after it."""

    def feed():
        while not done.wait(pause):
            traffic.send(20)

    with Job(address, folder) as job, ThreadPoolExecutor() as pool:
        traffic, done = Traffic(job, seed=8), Event()
        workers = [job.start(f"w{i}", "--client", client) for i, client in enumerate(clients)]
        eventually(lambda: all(worker.ready() for worker in workers))
        feeding = pool.submit(feed)
        try:
            wait_for_answers(workers)
            yield job, workers
        finally:
            done.set()
            feeding.result()  # if it failed, that is why no answers came
        job.reconnect()
        traffic.audit(*workers)


@short_and_long
def test_kill_9_of_leaders_and_of_both_coordinators(trio, tmp_path, clients, rounds):
    def victims():
        """Each keeps its roles until it is killed."""
        leaders = [trio.leader(job.topic("journal"), p) for p in range(4)]
        chosen = {trio.group_coordinator(job.name), trio.transaction_coordinator()}
        return chosen if chosen & set(leaders) else chosen | {leaders[0]}

    with under_load(trio.address, tmp_path, clients) as (job, workers):
        for _ in range(rounds):
            for broker in victims():
                broker.stop()
                try:
                    wait_for_answers(workers)
                finally:
                    broker.start()
                trio.wait_until_in_sync()


@pytest.mark.long
@short_and_long
def test_a_rolling_restart_causes_no_recovery(trio, tmp_path, monkeypatch, clients, rounds):
    """But librdkafka can wait for a group coordinator that has left, until its commit fails.

    So each client has an app of its own, and the other's rebalances do not count against it.
    """
    for setting in list(QUICK):  # the workers keep their default timeouts
        monkeypatch.delitem(QUICK, setting)
    with ExitStack() as stack:
        apps = [stack.enter_context(under_load(trio.address, tmp_path, [c])) for c in clients]
        workers, excused = [worker for _, [worker] in apps], [0] * len(apps)
        for broker in [*trio.nodes.values()] * rounds:
            for i, (job, _) in enumerate(apps):
                excused[i] += (
                    clients[i] == "confluent" and trio.group_coordinator(job.name) is broker
                )
            broker.shut_down()
            broker.start()
            trio.wait_until_in_sync()
        wait_for_answers(workers)
        for worker, most in zip(workers, excused, strict=True):
            assert worker.metric("streamnb_recoveries_total")[0] <= most


def age_of(api):
    answer = api.post({"text": "hello"})
    assert answer.body["prediction"]
    return float(answer.headers["Streamnb-Model-Age"])


@short_and_long
def test_kill_9_of_a_lone_broker(java, kernels, tmp_path, clients, rounds):
    """The API answers meanwhile, and tells its model's age."""
    with (
        Broker(tmp_path) as broker,
        under_load(broker.address, tmp_path, clients, pause=0) as (job, workers),
        Api(tmp_path, *job.flags, "--client", clients[0]) as api,
    ):
        eventually(lambda: api.ready().metric("streamnb_api_lessons"))
        for _ in range(rounds):
            time.sleep(2)  # for the load to build, so that a transaction is open
            broker.stop()
            try:
                eventually(lambda: not all(worker.ready() for worker in workers))
                assert [worker.get("/healthz")[0] for worker in workers] == [200, 200]
                eventually(lambda: age_of(api) > 3)
                assert api.ask("GET", "/readyz").status == 200
            finally:
                broker.start()
            held = api.metric("streamnb_api_lessons")
            wait_for_answers(workers)
            eventually(lambda n=held: age_of(api) < 3 and api.metric("streamnb_api_lessons") > n)
        # A marker that is skipped may go unnoticed, if its producer's next one takes its place.
        assert "Couldn't find leader endpoint" not in broker.log.read_text()
