"""The model keeps going, and its books balance, whatever the network does."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import local, rows

import comity

AGENTS = [f"agent-{number}" for number in range(5)]
SAID = ["propose", "bid", "refuse", "accept-proposal", "agree", "cancel", "inform", "request"]
#: A small, crowded world, in which calls coincide and awards are often refused.
BUSY = {"grid": (4, 4), "tasks": 4, "mechanisms": [(0, 0.6), (1, 0.8), (3, 1.0)], "steps": 400}

rates = st.sampled_from([0.05, 0.3, 1.0])
partitions = st.builds(
    lambda group, start, length: [{"groups": [group], "start": start, "end": start + length}],
    st.lists(st.sampled_from([*AGENTS, "environment"]), min_size=1, max_size=3, unique=True),
    st.integers(0, 200),
    st.integers(1, 150),
)
conditions = st.fixed_dictionaries(
    {},
    optional={
        "loss": st.sampled_from([0.02, 0.1, 0.3]),
        "duplication": rates,
        "delay": st.integers(0, 2),
        "jitter": st.integers(0, 3),
        "environment": st.booleans(),
    },
)
narrow_conditions = st.fixed_dictionaries(
    {"performatives": st.lists(st.sampled_from(SAID), min_size=1, max_size=2, unique=True)},
    optional={"loss": rates, "jitter": st.integers(1, 6), "environment": st.booleans()},
)
obstacles = st.one_of(
    st.fixed_dictionaries({"partitions": partitions, "environment": st.booleans()}),
    st.fixed_dictionaries({"range": st.floats(0, 4)}),
    st.fixed_dictionaries({"budget": st.integers(0, 8), "environment": st.booleans()}),
    st.fixed_dictionaries({"topology": st.lists(st.tuples(*[st.integers(0, 4)] * 2), max_size=9)}),
)
worlds = st.fixed_dictionaries(
    {
        "network": st.fixed_dictionaries(
            {"rules": st.lists(conditions | narrow_conditions | obstacles, min_size=1, max_size=2)}
        ),
        "helpers": st.sampled_from([1, 2, (1, 2)]),
        "strategy": st.sampled_from(["nl", "rl1", 1, 2]),
    },
    optional={
        "order": st.just("shuffled"),
        "patience": st.integers(0, 3),
        "reading": st.just("printed"),
        "changes": st.just([{"step": 90, "agents": 3}, {"step": 170, "agents": 6, "tasks": 2}]),
    },
)


def contents(run, kind):
    return [
        (step, receiver, json.loads(content))
        for step, receiver, name, content, copy in rows(
            run, "step", "receiver", "content_type", "content", "copy"
        )
        if name and name.endswith(kind) and not copy
    ]


@pytest.mark.slow
@settings(max_examples=80)
@given(worlds, st.integers(0, 99))
def test_any_network_leaves_every_message_and_reward_accounted_for(world, seed):
    with comity.start("mechanisms", {**BUSY, **world}, seed=seed) as simulation:
        simulation.run()
        tasks = simulation.environment.snapshot()["tasks"]
        walkers = [*simulation.environment.walkers.values(), *simulation.environment.departed]
        run = simulation.close()

    assert run.status == "finished"
    assert not {"not-understood", "violation"} & set(run.counts)
    assert run.table("messages").num_rows == run.messages + run.counts.get("duplicated", 0)
    assert len(tasks) == (2 if "changes" in world else 4)
    settled = [news for _, _, news in contents(run, "Settled")]
    finished = sum(news["finished"] for news in settled)
    assert finished == round(run.metrics["tct"] * len(walkers))
    assert sum(w.aic for w in walkers) == pytest.approx(sum(news["kept"] for news in settled))


@pytest.mark.slow
@given(worlds, st.integers(0, 99))
def test_payments_neither_make_nor_lose_reward(world, seed):
    one_price = {"reading": "calibrated", "mechanisms": [(0, 0.6), (2, 0.6)]}
    run = comity.run("mechanisms", BUSY | world | one_price, seed=seed, placement="local")
    assert run.metrics["aic"] + run.metrics["aicoop"] == pytest.approx(12 * run.metrics["tct"])


@pytest.mark.slow
@given(worlds, st.integers(0, 99))
def test_nobody_is_left_stuck_once_the_tasks_run_out(world, seed):
    changes = [*world.get("changes", []), {"step": 400, "tasks": 0}]
    ending = {"changes": changes, "steps": 900}
    with comity.start("mechanisms", BUSY | world | ending, seed=seed, trace=False) as simulation:
        simulation.run()
        state = simulation.environment.snapshot()
    assert {role for _, _, role in state["agents"].values()} == {"free"}
    assert state["tasks"] == []


@pytest.mark.slow
@pytest.mark.parametrize("environment", [False, True])
@pytest.mark.parametrize("lost", [None, "accept-proposal", "agree", "cancel", "inform"])
def test_everyone_still_leads_and_helps_after_many_losses(lost, environment):
    network = {"loss": 0.4 if lost else 0.15, "performatives": lost and [lost]}
    world = {"steps": 3000, "helpers": 2, "network": {**network, "environment": environment}}
    run = local("mechanisms", **BUSY | world)
    late = Counter(
        (sender, performative)
        for step, sender, performative in rows(run, "step", "sender", "performative")
        if step > 2500
    )
    assert all(late[name, "accept-proposal"] and late[name, "agree"] for name in AGENTS)


def test_a_lost_award_frees_the_task_and_the_other_helpers():
    network = {"loss": 1, "performatives": ["accept-proposal"], "links": [("*", "agent-4")]}
    run = local("mechanisms", steps=2000, helpers=4, strategy=1, network=network)
    leaders = {leader for _, leader, _ in contents(run, "Settled")}
    assert leaders == {"agent-4"}
    for _, state in rows(run, "step", "state", table="world"):
        agents = json.loads(state)["agents"]
        if agents["agent-4"][2] == "free":
            assert all(role != "helping" for _, _, role in agents.values())
    assert ("cancel",) in rows(run, "performative")


@pytest.mark.parametrize("environment", [False, True])
@pytest.mark.parametrize("strategy", ["nl", "rl1"])
def test_a_duplicate_of_every_message_changes_nothing(strategy, environment):
    world = {**BUSY, "helpers": 2, "strategy": strategy}
    echoed = local("mechanisms", **world, network={"duplication": 1, "environment": environment})
    assert echoed.metrics == local("mechanisms", **world).metrics
    assert echoed.metrics["tct"] > 0


@pytest.mark.slow
def test_agents_cooperate_under_delay_unless_they_have_no_patience():
    slow = {"steps": 5000, "network": {"delay": 1, "jitter": 2}}
    patient = local("mechanisms", **slow)
    settled = [news["finished"] for _, _, news in contents(patient, "Settled")]
    assert len(settled) > 20
    assert all(settled)
    assert local("mechanisms", **slow, patience=0).metrics["tct"] == 0


@pytest.mark.slow
def test_lost_mail_leaves_no_growing_pile_of_open_conversations():
    world = {**BUSY, "helpers": 2, "steps": 8000, "network": {"loss": 0.3, "jitter": 1}}
    with comity.start("mechanisms", world, trace=False) as simulation:
        simulation.run()
        assert max(len(agent.open_conversations()) for agent in simulation.agents.values()) <= 70


def test_losing_one_named_message_changes_nothing_before_it():
    whole = local("mechanisms", steps=1000)
    columns = ("id", "receiver", "performative", "reply_by", "cause", "content", "fate")
    history = rows(whole, *columns)
    place = max(n for n, row in enumerate(history[:600]) if row[2] == "agree")
    forked = local("mechanisms", steps=1000, network={"loss": 1, "ids": [history[place][0]]})
    assert rows(forked, *columns)[:place] == history[:place]
    assert rows(forked, "fate")[place] == ("dropped",)
