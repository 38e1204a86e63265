"""An OAuth server on 127.0.0.1: signed JWTs for client credentials, and their public key."""

import base64
import json
import ssl
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

CLIENT, SECRET, AUDIENCE = "filter", "staple+of/the:secret", "kafka"


def _encoded(data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _openssl(*arguments, input=None):
    done = subprocess.run(["openssl", *arguments], input=input, check=True, capture_output=True)
    return done.stdout


def jwt(key, seconds):
    claims = {"sub": CLIENT, "aud": AUDIENCE, "jti": uuid.uuid4().hex, "iat": int(time.time())}
    claims["exp"] = int(time.time() + seconds) + 1
    signed = f"{_encoded({'alg': 'RS256', 'kid': 'only'})}.{_encoded(claims)}"
    return f"{signed}.{_encoded(_openssl('dgst', '-sha256', '-sign', key, input=signed.encode()))}"


class Issuer(ThreadingHTTPServer):
    """A test may set its tokens' `life`, an `answer` in their place, or clear `is_awake`."""

    def __init__(self, pki, scheme="https"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.key, self.life, self.answer = pki / "key", 600, None
        self.forms, self.tokens, self.is_awake = [], [], threading.Event()
        self.is_awake.set()
        self.url = f"{scheme}://127.0.0.1:{self.server_port}/{uuid.uuid4().hex}"
        self.settings = {
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": self.url,
            "sasl.oauthbearer.client.id": CLIENT,
            "sasl.oauthbearer.client.secret": SECRET,
            "https.ca.location": pki / "ca",
        }
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pki / "both")
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.is_awake.set()
        self.shutdown()
        self.server_close()

    def leaks(self, text):
        """The secret, or the signatures of its tokens, that the text holds."""
        secrets = [SECRET, *(token.rpartition(".")[2] for token in self.tokens)]
        return [secret for secret in secrets if secret in text]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        modulus = _openssl("rsa", "-in", self.server.key, "-noout", "-modulus").split(b"=")[1]
        key = {"kty": "RSA", "kid": "only", "n": _encoded(bytes.fromhex(modulus.decode()))}
        self._send(200, {"keys": [key | {"e": "AQAB"}]})

    def do_POST(self):
        issuer, pair = self.server, base64.b64encode(f"{CLIENT}:{SECRET}".encode()).decode()
        issuer.forms.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        issuer.is_awake.wait()
        if issuer.answer:
            self._send(*issuer.answer)
        elif self.headers["Authorization"] != f"Basic {pair}":
            self._send(401, {"error": "invalid_client", "error_description": f"not {SECRET}"})
        else:
            issuer.tokens.append(token := jwt(issuer.key, issuer.life))
            self._send(200, {"access_token": token, "expires_in": issuer.life})

    def _send(self, status, value):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", str(len(body := json.dumps(value).encode())))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
