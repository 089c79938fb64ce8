"""Where a content's fields are validated otherwise than pydantic would.

The rules go into the class's core schema, so that those for numbers run in pydantic's compiled
code and cost a plain content no call into Python.
"""

from collections.abc import Callable
from datetime import datetime, time, timezone
from math import inf
from typing import Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import TzInfo, core_schema

from .mapping import ContentMapping

Schema = dict[str, Any]

#: The keys under which a schema holds other schemas.
_HOLDING = (
    "schema", "fields", "choices", "steps", "items_schema", "keys_schema", "values_schema",
    "arguments_schema", "lax_schema", "strict_schema", "json_schema", "python_schema",
)  # fmt: skip
_BOUNDS = {"ge", "gt", "le", "lt"}
_DONE = "comity_adapted"
#: pydantic reads no longer number from text.
_LONGEST_KEY = 10**4299


def adapt(kind: type, schema: Any, handler: GetCoreSchemaHandler) -> None:
    """Change a content class's schema in place.

    Floats take infinity and refuse NaN, mappings become read-only, and a time's offset from UTC
    is of one class whether it was given or read.

    Args:
        kind: The class.
        schema: Its core schema.
        handler: What made it, and knows the definitions that it refers to.
    """

    def visit(node: Any) -> None:
        if isinstance(node, list | tuple):
            for part in node:
                visit(part)
        elif isinstance(node, dict) and isinstance(node.get("type"), str):
            change(_resolved(node, handler))
        elif isinstance(node, dict):
            visit(list(node.values()))

    def change(node: Schema) -> None:
        # Another class's schema is that class's to change.
        foreign = node["type"] == "model" and node["cls"] is not kind
        if foreign or _DONE in node.get("metadata", ()):
            return
        node["metadata"] = {**node.get("metadata", {}), _DONE: True}
        if node["type"] == "union":
            _keep_infinity_from_text(node, handler)
        visit([node[key] for key in _HOLDING if key in node])
        if rule := _RULES.get(node["type"]):
            outer: Schema = {key: node.pop(key) for key in ("ref", "serialization") if key in node}
            changed = rule(dict(node), handler)
            node.clear()
            node.update({**changed, **outer, "metadata": {_DONE: True}})

    visit(schema)


def _resolved(node: Any, handler: GetCoreSchemaHandler) -> Any:
    try:
        return handler.resolve_ref_schema(node)
    except LookupError:  # a recursive class, which is adapted once it is whole
        return node


def _keep_infinity_from_text(union: Schema, handler: GetCoreSchemaHandler) -> None:
    # Infinity is stored as the text "Infinity", which `float | str` would read as text.
    choices = [choice for choice in union["choices"] if isinstance(choice, dict)]
    if any(_resolved(choice, handler)["type"] == "str" for choice in choices):
        for choice in choices:
            if choice["type"] == "float":
                choice["allow_inf_nan"] = False


def _float(node: Any, handler: GetCoreSchemaHandler) -> Any:
    # NaN fails every bound.
    if node.get("allow_inf_nan") is False or node.keys() & _BOUNDS:
        return node
    if "multiple_of" in node:
        return {**node, "allow_inf_nan": False}
    return core_schema.custom_error_schema(
        {**node, "le": inf},
        "float_type_or_nan",
        custom_error_message="Input should be a valid number, and not NaN",
    )


def _decimal(node: Any, handler: GetCoreSchemaHandler) -> Any:
    return {"allow_inf_nan": False, **node}


def _time(node: Any, handler: GetCoreSchemaHandler) -> Any:
    return core_schema.no_info_after_validator_function(_with_standard_zone, node)


def _with_standard_zone(value: datetime | time) -> datetime | time:
    if isinstance(value.tzinfo, TzInfo) and (offset := value.utcoffset()) is not None:
        return value.replace(tzinfo=timezone(offset))
    return value


def _mapping(node: Any, handler: GetCoreSchemaHandler) -> Any:
    """An object in JSON if the keys are text or whole numbers, and otherwise a list of pairs."""
    frozen = core_schema.no_info_after_validator_function
    keys, values = (node.get(f"{part}_schema", {"type": "any"}) for part in ("keys", "values"))
    key = _resolved(keys, handler)
    if key["type"] == "int":
        node["keys_schema"] = {"gt": -_LONGEST_KEY, "lt": _LONGEST_KEY, **key}
        node["keys_schema"].pop("ref", None)
    named = key.get("expected") or key.get("members")
    if key["type"] in ("str", "int") or (named and all(isinstance(each, str) for each in named)):
        return frozen(ContentMapping, node)
    pairs = core_schema.list_schema(
        core_schema.tuple_schema([keys, values]),
        min_length=node.get("min_length"),
        max_length=node.get("max_length"),
    )
    return frozen(
        ContentMapping,
        core_schema.json_or_python_schema(
            pairs, core_schema.no_info_before_validator_function(_from_pairs, node)
        ),
        serialization=core_schema.plain_serializer_function_ser_schema(
            _to_pairs, return_schema=pairs, when_used="json"
        ),
    )


def _to_pairs(mapping: Any) -> list[tuple[Any, Any]]:
    return list(mapping.items())


def _from_pairs(given: Any) -> Any:
    if isinstance(given, list) and all(isinstance(pair, list | tuple) for pair in given):
        return {_tupled(key): value for key, value in given}
    return given


def _tupled(value: Any) -> Any:
    if isinstance(value, dict):
        return ContentMapping({key: _tupled(part) for key, part in value.items()})
    return tuple(map(_tupled, value)) if isinstance(value, list) else value


_RULES: dict[str, Callable[[Any, GetCoreSchemaHandler], Any]] = {
    "float": _float,
    "decimal": _decimal,
    "datetime": _time,
    "time": _time,
    "dict": _mapping,
}
