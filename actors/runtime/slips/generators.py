"""The global generators of `random` and NumPy, and a quick way to see that one has been used."""

import ctypes
import random
from functools import lru_cache
from typing import Any

import numpy as np

#: What `random.random` and `np.random.random` draw from, and what errors call them.
GLOBAL_GENERATORS: list[Any] = [getattr(each.random, "__self__") for each in (random, np.random)]  # noqa: B009
GENERATOR_NAMES = ("the random module's generator", "NumPy's global generator")


def _memory_of(value: object, kind: type) -> Any:
    """A live view of the fields that `kind`, a class written in C, gives to an object."""
    header = object.__basicsize__
    return (ctypes.c_char * (kind.__basicsize__ - header)).from_address(id(value) + header)


_RANDOMS = _memory_of(GLOBAL_GENERATORS[0], random.Random.__mro__[1])
#: This holds the spare of a pair of normal draws, and points to the source of bits.
_NUMPYS = _memory_of(GLOBAL_GENERATORS[1], np.random.RandomState)


@lru_cache(maxsize=1)  # which also keeps the source alive
def _bits_of(source: object) -> Any:
    return _memory_of(source, type(source))


def generator_states() -> tuple[object, object]:
    """For each generator, a value that changes with any draw or seeding.

    Their memory is read as it lies: `getstate` and `get_state` take as long as a short step.
    """
    bits = _bits_of(np.random.get_bit_generator())  # type: ignore[attr-defined]
    return (_RANDOMS.raw, GLOBAL_GENERATORS[0].gauss_next), (_NUMPYS.raw, bits.raw)
