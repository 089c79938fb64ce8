import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shortcuts import play

from comity import Agent, Content, on, trace
from comity.tracing import query


class Frame(Content):
    pixels: str


class Camera(Agent):
    def on_start(self):
        for number in range(400):
            self.send("screen", "inform", Frame(pixels=f"{number}{'x' * 200_000}"))


class Screen(Agent):
    @on("inform")
    def show(self, message):
        pass


@pytest.mark.slow
def test_a_run_is_readable_although_a_row_group_is_larger_than_the_memory_limit(monkeypatch):
    _, run = play({"camera": Camera(), "screen": Screen()})
    # In one row group, as format 1 could hold them.
    table, (first, *others) = run.table("messages"), run.parts("messages")
    pq.write_table(table, first, compression="zstd", use_dictionary=False)
    for part in others:
        part.unlink()
    monkeypatch.setattr(query, "MEMORY_BYTES", 60_000_000)
    assert trace.check(run).ok and trace.diff(run, run) is None
    longest = "SELECT max(len(content->>'pixels')) AS n FROM messages"
    assert trace.sql(run, longest).to_pylist() == [{"n": 200_003}]
    batches = list(trace.follow(run))
    assert pa.Table.from_batches(batches)["content"].equals(table["content"])
    assert max(batch.nbytes for batch in batches) < 20_000_000
