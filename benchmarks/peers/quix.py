"""Quix Streams around River, exactly once: BROKERS APP MESSAGES. Its model is not kept anywhere."""

import sys

from quixstreams import Application
from river import feature_extraction, naive_bayes

brokers, name, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()


def score(message):
    proba = model.predict_proba_one(message["text"])
    if "label" in message:
        model.learn_one(message["text"], message["label"])
    return {
        "id": message["id"],
        "prediction": max(proba, key=proba.get, default=None),
        "proba": proba,
    }


app = Application(
    brokers,
    consumer_group=name,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1,
    loglevel="ERROR",
)
app.dataframe(app.topic(f"{name}.messages")).apply(score).to_topic(app.topic(f"{name}.predictions"))
app.run(count=count, collect=False)
