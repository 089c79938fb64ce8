import copy
import io
import json
import pickle
import typing
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from functools import cached_property
from math import inf, nan
from typing import Annotated, Any, Generic, NamedTuple, NewType, TypeVar
from zoneinfo import ZoneInfo

import cloudpickle
import numpy as np
import pytest
from pydantic import (
    ConfigDict,
    Field,
    FiniteFloat,
    PrivateAttr,
    ValidationError,
    create_model,
    field_validator,
)
from typing_extensions import TypeAliasType

from comity import Content
from comity.errors import ContentError
from comity.protocol.content import PLAIN, to_json, vet


class Colour(Enum):
    RED = "red"


class Point(NamedTuple):
    x: "int"
    y: "int"


class Spot(NamedTuple):
    x: float


class Leaky(NamedTuple):
    items: list[int]


class Untyped(typing.NamedTuple("Base", [("anything", Any)])):
    pass


class Price(Content):
    amount: float


Tree = TypeAliasType("Tree", "int | tuple[Tree, ...]")


def holding(annotation):
    return create_model("Holder", __base__=Content, value=(annotation, ...))


def arrived(content):
    return type(content).model_validate_json(to_json(content))


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Colour, Colour.RED),
        (Point, Point(1, 2)),
        (bytes, b"\xff\x00"),
        (Decimal, Decimal("1.10")),
        (date, date(2020, 2, 29)),
        (datetime, datetime(2020, 2, 29, tzinfo=UTC)),
        (datetime, datetime(2020, 2, 29, tzinfo=timezone(timedelta(hours=2)))),
        (Decimal, Decimal("1E+2")),
        (Spot, Spot(-inf)),
        (Mapping[Colour, Price], {Colour.RED: Price(amount=inf)}),
        (Mapping[Point, bytes], {Point(1, 2): b"\xff"}),
        (Mapping[tuple[int, int], int] | int, 3),
        (Tree, (1, (2, (3,)))),
        (NewType("Euros", float), 2.5),
        (float, np.float32(0.1)),
        (float, np.float64(-0.0)),
        (int, np.int64(3)),
        (str, np.str_("x")),
        (Price | int, Price(amount=1)),
    ],
)
def test_other_immutable_values_come_back_exactly(annotation, value):
    content = holding(annotation)(value=value)
    vet(content)
    assert content.value == value
    assert repr(arrived(content)) == repr(content)


@pytest.mark.parametrize(
    ("annotation", "advice"),
    [
        (list[int], "tuple"),
        (dict[str, int], r"Mapping\[K, V\]"),
        (Mapping, "stated types"),
        (Mapping[str, list[int]], "tuple"),
        (TypeAliasType("Rows", tuple[list[int], ...]), "tuple"),
        (set[int], "sorted tuple"),
        (frozenset[int], "order differs"),
        (tuple[list[int], ...], "tuple"),
        (list[int] | None, "tuple"),
        (tuple, "stated type"),
        (typing.Tuple, "stated type"),  # noqa: UP006
        (Any, "nested Content"),
        (np.ndarray, "comity.Array"),
        (np.typing.NDArray[np.float64], "comity.Array"),
        (io.StringIO, "nested Content"),
        (Leaky, "tuple"),
        (Untyped, "nested Content"),
        (NewType("Items", list[int]), "tuple"),
    ],
)
def test_a_field_that_could_change_is_refused_when_the_class_is_defined(annotation, advice):
    with pytest.raises(ContentError, match=rf"Holder\.value: .*{advice}"):
        holding(annotation)


def test_a_class_cannot_unfreeze_itself():
    with pytest.raises(ContentError, match="must stay frozen"):

        class Thawed(Content):
            model_config = ConfigDict(frozen=False)

    with pytest.raises(ContentError, match="private"):

        class Secretive(Content):
            _notes: list = PrivateAttr([])


def test_content_is_cut_off_from_what_it_was_made_of():
    items = [[1, 2]]
    kind = holding(tuple[tuple[int, ...], ...])
    made = [kind(value=items), kind.model_construct(value=items)]
    made.append(kind(value=()).model_copy(update={"value": items}))
    items[0].append(3)
    assert [content.value for content in made] == [((1, 2),)] * 3
    with pytest.raises(ValidationError, match="frozen"):
        made[0].value = ()
    assert copy.deepcopy(made[0]) is made[0]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (float, nan),
        (int | float, nan),
        (Mapping[str, float], {"a": nan}),
        (Spot, (nan,)),
        (Annotated[float, Field(ge=0)], nan),
        (TypeAliasType("Cost", float), nan),
        (Decimal, Decimal("NaN")),
        (float | str, inf),
        (FiniteFloat, inf),
        (str, "\ud800"),
    ],
)
def test_values_that_json_cannot_hold_are_refused(annotation, value):
    with pytest.raises(ValidationError):
        holding(annotation)(value=value)


class Up(Content):
    pass


class Down(Content):
    pass


class Doubling(Content):
    value: int

    @field_validator("value")
    @classmethod
    def double(cls, value):
        return 2 * value


class Forgetful(Content):
    value: int = Field(0, exclude=True)


Item = TypeVar("Item")


class Box(Content, Generic[Item]):
    item: Item


@pytest.mark.parametrize(
    "content",
    [
        holding(Up | Down)(value=Down()),
        holding(str | Colour)(value=Colour.RED),
        holding(str | bytes)(value=b"a"),
        holding(datetime)(value=datetime(2020, 1, 1, tzinfo=ZoneInfo("Europe/Oslo"))),
        holding(datetime)(value=datetime(2020, 1, 1, fold=1)),
        create_model("Lax", __base__=Content, x=(float, Field(1, validate_default=False)))(),
        Doubling(value=1),
        Forgetful(value=1),
        Box(item=[1]),
        Box(item=(1,)),
    ],
    ids=repr,
)
def test_content_that_would_arrive_changed_is_refused(content):
    with pytest.raises(ContentError, match="would arrive as"):
        vet(content)


@pytest.mark.parametrize(("given", "named"), [({"a": 1}, "{'a': 1}"), (Price, "the class Price")])
def test_only_content_may_be_sent(given, named):
    with pytest.raises(ContentError, match=f"not {named}"):
        vet(given)


class Route(Content):
    stops: tuple[int, ...] = ()
    first: int = Field(0, validation_alias="from")

    @cached_property
    def length(self):
        return len(self.stops)


def test_a_copy_ignores_cached_properties_and_aliases():
    route = Route(stops=[1], **{"from": 4})
    assert route.length == 1
    longer = route.model_copy(update={"stops": [1, 2]})
    assert (longer.length, longer.first) == (2, 4)


def test_a_default_left_unsaid_equals_its_copy():
    content = Box[int | None](item=None), create_model("D", __base__=Content, n=(int, 3))()
    assert [arrived(each) for each in content] == list(content)
    assert pickle.loads(pickle.dumps(Price(amount=2))) == Price(amount=2.0)


def test_a_subclass_in_a_field_is_refused_since_it_would_arrive_as_its_base():
    class Animal(Content):
        legs: int

    class Dog(Animal): ...

    class Kennel(Content):
        guest: Animal

    vet(Kennel(guest=Animal(legs=4)))
    with pytest.raises(ContentError, match=r"Dog.*would arrive as.*Animal"):
        vet(Kennel(guest=Dog(legs=4)))


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (float, inf),
        (tuple[int | float | None, ...], (-inf, 1, None)),
        (Mapping[str, float], {"b": inf, "a": 1.0}),
        (Mapping[int, Mapping[tuple[int, str], float]], {2: {(1, "a"): -inf}, 1: {}}),
        (TypeAliasType("Cell", tuple[int, int]) | None, (1, 2)),
        (TypeAliasType("Pair", tuple[Item, Item], type_params=(Item,))[float], (1.0, inf)),
    ],
)
def test_infinity_mappings_and_aliases_need_no_check_and_stay_standard_json(annotation, value):
    content = holding(annotation)(value=value)
    vet(content)
    assert type(content) in PLAIN
    json.loads(to_json(content), parse_constant=pytest.fail)
    assert repr(arrived(content).value) == repr(value)


class Bids(Content):
    prices: Mapping[str, float]
    walls: Mapping[tuple[int, int], bool] = {}


def test_a_mapping_is_a_read_only_copy_that_hashes_and_pickles():
    mine = {"b": 2.0, "a": 1.0}
    bids = Bids(prices=mine, walls={(0, 1): True})
    mine.clear()
    assert to_json(bids) == b'{"prices":{"b":2.0,"a":1.0},"walls":[[[0,1],true]]}'
    assert bids.model_dump() == {"prices": {"b": 2.0, "a": 1.0}, "walls": {(0, 1): True}}
    assert Bids.model_validate(bids.model_dump(mode="json")) == bids
    for each in (bids, arrived(bids), pickle.loads(pickle.dumps(bids))):
        assert list(each.prices) == ["b", "a"]
        assert len({each, bids}) == len({each.prices, bids.prices}) == 1
        with pytest.raises(TypeError, match="read-only"):
            each.prices["c"] = 3
        with pytest.raises(TypeError, match="read-only"):
            each.walls.clear()
    bids.prices.copy().clear()
    assert len(bids.prices) == 2


def test_a_whole_number_of_any_length_comes_back():
    huge = -(10**5000)
    content = holding(Mapping[tuple[int, int], int | float])(value={(huge, 1): huge, (0, 0): inf})
    vet(content)
    assert arrived(content) == content


def test_which_fields_count_as_set_is_the_same_for_a_copy():
    kind = create_model("Change", __base__=Content, a=(int, 0), b=(int, 0), c=(int, 0))
    for each in (kind(a=1, b=0), arrived(kind(a=1, b=0))):
        assert each.model_fields_set == {"a"}
        assert each.model_dump(exclude_unset=True) == {"a": 1}


def test_receivers_cannot_reach_each_other_through_a_cached_property():
    calls = []

    class Plan(Content):
        stops: tuple[int, ...]

        @cached_property
        def left(self):
            return list(self.stops)

        @cached_property
        def length(self):
            calls.append(1)
            return len(self.stops)

    plan = Plan(stops=(1, 2))
    plan.left.pop()
    assert (plan.left, plan.length, plan.length, calls) == ([1, 2], 2, 2, [1])
    assert dict(plan) == vars(plan) == {"stops": (1, 2)}
    with pytest.raises(ValidationError, match="frozen"):
        plan.length = 3


def test_a_hash_does_not_follow_addresses_which_differ_between_hosts():
    one, other = holding(int | None), holding(int | None)
    assert hash(one(value=None)) == hash(other(value=None))


class Node(Content):
    cost: float
    children: "Mapping[int, Node]" = Field({})


def test_a_recursive_content_follows_the_same_rules():
    tree = Node(cost=1, children={1: {"cost": inf}})
    vet(tree)
    assert arrived(tree) == tree
    with pytest.raises(ValidationError, match="not NaN"):
        Node(cost=1, children={1: {"cost": nan}})


def test_a_class_that_travels_by_value_takes_its_aliases_along():
    cell = TypeAliasType("Cell", tuple[int, int])
    nest = TypeAliasType("Nest", "int | tuple[Nest, ...]")  # noqa: F821
    for alias in (cell, nest):
        content = holding(alias)(value=(1, 2))
        copy = pickle.loads(cloudpickle.dumps(content))
        vet(copy)
        assert copy.value == (1, 2)
    assert pickle.loads(pickle.dumps(cell)).__value__ == tuple[int, int]
    assert pickle.loads(pickle.dumps(Tree)) is Tree
