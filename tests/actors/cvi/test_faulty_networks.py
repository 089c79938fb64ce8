import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import local, rows

NAMES = ["taxi-0", "taxi-1", "collective"]
SHORT = {"episodes": 3, "episode_cap": 60, "greedy_cap": 20}
RATES = st.sampled_from([0, 0.1, 0.5, 1])

partitions = st.builds(
    lambda name, start, length: {"groups": [[name]], "start": start, "end": start + length},
    st.sampled_from(NAMES),
    st.integers(0, 100),
    st.integers(1, 200),
)
networks = st.fixed_dictionaries(
    {},
    optional={
        "loss": RATES,
        "duplication": RATES,
        "delay": st.integers(0, 2),
        "jitter": st.integers(0, 3),
        "partitions": st.lists(partitions, max_size=2),
        "range": st.sampled_from([0, 2.5, 3]),
        "topology": st.lists(st.sampled_from([(0, 2), (1, 2), (0, 1)]), unique=True),
        "budget": st.integers(0, 3),
        "performatives": st.sampled_from([["inform"], ["request"], ["refuse", "failure"]]),
        "environment": st.booleans(),
    },
)
teams = st.fixed_dictionaries(
    {
        "reading": st.sampled_from(["advised", "paper"]),
        "termination": st.sampled_from(["continue", "any", "all"]),
        "patience": st.integers(0, 4),
        "order": st.sampled_from(["fixed", "shuffled"]),
    },
)
kinds = st.sampled_from([{}, {"mode": "collective"}, {"learner": "planning"}])


@pytest.mark.slow
@given(networks, teams, kinds, st.integers(0, 1000))
def test_every_run_ends_with_every_message_accounted_for(network, team, kind, seed):
    run = local("cvi", seed, network=network, **team, **kind, **SHORT)
    assert run.status == "finished"
    assert len(run.metrics["episode_steps"]) == 3
    assert not {"not-understood", "unhandled", "violation"} & set(run.counts)
    fates = Counter(fate for (fate,) in rows(run, "fate"))
    assert fates.total() == run.messages + run.counts.get("duplicated", 0)
    for fate in ("dropped", "late", "duplicate", "pending"):
        assert fates[fate] == run.counts.get(fate, 0)


@pytest.mark.slow
@given(networks, teams, st.integers(0, 1000))
def test_no_taxi_stands_waiting_for_longer_than_its_patience(network, team, seed):
    team["termination"], network["environment"] = "continue", False
    run = local("cvi", seed, network=network, **team, **SHORT)
    messages = rows(run, "step", "sender", "receiver", "content_type", "content")
    acted = {(step, sender) for step, sender, _, kind, _ in messages if kind == "Do"}
    waited = Counter()
    for step, _, taxi, kind, content in messages:
        if kind == "Observed":
            seen = json.loads(content)
            excused = seen["parked"] or seen["over"] or (step, taxi) in acted
            waited[taxi] = 0 if excused else waited[taxi] + 1
            assert waited[taxi] <= team["patience"]


@pytest.mark.slow
def test_a_perfect_network_gives_the_recorded_results_whatever_the_patience():
    for patience in (0, 3):
        run = local("cvi", patience=patience)
        assert (run.metrics["cumulative_reward"], run.messages) == (-8863, 28_875)
        assert run.metrics["share_unanswered"] == 0
        assert run.counts == {}


@pytest.mark.slow
def test_copies_change_nothing_that_is_learnt():
    plain = local("cvi", episodes=10)
    doubled = local("cvi", episodes=10, network={"duplication": 1, "environment": True})
    assert doubled.counts["duplicated"] == doubled.messages
    assert doubled.metrics == plain.metrics
    assert doubled.table("learnt") == plain.table("learnt")


@pytest.mark.slow
@pytest.mark.parametrize(
    "network",
    [
        {"loss": 1},
        {"delay": 1},
        {"budget": 0},
        {"range": 0.5},
        {"topology": [[0, 1]]},
        {"partitions": [{"groups": [["collective"]]}]},
    ],
)
def test_taxis_that_hear_nothing_decide_alone_and_still_learn(network):
    metrics = local("cvi", episodes=30, network=network, patience=0).metrics
    assert metrics["share_unanswered"] == 1
    assert metrics["deliveries"] == 60
    assert sum(metrics["episode_steps"][-10:]) < sum(metrics["episode_steps"][:10]) / 2


@pytest.mark.slow
def test_patience_for_the_round_trip_gets_delayed_answers_heard():
    def unanswered(patience):
        run = local("cvi", episodes=3, network={"delay": 1}, patience=patience)
        return run.metrics["share_unanswered"]

    assert unanswered(1) > 0.95
    assert unanswered(2) == unanswered(None) == 0


@pytest.mark.slow
def test_the_collective_serves_those_it_can_hear_and_the_rest_once_a_partition_heals():
    run = local("cvi", episodes=10, network={"partitions": [{"groups": [["taxi-1"]], "end": 300}]})
    answered = {
        (receiver, step < 300)
        for step, receiver, kind in rows(run, "step", "receiver", "content_type")
        if kind == "Decision"
    }
    assert answered == {("taxi-0", True), ("taxi-0", False), ("taxi-1", False)}


def test_a_lost_report_is_made_up_for_by_the_poll():
    run = local("cvi", network={"loss": 1, "ids": ["taxi-0:1"]}, **SHORT)
    assert run.counts == {"dropped": 1}
    assert run.metrics == local("cvi", **SHORT).metrics


def test_a_choice_that_was_never_heard_is_not_learnt_from():
    network = {"loss": 1, "links": [["collective", "*"]]}
    run = local("cvi", kappa=0, taxis=[[0, 3]], network=network, **SHORT)
    assert "Decision" in {kind for (kind,) in rows(run, "content_type")}
    assert ("collective",) not in rows(run, "agent", table="learnt")


@pytest.mark.parametrize("delay", [1, 3])
@pytest.mark.parametrize("learner", ["q", "planning"])
def test_a_slow_link_to_the_world_only_stretches_the_time_of_each_action(learner, delay):
    alone = {"learner": learner, "mode": "individual", "taxis": [[0, 0]], "episodes": 25}
    world = {"maze": "A: | \n : :B", "passengers": [["A", "B"]], "epsilon": 0, "episode_cap": 999}
    run = local("cvi", network={"delay": delay, "environment": True}, **alone, **world)
    assert run.metrics["greedy_steps"] == run.metrics["optimal_steps"] * (2 * delay + 1)


def test_an_answer_that_comes_before_the_steps_news_is_acted_on_once():
    run = local("cvi", learner="planning", episodes=10, order="shuffled", network={"delay": 1})
    learnt = rows(run, "table", "state", "action", table="learnt")
    failed, worked = (
        {row[1:] for row in learnt if row[0] == name} for name in ("failed", "worked")
    )
    assert failed and not failed & worked, "a move that was never made was taken for a slip"
