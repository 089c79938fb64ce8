"""Settings come back exactly, or the run is refused before it starts."""

import enum
import json
import math
import random
import shlex
import subprocess
import sys
import threading
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, computed_field, field_validator, model_validator
from shortcuts import local

import comity
from comity.actors.runtime.values import decode, encode

Point = namedtuple("Point", "x y")


class Colour(enum.StrEnum):
    RED = "red"


@dataclass(frozen=True, slots=True)
class Wall:
    at: tuple


class Pricing(BaseModel):
    cost: float = 10.0


class Greedy(Pricing):
    markup: int = 3


class Teller(comity.Agent):
    def __init__(self, facts):
        self.facts = facts

    def on_start(self):
        self.decided("facts", told=self.facts)

    def results(self):
        return {"facts": self.facts}


class Told(comity.Model):
    def facts(self):
        own = [(name, value) for name, value in self if name not in comity.Model.model_fields]
        return repr([own, self.__pydantic_private__, sorted(self.model_fields_set - {"network"})])

    def build(self):
        return comity.System({"teller": Teller(self.facts())}, steps=2)


class Holder(Told):
    held: Any = None


class Converting(Told):
    rate: float = 0.1
    pricing: Pricing = Pricing()
    size: int = 1

    @field_validator("rate")
    @classmethod
    def _from_percent(cls, value):
        return value / 100


class Awkward(Told):
    cap: float = math.inf
    nothing: int = None
    lambda_: float = Field(5.0, alias="lambda")
    drawn: float = Field(default_factory=random.SystemRandom().random)

    @computed_field
    @property
    def price(self) -> float:
        return 2 * self.lambda_


class Derived(Told):
    prices: dict = Field({1: 5.0})
    _total: float = 0

    @model_validator(mode="after")
    def _add_up(self):
        self._total = sum(self.prices.values())
        return self


class Draining(Told):
    queue: list[int] = Field([1, 2, 3])

    def facts(self):
        return self.queue.pop()


VALUES = [
    {1: 5.0, (2, 3): [(4,)], "$tuple": None},
    {-math.inf, 0.1},
    np.float32(0.1),
    np.arange(6, dtype=np.int8).reshape(2, 3),
    [Colour.RED, Point(1, 2), Wall((1, 2)), Greedy(), Greedy, math.sqrt, b"\xff", 1j, range(3)],
    [Path("a/b"), Decimal("1.10"), Fraction(1, 3), timedelta(1), Counter("aab"), deque([1], 2)],
    [defaultdict(list, a=[1]), datetime(2020, 1, 1, tzinfo=ZoneInfo("UTC"))],
]
MODELS = [
    *(Holder(held=value) for value in VALUES),
    Converting(rate=50, pricing=Greedy()),
    Awkward(**{"lambda": 2}),
    Derived(),
    Draining(),
]


def strict_json(path):
    return json.loads(Path(path).read_text(), parse_constant=lambda word: pytest.fail(word))


@pytest.mark.parametrize("model", MODELS)
def test_a_run_a_resume_a_fork_and_a_replay_all_have_the_models_own_values(model):
    kind, facts = type(model), model.model_copy(deep=True).facts()
    comity.start(model, out="run").close()
    assert comity.resume("run", model=kind).metrics == {"facts": facts}
    assert comity.fork("run", model=kind).run.metrics == {"facts": facts}
    assert comity.replay("run", "teller", model=kind).agent.facts == facts
    assert strict_json("run/run.json")["settings"]


KEYS = st.integers() | st.text(max_size=3) | st.binary(max_size=2) | st.tuples(st.booleans())


@given(
    st.recursive(
        KEYS | st.floats() | st.none(),
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
        max_leaves=8,
    )
)
def test_any_nesting_of_plain_values_comes_back_through_valid_json(value):
    text = json.dumps(encode(value), allow_nan=False)
    assert repr(decode(json.loads(text), "__main__")) == repr(value)


@pytest.mark.parametrize("value", [lambda: 1, threading.Lock()])
def test_a_setting_that_cannot_be_stored_is_refused_by_name_before_the_run(value):
    for start in (comity.run, comity.study):
        with pytest.raises(comity.BadInput, match="setting held cannot be stored"):
            start(Holder(held=value), out="out")
    assert not Path("out").exists()


def test_changing_one_setting_of_an_instance_converts_no_other_again():
    facts = local(Converting(rate=50, pricing=Greedy()), **{"pricing.cost": 1}).metrics["facts"]
    assert "('rate', 0.5)" in facts and "Greedy(cost=1.0, markup=3)" in facts


def test_a_default_that_follows_from_a_changed_setting_follows_it_in_an_instance_too():
    model = comity.models()["mechanisms"](steps=1)
    assert local(model, reading="printed").settings["payoff"] == "drawn"


class Seeded(Told):
    seed: int = 0

    def facts(self):
        return self.seed


class NeedsSeed(Seeded):
    seed: int


@pytest.mark.slow
@pytest.mark.parametrize("model", [Seeded, Seeded(), NeedsSeed])
def test_a_setting_called_seed_takes_the_runs_seed_unless_it_is_set(model):
    run = local(model, np.int64(7))
    assert run.metrics == {"facts": 7} and strict_json(run.folder / "run.json")["seed"] == 7
    kind = model if isinstance(model, type) else type(model)
    assert comity.fork(run.folder, model=kind).run.metrics == {"facts": 7}
    assert comity.run(model, {"seed": 0}, seed=7, placement="local").metrics == {"facts": 0}


@pytest.mark.slow
def test_it_does_in_a_study_too_where_numpys_integers_are_numbers():
    options = {"runs": np.int64(2), "seed": np.int32(1), "workers": np.int64(0)}
    table = comity.study(Seeded, **options).table
    assert table["facts"].to_pylist() == table["seed"].to_pylist()


@pytest.mark.parametrize(
    ("name", "kind", "default"),
    [("order", int, 3), ("network", str, "ring"), ("network", dict, {}), ("checkpoints", int, 5)],
)
def test_a_setting_that_hides_one_of_comitys_is_refused_by_name(name, kind, default):
    body = {"__annotations__": {name: kind}, name: default, "__module__": __name__}
    for start in (comity.run, comity.study):
        with pytest.raises(comity.BadInput, match=f"hides the setting {name}"):
            start(type("Hiding", (Told,), body))


def test_a_model_may_give_one_of_comitys_settings_another_default():
    class Shuffled(Told):
        order: str = "shuffled"
        handler_timeout: int = 5

    assert local(Shuffled).settings["order"] == "shuffled"


STUDIED = """
import comity, pydantic, random
class Pricing(pydantic.BaseModel):
    cost: float = 1
class Greedy(Pricing): pass
class Teller(comity.Agent):
    def __init__(self, facts): self.facts = facts
    def results(self): return {"facts": self.facts}
class Shop(comity.Model):
    rate: float = 0
    prices: dict = {}
    pricing: Pricing = Pricing()
    @pydantic.field_validator("rate")
    def _from_percent(cls, value): return value / 100
    def build(self):
        return comity.System({"teller": Teller(repr((self.rate, self.prices, self.pricing)))})
"""


@pytest.mark.slow
def test_a_studys_commands_give_the_settings_that_it_ran_with(monkeypatch):
    Path("studied.py").write_text(STUDIED)
    monkeypatch.syspath_prepend(".")
    from studied import Greedy, Shop

    cases = {"a": {"rate": 50}, "b": {"prices": {1: (2,)}}, "c": {"pricing": Greedy(), "rate": 5}}
    for row in comity.study(Shop, cases=cases, runs=1, workers=0).table.to_pylist():
        program, *words = shlex.split(row["command"])
        before = set(Path("runs").iterdir())
        subprocess.run([sys.executable, *["-m", "comity"] * (program == "comity"), *words])
        (folder,) = set(Path("runs").iterdir()) - before
        assert comity.load(folder).metrics["facts"] == row["facts"]


class Store(comity.Model):
    keys: dict[int, float] = Field({1: 5.0})

    def build(self):
        return comity.System({"ann": comity.Agent()}, steps=1)


def test_a_setting_may_be_called_keys():
    run = local(Store, keys={2: 1.0})
    assert comity.fork(run.folder, model=Store).run.settings["keys"] == {"2": 1.0}
