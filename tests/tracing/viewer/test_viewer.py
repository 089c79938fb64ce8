"""Windows, the saved file and the server, without a browser."""

import gzip
import json
import re
import signal
from base64 import b64decode
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from bazaar import Bazaar
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import background, command, local, model_of, rows

import comity
from comity import Agent, BadInput, Content
from comity.tracing.query import connect
from comity.tracing.viewer import view as viewing
from comity.tracing.viewer import windows

fetch = build_opener(ProxyHandler({})).open


@pytest.fixture(scope="module")
def bazaar(tmp_path_factory):
    given = {"steps": 6, "sellers": 6, "network": {"jitter": 1, "duplication": 0.1}}
    return comity.run(Bazaar, given, placement="local", out=tmp_path_factory.mktemp("bazaar"))


def data_in(text):
    return json.loads(gzip.decompress(b64decode(re.search(r'id="data"[^>]*>([^<]*)', text)[1])))


def first_run(path):
    return data_in(path.read_text())["runs"][0]


@pytest.mark.slow
@settings(max_examples=4)
@given(st.integers(2000, 20_000))
def test_windows_of_any_size_hold_every_row_once(bazaar, budget):
    messages, decisions, step, skip = [], [], 0, 0
    with connect(bazaar) as database:
        while step < bazaar.steps:
            held = windows.window(database, step, bazaar.steps - 1, budget, skip)
            assert len(held["messages"]["id"]) * windows.ROW_BYTES <= budget
            messages += zip(*map(held["messages"].get, ("id", "receiver", "copy")), strict=True)
            decisions += held["decisions"]["reasons"]
            step, skip = (step, held["rest"]) if held["rest"] else (held["last"] + 1, 0)
    assert sorted(messages) == sorted(rows(bazaar, "id", "receiver", "copy"))
    assert decisions == bazaar.table("decisions")["reasons"].to_pylist()


@pytest.mark.parametrize("budget", [1000, 20_000])
def test_the_window_around_a_message_holds_it_even_in_a_step_too_large_to_load(bazaar, budget):
    with connect(bazaar) as database:
        for (id,) in rows(bazaar, "id")[3::25]:
            step, skip = windows.locate(database, id)
            held = windows.window_around(database, step, bazaar.steps - 1, budget, skip)
            assert id in held["messages"]["id"]


class Essay(Content):
    text: str


class Writer(Agent):
    def on_start(self):
        self.send(self.name, "inform", Essay(text="x" * 300_000))


def test_very_long_content_is_cut_and_says_so():
    saved = comity.view(local(model_of({"a": Writer()})), "page.html")
    content = first_run(saved)["window"]["messages"]["content"][0]
    assert content.endswith("(cut short)") and len(content) < windows.LONGEST_TEXT + 20


@pytest.mark.slow
def test_a_run_too_large_to_save_is_saved_in_part_and_says_which(bazaar, monkeypatch, capsys):
    monkeypatch.setattr(viewing, "SAVED_BYTES", 8000)
    held = first_run(comity.view(bazaar, "pages/part.html", step="2:"))["window"]
    assert held["first"] == 2 <= held["last"] < bazaar.steps - 1
    assert f"room only for steps 2 to {held['last']}" in capsys.readouterr().err


def test_a_run_that_is_still_going_can_be_saved():
    with comity.start(Bazaar, out="live"):
        assert first_run(comity.view("live", "live.html"))["overview"]["status"] == "running"


@pytest.mark.slow
def test_the_command_saves_a_page_and_never_overwrites_a_file(bazaar):
    assert command("view", bazaar.folder, "--out", "page.html").stdout == "page.html\n"
    text = Path("page.html").read_text()
    assert str(bazaar.folder) not in json.dumps(data_in(text))
    assert first_run(Path("page.html"))["overview"]["model"] == "Bazaar"
    again = command("view", bazaar.folder, "--out", "page.html")
    assert again.returncode == 2 and "page.html already exists" in again.stderr
    assert Path("page.html").read_text() == text


def test_a_missing_cut_off_or_newer_run_gets_a_clear_message():
    run = local("contract-net", rounds=2)
    with pytest.raises(BadInput, match=r"has no run\.json"):
        comity.view("nowhere", "page.html")
    part = run.parts("messages")[-1]
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(BadInput, match="damaged or cut off"):
        comity.view(run.folder)
    (run.folder / "run.json").write_text('{"format": 99}')
    with pytest.raises(BadInput, match="newer than this comity"):
        comity.view(run.folder, "page.html")
    assert not Path("page.html").exists()


@pytest.mark.slow
def test_the_server_is_on_loopback_needs_its_token_and_stops_on_ctrl_c(bazaar):
    with background("view", bazaar.folder, "--no-browser", "--step", 3) as process:
        try:
            url = process.stdout.readline().strip()
            home, token = re.fullmatch(r"(http://127\.0\.0\.1:\d+)/([\w-]{32})/", url).groups()
            assert data_in(fetch(url).read().decode())["step"] == 3
            for path, status in (
                ("/", 403),
                ("/window?step=0", 403),
                (f"/{token[:-1]}/window", 403),
                (f"/{token}/../run.json", 404),
            ):
                with pytest.raises(HTTPError) as refusal:
                    fetch(home + path)
                assert refusal.value.code == status
            assert "whole number" in json.load(fetch(f"{url}window?step=1;x"))["problem"]
            assert json.load(fetch(f"{url}search?search=%27")) == {"match": None}
            with pytest.raises(BadInput, match="cannot serve on port"):
                comity.view(bazaar, port=int(home.rpartition(":")[2]))
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()
