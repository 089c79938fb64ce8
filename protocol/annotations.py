"""What a field's annotation says about its values."""

import copyreg
import sys
import typing
from collections.abc import Iterator, Mapping
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from typing_extensions import TypeAliasType

SCALARS = (int, float, str, bool, NoneType)
_BOUNDS = {"Ge", "Gt", "Le", "Lt", "MinLen", "MaxLen"}
_ALIASES = (TypeAliasType, getattr(typing, "TypeAliasType", TypeAliasType))


class Frozen:
    """Ends the rules of an annotated type whose values cannot change, and come back exactly."""


def unaliased(annotation: Any) -> Any:
    """Look through `type` aliases.

    Args:
        annotation: Any annotation.

    Returns:
        What it stands for, with an alias's arguments filled in. Aliases inside that are left.
    """
    alias: Any = get_origin(annotation) or annotation
    if type(alias) not in _ALIASES:
        return annotation
    names = {each.__name__: each for each in (alias, *alias.__type_params__)}
    module = getattr(sys.modules.get(alias.__module__), "__dict__", {})
    holder = SimpleNamespace(__annotations__={"value": alias.__value__})
    value = get_type_hints(holder, module, names, include_extras=True)["value"]
    if given := dict(zip(alias.__type_params__, get_args(annotation), strict=False)):
        if isinstance(value, TypeVar):
            value = given[value]
        elif parameters := getattr(value, "__parameters__", ()):
            value = value[tuple(given.get(each, each) for each in parameters)]
    return unaliased(value)


def leaves(annotation: Any, within: tuple[Any, ...] = ()) -> Iterator[Any]:
    """Find the types that an annotation's tuples, mappings and unions hold.

    Args:
        annotation: A field's annotation.
        within: The annotations that it is part of, at which a recursive one stops.

    Yields:
        Each type, or `Frozen` for one that is marked so.
    """
    if annotation in within:
        return
    within, annotation = (*within, annotation), unaliased(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    parts: list[Any] = []
    if origin is Annotated:
        parts = [Frozen if Frozen in arguments else arguments[0]]
    elif origin is Literal:
        parts = list(map(type, arguments))
    elif origin in (tuple, Mapping, Union, UnionType) and arguments:
        parts = [argument for argument in arguments if argument is not Ellipsis]
    elif hasattr(annotation, "_fields"):
        hints = get_type_hints(annotation, include_extras=True)
        parts = [hints.get(name, Any) for name in annotation._fields] + list(arguments)
    elif hasattr(annotation, "__supertype__"):
        parts = [annotation.__supertype__]
    else:
        yield NoneType if annotation is None else origin or annotation
    for part in parts:
        yield from leaves(part, within)


def is_plain(annotation: Any, within: tuple[Any, ...] = ()) -> bool:
    """Tell whether every value of an annotation comes back exactly from its JSON.

    Args:
        annotation: A field's annotation, with its rules.
        within: The annotations that it is part of. A recursive one is not plain.

    Returns:
        True if its values need no check when they are sent.
    """
    if annotation in within:
        return False
    within, annotation = (*within, annotation), unaliased(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        bounded = all(type(rule).__name__ in _BOUNDS for rule in arguments[1:])
        return arguments[-1] is Frozen or (bounded and is_plain(arguments[0], within))
    if origin is Literal:
        distinct = len(set(arguments)) == len(arguments)  # unlike 1 and True
        return distinct and all(type(value) in (int, str, bool, NoneType) for value in arguments)
    if origin in (tuple, Mapping):
        return all(part is Ellipsis or is_plain(part, within) for part in arguments)
    if origin in (Union, UnionType):
        others = [part for part in arguments if part not in SCALARS]
        optional = len(arguments) == 2 and NoneType in arguments
        return not others or (optional and is_plain(others[0], within))
    # A nested content is never plain: it may be of a subclass, which its JSON would not say.
    return annotation in SCALARS


def _reduce_alias(alias: Any) -> Any:
    """A script's classes reach other hosts by value, and so must the aliases that they use."""
    name, module = alias.__name__, alias.__module__
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is alias:
        return name
    # A recursive one cannot be rebuilt. Its class takes its validator along, and is not plain.
    value = Any if _mentions(unaliased(alias), alias, ()) else unaliased(alias)
    return _rebuilt_alias, (name, value, alias.__type_params__)


def _rebuilt_alias(name: str, value: Any, parameters: tuple[Any, ...]) -> Any:
    return _ALIASES[0](name, value, type_params=parameters)


def _mentions(annotation: Any, alias: Any, within: tuple[Any, ...]) -> bool:
    if (get_origin(annotation) or annotation) is alias:
        return True
    parts = () if annotation in within else get_args(unaliased(annotation))
    return any(_mentions(part, alias, (*within, annotation)) for part in parts)


for _kind in _ALIASES:
    copyreg.pickle(_kind, _reduce_alias)
