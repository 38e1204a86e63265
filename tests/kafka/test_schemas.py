"""Workers that read Avro, Protobuf and JSON Schema, and whose registry may be away."""

import json

import pytest

import streamnb
from streamnb.service.worker import gate
from tests.api.server import Api
from tests.kafka.job import eventually, on_the_second_client_too
from tests.registry import LocalRegistry, apicurio
from tests.schemas.reading import framed
from tests.serializers import FORMATS, Serializers
from tests.support import ROWS, cli, trained

WAITS = "records that need it wait"


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr(gate, "GRACE_SECONDS", 0.2)


def serve(job, *flags, state="state", ok=True):
    flags = *job.flags, "--exit-at-end", "--state-dir", job.folder / state, *flags
    return cli("serve", *flags, ok=ok)


def encoder(registry, form="Avro", **more):
    return Serializers(registry.url).flat(form, id=str, text=str, label=str, **more)


def test_four_encodings_give_one_prediction_with_a_real_registry(job, short_grace):
    job.create("messages", "labels")
    rows = [{"id": str(i), "text": row["text"]} for i, row in enumerate(ROWS[:40])]
    with apicurio(job.folder) as url:
        write = Serializers(url)
        encoders = [write.flat(form, id=str, text=str, label=str) for form in FORMATS]
        encoders.append(write.flat("Avro", sent=int, text=str, id=str))  # a later version
        job.send("messages", *rows, *(encode(row) for encode in encoders for row in rows))
        job.send("messages", *(framed(id_, b"hi") for id_ in (0, 999, 2**31)))
        job.drain(trained(), schema_registry=url)
        verdicts = [(each["id"], each["proba"]) for each in job.predictions()]
        assert verdicts == verdicts[:40] * 5
        assert [cause[:17] for cause in job.causes()] == ["unknown schema id"] * 3
        labels = [encode({"id": str(i), "label": "spam"}) for i, encode in enumerate(encoders[:3])]
        job.send("labels", *labels)
        serve(job, state="rebuilt")
    assert (streamnb.export(job.app).n_lessons, len(job.causes())) == (len(ROWS) + 3, 3)


@on_the_second_client_too
def test_a_registry_that_is_away_pauses_what_needs_it(job, registry):
    job.create("messages", "labels", partitions=2)
    known, new = encoder(registry), encoder(registry, "Protobuf")
    early, late = known({"id": "a", "text": "hi"}), new({"id": "b", "text": "hi", "label": "ham"})
    worker = job.start("state", "--schema-registry", registry.url, sabotage=["stuck_after:3"])
    job.send("messages", early, partition=0)
    eventually(lambda: worker.ready() and not job.lag())
    registry.fault, registry.asked = (503, b""), []
    job.send("messages", late, early, partition=0)
    eventually(lambda: WAITS in worker.log and not worker.ready())
    job.send("messages", early, {"id": "c", "text": "hi"}, partition=1)
    eventually(lambda: len(registry.asked) >= 5 and job.lag() == 2)  # by now it is past stuck_after
    assert (worker.get("/healthz")[0], worker.ready(), job.causes()) == (200, False, [])
    registry.fault = None
    eventually(lambda: worker.ready() and not job.lag())
    assert [p["id"] for p in job.predictions() if not p["source"]["partition"]] == ["a", "b", "a"]
    assert ("answers again" in worker.log, worker.log.count(WAITS)) == (True, 1)
    assert worker.metric("streamnb_recoveries_total") == [0]


def test_a_rebuild_and_a_screening_wait_for_the_registry_and_a_stop_does_not(job, registry):
    job.create("messages", "labels")
    encode, later = encoder(registry), encoder(registry, sent=int)
    job.send("messages", encode({"id": "a", "text": "hi"}))
    job.drain(schema_registry=registry.url)
    job.send("labels", {"id": "a", "label": "spam"})
    job.send("messages", later({"text": "RAISE"}), later({"id": "b", "text": "hi"}))
    registry.fault, registry.asked = "hang", []
    stopped = job.start("rebuilt")
    eventually(lambda: len(registry.asked) >= 2)
    stopped.stop()
    registry.fault = 401, b""
    worker = job.start("rebuilt", "--exit-at-end", sabotage=["poison:2"])
    eventually(lambda: WAITS in worker.log)
    assert (job.lag(), job.causes(), "perhaps" in worker.log) == (3, [], False)
    registry.fault = None
    assert worker.popen.wait(timeout=90) == 0
    [cause] = job.causes()
    assert cause.startswith("the record makes a worker fail")
    assert (len(job.predictions()), streamnb.export(job.app).n_lessons) == (2, 1)


def test_an_id_that_comes_a_moment_late_among_a_flood_of_unknown_ones(
    job, registry, short_grace, monkeypatch
):
    def lagging(path, *rest, answer=registry.answer):
        """It learns of the id once it has denied it."""
        found = answer(path, *rest)
        registry.hidden.discard(int(path[-1]))
        return found

    job.create("messages", "labels")
    flood = [framed(id_, b"hi") for id_ in range(100, 400)]
    job.send("messages", *flood, encoder(registry)({"id": "late", "text": "hi"}), *flood)
    registry.hidden, registry.asked = {1}, []
    monkeypatch.setattr(registry, "answer", lagging)
    job.drain(schema_registry=registry.url)
    assert [each["id"] for each in job.predictions()] == ["late"]
    assert [record.value for record in job.read("rejected")] == flood * 2


def test_keys_join_whatever_their_framing_and_are_passed_on_as_they_came(job, registry):
    job.create("messages", "labels")
    write, encode = Serializers(registry.url), encoder(registry)
    string, record = write.avro("string"), write.flat("Protobuf", user=str)
    job.send("labels", encode({"label": "spam"}), key=record({"user": "early"}))
    for name in ("early", "framed", "plain"):
        job.send("messages", encode({"text": f"hi {name}"}), key=string(name))
    serve(job, "--schema-registry", registry.url, "--id-from-key")
    job.send("labels", encode({"label": "ham"}), key=record({"user": "framed"}))
    job.send("labels", b'{"label": "ham"}', key=b"plain")
    serve(job, state="rebuilt")
    sent = [(json.loads(record.value)["id"], record.key) for record in job.read("predictions")]
    assert sent == [(name, string(name)) for name in ("early", "framed", "plain")]
    assert (streamnb.export(job.app).class_counts, job.causes()) == ({False: 2, True: 1}, [])


def test_the_registry_can_be_taken_away(job, registry):
    serve(job, "--schema-registry", registry.url)
    job.send("messages", encoder(registry)({"text": "hi"}))
    serve(job, "--schema-registry", "")
    assert ["--schema-registry" in cause for cause in job.causes()] == [True]


def test_credentials_stay_with_their_process(job):
    job.create("messages", "labels")
    with LocalRegistry(user="me:hunter2") as registry:
        write = Serializers(registry.url, **{"basic.auth.user.info": "me:hunter2"})
        job.send("messages", write.flat("Avro", text=str)({"text": "hi"}))
        settings = job.folder / "client.properties"
        settings.write_text(f"schema.registry.url={registry.url}\nbasic.auth.user.info=me:hunter1")
        refused = job.start("state", "-F", settings)
        eventually(lambda: "HTTP 401" in refused.log)
        refused.stop()
        serve(job, "-X", "basic.auth.user.info=me:hunter2")
    stored = b"".join(record.value for record in job.read("snapshots"))
    assert (len(job.predictions()), job.causes()) == (1, [])
    assert registry.url.encode() in stored
    assert b"hunter" not in stored + refused.log.encode()


def test_the_api_reads_framed_messages_and_answers_others_without_the_registry(job, registry):
    row = {"id": "a", "text": ROWS[0]["text"]}
    known, new = encoder(registry)(row), encoder(registry, "Protobuf")(row)
    job.drain(trained(), schema_registry=registry.url)
    with Api(job.folder, *job.flags) as api:
        expected = api.ready().predict(row)
        assert api.predict(known) == expected
        assert "unknown schema id" in api.post(framed(999, b"hi")).body["error"]
        registry.fault = 503, b""
        assert [api.post(body).status for body in (known, row, new)] == [200, 200, 503]
        registry.fault = None
        eventually(lambda: api.post(new).body == expected)  # a failure stands for half a second


def test_label_and_review_find_messages_with_framed_keys_and_values(job, registry):
    job.create("messages", "labels", partitions=3)
    encode, key = encoder(registry), Serializers(registry.url).flat("Avro", user=str)
    for i, row in enumerate(ROWS[:6]):
        job.send("messages", encode({"id": "", "text": row["text"]}), key=key({"user": f"u{i}"}))
    job.drain(schema_registry=registry.url, layout=streamnb.Layout(id_from_key=True))
    cli("label", *job.flags, "u4", "spam")
    assert "Gave 2 labels" in cli("review", *job.flags, input="hhq").output
    job.drain()
    assert (streamnb.export(job.app).class_counts, job.causes()) == ({False: 2, True: 1}, [])
