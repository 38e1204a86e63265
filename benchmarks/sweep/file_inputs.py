"""Seeded records for `files.py`, and the ways to save them. Each maker gives a frame by scale."""

import mailbox
import shutil
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks import data

LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшыэюя"
CHINESE = "".join(map(chr, range(0x4E00, 0x5200)))


def messages(n, words=15, letters=LATIN, space=" ", classes=("ham", "spam"), tenants=0):
    """The words follow Zipf's law, and all but the commonest differ by class."""

    @cache
    def frame(scale):
        rng, size = np.random.default_rng(0), n * scale
        known = ["".join(rng.choice(list(letters), k)) for k in rng.integers(2, 8, 5000)]
        ys, ranks = rng.integers(len(classes), size=size), rng.zipf(1.3, (size, words))
        chosen = np.array(known, object)[(ranks + 7 * ys[:, None] * (ranks > 20)) % len(known)]
        facts = {"tenant": [f"t{i}" for i in rng.integers(tenants, size=size)]} if tenants else {}
        texts = list(map(space.join, chosen.tolist()))
        return pd.DataFrame({"text": texts, **facts, "label": np.array(classes)[ys]})

    return frame


def table(n, numbers=6, categories=6, values=8, classes=2):
    """Each feature says a little of the class."""

    @cache
    def frame(scale):
        rng, size = np.random.default_rng(0), n * scale
        ys = rng.integers(classes, size=size)
        names = np.array([f"v{i}" for i in range(values + 1)], object)
        columns = {f"x{i}": rng.normal(ys / 2, 1).round(3) for i in range(numbers)}
        for i in range(categories):
            columns[f"c{i}"] = names[ys % 2 + rng.integers(values, size=size)]
        return pd.DataFrame(columns | {"label": [f"k{y}" for y in ys]})

    return frame


def mails(n):
    """From the SpamAssassin corpus, with each raw mail in Latin-1."""

    @cache
    def corpus():
        raws, spam = data.mail()
        texts, labels = [raw.decode("latin-1") for raw in raws], np.where(spam, "spam", "ham")
        return pd.DataFrame({"text": texts, "label": labels}).sample(frac=1, random_state=0)

    return lambda scale: corpus().head(n * scale)


def changed(frame, **columns):
    """With these columns, each a function of the frame."""
    return cache(lambda scale: frame(scale).assign(**columns))


def as_csv(frame, path, **settings):
    frame.to_csv(path, index=False, **settings)


def as_arff(frame, path):
    kinds = {name: "{" + ",".join(map(str, cells.unique())) + "}" for name, cells in frame.items()}
    kinds |= dict.fromkeys(frame.select_dtypes("number"), "real")
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    path.write_text(f"@relation a\n{head}@data\n{frame.to_csv(index=False, header=False)}")


def as_fasttext(frame, path):
    path.write_text("\n".join("__label__" + frame.label + " " + frame.text))


def as_lines(frame, path):
    path.write_text("\n".join(frame.text))


def as_mailbox(kind, frame, path):
    box = kind(path)
    for text in frame.text:
        box.add(text.encode("latin-1"))
    box.close()


def as_files(suffix, frame, path):
    path.mkdir()
    for i, text in enumerate(frame.text):
        length = f"{len(text)}\n" * (suffix == "emlx")
        (path / f"{i}.{suffix}").write_text(length + text, "latin-1")


def as_archive(kind, frame, path):
    as_files("eml", frame, folder := path.with_name("unpacked"))
    shutil.move(shutil.make_archive(folder, kind, folder), path)


WRITERS = {
    "csv": as_csv,
    "tsv": partial(as_csv, sep="\t"),
    "jsonl": partial(pd.DataFrame.to_json, orient="records", lines=True, force_ascii=False),
    "json": partial(pd.DataFrame.to_json, orient="records", indent=2, force_ascii=False),
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "xlsx": partial(pd.DataFrame.to_excel, index=False),
    "arff": as_arff,
    "ft": as_fasttext,
    "txt": as_lines,
    "mbox": partial(as_mailbox, mailbox.mbox),
    "Maildir": partial(as_mailbox, mailbox.Maildir),
    "eml-files": partial(as_files, "eml"),
    "emlx-files": partial(as_files, "emlx"),
    "txt-files": partial(as_files, "txt"),
    "zip": partial(as_archive, "zip"),
    "tgz": partial(as_archive, "gztar"),
}
