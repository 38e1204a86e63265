"""A `streamnb api` process, and a client on a kept connection."""

import http.client
import json
from contextlib import closing, suppress
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tests.broker import free_port, listens
from tests.kafka.forked import Forked
from tests.kafka.job import eventually


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


class Api:
    def __init__(self, folder, *flags):
        self.port = free_port()
        self._log = folder / f"api-{self.port}.log"
        self.process = Forked("streamnb", ["api", "--port", self.port, *flags], self._log)
        self.headers = {}

    def __enter__(self):
        try:
            eventually(lambda: self.is_running() and listens(self.port))
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *error):
        self.process.kill()
        print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    def is_running(self):
        assert self.process.poll() is None, self.log
        return True

    def ready(self):
        eventually(lambda: self.is_running() and self.ask("GET", "/readyz").status == 200)
        return self

    def connection(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def ask(self, method, path, body=None, **headers):
        headers = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        with self.connection() as connection:
            with suppress(ConnectionError):  # it may have been refused before its end
                connection.request(method, path, body, headers)
            return answer_on(connection)

    def post(self, body, **headers):
        """Dicts and lists go as JSON."""
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        return self.ask("POST", "/predict", body, **headers)

    def predict(self, body, **headers):
        answer = self.post(body, **headers)
        assert answer.status == 200, answer.body
        return answer.body

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("GET", "/metrics").body)
        samples = (each for family in families for each in family.samples if each.name == name)
        return sum(each.value for each in samples if labels.items() <= each.labels.items())


def answer_on(connection):
    response = connection.getresponse()
    text = response.read().decode()
    is_json = response.headers.get_content_type() == "application/json" and text
    return Answer(response.status, json.loads(text) if is_json else text, response.headers)
