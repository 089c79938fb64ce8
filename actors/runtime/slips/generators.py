"""The global generators of `random` and NumPy, and a quick way to see that one has been used."""

import ctypes
import random
from functools import lru_cache
from types import BuiltinMethodType, MethodType
from typing import Any, NamedTuple

import numpy as np

#: What `random.random` and `np.random.random` draw from, and what errors call them.
GLOBAL_GENERATORS: list[Any] = [getattr(each.random, "__self__") for each in (random, np.random)]  # noqa: B009
GENERATOR_NAMES = ("the random module's generator", "NumPy's global generator")
_METHODS = (MethodType, BuiltinMethodType)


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


def stand_in(value: Any) -> tuple[Any, ...] | None:
    """What a participant's copy holds in place of a global generator or one of its methods.

    A frozen SciPy distribution holds one, for instance. A copy of it would be drawn from unseen,
    so the stand-in draws from the global generator of whichever process it is in.

    Returns:
        The stand-in as `__reduce__` would give it, or None for any other value.
    """
    is_method = type(value) in _METHODS
    owner = value.__self__ if is_method else value
    if owner is not GLOBAL_GENERATORS[0] and owner is not GLOBAL_GENERATORS[1]:
        return None
    number = GLOBAL_GENERATORS.index(owner)
    if is_method:
        return _GlobalMethod, (number, value.__name__)
    return (_GlobalRandom, _GlobalRandomState)[number], ()


class _GlobalMethod(NamedTuple):
    generator: int
    name: str

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return getattr(GLOBAL_GENERATORS[self.generator], self.name)(*arguments, **options)


class _Forwarding:
    def __init_subclass__(cls, generator: int) -> None:
        for name in dir(GLOBAL_GENERATORS[generator]):
            if name[0] != "_" and callable(getattr(GLOBAL_GENERATORS[generator], name)):
                setattr(cls, name, _GlobalMethod(generator, name))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class _GlobalRandom(_Forwarding, random.Random, generator=0):
    def __init__(self) -> None:
        """`Random.__init__` would seed the global generator."""


class _GlobalRandomState(_Forwarding, np.random.RandomState, generator=1):
    pass
