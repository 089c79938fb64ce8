"""A report opens with who won, and its figures keep settings apart."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import comity
from comity.studies.figures import shortened
from comity.studies.inference import compare_paired


class Player(comity.Agent):
    def __init__(self, skill):
        self.skill = skill

    def results(self):
        return {"score": self.skill + [self.rng.random() for _ in range(self.skill + 1)][-1]}


class Game(comity.Model):
    skill: int = 0
    check_slips: bool = False

    def build(self):
        return comity.System({"player": Player(self.skill)})


@pytest.mark.parametrize(
    ("minimize", "opening"),
    [([], "skill = 9 wins with the highest"), (["score"], "skill = 0 wins with the lowest")],
)
def test_a_paired_study_opens_with_the_winner_and_the_margin(minimize, opening):
    results = comity.study(Game, {"skill": [0, 9]}, runs=5, minimize=minimize, workers=0)
    first = re.search(r"</h1>\s*<p>(.*?)</p>", results.report.read_text("utf-8"))[1]
    margin = float(re.search(r"which is ([\d.]+)", first)[1])
    assert first.startswith(f"score: {opening}") and "unadjusted 95% interval" in first
    gap = sum(results.sample("score", 1)) - sum(results.sample("score", 0))
    assert margin == pytest.approx(gap / 5, abs=0.01)


class Talker(comity.Agent):
    def __init__(self, pace):
        self.pace = pace

    def on_start(self):
        for _ in range(self.pace):
            self.send("talker", "inform")
        self.record("cost", 10 - self.now)
        self.after(2, self.on_start)

    @comity.on("inform")
    def hear(self, message):
        pass


class Talk(Game):
    def build(self):
        return comity.System({"talker": Talker(self.skill)}, steps=6)


def test_a_curve_can_be_drawn_against_the_messages_so_far(monkeypatch):
    drawn = []
    monkeypatch.setattr("comity.studies.charts.bands", lambda axes, lines: drawn.append(lines))
    options = {"runs": 2, "workers": 0, "metrics": ["messages"], "over": "messages"}
    comity.study(Talk, {"skill": [1, 3]}, curves=["cost", "messages"], **options)
    cost, sent = ([(x, y.mean) for x, y in lines["skill = 3"]] for lines in drawn)
    assert cost == [(3, 10), (6, 8), (9, 6)] and sent == [(0, 3), (2, 6), (4, 9)]


def test_a_lead_that_chance_could_give_wins_nothing():
    found = compare_paired({"a": [1, 2, 3], "b": [2, 1, 3.5]})
    assert found.winners == () and (found.lead.first, found.lead.second) == ("a", "b")


def test_the_best_of_many_is_tested_against_the_second_best():
    samples = {str(n): [n, n + 0.01 * n * n, n] for n in range(6)}
    samples |= {"x": [20, 21, 22], "y": [21, 20, 22.5]}
    found = compare_paired(samples)
    assert found.lead.first == "x" and found.winners[:2] == ("y", "x") and "0" not in found.winners


def test_a_long_value_is_cut_down_to_where_it_differs():
    short = shortened(
        [f"data/{'very-long-folder/' * 5}{city}/roads.csv" for city in ("oslo", "rome")]
    )
    assert "oslo" in short[0] and "rome" in short[1] and len(short[0]) < 30


@given(st.sets(st.text("ab ", max_size=4).map(lambda t: ("x" * 30).join(t)), min_size=1))
def test_no_two_values_read_the_same(values):
    assert len(set(shortened(list(values)))) == len(values)
