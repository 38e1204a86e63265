import hashlib
import os

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

import streamnb
from streamnb.persistence import modelfile
from tests.support import scores, trained


@pytest.fixture
def path(tmp_path):
    trained(slice(3), max_tokens=30).save(tmp_path / "model.snb")
    return tmp_path / "model.snb"


def refused(path, data, cause=""):
    path.write_bytes(data)
    with pytest.raises(streamnb.ModelFileError, match=f"model.snb: .*{cause}"):
        streamnb.load(path)


def test_a_model_comes_back_whole(path):
    loaded, model = streamnb.load(path), trained(slice(3), max_tokens=30)
    assert (loaded.max_tokens, loaded.class_counts) == (30, model.class_counts)
    assert (scores(loaded) == scores(model)).all()


def test_any_changed_byte_or_cut_is_refused_by_name(path):
    data = path.read_bytes()
    for i in range(len(data)):
        refused(path, data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :])
        refused(path, data[:i])


def test_a_later_format_or_another_token_hash_is_refused(path):
    contents = modelfile.unpack(data := path.read_bytes())
    body = modelfile.MAGIC + b"\x00\x04" + data[10:-32]
    refused(path, body + hashlib.sha256(body).digest(), "version 4 needs a newer")
    recipe = replace(contents.recipe, features="tokens-9")
    refused(path, modelfile.pack(replace(contents, recipe=recipe)), "tokens-9")


@pytest.mark.parametrize(
    "damage",
    [
        {"totals": bytes(8)},
        {"totals": np.full(9, -1.0).tobytes()},
        {"table": {"keys": b"12345678", "sums": b""}},
        {"table": {"keys": b"12345678" * 2, "sums": bytes(64)}},
        {"table": {"keys": b"12345678", "sums": np.array([1, 1, np.nan, 1]).tobytes()}},
        {"table": {"keys": b"12345678", "sums": np.array([1.0, 1, 1, -1]).tobytes()}},
        {"table": None},
    ],
)
def test_impossible_counts_are_refused_despite_a_right_checksum(path, damage):
    contents = modelfile.unpack(path.read_bytes())
    counts = msgspec.msgpack.encode(msgspec.msgpack.decode(contents.counts) | damage)
    refused(path, modelfile.pack(replace(contents, counts=counts)))


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        trained().save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_a_private_file_private(path):
    path.chmod(0o600)
    trained().save(path)
    assert path.stat().st_mode & 0o777 == 0o600
