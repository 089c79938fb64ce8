"""Noticing a global or class attribute that the user's program assigned before a run on Ray.

A Ray actor imports the model's modules afresh, so it would see the value that the file gives.
"""

import ast
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from logging import Logger
from types import FunctionType, ModuleType

from .places import Survey, Variable

#: Of a container, only so many items are compared, to this depth.
_ITEMS, _DEPTH = 32, 3


def values_of(survey: Survey) -> dict[str, str]:
    """What the variables hold, in words that are the same in every process."""
    return {
        label: _words(value, _DEPTH)
        for label, place in survey.places.items()
        # Two places with one description cannot be told apart.
        if place.module and not (label.endswith(" ") or f"{label} " in survey.places)
        if not issubclass(type(value := place.read()), ModuleType | Logger)
    }


def differences(survey: Survey, theirs: list[Mapping[str, str]]) -> Iterator[str]:
    """Each variable that some host has with another value than this process."""
    for label, ours in values_of(survey).items():
        other = next((held[label] for held in theirs if held.get(label, ours) != ours), None)
        if other is not None and _is_written_out(survey.places[label]):
            yield (
                f"{label} is {ours:.80} in this program, but {other:.80} in a Ray actor, which "
                "imports its file afresh. Make it a setting of the model, and give it to the agents"
            )


def _words(value: object, depth: int) -> str:
    if isinstance(value, int | float | str | None):
        return repr(value)
    if isinstance(value, FunctionType | type):
        return value.__name__
    if not (depth and isinstance(value, dict | list | tuple)):
        return f"a {type(value).__name__}"
    if len(value) > _ITEMS:
        return f"a {type(value).__name__} of {len(value):,}"
    if isinstance(value, dict):  # its order may come from a set's
        items = (f"{_words(key, 1)}: {_words(item, depth - 1)}" for key, item in value.items())
        return "{" + ", ".join(sorted(items)) + "}"
    return "[" + ", ".join(_words(item, depth - 1) for item in value) + "]"


def _is_written_out(place: Variable) -> bool:
    """Whether its file assigns it without a call. One such as `time.time()` differs anyway."""
    with suppress(KeyError, OSError, SyntaxError, TypeError):
        for node in ast.walk(ast.parse(inspect.getsource(sys.modules[place.module]))):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                named = any(getattr(target, "id", None) == place.name for target in targets)
                if named and not any(isinstance(each, ast.Call) for each in ast.walk(node.value)):
                    return True
    return False
