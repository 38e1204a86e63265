"""A run holds a few batches, however long its file is."""

import gc
import json
import operator
import statistics
import tracemalloc
from contextlib import closing

import pyarrow as pa
import pytest

from streamnb.evaluation import ranking
from streamnb.io import text_file
from tests.io.test_readers import table
from tests.support import cli


@pytest.mark.parametrize("form", ["csv", "json"])
def test_ten_times_the_rows_take_no_more_memory(tmp_path, form, monkeypatch):
    """In one thread, since how full the threads' queues get is a matter of timing.

    The peak comes with the first batches and could hide a slow leak, so the median counts too.
    """

    def memory(n):
        rows = [[f"{'word ' * 40}{i % 97}", "spam" if i % 3 else "ham"] for i in range(n)]
        path.write_text(
            table(rows) if form == "csv" else json.dumps([{"text": x, "label": y} for x, y in rows])
        )
        gc.collect()  # Arrow counts for the whole process, the garbage of earlier runs included
        held, before = [], pa.total_allocated_bytes()

        def measured(batches):
            for batch in batches:
                held.append(
                    tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes() - before
                )
                yield batch

        monkeypatch.setattr("streamnb.cli.work.run.ahead", lambda items: closing(measured(items)))
        tracemalloc.start()
        try:
            cli("run", path, "--out", tmp_path / "out")
            return tracemalloc.get_traced_memory()[1], statistics.median(held)
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(ranking, "_MOST", 5000)  # so that both sizes are past this cap
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 1 << 17)  # and have many blocks
    path = tmp_path / "rows"
    memory(10)
    few = memory(10_000)
    # One pointer kept for each row would add 360,000 to the median.
    assert max(map(operator.sub, memory(100_000), few)) < 250_000
