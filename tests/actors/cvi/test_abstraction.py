"""CvI with state abstraction and teamwork rules."""

import json
import runpy

import numpy as np
import pytest
from shortcuts import ROOT, local

import comity
from comity.actors.cvi import EpisodicWorld, Option, TeamTask, TwoLayers
from comity.testing import check_model

WAITERS = runpy.run_path(str(ROOT / "examples/cvi/waiters.py"))


def taxis(**settings):
    return local("cvi", **{"abstraction": True, "episodes": 40, "episode_cap": 2000, **settings})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("starts", "passengers"),
    [
        ([[0, 3], [0, 4]], ["BY", "YB"]),  # the nearer passenger is the wrong one
        ([[0, 4], [4, 0]], ["GY", "GY"]),  # one taxi should take both
        ([[2, 4], [3, 3]], ["BG", "BR"]),  # one taxi should leave the second where it is
    ],
)
def test_the_final_plan_is_the_best(starts, passengers):
    metrics = taxis(taxis=starts, passengers=list(map(list, passengers))).metrics
    assert metrics["greedy_steps"] == metrics["optimal_steps"]


@pytest.mark.slow
def test_a_lone_taxi_delivers_more_passengers_than_its_load():
    trips = [["R", "G"], ["R", "B"], ["R", "Y"], ["G", "Y"]]
    assert taxis(taxis=[[2, 2]], passengers=trips, load=1, episodes=15).metrics["greedy_steps"]


@pytest.mark.slow
def test_only_at_kappa_0_does_a_taxi_always_ask():
    asking, alone = (taxis(kappa=kappa, episodes=10) for kappa in (0, 1))
    assert asking.metrics["share_alone"] == 0 < alone.metrics["share_alone"]


@pytest.mark.slow
def test_no_task_is_given_to_two_taxis():
    settings = {"abstraction": True, "episodes": 3, "kappa": 0, "taxis": [[2, 2]] * 8}
    run = comity.run("cvi", settings, placement="local", out="out")
    rows = [row for row in run.table("decisions").to_pylist() if row["kind"] == "joint option"]
    given = [
        [task for _, *tasks in json.loads(row["reasons"])["choice"].values() for task in tasks]
        for row in rows
    ]
    assert any(len(tasks) == 2 for tasks in given)
    assert all(len(set(tasks)) == len(tasks) for tasks in given)


@pytest.mark.slow
@pytest.mark.parametrize(
    "network",
    [
        {"loss": 0.3},
        {"loss": 1.0},
        {"delay": 1, "jitter": 2, "duplication": 0.2},
        {"loss": 0.1, "environment": True},
        {"delay": 1, "environment": True},
    ],
)
def test_taxis_learn_to_deliver_on_a_faulty_network(network):
    metrics = taxis(network=network, episodes=15, episode_cap=4000).metrics
    assert metrics["deliveries"] == 2 * 15 and metrics["greedy_steps"] is not None


@pytest.mark.slow
def test_a_run_goes_on_from_anothers_tables():
    settings = {"abstraction": True, "episodes": 40}
    comity.run("cvi", settings, placement="local", out="first")
    again = comity.run("cvi", settings | {"episodes": 0}, placement="local", start_from="first")
    assert again.metrics["greedy_steps"] == 16


@pytest.mark.slow
def test_it_passes_the_checks_of_any_model():
    check_model("cvi", {"abstraction": True, "episodes": 2, "episode_cap": 60})


@pytest.mark.slow
def test_waiters_divide_the_terrace_between_them():
    assert local(WAITERS["Waiters"], episodes=30).metrics["greedy_steps"] == 8


def test_a_task_for_two_gets_two_in_a_world_with_its_own_constructor_and_numpy_values():
    class Room(EpisodicWorld):
        def __init__(self):
            self.lifters = 0

        def reset(self):
            self.lifted = np.zeros(1, int)

        def play(self, actions):
            self.lifted[0] = actions.count("lift") == 2
            return np.full(3, -1, np.float32)

        def observation(self, agent):
            return self.lifted

        def solved(self):
            return self.lifted.all()

    class Lift(TeamTask):
        def state(self, agent, observation):
            return None if observation[0] else "down"

        def options(self, agent, observation):
            return "lift"

    class Movers(TwoLayers):
        def world(self):
            return Room()

        def hierarchies(self):
            return dict.fromkeys("abc", Option("root", [Option("lift")]))

        def tasks(self):
            return [Lift("piano", agents=2)]

    metrics = local(Movers, abstraction=True, episodes=3, episode_cap=9).metrics
    assert metrics["episode_steps"] == [1, 1, 1] and metrics["cumulative_reward"] == -9


def test_a_misspelt_option_in_a_task_is_named():
    class Slip(WAITERS["Serve"]):
        def options(self, agent, observation):
            return ["sreve"]

    class Slipping(WAITERS["Waiters"]):
        def tasks(self):
            return [Slip(0)]

    with pytest.raises(comity.RunFailed, match=r"table 0.*did you mean 'serve'"):
        local(Slipping)


@pytest.mark.parametrize(
    ("model", "settings", "said"),
    [
        ("cvi", {"mode": "collective"}, "only 'cvi' and 'individual'"),
        ("cvi", {"termination": "all"}, "only 'continue'"),
        ("cvi", {"learner": "planning"}, "not for planning"),
        (f"{ROOT}/examples/cvi/cleaners.py:Cleaners", {}, "no tasks"),
    ],
)
def test_what_abstraction_cannot_do_is_refused(model, settings, said):
    with pytest.raises(comity.BadInput, match=said):
        local(model, abstraction=True, **settings)
