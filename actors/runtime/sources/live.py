"""What a class's live code reaches. For a notebook's class, there is no file to read instead."""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..values import digest_of
from .loaded import codes_in, outline, users_file

CachedFunction: Any = type(lru_cache(len))


class Reach:
    """Follows some values through the user's classes and functions, and the globals that they use.

    Attributes:
        code: A hash of each class, function and global that is in no file, by name.
        constants: A hash of each global of a file that holds numbers or text, by name.
        modules: The user's files that were met, by module name.
    """

    def __init__(self, *roots: Any) -> None:
        self.code: dict[str, str] = {}
        self.constants: dict[str, str] = {}
        self.modules: set[str] = set()
        self._seen: set[Any] = set()
        self._waiting: list[Any] = []
        digest_of(list(roots), self._meet)
        while self._waiting:
            self._follow(self._waiting.pop())

    def _meet(self, value: Any) -> None:
        home = getattr(value, "__module__", None) or ""
        if value not in self._seen and (users_file(home) or _has_no_file(home)):
            self._seen.add(value)
            self._waiting.append(value)

    def _follow(self, value: Any) -> None:
        in_file = not _has_no_file(value.__module__)
        if in_file:
            self.modules.add(value.__module__)
        parts: list[Any]
        if isinstance(value, type):
            parts = [value.__bases__, dict(_members(value))]
        elif isinstance(value, FunctionType):
            parts = [outline(value.__code__), value.__defaults__, value.__kwdefaults__]
            # Of its attributes, comity fills some in later.
            parts += [vars(value).get("performatives"), list(_enclosed(value))]
            for name in sorted(globals_used(value.__code__) & value.__globals__.keys()):
                held = value.__globals__[name]
                if name in _called_out(value.__code__) and isinstance(held, FunctionType):
                    # Its answers are recorded, so it may count, cache or keep a client in globals.
                    parts.append(outline(held.__code__))
                    self.modules.update(filter(users_file, [held.__module__]))
                else:
                    self._follow_global(name, held, in_file)
        else:
            return
        if in_file:
            self._meet_all(parts)
        else:
            name = value.__qualname__
            self.code[name] = digest_of([self.code.get(name), parts], self._meet)

    def _follow_global(self, name: str, value: Any, in_file: bool) -> None:
        value = _uncached(value)
        if isinstance(value, ModuleType):
            if users_file(value.__name__):
                self.modules.add(value.__name__)
        elif not in_file:
            self.code[f"global {name}"] = digest_of(value, self._meet)
        elif _is_constant(value):
            self.constants[name] = digest_of(value)
        else:
            self._meet_all(value)

    def _meet_all(self, value: Any, depth: int = 4) -> None:
        """Look for classes and functions without hashing a file's data, which may be large."""
        if isinstance(value, type | FunctionType):
            self._meet(value)
        elif depth and isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                self._meet_all(item, depth - 1)


@lru_cache(4096)
def globals_used(code: CodeType) -> set[str]:
    """The global names that a piece of code reads."""
    steps = (step for inner in codes_in(code) for step in dis.get_instructions(inner))
    return {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


@lru_cache(4096)
def _called_out(code: CodeType) -> set[str]:
    """The global names that a piece of code reads only to give them to `call_out` as functions."""
    given: set[str] = set()
    otherwise: set[str] = set()
    for inner in codes_in(code):
        is_next = False
        for step in dis.get_instructions(inner):
            if step.opname == "LOAD_GLOBAL":
                (given if is_next else otherwise).add(step.argval)
            if step.opname.startswith("LOAD_"):
                is_next = step.argval == "call_out" or (is_next and step.argval == "partial")
    return given - otherwise


def _has_no_file(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module == "__main__" and not file.endswith(".py")


def _uncached(value: Any) -> Any:
    """The function within `functools.cache`."""
    return value.__wrapped__ if isinstance(value, CachedFunction) else value


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, int | float | str)


def _enclosed(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents


def _is_written(name: str, value: Any) -> bool:
    return not name.startswith("_") or (not name.startswith("__") and _is_constant(value))


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    """What a class's body defined, without what Python, pydantic and comity have added."""
    for name, held in list(vars(kind).items()):
        value = _uncached(held)
        if isinstance(value, classmethod | staticmethod):
            yield name, _uncached(value.__func__)
        elif isinstance(value, property):
            yield name, [value.fget, value.fset]
        elif isinstance(value, cached_property):
            yield name, value.func
        elif isinstance(value, FunctionType) or _is_written(name, value):
            yield name, value
    for name, field in getattr(kind, "__pydantic_fields__", {}).items():
        yield name, [field.annotation, field.default, field.default_factory]
