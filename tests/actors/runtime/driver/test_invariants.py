"""Invariants, and the faults that a network can be given to break them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import local, model_of, record_of, rows

import comity
from comity import Agent, BadInput, Model, RunFailed, System, on


class Counter(Agent):
    watch = ("count", "starts")
    durable = ("starts",)

    def __init__(self):
        self.count = self.starts = 0

    def on_start(self):
        self.starts += 1
        self.every(1, self.send, self.find(Counter), "inform")

    @on("inform")
    def hear(self, message):
        self.count += 1

    def results(self):
        return {"count": self.count, "starts": self.starts}


class Counting(Model):
    agents: int = 2
    steps: int = 10

    def build(self):
        return System({f"c{n}": Counter() for n in range(self.agents)}, steps=self.steps)


class Bounded(Counting):
    @comity.invariant
    def stays_small(self, agents):
        return all(agent.count < 4 for agent in agents.values())


class Rising(Counting):
    @comity.invariant
    def never_falls(self, agents, memory):
        for name, agent in agents.items():
            assert agent.count >= memory.get(name, 0), f"{name} forgot"
            memory[name] = agent.count


def failure_of(model, placement="local", **chosen):
    with pytest.raises(RunFailed) as caught:
        comity.run(model, chosen, placement=placement)
    return caught.value, comity.load(caught.value.folder)


def test_a_broken_invariant_ends_the_run_at_that_step_under_any_placement(shared_ray):
    (error, here), (_, there) = failure_of(Bounded), failure_of(Bounded, "packed")
    assert str(error).splitlines() == [
        "after step 3, the invariant stays_small does not hold",
        "  c0: count = 4, starts = 1",
        "  c1: count = 4, starts = 1",
    ]
    assert (here.failure["kind"], here.failure["invariant"]) == ("invariant", "stays_small")
    assert (here.steps, here.messages, here.at(3)["c0"].count) == (4, 8, 4)
    assert record_of(there) == record_of(here)


def test_an_invariant_has_a_memory_that_outlasts_a_resume_and_may_assert():
    assert local(Rising).status == "finished"
    with comity.start(Rising, {"network.crashes": [["c1", 3, 5]]}) as simulation:
        simulation.step(4)
    with pytest.raises(RunFailed, match=r"after step 5, the invariant never_falls.*: c1 forgot"):
        comity.resume(simulation.close().folder)


def test_an_invariant_is_checked_in_idle_steps_too():
    class Timed(model_of({"c0": Agent()}, steps=100)):
        @comity.invariant
        def early(self, agents):
            return agents.now < 40

    assert failure_of(Timed)[1].steps == 41


@pytest.mark.parametrize(
    ("network", "step"),
    [
        ({}, 5),
        ({"crashes": [["c0", 2, 6]]}, 11),
        ({"partitions": [{"groups": 2, "start": 4, "end": 9}]}, 14),
        ({"rules": [{"loss": 1, "ids": ["c0:4"]}]}, 8),
    ],
)
def test_what_must_come_true_has_its_time_from_the_last_fault(network, step):
    class Hoping(Counting):
        goal: int = 99

        @comity.eventually(within=5)
        def reaches_goal(self, agents):
            return agents["c1"].count >= self.goal

    assert failure_of(Hoping, steps=30, network=network)[0].step == step
    assert local(Hoping, steps=30, network=network, goal=5).status == "finished"


def test_what_has_not_come_true_when_nothing_is_left_to_do_never_will():
    class Hoping(model_of({"idle": Agent()})):
        @comity.eventually(within=50)
        def wakes(self, agents):
            return False

    assert "wakes had not come true when nothing was left to do" in str(failure_of(Hoping)[0])


def test_a_networks_own_speed_is_no_fault_and_a_partition_may_outlast_the_run():
    class Hoping(Counting):
        @comity.eventually(within=5)
        def reaches_goal(self, agents):
            return False

    class Done(model_of({"a": Agent(), "b": Agent()})):
        @comity.eventually(within=5)
        def is_done(self, agents):
            return True

    assert failure_of(Hoping, network={"delay": 1, "jitter": 2})[0].step == 5
    assert local(Done, network={"partitions": [{"groups": 2, "end": 50}]}).status == "finished"


def test_a_rule_can_begin_at_a_round_and_have_its_duplicates_come_late():
    class Echo(Agent):
        def on_start(self):
            self.send(self.find(Echo), "inform")

        @on("inform")
        def answer(self, message):
            self.reply(message, "confirm")

        @on("confirm")
        def hear(self, message):
            pass

    rule = {"duplication": 1, "lag": 3, "round": 1, "links": [["a", "b"]]}
    run = local(model_of({"a": Echo(), "b": Echo()}), network=rule)
    copies = [row[1:] for row in rows(run, "copy", "performative", "delay") if row[0]]
    assert copies == [("confirm", 3)]


@pytest.mark.slow
def test_a_crashed_agent_keeps_only_what_is_durable_and_its_mail_has_a_fate():
    run = local(Counting, network={"crashes": [{"agent": "c1", "start": 3, "end": 6}]})
    assert run.metrics == {"count": {"c0": 7, "c1": 4}, "starts": {"c0": 1, "c1": 2}}
    assert [step for step, fate in rows(run, "step", "fate") if fate == "down"] == [3, 4, 5]
    assert (run.counts, list(run.at(4))) == ({"down": 3}, ["c0"])
    assert len({id for (id,) in rows(run, "id")}) == run.messages
    assert comity.trace.check(run) and comity.replay(run, "c1")


def test_what_a_crashed_agent_had_sent_still_arrives():
    run = local(Counting, network={"delay": 3, "crashes": [["c1", 2]]})
    assert run.metrics["count"]["c0"] == 2


@pytest.mark.slow
def test_crashes_by_chance_come_at_about_their_rate_and_last_their_downtime():
    network = {"crash": 0.05, "downtime": 4, "agents": ["c1*"], "loss": 1}
    run = local(Counting, agents=12, steps=400, network=network)
    events = [
        row for row in rows(run, "kind", "agent", "step", table="events") if row[0] != "timer"
    ]
    crashes = {(name, step) for kind, name, step in events if kind == "crash"}
    assert {name for name, _ in crashes} == {"c1", "c10", "c11"}
    assert 30 < len(crashes) < 70  # 3 * 400 / (1 / 0.05 + 4) is 50
    assert {(name, step - 4) for kind, name, step in events if kind == "restart"} <= crashes


@pytest.mark.slow
@given(st.integers(0, 1000), st.booleans())
def test_adding_a_rule_leaves_the_draws_of_the_others_alone(seed, on_top):
    def lost(**network):
        run = local(Counting, seed, agents=3, network=network)
        return {row[:2] for row in rows(run, "id", "receiver", "dropped_by") if row[2] == "loss"}

    lossy, other = {"loss": 0.4, "start": 2, "end": 8}, {"duplication": 0.5}
    more = {**other, "rules": [lossy]} if on_top else {"rules": [other, lossy]}
    assert lost(rules=[lossy]) == lost(**more)
    assert all(3 <= int(id.partition(":")[2]) <= 8 for id, _ in lost(rules=[lossy]))


@pytest.mark.slow
def test_a_partition_can_be_drawn_from_the_seed():
    def links(seed):
        run = local(Counting, seed, agents=6, steps=1, network={"partitions": [{"groups": 2}]})
        return {row[:2] for row in rows(run, "sender", "receiver", "fate") if row[2] == "delivered"}

    assert links(1) == links(1) != links(2)
    assert {len(links(seed)) for seed in range(12)} == {12, 14, 20}


@pytest.mark.parametrize(
    ("network", "problem"),
    [
        ({"crashes": [["c9", 1, 2]]}, "unknown agent 'c9'"),
        ({"crashes": [["c0", 5, 2]]}, "end 2 must come after start 5"),
        ({"crashes": [["environment", 1]]}, "the environment cannot"),
        ({"crash": 0.1, "downtime": [5, 2]}, "the shortest comes first"),
        ({"partitions": [{"groups": 3}]}, "2 agents cannot make 3 groups"),
    ],
)
def test_a_fault_that_cannot_happen_is_refused(network, problem):
    with pytest.raises(BadInput, match=problem):
        local(Counting, network=network)


@pytest.mark.parametrize("collect", [iter, list, tuple])
def test_verdicts_that_nobody_has_combined_do_not_pass(collect):
    class Forgetful(Counting):
        @comity.invariant
        def stays_small(self, agents):
            return collect(agent.count < 4 for agent in agents.values())

    with pytest.raises(RunFailed, match="use all"):
        local(Forgetful)
