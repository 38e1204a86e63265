"""A plain kafka-python loop around River, at least once: BROKERS APP MESSAGES."""

import json
import sys

from kafka import KafkaConsumer, KafkaProducer
from river import feature_extraction, naive_bayes

brokers, app, left = sys.argv[1], sys.argv[2], int(sys.argv[3])
model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
consumer = KafkaConsumer(
    f"{app}.messages", bootstrap_servers=brokers, group_id=app, auto_offset_reset="earliest"
)
producer = KafkaProducer(bootstrap_servers=brokers, linger_ms=20)
for record in consumer:
    message = json.loads(record.value)
    proba = model.predict_proba_one(message["text"])
    if "label" in message:
        model.learn_one(message["text"], message["label"])
    value = {
        "id": message["id"],
        "prediction": max(proba, key=proba.get, default=None),
        "proba": proba,
    }
    producer.send(f"{app}.predictions", json.dumps(value).encode(), record.key)
    if not (left := left - 1):
        break
producer.close()
consumer.close()
