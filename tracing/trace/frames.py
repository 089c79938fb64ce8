"""`contents`: the messages of one content class, with a column for each field."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from types import NoneType, UnionType
from typing import Annotated, Any, Union, Unpack, get_args, get_origin

import numpy as np
import pyarrow as pa

from ...errors import BadInput, unknown
from ...protocol.annotations import leaves, unaliased
from ...protocol.content import Content
from ..query import Source, records
from ..schema import MESSAGES
from .selecting import Filters, select
from .wording import parsed

_ENVELOPE = [
    "id", "step", "round", "sender", "receiver", "performative", "protocol", "conversation", "fate",
]  # fmt: skip
_INFINITIES = ("Infinity", "-Infinity")
_ARRAY = {"dtype", "shape", "values"}


def contents(run: Source, kind: type[Content] | str, **filters: Unpack[Filters]) -> Any:
    """Give the messages of one content class as a pandas DataFrame. No code of the model runs.

    There is a row for each message and receiver. It has the envelope's main columns, and then
    one for each field. A nested content's fields are named as in `offer.price`, and a field that
    has an envelope column's name as in `content.step`. An `Array` comes as a NumPy array, a
    mapping as a dict, and a tuple as a tuple. Enums, dates and the like stay as JSON has them.

    Args:
        run: A run, or its folder.
        kind: The class, or its name. A name says less: a mapping then stays as JSON has it, and
            one with the same names as keys in every message is taken for a nested content.
        **filters: Those of `show`. The environment's traffic is included.

    Returns:
        The DataFrame.

    Raises:
        BadInput: If no message has a content of that name, or pandas is not installed.
    """
    try:
        import pandas
    except ImportError:
        raise BadInput("a DataFrame needs pandas: pip install pandas") from None
    if not (isinstance(kind, str) or _is_content(kind)):
        raise BadInput(f"give a Content class or its name, not {kind!r:.60}")
    name = kind if isinstance(kind, str) else kind.__name__
    filters.setdefault("environment", True)
    with select(run, **filters) as chosen:
        found = [batch.cast(MESSAGES) for batch in chosen.of_class(name).messages()]
        if not found and isinstance(kind, str):
            query = "SELECT DISTINCT content_type FROM messages WHERE content NOTNULL ORDER BY 1"
            used = [row["content_type"] for row in records(chosen.database, query)]
            if name not in used:
                raise BadInput(unknown("content class", name, used))
    table = pa.Table.from_batches(found, MESSAGES)
    frame = dict(table.select(_ENVELOPE).to_pandas().items())
    values = list(_parsed_once(table["content"]))
    for path, column in _columns((), values, Any if isinstance(kind, str) else kind):
        label = ".".join(path) or "content"
        while label in frame:
            label = f"content.{label}"
        frame[label] = pandas.Series(column, dtype=_dtype(column))
    return pandas.DataFrame(frame)


def _parsed_once(texts: pa.ChunkedArray) -> Iterator[Any]:
    last = value = None
    for chunk in texts.chunks:
        for text in chunk.to_pylist():
            if text != last:  # a broadcast's rows lie together
                last, value = text, parsed(text)
            yield value


def _columns(
    path: tuple[str, ...], values: list[Any], annotation: Any
) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    annotation = _bare(annotation)
    given = [value for value in values if value is not None]
    fields: dict[str, Any] = {}
    if _is_content(annotation) and (given or not path):
        fields = {name: field.annotation for name, field in annotation.model_fields.items()}
    records_only = all(isinstance(value, dict) for value in given)
    nested = not path or _is_content(annotation) or (annotation is Any and _alike(given))
    if records_only and nested:
        names = dict.fromkeys([*fields, *(name for value in given for name in value)])
        for name in names:
            part = [value and value.get(name) for value in values]
            yield from _columns((*path, name), part, fields.get(name, Any))
        if names or not path:
            return
    if annotation is Any and any(isinstance(v, str) and v not in _INFINITIES for v in given):
        annotation = str
    yield path, [_restored(value, annotation) for value in values]


def _alike(values: Sequence[Any]) -> bool:
    """Whether these look like contents of one class, and not like mappings or arrays."""
    if not values or not all(isinstance(value, dict) for value in values):
        return False
    names = values[0].keys()
    named = names != _ARRAY and all(name.isidentifier() for name in names)
    return named and all(value.keys() == names for value in values)


def _restored(value: Any, annotation: Any) -> Any:
    if not isinstance(value, list | dict):
        infinite = value in _INFINITIES and (annotation is Any or float in leaves(annotation))
        return float(value) if infinite and str not in leaves(annotation) else value
    annotation = _bare(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Mapping:
        key, kind = arguments
        pairs = value.items() if isinstance(value, dict) else value
        whole = _bare(key) is int
        return {int(k) if whole else _key(k, key): _restored(v, kind) for k, v in pairs}
    if isinstance(value, list):
        fixed = origin is tuple and len(arguments) == len(value) and Ellipsis not in arguments
        each = arguments[0] if origin is tuple and Ellipsis in arguments else Any
        return tuple(map(_restored, value, arguments if fixed else repeat(each)))
    if value.keys() == _ARRAY and value["dtype"] in np.sctypeDict:
        return np.array(value["values"], value["dtype"]).reshape(value["shape"])
    return {name: _restored(part, Any) for name, part in value.items()}


def _key(key: Any, annotation: Any) -> Any:
    if isinstance(key, dict):  # a content, whose values will do
        return _key(list(key.values()), Any)
    if isinstance(key, list):
        return tuple(_key(part, Any) for part in key)
    return _restored(key, annotation)


def _bare(annotation: Any) -> Any:
    """An annotation without its aliases, its rules and a `| None`."""
    annotation = unaliased(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    others = [each for each in arguments if each is not NoneType]
    if origin is Annotated or (origin in (Union, UnionType) and len(others) == 1):
        return _bare(others[0])
    return annotation


def _is_content(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Content)


def _dtype(column: list[Any]) -> Any:
    """pandas would turn whole numbers beside a None or a float into floats, which lose digits."""
    kinds = set(map(type, column))
    longest = max((abs(value) for value in column if type(value) is int), default=0)
    if kinds == {int, NoneType} and longest < 1 << 63:
        return "Int64"
    exact = longest < (1 << 63 if kinds == {int} else 1 << 53)
    return None if exact and kinds <= {int, float, bool, str, NoneType} else object
