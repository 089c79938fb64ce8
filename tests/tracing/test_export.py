import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from shortcuts import command, local, play

from comity import Agent, BadInput, Content, on, trace

NAMES = ("=1+1", "</script><img onerror=alert(1)>", "a;b #c %% end")
TEXT = '\x1b[2J\x9b\u202e"\nend; <b>'


class Text(Content):
    text: str


class Shouter(Agent):
    def on_start(self):
        self.decided("\x1b]0;title\x07", text=TEXT)
        self.send(self.find(Shouter), "request", Text(text=TEXT))

    @on("request")
    def listen(self, message):
        pass


@pytest.fixture
def hostile():
    return play({name: Shouter() for name in NAMES})[1]


@pytest.mark.slow
def test_hostile_text_cannot_drive_the_terminal(hostile):
    folder = hostile.folder
    for words in (
        ["show", folder, "--messages"],
        ["why", folder, "=1+1:1"],
        ["sql", folder, "SELECT content->>'text' FROM messages"],
        ["export", folder, "--format=csv"],
        ["export", folder, "--format=jsonl"],
    ):
        lines = command("trace", *words).stdout.split("\n")
        assert any("[2J" in line for line in lines)
        assert all(line.isprintable() and not line.startswith("end") for line in lines)


def test_no_csv_cell_is_a_formula(hostile):
    table = list(csv.DictReader(io.StringIO(trace.export(hostile, "csv"))))
    assert [row["sender"] for row in table[::2]] == ["'=1+1", *NAMES[1:]]
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in table for cell in row.values())
    assert {json.loads(row["content"])["text"] for row in table} == {TEXT}


def test_mermaid_finds_no_markup_in_names_or_contents(hostile):
    head, *lines = trace.export(hostile, "mermaid").splitlines()
    form = r"    (?:participant p\d as|Note over p0,p2:|p\d->>p\d:) (.*)"
    labels = [re.fullmatch(form, line)[1] for line in lines]
    assert head == "sequenceDiagram" and len(labels) == 3 + 1 + 6
    assert not any(set(re.sub(r"#\d+;", "", label)) & set("<>;#%:$") for label in labels)
    decoded = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels]
    assert tuple(decoded[:3]) == NAMES


def test_jsonl_is_exact(hostile):
    lines = [json.loads(line) for line in trace.export(hostile, "jsonl").splitlines()]
    expected = hostile.table("messages").to_pylist()
    assert lines == [row | {"content": {"text": TEXT}} for row in expected]


def test_perfetto_has_a_track_for_each_agent_and_an_arrow_for_each_arrival():
    run = local("contract-net", bidders=2, rounds=3, network={"duplication": 0.5})
    events = json.loads(trace.export(run, "perfetto"))["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    starts, ends = ({e["id"]: e for e in events if e["ph"] == kind} for kind in "sf")
    arrows = [(tracks[starts[id]["tid"]], tracks[end["tid"]]) for id, end in ends.items()]
    arrived = trace.show(run, messages=True, fate="delivered").to_pylist()
    assert arrows == [(row["sender"], row["receiver"]) for row in arrived]
    slices = {(e["tid"], e["ts"]) for e in events if e["ph"] == "X"}
    assert all((e["tid"], e["ts"]) in slices for e in (*starts.values(), *ends.values()))


def test_an_export_takes_the_filters_and_overwrites_nothing():
    run = local("contract-net")
    path = trace.export(run, "csv", out="new/bids.csv", performative="propose", step="0:1")
    assert len(path.read_text().splitlines()) == 1 + 8
    with pytest.raises(BadInput, match="already exists"):
        trace.export(run, "jsonl", out=path)
    with pytest.raises(BadInput, match="at most 300 messages"):
        trace.export(run, "mermaid", out="new/all.mmd")
    with pytest.raises(BadInput, match="did you mean 'mermaid'"):
        trace.export(run, "mermiad", out="new/all.mmd")
    assert list(Path("new").iterdir()) == [path]


def test_a_diagram_of_more_text_than_mermaid_takes_is_refused():
    class Loud(Agent):
        def on_start(self):
            for _ in range(250):
                self.send("loud", "inform", Text(text="<:>" * 30))

    _, run = play({"loud": Loud()})
    assert len(trace.export(run, "mermaid", limit=100)) < 50_000
    with pytest.raises(BadInput, match="50,000 characters"):
        trace.export(run, "mermaid", limit=250)


def test_the_file_may_be_the_third_argument_and_a_limit_of_0_is_all():
    run = local("contract-net", rounds=2)
    whole = trace.export(run, "jsonl")
    assert trace.export(run, "jsonl", "all.jsonl", limit=0).read_text() == whole
    assert len(trace.show(run, limit=0)) == 2
    assert len(trace.show(run, messages=True, limit=np.int64(3))) == 3
