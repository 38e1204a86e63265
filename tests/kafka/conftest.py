import shutil
import subprocess
from importlib import import_module

import pytest

from tests.broker import Broker, missing_tools
from tests.kafka.issuer import Issuer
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


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """An authority, also in a folder; the broker's certificate; and two revocation lists."""
    require(shutil.which("openssl"), "openssl")
    folder = tmp_path_factory.mktemp("pki")
    (folder / "authorities").mkdir()
    (folder / "index").touch()
    (folder / "conf").write_text("[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n")
    new, ca = "req -x509 -newkey rsa:2048 -nodes", "ca -config conf -cert ca -keyfile ca.key"
    for command in (
        f"{new} -subj /CN=ca -keyout ca.key -out ca",
        f"{new} -subj /CN=a -addext subjectAltName=IP:127.0.0.1 "
        "-CA ca -CAkey ca.key -keyout key -out crt",
        "x509 -in ca -out authorities/ca.pem",
        "rehash authorities",
        f"{ca} -gencrl -crldays 9 -out empty.crl",
        f"{ca} -revoke crt",
        f"{ca} -gencrl -crldays 9 -out revoked.crl",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    (folder / "both").write_text((folder / "key").read_text() + (folder / "crt").read_text())
    return folder


@pytest.fixture
def issuer(pki):
    with Issuer(pki) as running:
        yield running


@pytest.fixture
def client():
    return "kafka-python"


@pytest.fixture
def job(broker, tmp_path, client):
    with Job(broker.address, tmp_path, client=client) as job:
        yield job
