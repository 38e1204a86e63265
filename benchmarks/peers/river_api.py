"""The server of `streamnb api` around River's naive Bayes, with no checks or metrics: PORT."""

import sys

import msgspec
import pandas as pd
import uvloop
from aiohttp import web
from river import feature_extraction, naive_bayes

from benchmarks import data

model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
for text, spam in zip(*data.messages("sms"), strict=True):
    model.learn_one(text, "spam" if spam else "ham")


def prediction(message, proba):
    return {"id": message["id"], "prediction": max(proba, key=proba.get), "proba": proba}


def one(message):
    return prediction(message, model.predict_proba_one(message["text"]))


def many(messages):
    rows = model.predict_proba_many(pd.Series([message["text"] for message in messages]))
    return list(map(prediction, messages, rows.to_dict("records")))


async def predict(request):
    """`?frames` takes River's way with mini-batches."""
    body = msgspec.json.decode(await request.read())
    if isinstance(body, list):
        answer = many(body) if request.query_string else list(map(one, body))
    else:
        answer = one(body)
    return web.Response(body=msgspec.json.encode(answer), content_type="application/json")


application = web.Application()
application.router.add_post("/predict", predict)
web.run_app(
    application, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None,
    loop=uvloop.new_event_loop(),
)  # fmt: skip
