"""How far two workers differ past the token cap: `python -m benchmarks.cap`.

Each takes every other batch of sms, and gets its peer's lessons one batch late.
"""

from benchmarks import data
from streamnb import SpamFilter

BATCH, TRAINED = 100, 4600


def main():
    xs, ys = data.messages("sms")
    print("| max_tokens | Mean difference | Largest | Verdicts that differ |\n|---|---|---|---|")
    for cap in (2_000_000, 30_000, 10_000):
        one, other = SpamFilter(cap), SpamFilter(cap)
        for start in range(0, TRAINED, 2 * BATCH):
            ours, theirs = slice(start, start + BATCH), slice(start + BATCH, start + 2 * BATCH)
            made = [
                list(one.predict_learn(xs[ours], ys[ours])[1]),
                other.predict_learn(xs[theirs], ys[theirs])[1],
            ]
            for model, lessons in zip((other, one), made, strict=True):
                for lesson in lessons:
                    model.apply(lesson)
        p, q = (model.predict_learn_many(xs[TRAINED:])[:, 1] for model in (one, other))
        print(
            f"| {cap:,} | {abs(p - q).mean():.1e} | {abs(p - q).max():.1e} "
            f"| {((p > 0.5) != (q > 0.5)).sum()} of {len(p)} |"
        )


if __name__ == "__main__":
    main()
