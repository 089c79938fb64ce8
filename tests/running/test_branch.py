from random import Random

import numpy as np
import pytest
from village import Village

import comity
from comity import Agent, BadInput, Content, Model, RunFailed, System

FAULTY = {"order": "shuffled", "network.loss": 0.1, "network.jitter": 1, "network.crash": 0.03}


class Draw(Content):
    value: float


class Dice(Agent):
    def on_start(self):
        self.numpy = np.random.default_rng(self.rng.getrandbits(64))
        self.every(1, self.roll)

    def roll(self):
        self.send("ann", "inform", Draw(value=self.numpy.random()))

    @comity.on("inform")
    def hear(self, message):
        pass


class Game(Model):
    def build(self):
        return System({"ann": Dice(), "bob": Dice()}, steps=10)


def rows(run, first=0, end=1000):
    sent = run.table("messages").to_pylist()
    return sorted((m["id"], m["receiver"], m["content"]) for m in sent if first <= m["step"] < end)


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    out = tmp_path_factory.mktemp("warm") / "run"
    return comity.run(Village, FAULTY, seed=3, placement="local", out=out)


@pytest.mark.slow
def test_one_warm_up_gives_several_futures(warm, tmp_path):
    forks = [comity.fork(warm.folder, at=8, seed=n, out=tmp_path / str(n)).run for n in range(4)]
    assert all(rows(run, end=8) == rows(warm, end=8) for run in forks)
    assert all(run.at(7) == warm.at(7) for run in forks)
    assert len({run.digest for run in [warm, *forks]}) == 5


@pytest.mark.parametrize("step", [0, 1, 7, 15])
def test_a_branch_that_changes_nothing_has_the_same_mail(tmp_path, step):
    run = comity.run(Village, FAULTY, placement="local", out=tmp_path / "run")
    assert comity.fork(run.folder, at=step, out=tmp_path / "fork").run.digest == run.digest


def test_other_conditions_begin_at_the_step(tmp_path):
    run = comity.run(Game, placement="local", out=tmp_path / "run")
    fork = comity.fork(run.folder, at=4, network={"loss": 1}, out=tmp_path / "fork").run
    sent = [m for m in fork.table("messages").to_pylist() if m["sender"] == "bob"]
    assert [m["fate"] for m in sent] == ["delivered"] * 4 + ["dropped"] * 6
    healed = comity.fork(fork.folder, at=7, network={"rules": [], "loss": 0}, out=tmp_path / "h")
    assert healed.difference.step == 7


def test_numpy_generators_take_the_new_seed_too(tmp_path):
    run = comity.run(Game, placement="local", out=tmp_path / "run")
    fork = comity.fork(run.folder, at=4, seed=1, out=tmp_path / "fork").run
    assert rows(fork, end=4) == rows(run, end=4)
    assert not {row[2] for row in rows(fork, 4)} & {row[2] for row in rows(run)}
    assert len({row[2] for row in rows(fork, 4)}) == 12


@pytest.mark.slow
def test_each_agent_of_a_branch_with_another_seed_can_be_replayed(warm, tmp_path):
    game = comity.run(Game, placement="local", out=tmp_path / "game")
    for run, model in ((game, Game), (warm, Village)):
        fork = comity.fork(run.folder, at=4, seed=1, out=tmp_path / f"{model.__name__}-fork").run
        for name in {"ann", "bob", "w0", "w3"} & set(fork.table("messages")["sender"].to_pylist()):
            assert (replay := comity.replay(fork, name, model=model)), str(replay)


def test_a_branch_is_the_same_on_ray_and_can_be_replayed(warm, tmp_path, shared_ray):
    future = {"at": 6, "seed": 9, "network": {"duplication": 0.2}}
    here = comity.fork(warm.folder, **future, out=tmp_path / "here").run
    there = comity.fork(warm.folder, **future, placement="packed", out=tmp_path / "there").run
    assert (there.digest, there.metrics) == (here.digest, here.metrics)
    assert comity.fork(here.folder, out=tmp_path / "again").run.digest == here.digest


def test_a_paused_simulation_branches_as_its_folder_would(warm, tmp_path):
    with comity.start(Village, FAULTY, seed=3, out=tmp_path / "run") as simulation:
        simulation.step(8)
        with simulation.branch(seed=2) as branch:
            assert branch.now == 8
            branch.run()
        simulation.run()
    assert simulation.record.digest == warm.digest
    assert branch.record.folder == tmp_path / "run-branch-1"
    fork = comity.fork(warm.folder, at=8, seed=2, out=tmp_path / "fork").run
    assert branch.record.digest == fork.digest


def test_a_branch_keeps_what_was_sent_from_outside(tmp_path):
    with comity.start(Game, out=tmp_path / "run") as simulation:
        for value in (7, 8):
            simulation.step(2)
            simulation.agents["ann"].send("bob", "inform", Draw(value=value))
        with simulation.branch() as branch:
            branch.run()
        simulation.run()
    assert branch.record.digest == simulation.record.digest


def test_what_cannot_branch_is_refused(warm, tmp_path):
    for change, words in [
        ({"seed": 1}, "needs the step"),
        ({"at": 16}, "has 15 steps"),
        ({"at": 5, "network": {"crashes": [["w0", 2, 9]]}}, "cannot crash in step 2"),
        ({"at": 2, "seed": -1}, "whole number"),
        ({"at": 2, "network": {"los": 1}}, "los"),
    ]:
        with pytest.raises(BadInput, match=words):
            comity.fork(warm.folder, **change, out=tmp_path / "no")
    with comity.start(Game, out=tmp_path / "run") as simulation:
        simulation.step(2)
        simulation.agents["ann"].numpy.random()
        with pytest.raises(BadInput, match="edited"):
            simulation.branch()


class Hurried(Dice):
    def roll(self):
        self.send("ann", "inform", Draw(value=np.random.default_rng().random()))


class Unrepeatable(Model):
    def build(self):
        return System({"ann": Hurried()}, steps=5)


def test_a_branch_with_another_past_fails(tmp_path):
    with comity.start(Unrepeatable, {"check_slips": False}, out=tmp_path / "run") as simulation:
        simulation.step(3)
        with pytest.raises(RunFailed, match="does not repeat itself"):
            simulation.branch(seed=1)


class Hoarder(Agent):
    def on_start(self):
        closed, passed, bound, kept = (Random(self.rng.random()) for _ in range(4))
        self.draws = {"bound": bound.random, "kept": lambda: kept.random() + len(self.draws)}
        self.every(1, lambda: self.record("closed", closed.random()))
        self.every(1, self.roll, passed)

    def roll(self, passed):
        for name, draw in {**self.draws, "passed": passed.random}.items():
            self.record(name, draw())


class Hoard(Model):
    def build(self):
        return System({"ann": Hoarder()}, steps=4)


def test_generators_in_closures_and_timers_take_the_new_seed_too(tmp_path):
    run = comity.run(Hoard, placement="local", out=tmp_path / "run")
    fork = comity.fork(run.folder, at=2, seed=1, out=tmp_path / "fork").run
    old, new = (each.table("metrics")["value"].to_pylist() for each in (run, fork))
    assert [a == b for a, b in zip(old, new, strict=True)] == [True] * 8 + [False] * 8
    assert len(set(new)) == 16
    assert comity.replay(fork, "ann", model=Hoard)


@pytest.mark.slow
@pytest.mark.parametrize("step", [2, 4, 6])
def test_a_branch_of_a_branch_keeps_its_seed(tmp_path, step):
    run = comity.run(Game, placement="local", out=tmp_path / "run")
    fork = comity.fork(run.folder, at=4, seed=1, out=tmp_path / "fork").run
    assert comity.fork(fork.folder, at=step, out=tmp_path / "again").run.digest == fork.digest
