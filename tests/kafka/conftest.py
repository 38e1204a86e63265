from importlib import import_module

import pytest

from tests.broker import Broker, missing_tools
from tests.kafka.job import Job
from tests.support import require


@pytest.fixture(scope="session")
def java():
    require(not missing_tools(), "Java 17 and Maven, to run a real Kafka broker")


@pytest.fixture(scope="session")
def kernels():
    """Workers find them compiled, so that no wait for a worker has to outlast its compiling."""
    import_module("tests.kafka.preloaded")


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
