"""Studies as a user runs them."""

import csv
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import networkx
import numpy
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from shortcuts import COMMAND, command

import comity
from comity.running.runfile import parse_assignments
from comity.studies.commands import Commands
from comity.studies.design import Design, StudyFile
from comity.studies.figures import plain_ticks

DICE = """
import os, pathlib, time
from typing import Any
import comity


class Roller(comity.Agent):
    def __init__(self, model):
        self.model = model

    def on_start(self):
        self.roll = self.rng.random() + self.model.bonus
        self.record("roll", self.roll)
        if self.model.note == "rich":
            self.record("gold", 1)
        if self.model.diary:
            with open(self.model.diary, "a") as diary:
                print(self.roll, file=diary)
            while len(open(self.model.diary).readlines()) > 3 and os.path.exists("hold"):
                time.sleep(0.01)
        if self.model.note == "raise":
            raise ValueError("the die fell off the table")
        if self.model.note == "die":
            os._exit(1)

    def results(self):
        rich = {"gold": 1, "word": "six", "cost": {"a": self.roll}}
        return {
            "roll": self.roll,
            "task": int(self.model.note == "pid" and os.getpid()),
            **(rich if self.model.note == "rich" else {}),
        }


class Dice(comity.Model):
    bonus: float = 0
    note: Any = ""
    diary: str = ""
    check_slips: bool = False  # the diary would count the run that is played again

    def build(self):
        return comity.System({"roller": Roller(self)}, steps=1)
"""


@pytest.fixture
def dice():
    Path("dice.py").write_text(DICE)
    return "dice.py:Dice"


def study(model, grid=None, **options):
    return comity.study(model, grid, **{"runs": 3, "workers": 0, "out": "out", **options})


def column(results, name):
    return results.table[name].to_pylist()


def text_of(report):
    return re.sub(r"<style>.*</style>|<[^>]*>", " ", report.read_text("utf-8"), flags=re.S)


def test_the_tables_are_tidy_and_alike(dice):
    results = study(dice, {"bonus": [0, 10], "note": ["a", "b"]}, metrics=["roll"])
    frame = pandas.read_parquet("out/results.parquet")
    assert list(frame)[:6] == ["run", "replicate", "seed", "bonus", "note", "roll"]
    assert len(frame) == 12 and frame.equals(results.to_pandas())
    assert list(pandas.read_csv("out/results.csv").roll) == pytest.approx(list(frame.roll))
    means = pandas.read_csv("out/summary.csv")["mean"]
    assert list(means) == pytest.approx(list(frame.groupby(["bonus", "note"]).roll.mean()))
    assert sorted(os.listdir("out/figures")) == ["roll.png", "roll.svg"]
    assert not re.search(r"https?://|<script", results.report.read_text("utf-8"))


def test_seeds_are_paired_unless_independent_ones_are_asked_for(dice):
    paired = study(dice, {"bonus": [0, 10]}, metrics=["roll"])
    assert len(set(column(paired, "seed"))) == 3
    assert paired.compare("roll").differences[0].estimate.mean == pytest.approx(10)
    assert "Paired differences" in text_of(paired.report)
    apart = study(dice, {"bonus": [0, 10]}, metrics=["roll"], seeds="independent", out="apart")
    assert len(set(column(apart, "seed"))) == 6
    assert "One-way ANOVA" in text_of(apart.report)
    assert "Winner (highest): bonus = 10." in text_of(apart.report)
    other = study(dice, seed=1, out="other")
    assert not set(column(other, "seed")) & set(column(apart, "seed"))


def test_results_are_the_same_wherever_the_runs_are_played(shared_ray):
    options = {"settings": {"steps": 300}, "runs": 1, "trace": True, "metrics": ["au"]}
    grid = {"network.loss": [0.2]}
    here = study("mechanisms", grid, **options)
    tasks = study("mechanisms", grid, **options, workers=None, out="tasks")
    packed = study("mechanisms", grid, **options, placement="packed", hosts=1, out="packed")
    assert here.table == tasks.table == packed.table
    assert comity.load("tasks/traces/run-0").digest == column(here, "digest")[0]
    assert comity.load("packed/traces/run-0").placement == "packed"


def test_short_runs_share_ray_calls(dice, shared_ray, monkeypatch):
    from ray.remote_function import RemoteFunction

    calls, real = [], RemoteFunction._remote
    monkeypatch.setattr(RemoteFunction, "_remote", lambda *a, **k: calls.append(1) or real(*a, **k))
    results = study(dice, settings={"note": "pid"}, runs=600, workers=None)
    assert 1 < len(calls) < 100
    assert len(set(column(results, "roll"))) == 600 and os.getpid() not in column(results, "task")


def test_a_failed_run_is_reported_and_the_rest_go_on(dice, shared_ray):
    results = study(dice, {"note": ["", "raise", "die", "b"]}, runs=1, workers=None)
    assert [roll is not None for roll in column(results, "roll")] == [True, False, False, True]
    assert "fell off the table" in results.failures[1] and "died" in results.failures[2]
    assert "2 of 4 runs failed" in text_of(results.report)


@pytest.mark.slow
def test_the_command_exits_1_and_names_a_failed_run(dice):
    Path("s.toml").write_text('model = "dice.py"\nruns = 1\n[grid]\nnote = ["", "raise"]')
    done = command("study", "s.toml", "--workers", 0)
    assert done.returncode == 1 and "runs/s/report.html" in done.stdout
    assert re.search("run 1 .* failed: .*fell off the table", done.stderr)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_runs_only_what_is_missing(dice, stop):
    Path("s.toml").write_text('model = "dice.py"\nruns = 6\n[settings]\ndiary = "diary"')
    diary, hold = Path("diary"), Path("hold")
    diary.touch()
    hold.touch()
    words = [*COMMAND, "study", "s.toml", "--workers", "0", "--out", "out"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            while len(diary.read_text().split()) < 4 and process.poll() is None:
                time.sleep(0.02)
            with pytest.raises(comity.BadInput, match="another command"):
                comity.study("s.toml", workers=0, out="out")
        finally:
            process.send_signal(stop)
            hold.unlink()
        said = process.stderr.read()
    if stop == signal.SIGINT:
        assert process.returncode == 130 and "3 of 6 runs stored" in said
    results = comity.study("s.toml", workers=0, out="out")
    rolls = column(results, "roll")
    assert list(map(float, diary.read_text().split())) == rolls[:4] + rolls[3:]


def test_more_runs_add_to_a_study(dice):
    options = {"settings": {"diary": "diary"}, "seeds": "independent", "metrics": ["messages"]}
    before = study(dice, {"bonus": [0, 1]}, runs=1, **options)
    after = study(dice, {"bonus": [0, 1]}, runs=2, **options)
    assert after.table.slice(0, 2) == before.table
    assert len(Path("diary").read_text().split()) == 4


def test_another_studys_folder_is_refused_and_left_as_it_is(dice):
    study(dice)
    before = Path("out/results.parquet").read_bytes()
    for change in ({"seed": 1}, {"settings": {"bonus": 1}}, {"runs": 2}, {"trace": True}):
        with pytest.raises(comity.BadInput, match=f"different study.*{next(iter(change))}"):
            study(dice, **change)
    Path("dice.py").write_text(DICE.replace("+ self.model.bonus", "- self.model.bonus"))
    with pytest.raises(comity.BadInput, match="what differs: code"):
        study(dice)
    assert Path("out/results.parquet").read_bytes() == before


def test_files_that_are_not_a_studys_are_never_overwritten(dice):
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine")
    with pytest.raises(comity.BadInput, match=r"already holds results\.csv"):
        study(dice)
    Path("out/progress.sqlite").write_text("not a database, though long enough to be one" * 9)
    with pytest.raises(comity.BadInput, match="cannot be used"):
        study(dice)
    assert Path("out/results.csv").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("pretrain", [False, True])
def test_a_rows_command_plays_it_again_with_a_trace(pretrain):
    settings = {"steps": 500, "strategy": "rl1", "network": {"performatives": ["bid"]}}
    results = study(
        "mechanisms",
        {"network.loss": [0.3]},
        settings=settings,
        runs=1,
        metrics=["au"],
        pretrain=pretrain,
    )
    row = results.table.to_pylist()[0]
    assert row["command"].split(" && ")[-1][-30:] in text_of(results.report)
    for line in row["command"].split(" && "):
        again = json.loads(command(*shlex.split(line)[1:], "--json").stdout)
    assert (again["metrics"]["au"], again["messages"]) == (row["au"], row["messages"])
    assert again["digest"]


class Noted(comity.Model):
    note: object = 0


_PLAIN = st.text() | st.booleans() | st.integers(-99, 99) | st.floats(-1e30, 1e30)


@given(
    st.recursive(
        _PLAIN,
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.text("a '\"\\=", min_size=1), inner, max_size=2)
        ),
        max_leaves=5,
    )
)
def test_any_setting_comes_back_from_its_command(note):
    words = shlex.split(Commands(Design(StudyFile(model="", settings={"note": note}), Noted))[0])
    assert parse_assignments([words[4]]) == {"note": note}


@pytest.mark.slow
def test_communication_measures_are_metrics():
    options = {"settings": {"rounds": 5}, "runs": 2, "metrics": ["messages_per_conversation"]}
    results = study("contract-net", {"bidders": [2, 4]}, **options)
    assert column(results, "agent_messages") == [5 * 7, 5 * 13] * 2
    assert results.metrics == ["messages_per_conversation"]
    assert not Path("out/traces").exists()


@pytest.mark.slow
def test_lists_and_recorded_metrics_are_drawn_as_curves():
    options = {"settings": {"episodes": 3}, "runs": 2, "curves": ["cumulative_reward"]}
    results = study("cvi", metrics=["episode_steps"], **options)
    ends = [curve[-1] for curve in column(results, "cumulative_reward.curve")]
    assert ends == column(results, "cumulative_reward")
    assert {"episode_steps-curve.svg", "cumulative_reward-curve.png"} < {*os.listdir("out/figures")}


@pytest.mark.slow
@pytest.mark.parametrize(("runs", "said"), [(1, "too few runs"), (2, "nothing to test")])
@pytest.mark.parametrize("seeds", ["paired", "independent"])
def test_the_report_says_what_it_cannot_test(runs, said, seeds):
    options = {"settings": {"rounds": 2}, "runs": runs, "seeds": seeds, "metrics": ["messages"]}
    text = text_of(study("contract-net", {"bidders": [1, 2]}, **options).report)
    assert said in text and not re.search(r"\b(nan|inf|None)\b", text, re.I)


def test_a_setting_stays_text(dice):
    notes = ["<script>alert(1)</script>", "=1+1", "@SUM(A1)", " -2+3", r"$\broken{$", "\x1b[2J"]
    results = study(dice, {"note": notes, "bonus": [-1]}, runs=2, title="<b>", metrics=["roll"])
    page = results.report.read_text("utf-8")
    assert "<script" not in page and "<b>" not in page and "&lt;script&gt;" in page
    assert "<script" not in Path("out/figures/roll.svg").read_text("utf-8")
    for name in ("results", "summary"):
        with open(f"out/{name}.csv", newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        assert [row["note"] for row in rows[1:4]] == ["'=1+1", "'@SUM(A1)", "' -2+3"]
        assert rows[0]["bonus"] == "-1"
    assert column(results, "note") == notes * 2


def test_a_file_saved_on_windows_means_the_same(dice):
    text = 'model = "dice.py"\nruns = 1\nmetrics = ["roll"]\n[settings]\nnote = "é"\n'
    Path("clean.toml").write_bytes(text.encode())
    Path("saved.TOML").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert (
        comity.study("clean.toml", workers=0).table == comity.study("saved.TOML", workers=0).table
    )


def test_a_misspelt_metric_is_refused_after_one_replicate_and_can_be_put_right(dice):
    options = {"settings": {"diary": "diary"}, "grid": {"bonus": [0, 1]}}
    with pytest.raises(comity.BadInput, match="did you mean 'agent_messages'"):
        study(dice, **options, metrics=["agent_mesages"])
    assert len(Path("diary").read_text().split()) == 2
    results = study(dice, **options, runs=1, metrics=["agent_messages"])
    assert column(results, "agent_messages") == [0, 0]


@pytest.mark.parametrize(
    ("names", "said"), [({"curves": ["rol"]}, "'roll'"), ({"metrics": ["cost.b"]}, "'cost.a'")]
)
def test_a_misspelt_curve_or_part_is_refused_every_time(dice, names, said):
    for _ in range(2):
        with pytest.raises(comity.BadInput, match=f"did you mean {said}"):
            study(dice, settings={"note": "rich"}, runs=1, **names)


def test_a_metric_or_curve_may_come_from_some_combinations_only(dice):
    results = study(dice, {"note": ["", "rich"]}, runs=1, metrics=["gold"], curves=["gold"])
    assert column(results, "gold") == [None, 1] and column(results, "gold.curve") == [[], [1]]


def test_a_metric_that_is_text_is_said_to_have_no_mean(dice):
    results = study(dice, {"bonus": [0, 1]}, settings={"note": "rich"}, metrics=["word"])
    assert "word has no mean" in text_of(results.report)
    with pytest.raises(comity.BadInput, match="not a number"):
        results.compare("word")


def test_a_metric_that_never_changes_gets_a_sentence_and_no_figure(dice):
    results = study(dice, {"bonus": [0, 1]}, metrics=["task"])
    assert "It is 0 in every run" in text_of(results.report) and not Path("out/figures").exists()


def test_minimize_reaches_the_parts_of_a_dict(dice):
    options = {"settings": {"note": "rich"}, "seeds": "independent", "metrics": ["task"]}
    results = study(dice, {"bonus": [0, 10]}, minimize=["cost"], **options)
    assert results.compare("cost.a").winners == ("0",)


def test_runs_are_played_again_only_for_a_curve_that_they_lack(dice):
    options = {"settings": {"diary": "diary"}, "metrics": ["task"], "runs": 1}
    plain = study(dice, **options)
    assert column(study(dice, **options, curves=["roll"]), "roll.curve") == [column(plain, "roll")]
    assert study(dice, **options).table == plain.table
    assert len(Path("diary").read_text().split()) == 2


def test_a_study_can_be_cut_back_to_before_its_failed_runs(dice):
    Path("dice.py").write_text(DICE.replace('note == "raise"', 'diary and os.path.exists("fail")'))
    study(dice, settings={"diary": "diary"}, runs=1)
    Path("fail").touch()
    assert list(study(dice, settings={"diary": "diary"}, metrics=["task"]).failures) == [1, 2]
    assert not study(dice, settings={"diary": "diary"}, runs=1).failures


def test_runs_that_fail_alike_are_reported_once(dice):
    text = text_of(study(dice, settings={"note": "raise"}, runs=5).report)
    assert "5 of 5 runs failed" in text and text.count("Traceback (most") == 1


@pytest.mark.slow
def test_a_given_setting_holds_its_axis_fixed():
    grid = "[grid]\nbidders = [1, 2]\nnetwork.loss = [0, 1]\nnetwork.delay = [0]"
    Path("s.toml").write_text(f"model = 'contract-net'\nsettings.rounds = 1\n{grid}")
    given = {"bidders": 3, "network.loss": 0, "network.duplication": 0}
    assert column(study("s.toml", settings=given, runs=1), "messages") == [3 * 3 + 1]


def test_numpys_numbers_make_an_axis_of_numbers():
    design = Design(StudyFile(model="contract-net", grid={"bidders": list(numpy.arange(1, 4))}))
    assert design.is_numeric("bidders")


def test_the_grid_reaches_into_a_table_that_a_models_instance_has_set():
    design = Design(StudyFile(model="", grid={"network.loss": [0.5]}), Noted(network={"delay": 2}))
    assert (design.model(0).network.loss, design.model(0).network.delay) == (0.5, 2)


@pytest.mark.slow
def test_pretraining_passes_over_agents_that_learn_nothing():
    options = {"settings": {"steps": 300}, "runs": 1, "metrics": ["messages"], "pretrain": True}
    results = study("mechanisms", {"strategy": ["nl", "rl1"]}, **options)
    assert not results.failures
    assert ["--start-from" in line for line in column(results, "command")] == [False, True]


@pytest.mark.slow
def test_any_value_in_the_tables_of_patterns_is_a_metric():
    names = ["performatives.propose.messages", "agents.manager.degree", "shift.agent_messages"]
    names = [f"patterns.{name}" for name in names]
    cases = {"perfect": {}, "deaf": {"network": {"loss": 1.0}}}
    options = {"settings": {"bidders": 3, "rounds": 2}, "runs": 1, "metrics": names}
    results = study("contract-net", cases=cases, **options)
    assert column(results, names[0]) == [3 * 2, 0]
    assert column(results, names[1])[0] == 3
    assert sum(column(results, names[2])[0]) == 2 * (3 * 3 + 1)
    assert (results.metrics, results.curves) == (names[:2], names[2:])


@pytest.mark.slow
def test_a_topology_keeps_the_name_that_the_file_gives_it_from_any_folder(monkeypatch):
    Path("here").mkdir()
    networkx.write_graphml(networkx.star_graph(2), "here/star.xml")
    text = "model = 'contract-net'\nsettings.rounds = 1\ngrid.network.topology = ['star.xml']"
    Path("here/s.toml").write_text(text)
    first = study("here/s.toml", runs=1)
    monkeypatch.chdir("here")
    assert study("s.toml", runs=1, out="../out").table == first.table
    assert column(first, "network.topology") == ["star.xml"]


def test_a_figures_ticks_tell_tiny_values_apart():
    axes = Figure().add_subplot(ylim=(-1e-14, 3e-14))
    plain_ticks(axes)
    ticks = axes.yaxis.get_major_formatter().format_ticks([-1e-14, 1e-30, 2e-14])
    assert ticks == ["−1e−14", "0", "2e−14"]
