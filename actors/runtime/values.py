"""Python values as JSON that keeps their types, so that a tuple or an int key comes back as one.

What JSON can say stays as it is. Anything else is a table whose one key starts with `$`. An object
is its class's name and its attributes: no code is stored, and only the standard library's value
types are made again by calling them.
"""

import copyreg
import hashlib
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import reduce
from importlib import import_module
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from pydantic import BaseModel

from .secrecy import SECRET_TYPES, blank, scrubbed, text_of

_SEQUENCES: dict[str, type] = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}
_TAGS = {kind: tag for tag, kind in _SEQUENCES.items()}
_VALUE_MODULES = ("collections", "datetime", "decimal", "fractions", "pathlib", "re", "zoneinfo")
_BLANK = copyreg.__newobj__  # type: ignore[attr-defined]


class Unstorable(Exception):
    """A value that has no form as data, such as a lambda or an open file."""


def encode(value: Any) -> Any:
    """The value as JSON data, from which `decode` makes it again.

    Raises:
        Unstorable: If it has no such form.
    """
    return _Encoder().encode(value)


def digest_of(
    value: Any, stand_in: Callable[[Any], Any] | None = None, secrets: Iterable[str] = ()
) -> str:
    """A hash of any value's types and contents, which is the same in every process.

    Args:
        value: What to hash.
        stand_in: Gives what to hash for a class or function, in place of its name.
        secrets: Texts that are to count for nothing, as the values of secret types never do.
    """
    text = scrubbed(json.dumps(_Describer(stand_in).encode(value)), secrets, data=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def secrets_in(value: Any) -> set[str]:
    """What the values of pydantic's secret types hold, at any depth."""
    describer = _Describer(None)
    describer.encode(value)
    return describer.secrets


def decode(data: Any, script: str) -> Any:
    """The value that `encode` was given. This imports the modules of its classes.

    Args:
        data: What `encode` gave.
        script: The module that now holds what was then in `__main__`.
    """
    if isinstance(data, list):
        return [decode(item, script) for item in data]
    if not isinstance(data, dict):
        return data
    tag = next(iter(data), "")
    if not tag.startswith("$"):
        return {key: decode(item, script) for key, item in data.items()}
    parts = decode(data[tag], script)
    return _named(parts, script) if tag == "$name" else _MAKERS[tag](parts)


def assemble(kind: type[BaseModel], values: Any, given: Any, private: Any, extra: Any) -> Any:
    """A pydantic model with exactly this state. No validator runs."""
    model = kind.__new__(kind)
    model.__setstate__(
        {
            "__dict__": values,
            "__pydantic_fields_set__": set(given),
            "__pydantic_private__": private,
            "__pydantic_extra__": extra,
        }
    )
    return model


def attributes(model: BaseModel) -> dict[str, Any]:
    """A model's fields and what validators put beside them, without cached properties."""
    kind = type(model)
    return {k: v for k, v in vars(model).items() if k in kind.model_fields or not hasattr(kind, k)}


class _Encoder:
    def __init__(self) -> None:
        self._within: set[int] = set()
        self.secrets: set[str] = set()

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"$float": repr(value)}
        if (place := id(value)) in self._within:
            return self.refuse(value)
        self._within.add(place)
        try:
            return self._compound(value, kind)
        except RecursionError:
            return self.refuse(value)
        finally:
            self._within.discard(place)

    def _compound(self, value: Any, kind: type) -> Any:
        if kind is list:
            return list(map(self.encode, value))
        if kind in _TAGS:
            return {_TAGS[kind]: self.members(value)}
        if kind is dict:
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        if kind is bytes:
            return {"$bytes": value.hex()}
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            return self.named(value)
        if isinstance(value, SECRET_TYPES):
            self.secrets.add(text_of(value))
            return {"$secret": self.encode(kind)}
        if isinstance(value, Enum):
            return {"$enum": self.encode([kind, value.value])}
        if kind is np.ndarray or isinstance(value, np.generic):
            shape = list(value.shape) if kind is np.ndarray else None
            return {"$numpy": self.encode([dtype_to_descr(value.dtype), shape, self.items(value)])}
        if isinstance(value, BaseModel):
            hidden = [value.__pydantic_private__, value.__pydantic_extra__]
            return {"$model": self.encode([kind, attributes(value), self.given(value), *hidden])}
        return self._object(value)

    def _object(self, value: Any) -> Any:
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            parts = reducer(value) if reducer else value.__reduce_ex__(4)
            maker, arguments, state, items, pairs = (*parts, None, None, None)[:5]
        except Exception:  # a class refuses to be taken apart in its own way
            return self.refuse(value)
        if isinstance(parts, str) or not (maker is _BLANK or self.may_call(type(value))):
            return self.refuse(value)
        if not isinstance(maker, type | FunctionType):  # a class method
            maker = [type(value), getattr(maker, "__name__", None)]
        contents = [list(arguments or ()), state, list(items or ()), list(pairs or ())]
        return {"$object": self.encode([None if maker is _BLANK else maker, *contents])}

    def may_call(self, kind: type) -> bool:
        return kind in (complex, range) or kind.__module__.partition(".")[0] in _VALUE_MODULES

    def members(self, value: Any) -> list[Any]:
        return list(map(self.encode, value))

    def items(self, array: Any) -> Any:
        return array.ravel().tolist()

    def given(self, model: BaseModel) -> list[str]:
        return sorted(model.model_fields_set)

    def named(self, value: Any) -> Any:
        if not isinstance(value, type) and "<" in value.__qualname__:
            return self.refuse(value)
        return {"$name": f"{value.__module__}:{value.__qualname__}"}

    def refuse(self, value: Any) -> Any:
        raise Unstorable(f"{value!r:.60} cannot be stored as data")


class _Describer(_Encoder):
    """Takes any value, and leaves out what differs between processes. It cannot be decoded."""

    def __init__(self, stand_in: Callable[[Any], Any] | None) -> None:
        super().__init__()
        self._stand_in = stand_in

    def may_call(self, kind: type) -> bool:
        return True

    def members(self, value: Any) -> list[Any]:
        members = super().members(value)
        return members if isinstance(value, tuple) else sorted(members, key=json.dumps)

    def items(self, array: Any) -> Any:
        if array.dtype.hasobject:
            return super().items(array)
        return hashlib.sha256(array.tobytes()).hexdigest()

    def given(self, model: BaseModel) -> list[str]:
        return []

    def named(self, value: Any) -> Any:
        # Without the module, which for a script depends on how it was loaded.
        other = self._stand_in(value) if self._stand_in else None
        return {"$name": [value.__qualname__, self.encode(other)]}

    def refuse(self, value: Any) -> Any:
        return {"$some": type(value).__qualname__}


def _named(name: str, script: str) -> Any:
    home, _, path = name.partition(":")
    homes = [script, home] if home == "__main__" else [home]
    for module in homes:
        with suppress(AttributeError):
            return reduce(getattr, path.split("."), import_module(module))
    for kind in _classes():  # one that a function made
        if kind.__qualname__ == path and kind.__module__ in homes:
            return kind
    raise Unstorable(f"there is no {path} in {getattr(sys.modules[homes[0]], '__file__', home)}")


def _classes() -> Iterator[type]:
    """Every class, the newest subclass first."""
    waiting: list[type] = [object]
    while waiting:
        yield (kind := waiting.pop())
        waiting += type.__subclasses__(kind)


def _numpy(descr: Any, shape: list[int] | None, items: list[Any]) -> Any:
    array = np.fromiter(items, descr_to_dtype(descr), len(items))
    return array[0] if shape is None else array.reshape(shape)


def _object(maker: Any, arguments: list[Any], state: Any, items: Any, pairs: Any) -> Any:
    value = (getattr(*maker) if isinstance(maker, list) else maker or _BLANK)(*arguments)
    if state is not None and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    elif state is not None:
        for part in state if isinstance(state, tuple) else [state]:  # a dict, and slots
            for name, attribute in (part or {}).items():
                object.__setattr__(value, name, attribute)
    for item in items:
        value.append(item)
    for key, item in pairs:
        value[key] = item
    return value


_MAKERS: dict[str, Callable[[Any], Any]] = {
    **_SEQUENCES,
    "$dict": dict,
    "$float": float,
    "$secret": blank,
    "$bytes": bytes.fromhex,
    "$enum": lambda parts: parts[0](parts[1]),
    "$numpy": lambda parts: _numpy(*parts),
    "$model": lambda parts: assemble(*parts),
    "$object": lambda parts: _object(*parts),
}
