"""Learnt tables as rows of data: agent, table, state, action, value."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import BadInput, unknown
from .batch import as_json

#: States and actions are numbers, text, None or tuples of these.
Table = dict[Any, dict[Any, float]]
LearntRow = tuple[str, str, str, str, float]


def table_rows(agent: str, tables: Mapping[str, Table]) -> list[LearntRow]:
    """An agent's tables, with states and actions as JSON."""
    return [
        (agent, name, state, _stored(action), float(value))
        for name, table in tables.items()
        for state, values in zip(map(_stored, table), table.values(), strict=True)
        for action, value in values.items()
    ]


def fill_tables(tables: Mapping[str, Mapping[str, Table]], rows: Iterable[LearntRow]) -> None:
    """Put stored rows into each agent's live tables. Agents that are not among them are left."""
    for agent, name, state, action, value in rows:
        if agent in tables:
            if name not in tables[agent]:
                raise BadInput(
                    f"{agent} cannot start from " + unknown("table", name, tables[agent])
                )
            table, key = tables[agent][name], _key(state)
            # A defaultdict makes rows of its own kind.
            row = table[key] if hasattr(table, "__missing__") else table.setdefault(key, {})
            row[_key(action)] = value


def start_from(
    agent: str, tables: Callable[[], Mapping[str, Table]], rows: list[LearntRow]
) -> None:
    """Put an agent's stored rows into its tables, and see that it then has them.

    Args:
        agent: Its name.
        tables: Its `tables` method.
        rows: The rows that were stored under that name.

    Raises:
        BadInput: If a row finds no table, or only a copy of one.
    """
    try:
        live = tables()
    except AttributeError as error:
        raise BadInput(
            f"{agent} has no tables to fill before it starts ({error}); make them in __init__"
        ) from error
    fill_tables({agent: live}, rows)
    held = tables()
    for _, name, state, action, value in rows:
        if held[name] is not live[name]:
            found = held[name].get(_key(state), {}).get(_key(action))
            if found is None or repr(float(found)) != repr(value):
                raise BadInput(
                    f"{agent} cannot start from the table {name!r}: its tables() gives a copy, so "
                    "the rows do not reach it. Return the dict that it learns in"
                )


@dataclass
class KeepingRows:
    """An agent's `on_start`, which must not throw its starting rows away.

    It may copy them, add to them, or go on learning in them.
    """

    #: Named as in a `partial`, so that the trace gives the method's own name.
    func: Callable[[], object]
    tables: Callable[[], Mapping[str, Table]]
    #: The tables that were given rows.
    names: tuple[str, ...]

    def __call__(self) -> object:
        live = self.tables()
        before = {
            name: {state: (row, dict(row)) for state, row in live[name].items()}
            for name in self.names
        }
        returned = self.func()
        live = self.tables()
        for name, rows in before.items():
            if _has_lost(live.get(name, {}), rows):
                raise BadInput(
                    f"on_start has replaced or emptied the table {name!r}, and so lost the rows "
                    "that the run was to start from; make the table only in __init__"
                )
        return returned


def _has_lost(table: Table, rows: Mapping[Any, tuple[Any, Mapping[Any, float]]]) -> bool:
    """Whether a row is gone or replaced by one with other values, or all values were made one."""
    before, after = set(), set()
    for state, (row, values) in rows.items():
        now = table.get(state, {})
        for action, value in values.items():
            found = now.get(action)
            if found is None or (now is not row and found != value and value == value):
                return True
            before.add(value)
            after.add(found)
    return len(after) == 1 < len(before)


def _stored(key: Any) -> str:
    text = as_json(key)
    if type(key) not in (int, str) and _key(text) != key:
        raise TypeError(f"the table key {key!r} would not read back; use numbers, text and tuples")
    return text


def _key(text: str) -> Any:
    return _tuples(json.loads(text))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
