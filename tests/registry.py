"""Schema registries on 127.0.0.1: a real one, and one that can be made to fail in any way."""

import base64
import fcntl
import json
import shutil
import subprocess
import tempfile
import threading
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from tests.broker import CACHE, free_port

APICURIO = "2.3.1.Final"


@contextmanager
def apicurio(folder):
    """The URL of an Apicurio Registry, which keeps its schemas in memory."""
    port, log = free_port(), folder / "registry.log"
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    java = ["java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    java += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}", "-jar", _runner()]
    with log.open("wb") as file:
        process = subprocess.Popen(java, cwd=folder, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 120
        while not _answers(f"{url}/subjects"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Apicurio did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.2)
        yield url
    finally:
        process.kill()
        process.wait()


def _runner():
    """Maven is asked only when it is not yet on this machine."""
    CACHE.mkdir(parents=True, exist_ok=True)
    home = CACHE / f"apicurio-{APICURIO}"
    with (CACHE / "registry-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not home.exists():
            (unpacked := Path(tempfile.mkdtemp(dir=CACHE)) / "all").mkdir()
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:unpack"
            artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{APICURIO}:tar.gz:all"
            command = ["mvn", "-q", "-B", goal, artifact, f"-DoutputDirectory={unpacked}"]
            subprocess.run(command, cwd=unpacked.parent, check=True)
            unpacked.rename(home)
            shutil.rmtree(unpacked.parent)
    return next(home.rglob("*-runner.jar"))


def _answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=9):
        return True
    return False


class LocalRegistry(ThreadingHTTPServer):
    """The calls of Confluent's documented API that serializers and readers make.

    `fault` is a status and a body to answer with, or `"hang"` or `"hang up"`. It does not know of
    the ids that are `hidden`, as a replica that lags does not.
    """

    def __init__(self, user=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.authorization = user and f"Basic {base64.b64encode(user.encode()).decode()}"
        self.schemas, self.subjects, self.asked = [], {}, []
        self.fault, self.hidden, self.is_closed = None, set(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.is_closed.set()
        self.shutdown()
        self.server_close()

    def add(self, **schema):
        if schema not in self.schemas:
            self.schemas.append(schema)
        return self.schemas.index(schema) + 1

    def answer(self, path, query, body):
        match path, body:
            case ["schemas", "ids", id_], None if int(id_) < 2**31:
                if int(id_) in self.hidden or not 0 < int(id_) <= len(self.schemas):
                    return 404, {"error_code": 40403, "message": "Schema not found"}
                return 200, self._shown(int(id_), query)
            case ["subjects", subject, "versions"], dict():
                id_, versions = self.add(**body), self.subjects.setdefault(subject, [])
                versions += [] if id_ in versions else [id_]
                return 200, {"id": id_, "guid": str(uuid.UUID(int=id_))}
            case ["subjects", subject, *rest], _:
                ids = self.subjects.get(subject, [])
                for version, id_ in enumerate(ids, 1):
                    if body == self.schemas[id_ - 1] or rest == ["versions", str(version)]:
                        place = {"subject": subject, "version": version, "id": id_}
                        return 200, self._shown(id_, query) | place
                return 404, {"error_code": 40402 if ids else 40401, "message": "Not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _shown(self, id_, query):
        """Avro has no `schemaType`, and Protobuf is text unless it is asked for otherwise."""
        schema = {k: v for k, v in self.schemas[id_ - 1].items() if v != "AVRO"}
        if schema.get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            schema["schema"] = 'syntax = "proto3";'
        return schema


class _Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_GET(self):
        registry, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        registry.asked.append(url.path)
        if isinstance(fault := registry.fault, str):
            registry.is_closed.wait(60 if fault == "hang" else 0)
            self.close_connection = True
            return
        if (shown := self.headers["Authorization"]) != registry.authorization:
            fault = 401, {"error_code": 401, "message": f"Unauthorized: {shown}"}
        path = list(map(unquote, url.path.split("/")[1:]))
        status, answer = fault or registry.answer(path, parse_qs(url.query), body)
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
