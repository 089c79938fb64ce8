"""`check_model` finds each planted fault, and names its place."""

import dataclasses
import enum
import functools
import inspect
import itertools
import random
import threading
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from comity import Agent, Content, Environment, Model, RunFailed, System, on
from comity.testing import check_model

SEEN = set()
NUMBERS = (number for number in range(1000))
ROADS = nx.path_graph(3)


class Mood(enum.Flag):
    GLAD = 1
    LOUD = 2


@functools.cache
def kept(name):
    return [name]


class Word(Content):
    text: str


class Speaker(Agent):
    """Says `word()` to the others in each step."""

    def on_start(self):
        self.send(self.find(Speaker), "inform", Word(text=str(self.word())))  # says
        self.after(1, self.on_start)

    def word(self):
        return self.rng.random()

    @on("inform")
    def listen(self, message):
        pass


@dataclasses.dataclass
class Sinner(Speaker):
    board: list
    world: Environment
    tickets = itertools.count()

    def word(self, history=[]):  # noqa: B006
        random.choice("ab")  # global random
        np.random.rand()  # global numpy
        random.Random()  # unseeded Random
        np.random.default_rng()  # unseeded numpy
        SEEN.add(self.name)  # global
        next(self.tickets)  # class attribute
        history.append(1)  # default
        next(NUMBERS)  # generator
        Sinner.last = self.name  # new attribute
        globals()["LAST"] = self.name  # new global
        at.calls = self.now  # function attribute
        self.board.append(1)
        if self.now == 2:
            self.notes = {"lock": [threading.Lock()]}


class Sinful(Model):
    def build(self):
        board, world = [], Environment()
        return System({name: Sinner(board, world) for name in "ab"}, world, steps=5)


class Unordered(Speaker):
    def word(self):
        return list(set("abcdefgh")) if self.now == 3 else None


class Punctual(Speaker):
    def word(self):
        return time.time_ns()  # clock


class Forgetful(Speaker):
    count = 0

    def word(self):
        self.count += 1
        return self.count

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "count"}


class Hoarder(Speaker):
    def word(self):
        kept("ledger").append(self.name)
        return kept("ledger")


class Careful(Speaker):
    """Does nothing wrong, in ways that come close."""

    def word(self):
        self.took = time.perf_counter()
        self.log.info("speaking")
        self.later = lambda: self.now
        self.read = ROADS.degree[1], kept(self.name), Mood.GLAD | Mood.LOUD
        seed = self.rng.getrandbits(32)
        self.final = np.random.RandomState(seed)
        return np.random.default_rng(seed).random(), random.Random(seed).random(), sorted(set("ab"))


class Broken(Speaker):
    def word(self):
        return 1 / (2 - self.now)


class Chat(Model):
    speaker: str

    def build(self):
        return System({name: globals()[self.speaker]() for name in "ab"}, steps=5)


def at(function, comment):
    lines, first = inspect.getsourcelines(function)
    line = first + next(n for n, text in enumerate(lines) if text.rstrip().endswith(f"# {comment}"))
    return f"{function.__qualname__} ({Path(__file__).name}, line {line})"


def findings(model, **settings):
    with pytest.raises(AssertionError) as failure:
        check_model(model, settings)
    return str(failure.value).split("\n- ")[1:]


@pytest.mark.slow
def test_each_fault_is_found_and_placed():
    SEEN.update("ab")  # as an earlier run in this process would have left it
    word = Sinner.word
    expected = [
        f"unseeded randomness: {at(word, 'global random')} uses the random module's generator",
        f"unseeded randomness: {at(word, 'global numpy')} uses NumPy's global generator",
        f"unseeded randomness: {at(word, 'unseeded Random')} takes its seed from the system",
        f"unseeded randomness: {at(word, 'unseeded numpy')} takes its seed from the system",
        f"shared state: {at(word, 'global')} changes the global {__name__}.SEEN",
        f"shared state: {at(word, 'class attribute')} changes the class attribute Sinner.tickets",
        f"shared state: {at(word, 'default')} changes a default argument of Sinner.word",
        f"shared state: {at(word, 'generator')} changes the global {__name__}.NUMBERS",
        f"shared state: {at(word, 'new attribute')} changes the class Sinner, by adding",
        f"shared state: {at(word, 'function attribute')} changes the function at, by adding",
        f"shared state: {at(word, 'new global')} changes the module {__name__}, by adding",
        "shared state: build() gives one object to a.board and b.board",
        "shared state: build() gives one object to a.world and b.world",
        "checkpoints: before step 3, a.notes['lock'][0], a lock, cannot be pickled",
    ]
    found = findings(Sinful)
    for start in expected:
        assert any(finding.startswith(start) for finding in found), (start, found)
    assert len(found) == len(expected), found


@pytest.mark.slow
def test_a_sets_order_is_found_late_in_a_run():
    (finding,) = findings(Chat, speaker="Unordered")
    assert f"at a:4, which was sent in step 3 in {at(Speaker.on_start, 'says')}" in finding
    assert "a set's order" in finding


@pytest.mark.slow
def test_a_clock_is_named_where_it_reaches_the_history():
    (finding,) = findings(Chat, speaker="Punctual")
    assert f"{at(Punctual.word, 'clock')} calls time_ns()" in finding


@pytest.mark.slow
@pytest.mark.parametrize("speaker", ["Forgetful", "Hoarder"])
def test_state_that_a_checkpoint_loses_is_found(speaker):
    (finding,) = findings(Chat, speaker=speaker)
    assert finding.startswith("checkpoints: a run and one that went through checkpoints")
    assert "a:2" in finding


@pytest.mark.slow
def test_classes_made_in_a_function_are_examined_too():
    tally = []

    class Teller(Speaker):
        def word(self):
            tally.append(1)

    class Telling(Model):
        def build(self):
            return System({"a": Teller()}, steps=2)

    (finding,) = findings(Telling)
    assert finding.startswith("shared state: Teller.word (")
    assert "the variable tally" in finding
    assert tally == []


@pytest.mark.slow
def test_a_models_own_failure_is_raised_as_it_is():
    with pytest.raises(RunFailed, match=r"a failed in step 2.*ZeroDivisionError"):
        check_model(Chat, {"speaker": "Broken"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (Chat, {"speaker": "Careful"}),
        ("mechanisms", {"strategy": ["rl2", "rl1", "nl", 1, 0]}),
        ("cvi", {}),
    ],
)
def test_sound_models_pass(model, settings):
    check_model(model, settings, steps=60)
