"""Every parser of ours meets damaged input with a result or with `InputError`."""

import contextlib
import io
import random

import msgspec
import pytest
from msgspec.structs import replace

from streamnb import BayesNet, InputError, Layout, MixedNB, SpamFilter, catalog
from streamnb.engine.decoder import Decoder
from streamnb.io.files import File
from streamnb.io.formats import rows_of
from streamnb.io.tables.columns import Wanted
from streamnb.io.tables.dataset import Dataset
from streamnb.io.tables.schema import Schema
from streamnb.io.tables.table import Table
from streamnb.network import formats
from streamnb.persistence import modelfile
from tests.engine.test_decoder import decoded
from tests.io import test_readers, test_tables
from tests.models.zoo import every_model
from tests.network.test_inference import heart

PIECES = [
    b"\0",
    b"\xff",
    b"\n",
    b"\r",
    b'"',
    b"=?",
    b"*0*=",
    b"1e999",
    b"nan",
    b"\\ud800",
    *(bytes([c]) for c in b",;{}[]()<>&|-9 "),
]


def damaged(data, n):
    rng = random.Random(0)
    for _ in range(n):
        mutant = bytearray(data.encode() if isinstance(data, str) else data)
        for _ in range(rng.choice([1, 1, 2, 8])):
            at, other, size = (rng.randrange(top + 1) for top in (len(mutant), len(mutant), 30))
            new = rng.choice(
                [rng.choice(PIECES), rng.randbytes(1), mutant[other : other + size], b""]
            )
            mutant[at : at + rng.choice([0, 1, len(new), size])] = new
        yield bytes(mutant[: rng.randrange(len(mutant) + 1)] if rng.random() < 0.1 else mutant)


@pytest.mark.parametrize("suffix", ["bif", "xml"])
def test_networks(tmp_path, suffix):
    heart().write(path := tmp_path / f"net.{suffix}")
    for data in damaged(path.read_bytes(), 2000):
        with contextlib.suppress(InputError):
            net = BayesNet.from_nodes(formats.parse(data).values())
            assert sum(net.query(net.variables[0]).values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("make", "content"),
    [
        *(
            (SpamFilter, test_readers.FORMS[f])
            for f in (
                "csv",
                "tsv",
                "JSON Lines",
                "a JSON array",
                "gzip",
                "ARFF",
                "fastText",
                "Parquet",
            )
        ),
        *(
            (MixedNB, test_tables.FORMS[f])
            for f in ("decimal commas", "no header", "JSON", "xlsx", "sparse ARFF", "Parquet")
        ),
    ],
    ids=lambda value: "",
)
def test_tables(make, content):
    for data in damaged(content, 150):
        file, model = File("f", io.BytesIO(data), None), make()
        with contextlib.suppress(InputError):
            table = Table(rows_of(file), Wanted(), Schema(model))
            for batch, _ in Dataset(table, model, True):
                assert len(model.predict_learn_many(batch.xs)) == len(batch)


@pytest.mark.parametrize("make", [SpamFilter, MixedNB])
def test_records(make):
    decoder = Decoder(Layout(), make())
    for value in damaged(
        '{"id": 7, "text": "é", "a": {"b": NaN, "c": 123456789012345678}, "label": 1}', 3000
    ):
        for role in ("message", "label"):
            assert msgspec.msgpack.encode(decoded(decoder, role, value))


@every_model
def test_model_files_whose_checksum_is_right(case):
    contents = modelfile.unpack(case.trained(4).to_bytes())
    for counts in damaged(contents.counts, 200):
        with contextlib.suppress(InputError):
            model = catalog.from_bytes(modelfile.pack(replace(contents, counts=counts)), "f")
            assert len(model.predict_learn_many(case.records[:3], case.labels[:1] * 3)) == 3
