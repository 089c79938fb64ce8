import json
import pickle
from random import Random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from shortcuts import local, rows

import comity
from comity.environment.taxi.maze import MOVES, STANDARD, Maze
from comity.learning.errands import Errands
from comity.learning.itineraries import Cab, best_schedule
from comity.learning.roads import Roads


def test_roads_are_open_until_a_wall_is_found():
    roads = Roads(MOVES, {"A": (0, 2)})
    assert (roads.steps((0, 0), "A"), roads.move_towards((0, 0), "A", Random(0))) == (2, "E")
    assert not roads.learn((0, 0), "E", (0, 1))
    assert roads.learn((0, 1), "E", (0, 1))
    assert roads.steps((0, 0), "A") == 4


def test_slips_cast_doubt_on_walls_and_lengthen_routes():
    roads = Roads(MOVES, {"A": (0, 2)})
    roads.learn((0, 1), "E", (0, 1))
    for reached in [(0, 1)] * 8 + [(0, 0)] * 2:
        roads.learn((0, 0), "E", reached)
    assert (roads.slip, roads.walls, roads.steps((0, 0), "A")) == (0.2, set(), 2.5)
    assert roads.learn((0, 1), "E", (0, 1))  # 0.2² is less than one in ten moves


@given(st.integers(0, 1000), st.sampled_from([0, 0.3]))
def test_what_is_kept_up_step_by_step_follows_from_the_tables(seed, slip):
    maze, rng, cell = Maze(STANDARD), Random(seed), (2, 2)
    roads = Roads(MOVES, maze.sites)
    for move in rng.choices(list(MOVES), k=150):
        reached = cell if rng.random() < slip else maze.exits[cell][move]
        roads.learn(cell, move, reached)
        cell = reached
    kept = (roads.slip, set(roads.walls), roads.steps(cell, "R"))
    roads.recount()
    assert kept == (roads.slip, roads.walls, roads.steps(cell, "R"))
    assert slip or kept[2] <= maze.distances(maze.sites["R"])[cell]


def test_errands_are_learnt_by_ruling_out():
    errands = Errands(sites=3)
    errands.learn(0, 1, "pick", (0, 0), (0, 0))
    assert errands.places("pick", 0) == errands.places("pick", 1) == [0, 2]
    errands.learn(0, 2, "pick", (0, 0), (1, 0))
    assert (errands.places("pick", 0), errands.places("pick", 1)) == ([2], [0, 2])
    assert (errands.ahead("pick", 1, 2), errands.ahead("pick", 1, 0)) == ([0], [])
    assert errands.learn_parking(0, (-1, 0))
    assert not errands.learn_parking(0, (0, -1))
    other = Errands(sites=3)
    other.merge(errands.listed()[::-1] * 2)
    assert other.facts == errands.facts


def test_the_order_of_boarding_is_learnt_when_two_taxis_pick_at_once():
    errands = Errands(sites=1)
    for taxi in (0, 1):
        errands.learn(taxi, 0, "pick", (0, 0), (1, 2))
    assert (errands.ahead("pick", 0, 0), errands.ahead("pick", 1, 0)) == ([], [0])


def test_a_taxi_waits_if_that_gets_the_right_passenger_into_the_other():
    errands = Errands(sites=3)  # both wait at site 0; the first is bound for 1, the second for 2
    errands.learn(0, 0, "pick", (0, 0), (1, 0))
    errands.learn(0, 0, "pick", (1, 0), (1, 1))
    errands.learn(0, 1, "put", (1, 1), (-1, 1))
    errands.learn(0, 2, "put", (-1, 1), (-1, -1))
    near = Cab(0, False, [[0, 30, 5], [30, 0, 30], [5, 30, 0], [0, 30, 5]])
    far = Cab(1, False, [[0, 5, 30], [5, 0, 30], [30, 30, 0], [2, 7, 32]])
    events = best_schedule(errands, [near, far], (0, 0))
    assert [(e.time, e.taxi, e.action, e.passenger, e.waits) for e in events] == [
        (3, 1, "pick", 0, False),
        (4, 0, "pick", 1, True),
        (9, 1, "put", 0, False),
        (10, 0, "put", 1, False),
    ]


cells = st.tuples(st.integers(0, 4), st.integers(0, 4))
trips = st.permutations("RGYB").map(lambda sites: sites[:2])
starts = st.fixed_dictionaries(
    {
        "taxis": st.lists(cells, min_size=1, max_size=3),
        "passengers": st.lists(trips, min_size=1, max_size=3),
    }
)


@pytest.mark.slow
@given(starts)
@example({"taxis": [(0, 1), (3, 3), (1, 1)], "passengers": [["R", "Y"], ["R", "G"], ["R", "Y"]]})
def test_it_ends_at_the_optimum(start):
    metrics = local("cvi", learner="planning", episodes=20, **start).metrics
    assert metrics["episode_steps"][-1] == metrics["greedy_steps"] == metrics["optimal_steps"]


def test_its_agents_are_told_neither_the_walls_nor_the_passengers():
    def agents(**settings):
        return pickle.dumps(comity.models()["cvi"](learner="planning", **settings).build().agents)

    assert agents() == agents(maze=STANDARD.replace("|", ":"), passengers=[["R", "G"]], slip=0.5)


def test_once_trained_it_asks_once_an_episode_for_the_routes_of_kappa_0():
    trained = local("cvi", learner="planning", episodes=10)

    def replayed(kappa):
        settings = {"learner": "planning", "episodes": 0, "kappa": kappa}
        run = comity.run("cvi", settings, placement="local", start_from=trained.folder)
        talk = [pair for pair in rows(run, "sender", "receiver") if "environment" not in pair]
        return len(talk), rows(run, "state", table="world")

    (few, routes), (many, routes_when_asking) = replayed(1), replayed(0)
    assert routes == routes_when_asking
    assert few == 4 <= many / 2


def test_every_request_has_its_doubt_on_record_and_every_itinerary_its_schedule():
    run = local("cvi", learner="planning", episodes=4)
    decisions = rows(run, "step", "agent", "kind", "reasons", table="decisions")
    doubts = {(s, a): json.loads(why)["doubt"] for s, a, k, why in decisions if k == "regulation"}
    messages = rows(run, "step", "sender", "performative", "content_type")
    asks = {(s, sender) for s, sender, *what in messages if what == ["request", "Situation"]}
    assert asks == {when for when, doubt in doubts.items() if doubt}
    assert {"a new episode", "a wall", None} <= set(doubts.values())
    scheduled = {step for step, _, kind, _ in decisions if kind == "schedule"}
    assert scheduled == {step for step, _, _, kind in messages if kind == "Itinerary"}


@pytest.mark.slow
@given(
    starts,
    st.sampled_from([0, 0.3]),
    st.sampled_from(["cvi", "cvi", "individual"]),
    st.fixed_dictionaries(
        {
            "loss": st.sampled_from([0, 0.3, 1]),
            "duplication": st.sampled_from([0, 0.5]),
            "delay": st.integers(0, 1),
            "jitter": st.integers(0, 2),
        }
    ),
    st.integers(0, 3),
)
def test_everyone_is_delivered_whatever_the_network_does(start, slip, mode, network, patience):
    world = {"slip": slip, "random_starts": True, "episodes": 4, "episode_cap": 2000, **start}
    run = local("cvi", learner="planning", mode=mode, network=network, patience=patience, **world)
    assert run.metrics["deliveries"] == 4 * len(start["passengers"])


@pytest.mark.slow
def test_it_solves_a_winding_maze_with_more_passengers_than_the_exact_planner_takes():
    maze = "A| : | : \n | | | | \n | | | | \n : | : |B"
    settings = {"maze": maze, "taxis": [[0, 0], [3, 4]], "passengers": [["A", "B"], ["B", "A"]] * 3}
    metrics = local("cvi", learner="planning", episodes=8, **settings).metrics
    assert metrics["greedy_steps"] == 3 + Maze(maze).distances((0, 0))[3, 4] + 3


@pytest.mark.slow
@pytest.mark.parametrize("slip", [0.1, 0.5])
def test_it_estimates_the_slip(slip):
    with comity.start("cvi", {"learner": "planning", "slip": slip}, trace=False) as simulation:
        simulation.run()
        assert simulation.agents["taxi-0"].roads.slip == pytest.approx(slip, abs=0.04)
