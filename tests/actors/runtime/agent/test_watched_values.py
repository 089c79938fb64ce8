"""Watched values read in a measure as they do in the agent, and are stored in one form."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from pydantic import BaseModel
from shortcuts import local, model_of, rows

import comity

LETTERS = "abcdefghij"
LISTED = ",".join(f'"{letter}"' for letter in LETTERS)


class Holder(comity.Agent):
    watch = ("value",)

    def __init__(self, value):
        self.value = value


@dataclass
class Record:
    seen: set


class Form(BaseModel):
    seen: set[str]


def measured(value, read):
    class Measured(model_of({"ann": Holder(value)}, steps=1)):
        @comity.measure
        def reading(self, agents):
            return read(agents["ann"].value)

    return local(Measured).metrics["reading"]


@pytest.mark.parametrize(
    ("value", "read", "expected"),
    [
        (Counter("aab"), lambda counts: counts["z"], 0),
        (Counter("aab"), lambda counts: counts.most_common(1)[0][1], 2),
        (Counter("aab"), lambda counts: (counts + counts).total(), 6),
        (defaultdict(float, a=2), lambda debts: debts["z"] + debts["a"] + len(debts), 3),
        (defaultdict(list), lambda queues: len(queues["z"]), 0),
    ],
)
def test_counters_and_defaults_work_in_a_measure(value, read, expected):
    assert measured(value, read) == expected


def test_a_counter_is_still_read_only():
    with pytest.raises(comity.RunFailed, match="read-only"):
        measured(Counter("a"), lambda counts: counts.subtract("a"))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Record(set(LETTERS)), f'{{"seen":[{LISTED}]}}'),
        (Form(seen=set(LETTERS)), f'{{"seen":[{LISTED}]}}'),
        (set(map(frozenset, LETTERS)), f"[[{LISTED.replace(',', '],[')}]]"),
        ({(10, 1), (9, 2)}, "[[9,2],[10,1]]"),
    ],
)
def test_a_set_is_stored_in_order_wherever_it_lies(value, text):
    run = local(model_of({"ann": Holder(value)}, steps=1))
    assert rows(run, "value", table="states") == [(text,)]


def test_counters_and_defaults_can_be_shared():
    shared = comity.read_only({"votes": Counter("aab"), "links": defaultdict(list, a=[1])})
    assert (shared["votes"].most_common(1), shared["links"]["z"]) == ([("a", 2)], [])


class Patient(comity.Agent):
    watch = ("fever", "days")

    def on_start(self):
        self.fever, self.days = np.float32(37), 0
        self.every(1, self.rest)

    def rest(self):
        self.days += 1


class Ward(comity.Model):
    def build(self):
        return comity.System({"ann": Patient()}, steps=5)

    @comity.invariant
    def soon_well(self, agents):
        return agents["ann"].days < 4


def test_a_numpy_number_that_stays_as_it_is_is_no_change():
    assert str(comity.hunt(Ward, trials=1, workers=0)).count("fever") <= 2
