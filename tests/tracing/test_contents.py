from collections.abc import Mapping
from math import inf

import numpy as np
import pytest
from shortcuts import play

from comity import Agent, Array, BadInput, Content, on, trace


class Terms(Content):
    price: float
    days: int | None = None


class Bid(Content):
    step: int
    terms: Terms
    word: str
    levels: Array
    costs: Mapping[int, float]
    walls: Mapping[tuple[int, int], bool] = {}
    route: tuple[tuple[str, float], ...] = ()


class Unsent(Content):
    size: int


class Talker(Agent):
    def __init__(self, *said):
        self.said = said

    def on_start(self):
        for content in self.said:
            self.send(["a", "b"], "inform", content)

    @on("inform")
    def hear(self, message):
        pass


@pytest.fixture
def run():
    first = Bid(
        step=7,
        terms=Terms(price=inf, days=2**60 + 1),
        word="Infinity",
        levels=np.float32([[1, -inf]]),
        costs={2: inf, 1: 0.5},
        walls={(0, 1): True},
        route=[("x", inf)],
    )
    second = Bid(step=8, terms=Terms(price=2), word="two", levels=[1], costs={})
    return play({"me": Talker(first, Terms(price=1), second), "a": Talker(), "b": Talker()})[1]


@pytest.mark.parametrize("kind", [Bid, "Bid"])
def test_each_field_has_a_column_with_its_exact_values(run, kind):
    frame = trace.contents(run.folder, kind, agent="a")
    assert list(frame["id"]) == ["me:1", "me:3"]
    assert (list(frame["step"]), list(frame["content.step"])) == ([0, 0], [7, 8])
    assert list(frame["terms.price"]) == [inf, 2] and frame["terms.price"].dtype == float
    assert frame["terms.days"][0] == 2**60 + 1 and frame["terms.days"].isna()[1]
    assert list(frame["word"]) == ["Infinity", "two"]
    assert frame["levels"][0].dtype == np.float32 and frame["levels"][0].tolist() == [[1, -inf]]
    assert list(frame["route"]) == [(("x", inf),), ()]


def test_a_class_gives_its_mappings_their_keys_back(run):
    frame = trace.contents(run, Bid)
    assert list(frame["costs"]) == [{2: inf, 1: 0.5}] * 2 + [{}] * 2
    assert frame["walls"][0] == {(0, 1): True}


def test_a_class_that_nobody_sent_has_no_rows_and_a_wrong_name_is_refused(run):
    assert trace.contents(run, Unsent)["size"].empty
    with pytest.raises(BadInput, match="did you mean 'Terms'"):
        trace.contents(run, "Term")
