"""Kafka to Kafka in a schema registry's formats, beside JSON: `python -m benchmarks.schemas`."""

import resource

from benchmarks.rounds import report
from benchmarks.streams import OURS, ROUNDS
from benchmarks.traffic import Load, broker, seconds_each, warm_up
from tests.registry import LocalRegistry
from tests.serializers import FORMATS, Serializers


def cost(filled, n, *flags):
    """Seconds a message: by the broker's clock, and of the worker's CPU with its start."""
    before = cpu_of_children()
    load = filled.again().run("kafka-python", *flags)
    return seconds_each(load.times(n)), (cpu_of_children() - before) / n


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(n=OURS, n_rounds=ROUNDS):
    with broker() as place, LocalRegistry() as registry:
        write = Serializers(registry.url)
        encoders = {form: write.flat(form, id=str, text=str, label=str) for form in FORMATS}
        framed = {form: Load(*place, encode=each).send(n) for form, each in encoders.items()}
        plain, flag = Load(*place).send(n), f"--schema-registry={registry.url}"
        warm_up(place)
        rounds = [
            {"JSON": cost(plain, n)} | {form: cost(load, n, flag) for form, load in framed.items()}
            for _ in range(n_rounds)
        ]
    for i, measure in enumerate(["Kafka to Kafka", "The worker's CPU"]):
        for form in FORMATS:
            report(f"{measure}, {form} (plain JSON)", [(r["JSON"][i], r[form][i]) for r in rounds])


if __name__ == "__main__":
    main()
