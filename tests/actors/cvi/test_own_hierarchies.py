import json
from collections import Counter
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import ROOT, local, rows

import comity
from comity.actors.cvi import CvI, Navigate, Option

CLEANERS = f"{ROOT}/examples/cvi/cleaners.py:Cleaners"
USEFUL_TRIPS = f"{ROOT}/examples/cvi/useful_trips.py:UsefulTrips"


def given_options(run):
    return {
        (agent, json.loads(content)["option"])
        for agent, kind, content in rows(run, "receiver", "content_type", "content")
        if kind == "Decision"
    }


@pytest.mark.slow
def test_cleaners_with_different_options_learn_with_decisions_at_two_levels():
    run = local(CLEANERS)
    rooms = {f"go({room})" for room in (0, 2, 4, 6)} | {"indOp"}
    assert given_options(run) == {
        *[("sweeper", option) for option in ("sweep(west)", "sweep(east)", *rooms)],
        *[("mopper", option) for option in ("mop(west)", "mop(east)", *rooms)],
    }
    tables = set(rows(run, "agent", "table", table="learnt"))
    assert {("collective", "joint-1"), ("collective", "joint-2")} <= tables
    assert run.metrics["late_steps"] < fmean(run.metrics["episode_steps"][:5]) / 2
    assert run.metrics["greedy_steps"] is not None


@pytest.mark.parametrize("termination", ["continue", "any", "all"])
@pytest.mark.parametrize("order", ["fixed", "shuffled"])
def test_at_two_levels_every_joint_choice_is_what_the_agents_do(termination, order):
    run = local(CLEANERS, termination=termination, order=order, episodes=8, episode_cap=150)
    assert run.counts == {}
    assert run.metrics["share_unanswered"] == 0
    assert min(run.metrics["episode_steps"]) < 150
    given, checked = {}, Counter()
    for row in run.table("messages").to_pylist():
        said = json.loads(row["content"] or "null")
        if row["content_type"] == "Decision" and said["option"] != "indOp":
            given[row["receiver"], 2 if said["option"].startswith("go") else 1] = said["option"]
        elif row["content_type"] == "Report":
            key = row["sender"], said["level"]
            if said["status"] == "under way" and said["components"] != ["indOp"]:
                assert said["components"] == [given[key]]
                checked["running"] += 1
            if said["context"]:
                assert said["context"] == [given[row["sender"], 1]]
                checked["context"] += 1
    assert checked["context"] > 50
    assert (checked["running"] == 0) == (termination == "any")


@pytest.mark.slow
@given(
    st.fixed_dictionaries(
        {
            "loss": st.sampled_from([0, 0.2]),
            "duplication": st.sampled_from([0, 0.5]),
            "jitter": st.integers(0, 2),
            "environment": st.booleans(),
        }
    ),
    st.sampled_from(["continue", "any", "all"]),
    st.integers(0, 3),
    st.integers(0, 1000),
)
def test_two_levels_keep_going_on_a_faulty_network(network, termination, patience, seed):
    short = {"episodes": 2, "episode_cap": 80, "greedy_cap": 10}
    run = local(
        CLEANERS, seed, network=network, termination=termination, patience=patience, **short
    )
    assert len(run.metrics["episode_steps"]) == 2
    assert not {"not-understood", "unhandled"} & set(run.counts)


@pytest.mark.parametrize("mode", ["individual", "collective"])
def test_the_baselines_work_in_any_domain(mode):
    run = local(CLEANERS, mode=mode, episodes=3)
    assert min(run.metrics["episode_steps"]) < 500
    told = {option for _, option in given_options(run)}
    assert told == ({"left", "right", "sweep", "mop", "wait"} if mode == "collective" else set())


@pytest.mark.slow
def test_a_users_taxi_hierarchy_is_the_one_that_runs():
    options = {option for _, option in given_options(local(USEFUL_TRIPS, episodes=10))}
    assert options == {"navigate(Y)", "navigate(B)", "indOp"}


def with_root(*choices):
    class Own(CvI):
        def hierarchy(self, taxi, maze):
            return Option("root", [make() for make in choices])

    return Own


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ([], "unknown action 'root'"),
        ([lambda: Option("pik")], "taxi-0's hierarchy: unknown action 'pik'; did you mean 'pick'"),
        ([lambda: Option("put")] * 2, "two choices with the same name"),
        ([lambda: Option("indOp")], "no option can be named indOp"),
        ([lambda: Option("root", [Option("N")])], "two options are named root"),
    ],
)
def test_a_faulty_hierarchy_is_refused_with_the_cause(choices, cause):
    with pytest.raises(comity.BadInput, match=cause):
        local(with_root(*choices))


def test_a_dead_end_in_a_hierarchy_is_named():
    with pytest.raises(comity.RunFailed, match=r"root has not ended at \(0, 4, 0, 0\), but none"):
        local(with_root(lambda: Navigate("G", (0, 4), collective=True)))


def test_the_planning_learner_does_not_silently_ignore_a_hierarchy():
    with pytest.raises(comity.BadInput, match="takes no hierarchy"):
        local(USEFUL_TRIPS, learner="planning")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: None, "taxi-0's hierarchy must be one root Option, not None"),
        (lambda: [Option("pick")], "must be one root Option"),
        (lambda: Option("root", ["pick"]), "has the choice 'pick', not an Option"),
        (lambda: Option("root", [Option("pick")], alpha=0), "has alpha 0"),
        (lambda: Option("root", [Option("pick")], start=float("inf")), "a finite start"),
    ],
)
def test_a_malformed_hierarchy_is_refused_before_the_run(make, cause):
    class Mine(CvI):
        def hierarchy(self, taxi, maze):
            return make()

    with pytest.raises(comity.BadInput, match=cause):
        local(Mine)


def test_choices_may_be_any_iterable_and_a_cell_a_list():
    assert Option("root", map(Option, ["pick", "put"])).primitives() == ["pick", "put"]
    assert Navigate("R", [0, 0]).ended((0, 0, 1))
