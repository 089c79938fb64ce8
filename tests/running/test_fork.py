"""`comity fork`."""

from importlib import import_module

import pytest
from bazaar import Bazaar
from shortcuts import command, local, rows

import comity
from comity.actors.contract_net.model import Offer

# Bidder 0 wins task 0 with a price of 0. The next cheapest is bidder 3, at 18.7.
NET = {"bidders": 4, "rounds": 3}


def test_with_no_change_the_history_is_the_same():
    original = local(Bazaar, network={"loss": 0.2, "rules": [{"jitter": 1}]})
    forked = comity.fork(original.folder)
    assert forked.run.digest == original.digest
    assert not forked.difference


@pytest.mark.parametrize(
    "change",
    [
        {"drop": "bidder-0:1"},
        {"drop": "manager:1", "receiver": "bidder-0"},
        {"delay": ("bidder-0:1", 2)},
        {"replace": ("bidder-0:1", Offer(task=0, price=99, eta=0))},
        {"replace": ("bidder-0:1", '{"price": 99}')},
    ],
)
def test_without_the_best_bid_the_next_best_wins(change):
    original = local("contract-net", **NET)
    forked = comity.fork(original.folder, **change)
    assert forked.run.metrics["checksum"] == original.metrics["checksum"] + 3
    assert forked.difference
    assert comity.fork(forked.run.folder).run.digest == forked.run.digest


@pytest.mark.slow
def test_a_message_can_be_kept_from_an_agent_that_was_spawned():
    original = local(Bazaar)
    spawned = next(
        id for kind, id in rows(original, "kind", "id", table="events") if kind == "spawn"
    )
    id = next(id for id, receiver in rows(original, "id", "receiver") if receiver == spawned)
    forked = comity.fork(original.folder, drop=id, receiver=spawned)
    assert (id, spawned, "dropped") in rows(forked.run, "id", "receiver", "fate")


@pytest.mark.slow
def test_the_command_shows_where_the_runs_part_and_what_becomes_of_the_metrics():
    folder = local("contract-net", **NET).folder
    done = command("fork", folder, "--drop", "bidder-0:1", "--out", "fork")
    assert "bidder-0:1" in done.stdout
    assert [line.split()[-1] for line in done.stdout.splitlines() if "checksum" in line] == ["+3"]
    assert ("bidder-0:1", "dropped") in rows(comity.load("fork"), "id", "fate")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"drop": "bidder-0:99"}, "bidder-0:99"),
        ({"drop": "bidder-0:1", "receiver": "manger"}, "did you mean 'manager'"),
        ({"replace": ("bidder-0:1", "price=3")}, "must be JSON"),
        ({"replace": ("bidder-0:1", '{"prise": 3}')}, "did you mean 'price'"),
        ({"replace": ("bidder-0:1", '{"price": "low"}')}, "does not fit Offer"),
        ({"replace": ("manager:3", "{}")}, "no content"),
        ({"delay": ("bidder-0:1", -1)}, "delay"),
        ({"receiver": "manager"}, "needs a message"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(change, cause, tmp_path):
    with pytest.raises(comity.BadInput, match=cause):
        comity.fork(local("contract-net", **NET).folder, out="fork", **change)
    assert not (tmp_path / "fork").exists()


class Listener(comity.Agent):
    watch = ("heard",)

    def on_start(self):
        self.heard = 0
        self.every(1, self.send, self.find(Listener), "inform")

    @comity.on("inform")
    def hear(self, message):
        self.heard += 1


class Measured(comity.Model):
    def build(self):
        return comity.System({"ann": Listener(), "bob": Listener()}, steps=3)

    @comity.measure
    def heard(self, agents):
        return agents["bob"].heard


@pytest.mark.parametrize("change", [{"drop": "ann:2"}, {"delay": ("ann:2", 1)}])
def test_a_change_may_move_the_measures_of_its_own_step(change):
    forked = comity.fork(local(Measured).folder, model=Measured, **change)
    assert rows(forked.run, "value", table="metrics")[:2] == [(1,), (1,)]


def test_a_model_imported_by_a_roundabout_path_can_be_forked(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "roundabout.py").write_text(
        "import comity\n"
        "class Lonely(comity.Model):\n"
        "    def build(self): return comity.System({'ann': comity.Agent()}, steps=1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path / "notebooks" / "..")
    run = local(import_module("roundabout").Lonely)
    assert not comity.fork(run.folder).difference
