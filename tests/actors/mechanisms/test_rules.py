"""Whole runs, read back from their traces and checked against the model's rules."""

import json
from collections import Counter, defaultdict
from itertools import combinations
from types import SimpleNamespace

import pytest
from shortcuts import local, rows

import comity
from comity.learning.distances import distance

#: A small, crowded world, in which calls coincide.
BUSY = {"grid": (4, 4), "agents": 7, "helpers": 2, "mechanisms": [(1, 0.6)], "steps": 1500}


def messages(run, kind=None):
    everything = [SimpleNamespace(**row) for row in run.table("messages").to_pylist()]
    for message in everything:
        message.kind = (message.content_type or "").rpartition(".")[2]
        message.content = json.loads(message.content or "null")
    return [message for message in everything if kind in (None, message.kind)]


def threads(run):
    """What each caller and each other agent said to one another, call by call."""
    said = defaultdict(list)
    for message in messages(run):
        if message.protocol:
            caller = message.conversation.rpartition(":")[0]
            other = message.receiver if message.sender == caller else message.sender
            said[message.conversation, other].append(message)
    return said


def decisions(run, wanted):
    table = rows(run, "step", "agent", "kind", "reasons", table="decisions")
    return [(step, agent, json.loads(why)) for step, agent, kind, why in table if kind == wanted]


def states(run):
    return {step: json.loads(text) for step, text in rows(run, "step", "state", table="world")}


def test_a_known_run_keeps_its_result():
    run = comity.run("mechanisms", {"steps": 20_000}, placement="local", trace=False)
    assert (run.metrics["au"], run.messages) == (pytest.approx(3678.0), 27376)


def test_always_declining_earns_a_task_for_each_mean_distance():
    run = comity.run("mechanisms", {"steps": 40_000, "strategy": 0}, placement="local", trace=False)
    assert run.metrics["au"] == run.metrics["ais"] == pytest.approx(0.15 * 40_000, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("set_up", [0, 1, 4])
def test_calls_come_after_the_set_up_and_contracts_settle_on_arrival(set_up):
    run = local("mechanisms", **BUSY | {"mechanisms": [(set_up, 0.6)]})
    takes = {(m.step + set_up, m.sender) for m in messages(run, "Take")}
    calls = {(m.step, m.sender) for m in messages(run, "Call")}
    assert calls == {take for take in takes if take[0] < 1500}
    dues = {
        (step + max(team["best"]["longest"], 1), agent)
        for (step, agent), team in {(s, a): t for s, a, t in decisions(run, "team")}.items()
        if team["hiring"]
    }
    settled = messages(run, "Settled")
    assert {(m.step, m.receiver) for m in settled} == {due for due in dues if due[0] < 1500}
    assert all(m.content["finished"] for m in settled)
    assert len(settled) > 100
    assert run.counts == {}


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [1, 2])
def test_bids_follow_equation_3_from_the_reward_as_the_step_began(scenario):
    run = local("mechanisms", steps=3000, scenario=scenario, strategy=1)
    world, sights = states(run), {(m.step, m.receiver): m.content for m in messages(run, "Sight")}
    calls, factors = {m.id: m.content for m in messages(run, "Call")}, []
    for bid in messages(run, "Bid"):
        at, goal, role = world[bid.step]["agents"][bid.sender]
        task = calls[bid.conversation]["at"]
        deviation = distance(at, task) + distance(task, goal) - distance(at, goal)
        rate = max(sights[bid.step, bid.sender]["total"] + 1, 0) / (bid.step + 6.6)
        assert (role, bid.content["distance"]) == ("free", distance(at, task))
        if rate * deviation:
            factors.append(bid.content["price"] / (rate * deviation / 0.6))
    assert (min(factors), max(factors)) == pytest.approx((1, 1 if scenario == 1 else 3), abs=0.05)


@pytest.mark.slow
def test_learners_are_reinforced_as_the_rules_say():
    run = local("mechanisms", **BUSY, strategy="rl1", discount=0)
    outcomes, charges = defaultdict(list), {}
    choices = {(step, agent): why for step, agent, why in decisions(run, "mechanism")}
    rates = {(step, agent): why["rate"] for step, agent, why in decisions(run, "team")}
    for m in messages(run):
        if m.kind in ("Decline", "Take"):
            found = choices[m.step, m.sender]
            key = (m.sender, tuple(found["cell"]), found["action"])
            charges[m.sender] = (key, m.step)
            if m.kind == "Decline":
                outcomes[key].append(-found["rate"] * found["ave_dist"])
        elif m.kind == "Abandon":
            outcomes[charges[m.sender][0]].append(-rates[m.step, m.sender])
        elif m.kind == "Settled":
            key, since = charges[m.receiver]
            rate = max(m.content["total"] + 1, 0) / (m.step + 2.5)
            outcomes[key].append(m.content["kept"] - rate * (m.step - since))
    learnt = rows(run, "table", "agent", "state", "action", "value", table="learnt")
    assert any(action == "1" and value > 0 for _, _, _, action, value in learnt)
    for table, agent, state, action, value in learnt:
        seen = outcomes[agent, tuple(json.loads(state)), int(action)]
        expected = len(seen) if table == "tries" else sum(seen) / max(len(seen), 1)
        assert value == pytest.approx(expected)


@pytest.mark.slow
def test_coinciding_calls_are_awarded_again_or_released():
    run, variants = local("mechanisms", **BUSY), Counter()
    for said in threads(run).values():
        if said[0].step < 1490:
            variants[" ".join(m.performative.partition("-")[0] for m in said)] += 1
    common = {
        "propose refuse",
        "propose bid reject",
        "propose bid accept failure",
        "propose bid accept agree inform inform",
        "propose bid accept agree accept agree inform inform",
        "propose bid accept agree cancel inform",
    }
    assert common <= set(variants)
    assert {variant.replace(" accept agree", "") for variant in variants} == {
        variant.replace(" accept agree", "") for variant in common
    }
    contracts = [
        (m.step, m.content["due"], {m.sender, *dict(m.content["pay"])})
        for m in messages(run, "Hire")
    ]
    for (_, due, team), (start, _, later) in combinations(contracts, 2):
        assert start >= due or not team & later


@pytest.mark.slow
def test_helpers_are_told_and_paid_what_was_last_awarded():
    run, told = local("mechanisms", **BUSY, waiting_rate=0.5), 0.0
    for said in threads(run).values():
        if said[-1].kind == "Pay":
            award, bid = [m for m in said if m.kind == "Award"][-1], said[1].content
            waited = award.content["due"] - award.step - bid["distance"]
            if waited != 1 or bid["distance"]:  # with maxT = 0 a step passes that is not paid
                assert said[-1].content["amount"] == pytest.approx(bid["price"] + 0.5 * waited)
            told += said[-1].content["amount"]
    assert told == pytest.approx(7 * run.metrics["aicoop"])
    assert run.metrics["aic"] + run.metrics["aicoop"] == pytest.approx(12 * run.metrics["tct"])


def test_a_declined_task_is_offered_to_the_next_agent_on_its_cell():
    run = local("mechanisms", **BUSY | {"tasks": 1, "strategy": [0, 0, 0, 1, 1, 0, 0]})
    offers, world = defaultdict(list), states(run)
    for found in messages(run, "Found"):
        offers[found.step, tuple(found.content["at"])].append(found.receiver)
    for (step, cell), offered in offers.items():
        agents = world[step]["agents"]
        here = [name for name, (at, _, role) in agents.items() if (*at, role) == (*cell, "free")]
        takers = [place for place, name in enumerate(here) if name in ("agent-3", "agent-4")]
        assert offered == (here[: takers[0] + 1] if takers else here)
    assert max(map(len, offers.values())) >= 3


@pytest.mark.slow
def test_the_printed_reading_draws_team_sizes_and_outcomes():
    run = local("mechanisms", reading="printed", steps=12_000, strategy=1)
    settled = [m.content for m in messages(run, "Settled")]
    successes = sum(news["helpers_paid"] for news in settled)
    assert {m.content["helpers"] for m in messages(run, "Found")} == {1, 2, 3}
    assert successes / len(settled) == pytest.approx(0.6, abs=0.08)
    assert all(news["kept"] == 0 for news in settled if not news["helpers_paid"])
    assert 5 * (run.metrics["aic"] + run.metrics["aicoop"]) == pytest.approx(20 * successes)


def test_a_reading_only_supplies_defaults():
    settings = {"helpers": 3, "expected_bids": "one", "payoff": "expected", "steps": 2000}
    printed = local("mechanisms", reading="printed", helpers_paid="always", **settings)
    assert printed.digest == local("mechanisms", steps=2000).digest


@pytest.mark.slow
def test_helpers_who_are_always_paid_cost_the_leader_even_on_failure():
    run = local("mechanisms", **BUSY, payoff="drawn", helpers_paid="always")
    settled = [m.content for m in messages(run, "Settled")]
    assert all(news["helpers_paid"] for news in settled)
    assert any(news["kept"] < 0 for news in settled)


def test_a_new_price_applies_from_its_step_on():
    def earned(steps, **settings):
        return local("mechanisms", strategy=0, steps=steps, **settings).metrics["ais"]

    before, whole = earned(300), earned(700)
    changed = earned(700, changes=[{"step": 300, "specific_reward": 5}])
    assert changed == pytest.approx(before + 5 * (whole - before))


@pytest.mark.slow
def test_rewards_team_sizes_and_the_supply_change_in_mid_run():
    changes = [
        {"step": 500, "cooperative_reward": 50, "helpers": 1, "tasks": 6},
        {"step": 1000, "tasks": 1},
    ]
    run = local("mechanisms", **BUSY, changes=changes)
    found = messages(run, "Found")
    assert all(m.content["reward"] == (20 if m.step < 500 else 50) for m in found)
    assert {m.content["helpers"] for m in found if m.step < 500} == {2}
    assert {m.content["helpers"] for m in found if m.step >= 500} == {1}
    for step, state in states(run).items():
        if not 1000 <= step < 1010:  # owned tasks are not taken away
            assert len(state["tasks"]) == (3 if step < 500 else 6 if step < 1000 else 1)


@pytest.mark.slow
@pytest.mark.parametrize("step", range(100, 104))
def test_cooperation_goes_on_when_too_few_are_left_for_the_old_team_size(step):
    run = local("mechanisms", **BUSY, changes=[{"step": step, "agents": 2, "helpers": 1}])
    assert {m.content["helpers"] for m in messages(run, "Found") if m.step >= step} == {1}
    assert any(m.content["finished"] for m in messages(run, "Settled") if m.step > 1000)


@pytest.mark.slow
@pytest.mark.parametrize("role", ["in charge", "helping"])
def test_an_agent_may_leave_in_mid_contract(role):
    world = {**BUSY, "grid": (8, 8), "steps": 600}
    undisturbed = local("mechanisms", **world)
    hire = next(
        m
        for m in messages(undisturbed, "Hire")
        if m.content["due"] > m.step + 2
        and "agent-6" in ([m.sender] if role == "in charge" else dict(m.content["pay"]))
    )
    gone, due, team = hire.step + 1, hire.content["due"], dict(hire.content["pay"])
    run = local("mechanisms", **world, changes=[{"step": gone, "agents": 6}])

    outcome = [m for m in messages(run, "Settled") if (m.step, m.receiver) == (due, hire.sender)]
    if role == "helping":
        assert [(m.content["finished"], m.content["kept"]) for m in outcome] == [(False, 0)]
    else:
        assert outcome == []
        assert {m.sender for m in messages(run, "Resume") if m.step == gone} == set(team)
    assert set(team) - {"agent-6"} <= {m.sender for m in messages(run, "Bid") if m.step > due}
    assert all(len(state["tasks"]) == 3 for state in states(run).values())
    assert run.metrics["aic"] + run.metrics["aicoop"] == pytest.approx(12 * run.metrics["tct"])


def test_with_no_cooperative_tasks_an_agent_may_be_alone():
    assert local("mechanisms", agents=1, tasks=0, steps=200).metrics["au"] > 0
    crowded = {"grid": (2, 1), "tasks": 20, "strategy": 2, "steps": 60}
    run = local("mechanisms", **crowded, changes=[{"step": 5, "agents": 1, "tasks": 0}])
    last = states(run)[max(states(run))]
    assert max(states(run)) > 16  # its call, to nobody, was due by then
    assert (last["tasks"], last["agents"]["agent-0"][2]) == ([], "free")


@pytest.mark.slow
def test_a_newcomer_takes_part_with_a_rate_of_its_own():
    run = local("mechanisms", **BUSY, changes=[{"step": 700, "agents": 8}])
    step, _, first = next(
        choice for choice in decisions(run, "mechanism") if choice[1] == "agent-7"
    )
    total = next(m for m in messages(run, "Found") if m.receiver == "agent-7").content["total"]
    assert first["rate"] == pytest.approx((total + 1) / (step - 700 + 2.5))
    assert any(m.receiver == "agent-7" for m in messages(run, "Pay"))


@pytest.mark.slow
def test_a_thousand_agents_can_bid():
    crowd = {"agents": 1001, "helpers": 40, "tasks": 1, "cooperative_reward": 500}
    run = local("mechanisms", **crowd, strategy=1, steps=8)
    assert max(Counter(m.conversation for m in messages(run, "Bid")).values()) == 1000
    assert run.metrics["tct"] > 0


@pytest.mark.slow
def test_mixed_strategies_are_measured_apart():
    run = local("mechanisms", **BUSY, strategy=[0, 1, 1, 1, 1, 1, 1])
    each = run.metrics["au_of"]
    assert (each["0"] + 6 * each["1"]) / 7 == pytest.approx(run.metrics["au"])
    assert each["0"] != each["1"]


@pytest.mark.slow
def test_totals_are_those_of_the_whole_system():
    run = local("mechanisms", **BUSY, changes=[{"step": 700, "agents": 8}])
    totals = comity.models()["mechanisms"](**run.settings).totals(run.metrics)
    assert totals["tasks"] == len(messages(run, "Settled"))
    assert totals["reward"] == pytest.approx(8 * run.metrics["ais"] + 12 * totals["tasks"])
