"""What is recorded besides messages: that it is kept, and that `diff` and `fork` compare it."""

import json
import math
import os

import numpy as np
import pytest
from shortcuts import local

import comity


class Clerk(comity.Agent):
    def on_start(self):
        self.send("clerk", "inform")
        if self.now == 2:
            self.record("level", self.outside("metric"))
            self.decided("level", level=self.outside("decision"))
        self.record("loss", math.nan)
        self.log.info("loss", x=math.nan, n=np.int64(3), xs=np.array([0.5, math.inf]), o=object)
        self.after(1, self.on_start)

    @comity.on("inform")
    def hear(self, message):
        pass

    def outside(self, what):
        return int(os.environ.get("DIFFERS") == what)

    def results(self):
        return {"level": self.outside("final"), "worst": [-math.inf], "loss": np.float64("nan")}


class Office(comity.Model):
    def build(self):
        return comity.System({"clerk": Clerk()}, steps=6)


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(word))


def test_infinity_and_nan_are_kept_in_valid_json():
    run = local(Office)
    assert strict((run.folder / "run.json").read_text())["metrics"]["worst"] == ["-Infinity"]
    for metrics in (run.metrics, comity.load(run.folder).metrics):
        assert metrics["worst"] == [-math.inf] and math.isnan(metrics["loss"])


def test_the_log_is_valid_json_with_numpys_numbers_as_numbers():
    lines = map(strict, (local(Office).folder / "log.jsonl").read_text().splitlines())
    line = next(line for line in lines if line["event"] == "loss")
    assert (line["x"], line["n"], line["xs"]) == ("nan", 3, [0.5, "inf"])


def test_nan_is_no_difference():
    assert comity.trace.diff(local(Office), local(Office, handler_timeout=5)) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("what", "said"),
    [
        ("metric", "step 2  clerk recorded level = 1.0"),
        ("decision", "step 2  clerk decided level"),
        ("final", "level: 0 and 1"),
    ],
)
def test_runs_with_the_same_messages_may_still_differ(what, said, monkeypatch):
    first = local(Office)
    monkeypatch.setenv("DIFFERS", what)
    second = local(Office)
    difference = comity.trace.diff(first, second)
    assert first.digest == second.digest and said in str(difference)
    assert strict(json.dumps(difference.as_data()))
    with pytest.raises(comity.RunFailed, match=f"(?s)although nothing was changed.*{said}"):
        comity.fork(first.folder, model=Office)


@pytest.mark.slow
def test_a_fork_is_refused_only_if_it_parts_before_its_change(monkeypatch):
    folder = local(Office).folder
    monkeypatch.setenv("DIFFERS", "metric")
    assert comity.fork(folder, model=Office, drop="clerk:1").difference.step == 0
    with pytest.raises(comity.RunFailed, match=r"(?s)before the change to clerk:5.*in step 2"):
        comity.fork(folder, model=Office, drop="clerk:5", out="fork")
    assert comity.load("fork").status == "failed"


def test_a_fork_of_an_interrupted_run_goes_on_past_its_end():
    with comity.start(Office, out="run") as simulation:
        simulation.step(3)
    assert comity.fork("run", model=Office).run.steps == 6
