import pytest

from tests.registry import LocalRegistry
from tests.serializers import Serializers


@pytest.fixture
def registry():
    with LocalRegistry() as running:
        yield running


@pytest.fixture
def write(registry):
    return Serializers(registry.url)
