"""One seed gives one history."""

import json
import os
import subprocess
import sys

import pytest
from bazaar import Bazaar, Lot, Offer, Seller
from shortcuts import ROOT, local, record_of, rows

import comity
from comity.tracing.digest import Digest

BAZAAR = f"{ROOT}/tests/support/bazaar.py:Bazaar"
SHORT = {
    "mechanisms": {"steps": 1500, "strategy": ["nl", "rl1", "rl2", 1, "nl"], "scenario": 2},
    "cvi": {"episodes": 2, "episode_cap": 150, "greedy_cap": 30},
    "contract-net": {"bidders": 3, "rounds": 20},
}
ROUGH = {"loss": 0.1, "duplication": 0.2, "jitter": 2, "rules": [{"range": 9}, {"budget": 3}]}


@pytest.mark.parametrize("model", SHORT)
def test_each_shipped_model_leaves_the_same_record_under_every_placement(model, shared_ray):
    expected = record_of(local(model, seed=3, **SHORT[model]))
    assert expected["messages"]
    for options in ({"placement": "actors"}, {"placement": "packed", "hosts": 2}):
        assert record_of(comity.run(model, SHORT[model], seed=3, **options)) == expected


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"network": ROUGH}, {"placement": "actors"}),
        ({"order": "shuffled", "network": ROUGH}, {"placement": "packed", "hosts": 3}),
        ({"sellers": 5}, {"placement": "packed", "hosts": 2, "link": "ray"}),
    ],
)
def test_joins_exits_and_a_rough_network_do_not_depend_on_placement(settings, options, shared_ray):
    expected = local(Bazaar, **settings)
    assert ("leave", "pedlar-10") in rows(expected, "kind", "agent", table="events")
    assert record_of(comity.run(Bazaar, settings, **options)) == record_of(expected)


class Sulker(Seller):
    @comity.on("reject-proposal")
    def sulk(self, rejection):
        self.act(Lot(size=0))


class Hasty(Seller):
    @comity.on("cfp")
    def quote(self, call):
        self.reply(call, "propose", Offer(price=9), within=0)


class Sulky(Bazaar):
    def build(self):
        system = super().build()
        system.agents |= {"sulker": Sulker(), "hasty": Hasty()}
        return system


def test_late_verdicts_and_bidders_own_deadlines_do_not_depend_on_placement(shared_ray):
    settings = {"sellers": 3, "steps": 150, "network": {"jitter": 1, "loss": 0.1}}
    expected = local(Sulky, **settings)
    assert ("sulker", "request") in rows(expected, "sender", "performative")
    assert ("reject-proposal", "late") in rows(expected, "performative", "fate")
    assert record_of(comity.run(Sulky, settings)) == record_of(expected)


@pytest.mark.slow
@pytest.mark.parametrize("model", [*SHORT, BAZAAR])
def test_the_hash_seed_changes_nothing(model):
    settings = SHORT.get(model, {"sellers": 6})
    words = [word for key, value in settings.items() for word in ("--set", f"{key}={value!r}")]
    here = local(model, **settings)
    for hash_seed in ("1", "2"):
        # Not as the command, which would start again with a hash seed of its own.
        program = [sys.executable, "-c", "from comity.cli.main import main; main()"]
        done = subprocess.run(
            [*program, "run", model, *words, "--placement", "local", "--json"],
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
            capture_output=True,
        )
        there = json.loads(done.stdout)
        assert (there["digest"], there["metrics"]) == (here.digest, here.metrics)


@pytest.mark.slow
def test_the_digest_catches_a_tiny_difference_in_the_last_step():
    plain, nudged = local(Bazaar, steps=2000), local(Bazaar, steps=2000, plant=["nudge", 1999])
    differing = [
        ours
        for ours, theirs in zip(
            *(rows(r, "step", "content") for r in (plain, nudged)), strict=False
        )
        if ours != theirs
    ]
    assert {step for step, _ in differing} == {1999}
    assert plain.digest != nudged.digest


def test_another_seed_gives_another_history():
    assert local(Bazaar).digest == local(Bazaar).digest != local(Bazaar, seed=1).digest


class Speaker(comity.Agent):
    def on_start(self):
        self.send("listener", "inform")
        self.send("listener", "confirm")


class Listener(comity.Agent):
    def __init__(self):
        self.heard = []

    @comity.on("inform", "confirm")
    def hear(self, message):
        self.heard.append(message.id)

    def results(self):
        return {"heard": self.heard}


class Chorus(comity.Model):
    def build(self):
        return comity.System({**{name: Speaker() for name in "edcba"}, "listener": Listener()})


def test_delivery_follows_the_models_order_unless_it_is_shuffled_by_the_seed():
    fixed = local(Chorus).metrics["heard"]
    assert fixed == [f"{name}:{n}" for name in "edcba" for n in (1, 2)]
    shuffled = [local(Chorus, seed, order="shuffled").metrics["heard"] for seed in (0, 0, 1)]
    assert fixed != shuffled[0] == shuffled[1] != shuffled[2]
    assert sorted(shuffled[0]) == sorted(fixed)
    assert [id[-1] for id in shuffled[0]] == ["1", "2"] * 5


@pytest.mark.parametrize("model", [*SHORT, BAZAAR])
def test_skipping_idle_steps_changes_no_message(model):
    skipping, plodding = (
        local(model, skip_idle_steps=skip, **SHORT.get(model, {})) for skip in (True, False)
    )
    assert (skipping.digest, skipping.metrics) == (plodding.digest, plodding.metrics)
    assert skipping.steps == plodding.steps


def test_the_digest_can_be_worked_out_from_the_folder_however_it_is_cut():
    run = local(Bazaar)
    messages = run.table("messages")
    for size in (1, 7, 1000):
        digest = Digest()
        for start in range(0, len(messages), size):
            digest.add(messages.slice(start, size))
        assert digest.hex() == run.digest


def test_an_untraced_run_has_the_same_metrics_and_no_digest():
    traced, untraced = local(Bazaar), comity.run(Bazaar, placement="local", trace=False)
    assert (untraced.metrics, untraced.messages) == (traced.metrics, traced.messages)
    assert untraced.digest is None
    assert untraced.table("metrics") == traced.table("metrics")


@pytest.mark.parametrize("bidders", [1, 4, 1200])
def test_the_contract_net_sends_3b_plus_1_a_task_and_picks_the_first_cheapest(bidders):
    run = local("contract-net", bidders=bidders, rounds=9, order="shuffled")
    winners = [
        min(range(bidders), key=lambda i: ((task * 7919 + i * 104729) % 1000, i))
        for task in range(9)
    ]
    assert run.messages == len(run.table("messages")) == 9 * (3 * bidders + 1)
    assert run.metrics == {"checksum": sum(winners), "done": 9}
