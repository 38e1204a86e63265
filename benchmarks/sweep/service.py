"""The worker, the API and the Kafka commands, on a real broker.

Costs are in processor time, without the broker's. A command's start-up is taken out: that is what
the same command takes on a few records.
"""

import gc
import io
import json
import random
import time
from contextlib import redirect_stdout
from functools import cache, partial
from itertools import count, islice, repeat

import confluent_kafka as rd
import msgspec

import streamnb
from benchmarks import api, data, traffic
from benchmarks.sweep.table import Way, run, sweep, wanted
from benchmarks.traffic import Load, short_texts
from streamnb import AdaptiveBayes, MixedNB, SpamFilter, TextClassifier, cli
from streamnb.engine.content import read_text
from streamnb.service.tools import review

FEW = 200  # records, whose cost is all start-up

CACHES = "The model outgrows the processor's caches"
STORED = "Each message is also fetched, checked, stored for its label, and committed"
JOURNALLED = "Each label also becomes a lesson, a state on disk and a journal entry, in Python"
TWICE = "It works out the columns' types, and checks the whole file before it reads it to send"
MERGED = "Records go out each millisecond, since workers order labels and messages by their times"
FETCHED = "Each lesson is also fetched, and comes inside its message's label state"
WITHDRAWN = "Each label's state is also read from disk, replaced and journalled"
COPIES = "It also fetches the messages and their labels, and compares words to find near-copies"
NAMED = "Each reason's token is found again in the text and named, by NumPy calls for each batch"


@cache
def corpus(name):
    if name == "raw mail":
        return [(raw.decode("latin-1"), spam) for raw, spam in zip(*data.mail(), strict=True)]
    return list(zip(*data.messages(name), strict=True))


def drawn(name):
    rng = random.Random(0)
    while True:
        text, spam = rng.choice(corpus(name))
        yield {"text": text}, "spam" if spam else "ham"


def tenants():
    rng = random.Random(0)
    return ((x | {"box": f"box{rng.randrange(10_000)}"}, y) for x, y in short_texts())


def topics():
    rng = random.Random(0)
    return ((x, f"topic{rng.randrange(200)}") for x, _ in short_texts())


def table(width):
    """Numbers and categories by turns, some of them not in ASCII, and a tenth of them missing."""
    rng = random.Random(0)
    cells = [lambda: round(rng.gauss(), 3), lambda: rng.choice(["red", "green", "grün", "绿"])]
    rows = [
        {f"x{i}": cells[i % 2]() if rng.random() > 0.1 else None for i in range(width)}
        for _ in range(2000)
    ]
    return lambda: ((rows[i % len(rows)], rng.choice("ab")) for i in count())


def spent(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def net(name, job, n, reason=""):
    """A way whose `job(n)` gets n items ready, and returns the seconds spent on them."""
    start_up = cache(lambda: min(job(FEW), job(FEW)))
    return Way(name, lambda scale: (-start_up() + job(n * scale)) / (n * scale - FEW), reason)


def command(*arguments):
    with redirect_stdout(io.StringIO()):
        cli.main(list(map(str, arguments)), standalone_mode=False)


def serve(load, model=None, client="kafka-python"):
    app = streamnb.App(load.name, load.address, load.topics, client=client)
    streamnb.serve(model, app, streamnb.Settings(state_dir=load.state, exit_at_end=True))
    return app


def in_memory(make, source, every, n):
    """From JSON to JSON round `predict_learn_many`, with no checks. Then the model is saved."""
    rows = enumerate(islice(source(), n))
    values = [msgspec.json.encode([x, None if i % every else y]) for i, (x, y) in rows]

    def work(model):
        for start in range(0, n, 3000):
            xs, ys = zip(*map(msgspec.json.decode, values[start : start + 3000]), strict=True)
            if model.reads == "text" and not model.facts:
                xs = [read_text(x["text"]) for x in xs]
            proba, names = model.predict_learn_many(xs, ys).tolist(), model.class_names
            msgspec.json.encode([dict(zip(names, row, strict=True)) for row in proba])
        model.to_bytes()

    return spent(work, make())


def serving(place):
    @cache
    def filled(source, n, every, late, partitions):
        return Load(*place, partitions, source=source()).send(n, every, late=late)

    def served(make, source, every, n, late=False, partitions=1, client="kafka-python"):
        return spent(serve, filled(source, n, every, late, partitions).again(), make(), client)

    def rows(work, make, source, n, every, **others):
        job, reason = partial(served, make, source, every), JOURNALLED if every == 1 else STORED
        sweep(
            f"serve: {work}, {'all' if every == 1 else 'a tenth'} labelled",
            net("in memory", partial(in_memory, make, source, every), n, CACHES),
            net("`serve`", job, n, reason),
            *(net(name, partial(job, **way), n, reason) for name, way in others.items()),
        )

    late = {"late labels": {"late": True}}
    others = {"confluent": {"client": "confluent"}, "16 partitions": {"partitions": 16}}
    rows("short texts", SpamFilter, short_texts, 20_000, 10, **late, **others)
    rows("short texts", SpamFilter, short_texts, 8000, 1, **late)
    rows("long texts", SpamFilter, partial(drawn, "enron1"), 3000, 1)
    rows("Chinese texts", SpamFilter, partial(drawn, "sms-zh"), 15_000, 10)
    rows("raw mail", SpamFilter, partial(drawn, "raw mail"), 800, 10)
    rows("10,000 tenants", partial(SpamFilter, tenant="box"), tenants, 15_000, 10)
    rows("200 classes", TextClassifier, topics, 1500, 1)
    rows("200 columns", MixedNB, table(200), 2000, 10, **late)
    rows("10 columns, adaptive", AdaptiveBayes, table(10), 4000, 1)


def replaying(place):
    @cache
    def file(source, n):
        rows = (x | {"label": y} for x, y in islice(source(), n))
        path = place[1] / f"{id(source)}-{n}.jsonl"
        path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
        return path

    def produce(path, topic):
        producer = rd.Producer({"bootstrap.servers": place[0], "queue.buffering.max.messages": 0})
        for i, line in enumerate(path.read_text().splitlines()):
            producer.produce(topic, json.dumps(json.loads(line) | {"id": i}), str(i))
        producer.flush()

    def plain_loop(source, n):
        return spent(produce, file(source, n), f"{Load(*place, 4).name}.messages")

    def replay(source, flags, n):
        app = "-b", place[0], "--app", Load(*place, 4).name
        return spent(command, "replay", file(source, n), *app, *flags.split())

    for work, source, n, flags in (
        ("short texts", short_texts, 8000, "--model spam"),
        ("200 columns", table(200), 800, "--model nb"),
    ):
        sweep(
            f"replay: {work}",
            net("a plain loop on confluent-kafka", partial(plain_loop, source), n),
            net("`replay`", partial(replay, source, flags), n, TWICE),
            net("late labels", partial(replay, source, f"{flags} --label-delay 100"), n, MERGED),
        )


def tools(place):
    def taught(n, every=1):
        serve(load := Load(*place).send(n, every))
        return load

    @cache
    def app(n, every=1):
        return streamnb.App(taught(n, every).name, place[0])

    def learned(n):
        texts, labels = zip(*islice(traffic.messages(), n), strict=True)
        lessons = (model := SpamFilter()).predict_learn(texts, labels)[1]
        decoder = msgspec.msgpack.Decoder(model.lesson_type)
        return model, map(decoder.decode, list(map(msgspec.msgpack.encode, lessons)))

    def undo(name, *flags):
        command("undo", "-b", place[0], "--app", name, "--since", "1h", *flags)

    def follow(app):
        streamnb.follow(app).close()

    n = 20_000
    sweep(
        "export, follow, undo: reading the lessons",
        net("`apply_many`", lambda n: spent(SpamFilter().apply_many, learned(n)[1]), n, CACHES),
        net("`export`", lambda n: spent(streamnb.export, app(n)), n, FETCHED),
        net("`follow`", lambda n: spent(follow, app(n)), n, FETCHED),
        net("`undo` lists them", lambda n: spent(undo, app(n).name), n, FETCHED),
    )

    def retract(n):
        model, lessons = learned(n)
        return spent(list, map(model.retract, lessons))

    def withdraw(n):
        undo((load := taught(n)).name, "--yes")
        return spent(serve, load)

    sweep(
        "undo: withdrawing every label",
        net("`retract`", retract, 5000),
        net("a worker", withdraw, 5000, WITHDRAWN),
    )

    def first_choice(app, n):
        with review.start(app, "anyone", n) as session:
            session.next()

    sweep(
        "review: choosing among recent messages",
        net("scoring them in memory", partial(in_memory, SpamFilter, short_texts, 10), 8000),
        net("`review`'s start", lambda n: spent(first_choice, app(n, 10), n), 8000, COPIES),
    )


def answering(place):
    single, array = "api: one message, on one connection and on ten", "api: an array of 100"
    if not (wanted(single) or wanted(array)):
        return
    (model := SpamFilter()).predict_learn_many(*data.messages("sms"))
    model.save(saved := place[1] / "model.snb")

    def cost(server, sent, n_connections):
        before = traffic.cpu_seconds(server)
        n, _ = api.keep_asking(server.port, sent, n_connections, seconds=0.7)
        return (traffic.cpu_seconds(server) - before) / n

    def in_arrays(server, scale):
        return cost(server, api.requests(100 * scale), 1) / (100 * scale)

    with (
        api.running(*api.API, "--load", saved, "--port") as plain,
        api.running(*api.API, "--load", saved, "--reasons", "3", "--port") as reasoned,
    ):
        health = repeat(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        sweep(
            single,
            Way("`/healthz`, which does nothing", partial(cost, plain, health)),
            Way("`/predict`", partial(cost, plain, api.requests())),
            Way("`--reasons 3`", partial(cost, reasoned, api.requests()), NAMED),
        )
        sweep(
            array,
            net("in memory", partial(in_memory, SpamFilter, short_texts, 10), 10_000, CACHES),
            Way("`/predict`", partial(in_arrays, plain)),
            Way("`--reasons 3`", partial(in_arrays, reasoned), NAMED),
        )


def main():
    gc.set_threshold(50_000)  # as every command does
    with traffic.broker() as place:
        for part in (serving, replaying, tools, answering):
            part(place)


if __name__ == "__main__":
    run(main)
