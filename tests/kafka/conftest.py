import pytest

from streamnb import MixedNB, SpamFilter
from streamnb.service.worker import compile_kernels
from tests.broker import Broker, missing_tools
from tests.kafka.job import Job
from tests.support import require


@pytest.fixture(scope="session")
def java():
    require(not missing_tools(), "Java 17 and Maven, to run a real Kafka broker")


@pytest.fixture(scope="session")
def kernels():
    """Workers find them compiled, so that no wait for a worker has to outlast its compiling."""
    compile_kernels()
    for model in (SpamFilter(), MixedNB()):
        model.warm_up()


@pytest.fixture(scope="session")
def broker(java, kernels, tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def client():
    return "kafka-python"


@pytest.fixture
def job(broker, tmp_path, client):
    with Job(broker.address, tmp_path, client=client) as job:
        yield job
