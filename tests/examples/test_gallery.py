"""The gallery's models show their known results, and have one history."""

import tomllib
from collections import defaultdict
from itertools import pairwise
from statistics import mean

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from shortcuts import ROOT, local, record_of, rows

import comity

EXAMPLES = ROOT / "examples"
#: Small settings for each model, and an agent to replay.
SMALL = [
    ("graph_colouring", {"algorithm": "dsa", "nodes": 10, "links": 20}, "0"),
    ("graph_colouring", {"algorithm": "mgm", "nodes": 10, "links": 20}, "0"),
    ("graph_colouring", {"algorithm": "max-sum", "nodes": 10, "links": 20}, "0"),
    ("task_allocation", {"robots": 12}, "robot0"),
    ("wolves_and_sheep", {"side": 8, "sheep": 25, "wolves": 8}, "wolf0"),
    ("flocking", {"birds": 12, "side": 30}, "bird0"),
    ("book_trading", {}, "buyer0"),
]


def model(folder):
    return EXAMPLES / folder / "model.py"


def curve(folder, metric, seed=0, **settings):
    run = comity.run(model(folder), settings, seed=seed, placement="local", trace=False)
    return [v for name, v in rows(run, "metric", "value", table="metrics") if name == metric]


@pytest.mark.parametrize(("folder", "settings", "agent"), SMALL, ids=[row[0] for row in SMALL])
def test_a_model_has_one_history_on_ray_and_in_a_replay(folder, settings, agent, shared_ray):
    settings = {**settings, "steps": 12}
    here = local(model(folder), **settings)
    there = comity.run(model(folder), settings, placement="packed", hosts=2)
    assert here.messages and record_of(there) == record_of(here)
    assert comity.trace.check(there).ok
    assert (replayed := comity.replay(there, agent)), str(replayed)


@pytest.mark.parametrize("folder", sorted({row[0] for row in SMALL}))
def test_a_study_file_names_its_models_settings_and_metrics(folder):
    study = tomllib.loads((EXAMPLES / folder / "study.toml").read_text())
    cell = {name: values[-1] for name, values in study["grid"].items()}
    run = local(
        EXAMPLES / folder / study["model"], **study.get("settings", {}) | cell | {"steps": 4}
    )
    assert {*study.get("metrics", ()), *study["curves"]} <= {*run.metrics, "messages"}


@pytest.mark.slow
def test_the_colouring_study_draws_cost_against_messages():
    study = EXAMPLES / "graph_colouring/study.toml"
    results = comity.study(study, settings={"steps": 4}, runs=1, out="study", workers=1)
    assert not results.failures and "cost against messages" in results.report.read_text("utf-8")


def never_rises(costs):
    return all(after <= before for before, after in pairwise(costs))


@pytest.mark.parametrize("seed", range(5))
def test_mgms_cost_never_rises_on_a_perfect_network(seed):
    costs = curve("graph_colouring", "cost", seed, algorithm="mgm", links=200, steps=15)
    assert never_rises(costs) and costs[-1] < costs[0]


@pytest.mark.parametrize(
    "settings", [{"algorithm": "mgm", "network.loss": 0.8}, {"algorithm": "dsa"}], ids=str
)
def test_it_can_rise_if_most_mail_is_lost_or_neighbours_move_at_once(settings):
    settings = {**settings, "links": 200, "steps": 15}
    assert not all(never_rises(curve("graph_colouring", "cost", s, **settings)) for s in range(5))


@pytest.mark.parametrize("seed", range(5))
def test_max_sum_colours_a_tree_with_two_colours(seed):
    settings = {"algorithm": "max-sum", "links": "tree", "colours": 2, "nodes": 15}
    assert curve("graph_colouring", "cost", seed, **settings)[-1] == 0


@pytest.mark.parametrize("radio", [1, 10])
@pytest.mark.parametrize("seed", range(4))
def test_cbaa_ends_greedy_with_no_conflict_and_at_least_half_the_optimum(seed, radio):
    settings = {"robots": 20, "radio": radio, "steps": 200}
    with comity.start(model("task_allocation"), settings, seed=seed, trace=False) as simulation:
        simulation.run()
        robots = list(simulation.agents.values())
    tasks = [robot.task for robot in robots if robot.task is not None]
    assert len(set(tasks)) == len(tasks)

    scores = np.array([[robot.scores.get(task, 0) for task in range(20)] for robot in robots])
    total = sum(robot.scores.get(robot.task, 0) for robot in robots)
    optimum = scores[linear_sum_assignment(scores, maximize=True)].sum()
    assert total >= optimum / 2
    assert simulation.close().metrics == pytest.approx(
        {"allocation.score": total, "allocation.conflicts": 0}
    )

    greedy = 0
    while scores.any():
        robot, task = np.unravel_index(scores.argmax(), scores.shape)
        greedy += scores[robot, task]
        scores[robot], scores[:, task] = 0, 0
    assert total == pytest.approx(greedy)


@pytest.mark.slow
def test_birds_line_up_only_if_they_see_each_other():
    def last(vision):
        settings = {"birds": 30, "side": 40, "steps": 200, "vision": vision}
        return mean(curve("flocking", "alignment", seed, **settings)[-1] for seed in range(3))

    assert last(0) < 0.3 and last(10) > 0.6


@pytest.mark.slow
def test_wolves_need_sheep_and_keep_their_number_down():
    def numbers(kind, **settings):
        settings = {"side": 30, "sheep": 60, "wolves": 15, "regrowth": 20, "steps": 150} | settings
        return curve("wolves_and_sheep", f"population.{kind}", **settings)[50:]

    assert max(numbers("wolves", sheep=0)) == 0 < min(numbers("wolves"))
    assert 0 < mean(numbers("sheep")) < mean(numbers("sheep", wolves=0))


@pytest.mark.parametrize("seed", range(4))
def test_the_cheapest_copies_of_each_title_are_sold_once_each(seed):
    with comity.start(model("book_trading"), seed=seed) as simulation:
        copies = defaultdict(list)
        for seller in (agent for name, agent in simulation.agents.items() if "seller" in name):
            for title, price in seller.stock.items():
                copies[title].append(price)
        simulation.run()
    paid = defaultdict(list)
    for name, buyer in simulation.close().at(-1).items():
        if "buyer" in name:
            paid[buyer.title].append(buyer.paid)
    assert sum(map(len, paid.values())) == 40
    for title, prices in paid.items():
        assert sorted(filter(None, prices)) == sorted(copies[title])[: len(prices)]
