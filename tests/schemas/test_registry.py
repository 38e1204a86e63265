"""Only the registry's own word that it has no such schema may reject a record."""

import shutil
import ssl
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb import InputError, RegistryError, Settings, SetupError
from streamnb.service.schemas import client
from streamnb.service.schemas import registry as registries
from tests.broker import free_port
from tests.engine.test_decoder import decoded
from tests.registry import LocalRegistry
from tests.schemas.reading import decoder_of, framed, read
from tests.serializers import avro_record
from tests.support import require

HI = framed(1, b'{"text": "hi"}')


def text_by(decoder):
    [message] = decoded(decoder, "message", HI)
    return message.x


def with_a_schema(registry):
    registry.add(schema="{}", schemaType="JSON")
    return registry


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ((401, {"error_code": 40101}), "refuses this process"),
        ((403, {"error_code": 40403}), "refuses this process"),
        ((404, {"error_code": 404}), "check the URL"),
        ((404, b"<html>Not found</html>"), "check the URL"),
        ((429, b""), "HTTP 429"),
        ((500, {"error_code": 50001}), "HTTP 500"),
        ((302, b""), "HTTP 302"),
        *(((200, body), "no schema") for body in (b"", b"<html>", {}, [], {"schema": 3})),
        ((200, {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"}), "only as text"),
        ("hang", "gives no answer"),
        ("hang up", "cannot be reached"),
    ],
)
def test_a_fault_rejects_nothing_and_is_not_remembered(registry, monkeypatch, fault, words):
    monkeypatch.setattr(registries, "REST_SECONDS", 0)
    if fault == "hang":
        monkeypatch.setattr(client, "TIMEOUT_SECONDS", 1)
    decoder, registry.fault = decoder_of(with_a_schema(registry).url), fault
    with pytest.raises(RegistryError, match=words):
        text_by(decoder)
    registry.fault = None
    assert text_by(decoder) == "hi"


def test_nothing_listens_and_plain_json_goes_on():
    decoder = decoder_of(f"http://127.0.0.1:{free_port()}")
    assert decoded(decoder, "message", b'{"text": "hi"}')[0].x == "hi"
    with pytest.raises(RegistryError, match="cannot be reached: Connection refused"):
        text_by(decoder)


def test_a_second_url_stands_in(registry):
    urls = f"http://127.0.0.1:{free_port()},{with_a_schema(registry).url}"
    assert text_by(decoder_of(urls)) == "hi"


def test_an_unknown_id_is_a_reject_until_it_is_registered(registry):
    decoder = decoder_of(registry.url)
    found = decoded(decoder, "message", HI, HI, framed(2**32 - 1))
    assert [each.cause[:17] for each in found] == ["unknown schema id"] * 3
    assert registry.asked == ["/schemas/ids/1"]
    with_a_schema(registry)
    assert text_by(decoder) == "hi"


def test_a_schema_of_another_type_is_a_reject(registry):
    assert "its type is 'XSD'" in read(registry, framed(registry.add(schema="<", schemaType="XSD")))


def test_threads_share_a_decoder_and_each_schema_is_fetched_once(registry, write):
    values = [write.avro(avro_record(f"V{n}", text="string"))({"text": str(n)}) for n in range(20)]
    decoder, registry.asked = decoder_of(registry.url), []
    with ThreadPoolExecutor(8) as pool:
        batches = list(pool.map(lambda _: decoded(decoder, "message", *values), range(16)))
    assert {tuple(each.x for each in batch) for batch in batches} == {tuple(map(str, range(20)))}
    assert len(registry.asked) == 20


@pytest.mark.parametrize("name", ["basic.auth.user.info", "schema.registry.basic.auth.user.info"])
def test_basic_auth(name):
    with LocalRegistry(user="me:se:cret") as registry:
        url, source = with_a_schema(registry).url, {"basic.auth.credentials.source": "USER_INFO"}
        assert text_by(decoder_of(url, options={name: "me:se:cret"} | source)) == "hi"
        with pytest.raises(RegistryError, match="HTTP 401") as caught:
            text_by(decoder_of(url, options={name: "me:wrong"}))
    assert "Basic" not in "".join(traceback.format_exception(caught.value))


def test_tls_with_a_client_certificate(tmp_path):
    require(shutil.which("openssl"), "openssl")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -passout pass:secret"
    command += " -subj /CN=a -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    certificate, key = tmp_path / "crt", tmp_path / "key"
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key, "secret")
    tls.verify_mode = ssl.CERT_REQUIRED
    settings = [
        ("schema.registry.ssl.ca.location", certificate),
        ("schema.registry.ssl.certificate.location", certificate),
        ("schema.registry.ssl.key.location", key),
        ("schema.registry.ssl.key.password", "secret"),
    ]
    with LocalRegistry(tls=tls) as registry:
        url = with_a_schema(registry).url
        assert text_by(decoder_of(url, options=dict(settings))) == "hi"
        for n, words in enumerate(["certificate verify failed", "cannot be reached"]):
            with pytest.raises(RegistryError, match=words):
                text_by(decoder_of(url, options=dict(settings[:n])))
        with pytest.raises(InputError, match="ssl setting cannot be used"):
            decoder_of(url, options=dict(settings[:3]))


@pytest.mark.parametrize(
    ("url", "options", "words"),
    [
        ("http://me:secret@127.0.0.1", {}, "must hold no credentials"),
        ("http://127.0.0.1?token=secret", {}, "HOST"),
        ("127.0.0.1:8081", {}, "HOST"),
        ("http://127.0.0.1", {"basic.auth.user.info": "secret"}, "USER:PASSWORD"),
        ("http://127.0.0.1", {"basic.auth.credentials.source": "secret"}, "USER_INFO"),
        ("http://127.0.0.1", {"schema.registry.password": "secret"}, "is unknown"),
        ("http://127.0.0.1", {"schema.registry.ssl.key.password": "secret"}, "needs"),
        ("http://127.0.0.1", {"schema.registry.ssl.ca.location": "secret"}, "No such file"),
    ],
)
def test_bad_settings_are_refused_and_not_quoted(url, options, words):
    with pytest.raises(InputError, match=words) as caught:
        decoder_of(url, options=options)
    assert "secret" not in str(caught.value)


def test_only_a_registry_needs_the_extra(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("streamnb.service.schemas.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    assert decoded(decoder_of(Settings().schema_registry), "message", b'{"text": "hi"}')
    with pytest.raises(SetupError, match=r"pip install '\.\[schemas\]'"):
        decoder_of("http://127.0.0.1")


def test_a_worker_imports_nothing_of_the_extra_until_then():
    program = "import sys, streamnb.cli, streamnb.service.worker.serve; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "streamnb.service.worker.gate" in loaded
    assert not {"fastavro", "google.protobuf", "confluent_kafka.schema_registry"} & {*loaded}
