"""Watched state at one step, from the table of its changes."""

import json
from os import fsencode
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..errors import BadInput, unknown
from ..protocol.message import ENVIRONMENT
from .batch import read_back

_MEMBERSHIP = ("join", "leave", "crash", "restart")


class Attributes(dict[str, Any]):
    """One agent's watched values. Read one as `values["colour"]` or as `values.colour`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(unknown("attribute", name, self))
        return self[name]


def states_at(states: list[Path], events: list[Path], step: int) -> dict[str, Attributes]:
    """The values after a step, of those who were then present and up."""
    up: dict[str, bool] = {}
    for part in events:
        rows = _read(part, step, ["agent", "kind"], pc.field("kind").isin(_MEMBERSHIP))
        up |= {row["agent"]: row["kind"] in ("join", "restart") for row in rows.to_pylist()}
    latest: dict[tuple[str, str], str] = {}
    for part in states:
        rows = _read(part, step, ["agent", "attribute", "value"], pc.scalar(True))
        last = rows.group_by(["agent", "attribute"], use_threads=False).aggregate(
            [("value", "last")]
        )
        latest |= {(row["agent"], row["attribute"]): row["value_last"] for row in last.to_pylist()}
    agents = {name: Attributes() for name, is_up in up.items() if is_up}
    for (name, attribute), text in latest.items():
        if name in agents:
            value = read_back(json.loads(text))
            is_place = attribute == "position" and isinstance(value, list)
            agents[name][attribute] = tuple(value) if is_place else value
    return {name: values for name, values in agents.items() if values or name != ENVIRONMENT}


def _read(part: Path, step: int, columns: list[str], wanted: Any) -> pa.Table:
    try:
        with pa.OSFile(fsencode(part)) as file:
            return pq.read_table(file, columns=columns, filters=wanted & (pc.field("step") <= step))
    except (OSError, pa.ArrowInvalid) as error:
        raise BadInput(f"{part} is damaged or cut off: {error}") from None
