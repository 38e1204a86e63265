"""The API over a saved model. tests/kafka/test_follow.py has it over an app."""

import asyncio
import gzip
import json
import os
import signal
import socket
import time
from contextlib import ExitStack

import jsonschema
import pytest

import streamnb
from streamnb.engine.scoring import Extras
from streamnb.service.api.gatherer import Gatherer
from streamnb.service.api.judge import Answers, Judge
from tests.api.server import Api, answer_on
from tests.broker import listens
from tests.kafka.job import eventually
from tests.support import (
    REPO,
    ROWS,
    TEXTS,
    changing_table,
    cli,
    json_lines,
    predictions_of,
    trained,
)

MAIL = b"From: a@b.example\r\nSubject: =?utf-8?q?WIN_=C2=A3500?=\r\n\r\nClaim your prize now\r\n"
FLAGS = "--reasons", 2, "--cost", "block:ham=9", "--cost", "pass:spam=1"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    trained().save(path := tmp_path_factory.mktemp("api") / "model.snb")
    os.utime(path, (time.time() - 3600,) * 2)
    return path


@pytest.fixture(scope="module")
def api(saved):
    with Api(saved.parent, "--load", saved, *FLAGS) as running:
        yield running.ready()


def without_source(prediction):
    return {name: value for name, value in prediction.items() if name != "source"}


def test_it_answers_as_run_does_and_never_learns(api, saved):
    rows = [row | {"id": f"m{i}"} for i, row in enumerate(ROWS)]
    unlabelled = "".join(json.dumps(row | {"label": None}) + "\n" for row in rows)
    expected = predictions_of("-", "--load", saved, *FLAGS, input=unlabelled)
    assert {"decision", "reasons"} <= expected[0].keys()
    found = api.predict(rows)
    assert list(map(without_source, found)) == list(map(without_source, expected))
    assert [each["source"]["offset"] for each in found] == list(range(len(rows)))
    assert api.predict(rows[7]) == found[7] | {"source": found[0]["source"]}
    assert api.predict([]) == []
    assert api.ask("GET", "/readyz").body["lessons"] == len(ROWS)


def test_raw_mail_is_recognised_or_declared(api):
    p = trained().predict_proba_one(streamnb.parse_mail(MAIL))[True]
    assert api.predict(MAIL)["proba"]["spam"] == pytest.approx(p)
    assert api.predict({"text": MAIL.decode()})["proba"]["spam"] == pytest.approx(p)
    odd = b"X-Only: this\n\n" + b"prize " * 500_000
    assert api.predict(odd, Content_Type="Message/RFC822; a=b")["prediction"]
    assert api.post(odd).status == 413


@pytest.mark.parametrize(
    "body",
    [
        b'\xef\xbb\xbf \r\n[{"text": "win \\ud83d"}]\r\n',
        b'[{"text": "win \\ufffd", "score": NaN}]',
        b'[ {"text": "win \\ufffd", "label": ["no class"]} ]',
    ],
)
def test_an_array_is_read_as_leniently_as_a_message(api, body):
    assert api.predict(body) == [api.predict({"text": "win \ufffd"})]


def test_a_body_may_be_compressed_or_come_in_chunks(api):
    body, expected = b'{"text": "win"}', api.predict({"text": "win"})
    assert api.predict(gzip.compress(body), Content_Encoding="gzip") == expected
    assert api.predict(iter([body[:5], body[5:]])) == expected
    upgrade = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2_Settings": "AA"}
    assert api.predict(body, **upgrade) == expected  # as Java's client sends it


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b"hello", 400, "not JSON"),
        (b"[{}", 400, "not JSON"),
        (b"7", 400, "not a JSON object, but a number"),
        ({"body": "hello"}, 400, "no text: the record has no 'text' field"),
        ({"text": "a", "id": [1]}, 400, "an id must be text or a number"),
        ([{"text": "a"}, {"text": 7}, 8], 400, "message 1: no text: 'text' holds a number"),
        (b"[" * 100_000, 400, "nested deeper"),
        (b'[{"text": "\xff"}]', 400, "not JSON"),
        ({"text": "a" * 1_000_000}, 413, "the limit is 1,000,000"),
        ([{"text": "a"}] * 10_001, 413, "10,001 messages, and the limit is 10,000"),
        ([b" " * 100_000] * 101, 413, "the limit for a request is 10,000,000 bytes"),
    ],
    ids=range(12),
)
def test_a_bad_request_is_told_the_cause(api, body, status, cause):
    answer = api.post(iter(body) if isinstance(body, list) and type(body[0]) is bytes else body)
    assert (answer.status, cause in answer.body["error"]) == (status, True), answer.body


def test_a_body_that_is_declared_too_large_is_not_waited_for(api):
    assert api.post(b"{", Content_Length=str(10**12)).status == 413


def test_a_compressed_body_is_bounded_and_checked(api):
    assert api.post(gzip.compress(b" " * 10**8, 1), Content_Encoding="gzip").status == 413
    assert api.post(b"no gzip", Content_Encoding="gzip").status == 400


def test_other_paths_and_methods(api):
    assert "/predict" in api.ask("GET", "/").body["error"]
    refused = api.ask("GET", "/predict")
    assert (refused.status, refused.headers["Allow"]) == (405, "POST")
    assert [api.ask(method, "/healthz").status for method in ("GET", "HEAD")] == [200, 200]
    assert api.post({"text": "a"}, Origin="https://page.example").status == 403


def test_the_log_quotes_no_request(api):
    with socket.create_connection(("127.0.0.1", api.port)) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nprivate words\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    api.post(b"private words")
    [line] = [line for line in api.log.splitlines() if not line.startswith("Compiling")]
    assert "answering on" in line


def test_requests_that_arrive_together_each_get_their_own_answer(api):
    bodies = [{"id": i, "text": text if i % 5 else None} for i, text in enumerate(TEXTS[:40])]
    with ExitStack() as stack:
        connections = [stack.enter_context(api.connection()) for _ in bodies]
        for connection in connections:
            connection.connect()
        api.process.send_signal(signal.SIGSTOP)  # so that it finds them all at once
        try:
            for connection, body in zip(connections, bodies, strict=True):
                connection.request("POST", "/predict", json.dumps(body))
        finally:
            api.process.send_signal(signal.SIGCONT)
        together = [answer_on(connection)[:2] for connection in connections]
    assert together == [api.post(body)[:2] for body in bodies]
    assert [status for status, _ in together] == [200 if i % 5 else 400 for i in range(40)]


def test_a_long_array_lets_other_requests_pass():
    judge = Judge(trained(), streamnb.Layout(), Extras())
    batch, answers = judge.read_array(json.dumps(ROWS * 30).encode())
    done = [len(answers.verdicts) for _ in judge.answer(batch, answers)]
    assert 0 < done[0] < len(answers.verdicts) == 30 * len(ROWS)


def test_a_message_that_makes_the_engine_fail_takes_no_other_with_it():
    def answer(messages):
        calls.append(len(messages))
        return Answers([b"%d\n" % (6 // int(each)) for each in messages])

    async def ask():
        asked = map(Gatherer(answer).prediction, [b"1", b"0", b"3"])
        return await asyncio.gather(*asked, return_exceptions=True)

    calls = []
    first, second, third = asyncio.run(ask())
    assert (first, type(second), third, calls[0]) == (b"6\n", ZeroDivisionError, b"2\n", 3)


def test_only_a_model_with_time_scales_has_their_gauges(api, tmp_path):
    assert "drifting" not in api.ask("GET", "/metrics").body
    cli(
        "run",
        "-",
        "--save",
        path := tmp_path / "m.snb",
        input=json_lines(changing_table(2550, 2500)),
    )
    with Api(tmp_path, "--load", path) as table:
        assert table.ready().metric("streamnb_api_drifting") == 1
        found = table.metric("streamnb_api_time_scale_trust", half_life="50")
    assert found == streamnb.load(path).time_scales[50]


def test_metrics_and_the_age_of_a_file(api):
    def counts():
        requests = [api.metric("streamnb_api_requests_total", status=s) for s in ("200", "400")]
        return [*requests, api.metric("streamnb_api_predictions_total", verdict="spam")]

    before, spam = counts(), next(row for row in ROWS if row["label"] == "spam")
    answers = [api.post(body) for body in (spam, [spam, spam], [spam, {}])]
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 3]
    assert 0 < api.metric("streamnb_api_recent_verdict_share", verdict="spam") <= 1
    assert 3600 <= float(answers[0].headers["Streamnb-Model-Age"]) < 7200
    assert 3600 <= api.metric("streamnb_api_model_age_seconds") < 7200


def test_the_description_fits_the_answers(api):
    description = api.ask("GET", "/openapi.json").body
    predict = description["paths"]["/predict"]["post"]
    example = predict["requestBody"]["content"]["application/json"]["example"]
    asked = [("/predict", "post", api.post(body)) for body in (example, [example], [{}])]
    asked += [(path, "get", api.ask("GET", path)) for path in [*description["paths"]][1:]]
    for path, method, answer in asked:
        content = description["paths"][path][method]["responses"][str(answer.status)]["content"]
        schema = content[answer.headers.get_content_type()]["schema"]
        validator = jsonschema.Draft202012Validator(description | schema)
        validator.validate(answer.body)
        assert not validator.is_valid({"id": "m1"})


def test_a_token_guards_all_but_the_probes_and_sigterm_ends_it(saved, tmp_path):
    (token := tmp_path / "token").write_bytes(b"\xef\xbb\xbfopen-sesame\r\n")
    with Api(tmp_path, "--load", saved, "--token-file", token) as api:
        assert api.ready().ask("GET", "/healthz").status == 200
        for wrong in ("", "Bearer", "Bearer open", "Basic open-sesame", "Bearer \xe9"):
            assert api.post({"text": "a"}, Authorization=wrong).status == 401
        assert [api.ask("GET", path).status for path in ("/metrics", "/openapi.json")] == [401] * 2
        api.headers = {"Authorization": "bearer open-sesame", "Origin": "https://page.example"}
        assert "reasons" not in api.predict({"text": "a"})
        assert api.ask("GET", "/openapi.json").body["security"] == [{"token": []}]
        with api.connection() as connection:
            connection.request("POST", "/predict", b'{"text"', api.headers | {"Content-Length": 13})
            assert api.ask("GET", "/healthz").status == 200  # so the other is in hand
            api.process.terminate()
            eventually(lambda: not listens(api.port))
            connection.send(b': "a"}')
            assert answer_on(connection).status == 200
        assert api.process.wait(10) == 0
        assert "sesame" not in api.log


def test_a_network_answers_and_names_what_it_refuses(tmp_path):
    net = streamnb.BayesNet.read(next((REPO / "consumers").rglob("*.bif")))
    net.save(saved := tmp_path / "net.snb")
    target, other = net.variables[-1], net.variables[0]
    expected = net.query(target, {other: (state := next(iter(net.query(other))))})
    with Api(tmp_path, "--load", saved, "--target", target) as api:
        assert api.ready().predict({other: state})["proba"] == pytest.approx(expected)
        assert api.post([{other: state}, {other: "no such state"}]).body["index"] == 1
        assert "must be JSON" in api.post(MAIL, Content_Type="message/rfc822").body["error"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--host", "0.0.0.0"], "needs --token-file"),
        (["--host", ""], "needs --token-file"),
        (["--token-file", "missing"], "missing: No such file"),
        (["--token-file", os.devnull], "must hold one token"),
        (["--app", "spam"], "either --app or --load"),
        (["--cost", "block:eggs=1"], "eggs"),
    ],
)
def test_it_refuses_to_start(saved, tmp_path, flags, cause):
    api = Api(tmp_path, "--load", saved, *flags)
    try:
        assert api.process.wait(60)
    finally:
        api.process.kill()
    assert cause in api.log
    assert "Traceback" not in api.log


def test_a_port_that_is_taken_and_an_option_that_is_the_apps(api, saved, tmp_path):
    second = Api(tmp_path, "--load", saved, "--port", api.port)
    assert second.process.wait(60) == 1
    assert f"cannot listen on 127.0.0.1 port {api.port}" in second.log
    assert "give it to serve" in cli("api", "--app", "a", "--text-field", "b", ok=False).output
