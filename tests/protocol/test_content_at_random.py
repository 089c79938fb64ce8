"""Random field types, given values that look alike: each arrives exactly, or is refused."""

import enum
import json
import typing
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from math import inf, nan
from random import Random
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from pydantic import ValidationError, create_model
from typing_extensions import TypeAliasType

from comity import Array, Content
from comity.errors import ContentError
from comity.protocol.content import PLAIN, from_json, to_json, vet


class Level(enum.IntEnum):
    LOW = 1


class Side(enum.StrEnum):
    A = "a"


class Name(str):
    pass


class Count(int):
    pass


class Point(NamedTuple):
    x: int
    y: float


NUMBERS = [
    0, 1, True, False, 1.0, 0.0, -0.0, 0.1, 5e-324, 1e300, inf, -inf, nan, 2**53 + 1, -(10**40),
    10**5000, Level.LOW, Count(1), np.int8(1), np.uint64(2**63), np.float32(0.1), np.float64(-0.0),
    np.True_, Decimal("1.0"), Decimal("1E+2"), Decimal("-0"),
]  # fmt: skip
TEXTS = ["a", "1", "", "Infinity", "null", "\0\n\U0001f600", Side.A, Name("a"), np.str_("a"), b"a"]
ZONES = [
    None,
    UTC,
    timezone(timedelta(hours=1)),
    timezone(timedelta(0), "Z"),
    ZoneInfo("Asia/Baku"),
]
MOMENTS = [datetime(2020, 1, 1, tzinfo=zone, fold=fold) for zone in ZONES for fold in (0, 1)]
LEAVES = [
    *((kind, NUMBERS) for kind in (int, float, float, bool, Decimal, Level)),
    *((kind, TEXTS) for kind in (str, str, bytes, Side)),
    (Literal[1, "a", None], [1, True, 1.0, Level.LOW, np.int8(1), None, *TEXTS]),
    (Literal[0, False, True], [0, 0.0, False, 1, True, np.True_]),
    (datetime, [*MOMENTS, "2020-01-01T00:00:00+02:00"]),
    (date, [date(2020, 1, 1), MOMENTS[0]]),
    (time, [moment.timetz() for moment in MOMENTS]),
    (timedelta, [timedelta(-1, 1, 1), timedelta.max]),
    (Point, [Point(1, -0.0), Point(True, 1), (1, inf)]),
    (Array, [[1, 2], [-0.0, inf], np.float16([[-inf]]), np.uint64([2**64 - 1])]),
]


def holding(annotation):
    return create_model("Holder", __base__=Content, value=(annotation, ...))


def field(rng, depth):
    """A type, and a function that draws a value for it."""
    if not depth or rng.random() < 0.2:
        kind, values = rng.choice(LEAVES)
        return kind, lambda: rng.choice(values)
    (a, draw_a), (b, draw_b) = field(rng, depth - 1), field(rng, depth - 1)
    shape = rng.randrange(7)
    if shape == 0:
        return tuple[a, ...], lambda: [draw_a() for _ in range(rng.randrange(3))]
    if shape == 1:
        return tuple[a, b], lambda: rng.choice([Point, lambda *two: two])(draw_a(), draw_b())
    if shape == 2:
        return typing.Optional[a], lambda: rng.choice([draw_a(), None])  # noqa: UP045
    if shape == 3:
        return typing.Union[a, b], lambda: rng.choice([draw_a, draw_b])()  # noqa: UP007
    if shape == 4:
        return holding(a), lambda: {"value": draw_a()}
    if shape == 5:
        return TypeAliasType(f"Alias{rng.getrandbits(40)}", a), draw_a
    key, keys = rng.choice([*LEAVES[:-1], (tuple[int, str], [(1, "a"), (True, Side.A), (2, "")])])
    return Mapping[key, a], lambda: {rng.choice(keys): draw_a() for _ in range(rng.randrange(3))}


def exactly(value):
    """All that a receiver could find out about a value."""
    if isinstance(value, Content):
        return type(value), exactly(value.value), value.model_fields_set, hash(value)
    if isinstance(value, tuple | Mapping):
        parts = value if isinstance(value, tuple) else value.items()
        return type(value), [exactly(part) for part in parts]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes(), value.flags.writeable
    return type(value), hex(value) if isinstance(value, int) else repr(value)


@pytest.mark.parametrize("seed", range(4))
def test_whatever_may_be_sent_arrives_exactly(seed):
    rng, sent = Random(seed), 0
    for _ in range(80):
        annotation, draw = field(rng, rng.randrange(4))
        kind = holding(annotation)
        for _ in range(12):
            try:
                content = kind(value=draw())
                vet(content)
            except ValidationError:
                continue
            except ContentError:
                assert kind not in PLAIN
                continue
            text = to_json(content)
            json.loads(text, parse_int=len, parse_constant=pytest.fail)
            copy = from_json(kind, text)
            assert exactly(copy) == exactly(content), annotation
            assert copy == content
            assert to_json(copy) == text
            sent += 1
    assert sent > 300
