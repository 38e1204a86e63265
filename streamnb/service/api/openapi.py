"""The shapes of the API's answers, and its description in OpenAPI 3.1."""

from importlib.metadata import version
from typing import Any

import msgspec

from streamnb.engine.records import Prediction
from streamnb.service.api.judge import MAX_MESSAGES

AGE_HEADER = "Streamnb-Model-Age"

_AGE = "In seconds. The model lacks no lesson that is older."


class Failure(msgspec.Struct, omit_defaults=True):
    """Why a request was refused. `index` is the place of a bad message in an array."""

    error: str
    index: int | None = None


class Readiness(msgspec.Struct):
    """How many lessons the model holds, and that it lacks none from before its age."""

    lessons: int
    model_age_seconds: float


def description(needs_token: bool) -> dict[str, Any]:
    (prediction, failure, readiness), schemas = msgspec.json.schema_components(
        [Prediction, Failure, Readiness], ref_template="#/components/schemas/{name}"
    )
    loading = {"503": _answer("The model is still being loaded, or the registry is away", failure)}
    refusals = {
        "401": _answer("The token is missing or wrong", failure),
        "403": _answer("It came from a web page, and the API has no token", failure),
    }
    predictions = _answer("A prediction, or an array with one for each", _one_or_many(prediction))
    predictions["headers"] = {AGE_HEADER: {"description": _AGE, "schema": {"type": "number"}}}
    predict = {
        "operationId": "predict",
        "summary": "Judge a message, an array of them, or a raw e-mail. Nothing is learned.",
        "requestBody": {"required": True, "content": _bodies()},
        "responses": {
            "200": predictions,
            "400": _answer("A message cannot be used", failure),
            "408": _answer("The body did not come in time", failure),
            "413": _answer("The request, or a message in it, is too large", failure),
            **refusals,
            **loading,
        },
    }
    text = {"type": "string"}
    healthy = {"200": _answer("The server runs", text, "text/plain")}
    ready = {"200": _answer("It answers, also while the broker is away", readiness), **loading}
    figures = {"200": _answer("Figures for Prometheus", text, "text/plain"), **refusals}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamnb", "version": version("streamnb")},
        "security": [{"token": []}] if needs_token else [],
        "paths": {
            "/predict": {"post": predict},
            "/healthz": {"get": {"operationId": "health", "security": [], "responses": healthy}},
            "/readyz": {"get": {"operationId": "readiness", "security": [], "responses": ready}},
            "/metrics": {"get": {"operationId": "metrics", "responses": figures}},
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _bodies() -> dict[str, Any]:
    message = {"type": "object", "description": "A message as the messages topic takes it"}
    return {
        "application/json": {
            "schema": _one_or_many(message),
            "example": {"id": "m1", "text": "Claim your prize"},
        },
        "message/rfc822": {"schema": {"type": "string"}},
        "application/octet-stream": {},  # as the topic's values are, framed ones included
    }


def _one_or_many(schema: dict[str, Any]) -> dict[str, Any]:
    return {"oneOf": [schema, {"type": "array", "items": schema, "maxItems": MAX_MESSAGES}]}


def _answer(meaning: str, schema: object, media: str = "application/json") -> dict[str, Any]:
    return {"description": meaning, "content": {media: {"schema": schema}}}
