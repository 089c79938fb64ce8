"""Hunting: what is found, how small it is made, and that it can be had again."""

import json
import os
import random
import sys

import numpy as np
import pytest
from shortcuts import ROOT, command, local, model_of, record_of

import comity
from comity import Agent, BadInput, Content, Message, Model, Protocol, RunFailed, System, on
from comity.running.hunt.hunting import hunt


class Payment(Content):
    number: int


class Payer(Agent):
    watch = ("paid",)
    durable = ("paid",)

    def __init__(self, payments=5):
        self.paid, self.payments = 0, payments

    def on_start(self):
        self.after(2, self.pay)

    def pay(self):
        if self.paid < self.payments:
            self.paid += 1
            self.send(self.find(Till), "inform", Payment(number=self.paid))
            self.after(2, self.pay)


class Till(Agent):
    """It takes each payment once, but forgets in a crash which it has had."""

    watch = ("taken",)
    durable = ("taken",)

    def __init__(self):
        self.taken, self.seen = [], set()

    @on("inform")
    def take(self, payment: Message[Payment]):
        if payment.content.number not in self.seen:
            self.taken.append(payment.content.number)
            self.seen.add(payment.content.number)


class Shop(Model):
    steps: int | None = 30

    def build(self):
        return System({"payer": Payer(), "till": Till()}, steps=self.steps)

    @comity.invariant
    def nobody_pays_twice(self, agents):
        return all(len({*till.taken}) == len(till.taken) for till in agents.of(Till).values())


def hunted(model, settings=None, **options):
    return hunt(model, settings, **{"trials": 1500, "workers": 0} | options)


def failure_of(model, settings, seed, placement="local"):
    try:
        comity.run(model, settings, seed=seed, placement=placement)
    except RunFailed as failure:
        return failure


def assert_none_can_go(model, found):
    rules = found.settings["network"]["rules"]
    for place in range(len(rules) - len(found.faults), len(rules)):
        network = found.settings["network"] | {"rules": rules[:place] + rules[place + 1 :]}
        assert failure_of(model, {"network": network}, found.seed) is None


@pytest.mark.slow
def test_a_bug_that_takes_two_faults_is_shrunk_to_those_and_to_the_fewest_steps():
    found = hunted(Shop, out="found")
    assert (found.invariant, found.run.status) == ("nobody_pays_twice", "failed")
    assert sorted(next(iter(rule)) for rule in found.faults) == ["crashes", "duplication"]
    assert found.run.steps == 5  # paid in step 2, down in step 3, and paid again in step 4
    assert len(comity.load("found").settings["network"]["rules"]) == 2
    assert_none_can_go(Shop, found)
    lines = str(found).splitlines()
    assert len(lines) < 25
    assert "  step 3  ! till crashes, and is back in step 4" in lines
    assert "  step 2    till: taken = [1]" in lines
    assert comity.replay(found.run, "till") and comity.trace.check(found.run)


def test_the_search_is_the_same_on_ray_and_its_failure_plays_again_there(shared_ray):
    here, there = hunted(Shop, seed=3), hunted(Shop, seed=3, workers=2)
    assert here.as_data() | {"folder": None} == there.as_data() | {"folder": None}
    again = failure_of(Shop, here.run.settings, here.seed, "actors")
    assert record_of(comity.load(again.folder)) == record_of(here.run)


@pytest.mark.slow
def test_the_printed_test_fails_as_the_hunt_did(tmp_path):
    exec(hunted(Shop, {"steps": 20}).test, names := {})
    with pytest.raises(RunFailed, match="nobody_pays_twice"):
        names["test_nobody_pays_twice"](tmp_path)


def test_only_the_kinds_that_are_named_are_tried():
    survived = hunted(Shop, faults="loss, crash", trials=np.int64(40))
    assert (survived.found, survived.trials, [*survived.tried]) == (False, 40, ["crash", "loss"])
    assert f"40 trials, which had {sum(survived.tried.values())} faults" in str(survived)


@pytest.mark.slow
def test_the_models_own_network_stays_as_it_is():
    own = {"rules": [{"duplication": 0.9, "lag": 3}]}
    found = hunted(Shop, {"network": own}, faults=["crash"])
    assert (len(found.faults), found.settings["network"]["rules"][0]) == (1, own["rules"][0])
    assert_none_can_go(Shop, found)


@pytest.mark.slow
def test_added_crashes_mix_with_crashes_by_chance():
    for seed in range(2):
        found = hunted(Shop, {"network.crash": 0.03}, seed=seed)
        assert found.invariant == "nobody_pays_twice"


def test_build_sees_the_same_network_in_every_trial():
    class Timed(Shop):
        def build(self):
            assert (self.network.round_trip, len(self.network.lasting)) == (2, 1)
            return System({"a": Chatter(), "b": Chatter()}, steps=6)

    assert not hunted(Timed, {"network.delay": 1}, trials=60).found


class Chatter(Agent):
    def on_start(self):
        self.every(1, self.send, self.find(Chatter), "inform")

    @on("inform")
    def hear(self, message):
        pass


def test_a_model_that_never_ends_is_cut_off_and_that_is_said():
    survived = hunted(model_of({"a": Chatter(), "b": Chatter()}), trials=10, steps=25)
    assert "No trial went past 25 steps" in str(survived)


@pytest.mark.slow
def test_a_spawned_agent_of_a_model_with_no_last_step_gets_faults_too():
    class Founder(Payer):
        def on_start(self):
            if not self.now:
                self.spawn("till", Till())
            super().on_start()

    class Founded(Shop):
        def build(self):
            return System({"payer": Founder()})

    found = hunted(Founded)
    assert [rule["spawned"] for rule in found.faults] == [True, True]
    assert_none_can_go(Founded, found)


def test_a_failure_that_needs_only_a_seed_has_no_faults():
    class Gambler(Agent):
        def on_start(self):
            return {}[0] if self.rng.random() < 0.1 else None

    found = hunted(model_of({"a": Gambler()}))
    assert (found.faults, found.settings, found.invariant) == ([], {}, None)
    assert "KeyError" in str(found) and "It needs no added fault" in str(found)


def test_the_order_of_senders_is_a_fault():
    class Listener(Agent):
        first = None

        @on("inform")
        def hear(self, message):
            self.first = self.first or message.sender
            assert self.first == "a"

    class Caller(Agent):
        def on_start(self):
            self.send("c", "inform")

    found = hunted(model_of({"a": Caller(), "b": Caller(), "c": Listener()}), faults="order")
    assert (found.faults, found.run.settings["order"]) == ([{"order": "shuffled"}], "shuffled")


class Holder(Agent):
    """It answers nobody while it waits for an answer itself."""

    def __init__(self, when, ticks=False, within=None):
        self.when, self.ticks, self.within, self.waiting = when, ticks, within, False

    def on_start(self):
        self.after(self.when, self.ask)
        if self.ticks:
            self.every(1, int)

    def ask(self):
        self.waiting = True
        self.request(self.find(Holder), within=self.within, then=self.hear)

    def hear(self, answers):
        self.waiting = False

    @on("request")
    def answer(self, request):
        if not self.waiting:
            self.reply(request, "inform")


@pytest.mark.parametrize(("ticks", "steps"), [(False, None), (False, 30), (True, 60)])
def test_agents_that_wait_on_each_other_fail_an_ordinary_run(ticks, steps, shared_ray):
    model = model_of({"a": Holder(1, ticks), "b": Holder(3, ticks)}, steps=steps)
    found = hunted(model, faults="delay")
    assert (found.invariant, len(found.faults)) == ("no_deadlock", 1)
    assert "a waits for b in a:1, b waits for a in b:1" in found.failure.reason
    again = failure_of(model, found.settings, found.seed, "packed")
    assert (again.reason, again.step) == (found.failure.reason, found.failure.step)
    unchecked = local(model, found.seed, network={"rules": found.faults})
    assert comity.trace.check(unchecked).counts["deadlock"] == 1


@pytest.mark.parametrize("cares", [False, True])
def test_a_lost_acceptance_is_a_deadlock_only_if_a_callback_waits_for_the_result(cares):
    class Buyer(Agent):
        def on_start(self):
            self.call_for_proposals("seller", then=self.choose)

        def choose(self, bids):
            bids.accept(bids, then=len if cares else None)

    class Seller(Agent):
        @on("cfp")
        def bid(self, call):
            self.reply(call, "propose")

    settings = {"network": {"loss": 1, "performatives": ["accept-proposal"]}}
    model = model_of({"buyer": Buyer(), "seller": Seller()})
    assert hunted(model, settings, trials=1).invariant == ("no_deadlock" if cares else None)


def test_a_wait_with_a_deadline_is_no_deadlock():
    agents = {"a": Holder(1, True, within=500), "b": Holder(1, True, within=500)}
    assert not hunted(model_of(agents, steps=60), trials=10).found


ERRAND = Protocol(
    "errand",
    [
        ("start", "initiator", "request", "asked"),
        ("asked", "participant", "inform", "done"),
        ("asked", "participant", "refuse", "refused"),
    ],
)


def test_the_moves_that_no_trial_made_are_listed():
    survived = hunted(model_of({"a": Holder(1), "b": Holder(3)}), faults=[], trials=3)
    assert ("asked", "participant", "inform") not in survived.unmade["fipa-request"]
    assert len(survived.unmade["fipa-request"]) == 5
    assert "  refuse by the participant in state asked" in str(survived)
    assert len(hunted(Shop, trials=1).unmade["errand"]) == 3


def test_an_illegal_move_is_a_failure():
    class Eager(Holder):
        @on("request")
        def answer(self, request):
            self.reply(request, "inform" if self.now == request.step else "propose")

    found = hunted(model_of({"a": Holder(1), "b": Eager(9)}), faults="delay")
    assert (found.failure.kind, len(found.faults)) == ("violation", 1)


def test_trials_share_their_answers_from_outside(tmp_path):
    log = tmp_path / "calls"

    class Asker(Agent):
        def on_start(self):
            self.call_out(look_up, str(log), then=self.tell)

        def tell(self, answer):
            self.send("b", "inform")

    assert not hunted(
        model_of({"a": Asker(), "b": Chatter()}, steps=3), faults="loss", trials=9
    ).found
    assert log.read_text() == "called"


def look_up(log):
    with open(log, "a") as file:
        return file.write("called")


def test_a_model_with_two_histories_is_refused():
    class Fickle(Agent):
        def on_start(self):
            random.random()

    with pytest.raises(RunFailed, match="which the run's seed does not fix"):
        hunted(model_of({"a": Fickle()}))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"faults": "crashes"}, "did you mean 'crash'"),
        ({"seconds": 0}, "seconds must be a number above 0"),
        ({"trials": 2.5}, "trials must be a whole number"),
        ({"seed": -1}, "the seed must be a whole number"),
        ({"out": __file__}, "already exists"),
    ],
)
def test_bad_input_is_refused_before_the_search(options, problem):
    with pytest.raises(BadInput, match=problem):
        hunted(Shop, **options)


@pytest.mark.slow
def test_the_form_for_pytest_fails_with_the_story():
    assert comity.testing.hunt(Shop, faults="loss", trials=20).trials == 20
    with pytest.raises(AssertionError, match="till crashes"):
        comity.testing.hunt(Shop, trials=1500, out="found")


@pytest.mark.slow
def test_the_command_exits_1_with_a_failure_and_0_without():
    model = f"{ROOT}/examples/two_phase_commit/model.py"
    clean = command("hunt", model, "--seconds", 1, "--json")
    assert (clean.returncode, json.loads(clean.stdout)["faults"]) == (0, [])
    words = ("--faults", "crash,duplication", "--trials", 1500, "--workers", 0, "--json")
    failed = command("hunt", f"{__file__}:Shop", *words, PYTHONPATH=os.pathsep.join(sys.path))
    told = json.loads(failed.stdout)
    assert (failed.returncode, told["invariant"]) == (1, "nobody_pays_twice")
    assert len(told["faults"]) == 2 and comity.load(told["folder"]).status == "failed"
