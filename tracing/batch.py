"""Records on their way from a host to the run folder. Plain data, so hosts need no Arrow."""

import json
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import iadd
from typing import Any

import pydantic_core

#: JSON has no word for these numbers, so files hold them as text that `float` reads.
_NOT_FINITE = ("Infinity", "-Infinity", "NaN")
_STRICT = json.JSONEncoder(allow_nan=False)

#: Added to a rank for a row that is made before a step's first round, or after its last.
BEFORE_THE_STEP, AFTER_THE_STEP = -(1 << 61), 1 << 61


@dataclass
class Batch:
    """What one host noted over some whole steps."""

    #: The columns of its messages, in order.
    messages: dict[str, Any] = field(default_factory=dict)
    #: Or else the messages that set out and, if their order is shuffled, each step's seed.
    sent: list[Any] = field(default_factory=list)
    shuffled_by: Callable[[int], int] | None = None
    #: Each fate other than "delivered", and its reason, by lines of id, receiver and copy.
    fates: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    #: The first and last step in which one of those messages set out.
    fate_steps: tuple[int, int] | None = None
    #: The other tables' rows, each led by its participant's rank.
    rows: defaultdict[str, list[tuple[Any, ...]]] = field(default_factory=lambda: defaultdict(list))
    log: list[str] = field(default_factory=list)
    protocols: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of its records."""
        return len(self.sent) + len(self.fates) + sum(map(len, self.rows.values()))

    def extend(self, other: "Batch") -> None:
        """Add another host's rows, fates and columns of messages."""
        for name, column in other.messages.items():
            self.messages.setdefault(name, []).extend(column)
        for name, rows in other.rows.items():
            self.rows[name] += rows
        self.fates |= other.fates
        if steps := [*(self.fate_steps or ()), *(other.fate_steps or ())]:
            self.fate_steps = (min(steps), max(steps))


def transposed(rows: Iterable[Sequence[Any]], width: int) -> list[list[Any]]:
    """The columns of some rows. `zip` would make an iterator for each row, and is much slower."""
    cells = reduce(iadd, rows, list[Any]())
    return [cells[column::width] for column in range(width)]


def as_json(value: Any) -> str:
    """Valid JSON for a model's data. NumPy values become plain ones, and NaN becomes null."""
    return pydantic_core.to_json(value, inf_nan_mode="null", fallback=_from_numpy).decode()


def as_data(value: Any) -> Any:
    """The value as it will read back from the run's record. Infinity and NaN are kept."""
    return json.loads(pydantic_core.to_json(value, inf_nan_mode="constants", fallback=_from_numpy))


def spelt_out(data: Any) -> Any:
    """Plain data as valid JSON can hold it: with "Infinity", "-Infinity" and "NaN" as text."""
    return _each(data, lambda v: json.dumps(v) if type(v) is float and not math.isfinite(v) else v)


def read_back(data: Any) -> Any:
    """The data that `spelt_out` was given."""
    return _each(data, lambda value: float(value) if value in _NOT_FINITE else value)


def _each(data: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(data, dict):
        return {key: _each(item, change) for key, item in data.items()}
    return [_each(item, change) for item in data] if isinstance(data, list) else change(data)


def _from_numpy(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON")


def _log_line(record: Any, **options: Any) -> str:
    try:
        return _STRICT.encode(record)
    except (TypeError, ValueError):
        return json.dumps({name: _loggable(value) for name, value in record.items()})


def _loggable(value: Any) -> Any:
    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else repr(other)

    try:
        text = pydantic_core.to_json(value, inf_nan_mode="constants", fallback=plain)
        return json.loads(text, parse_constant=lambda word: str(float(word)))
    except (TypeError, ValueError):  # a log line must not fail a run
        return repr(value)


class _Lines:
    def __init__(self, lines: list[str]) -> None:
        self.debug = self.info = self.warning = self.error = self.critical = lines.append
        self.exception = lines.append


def info_line(**record: Any) -> str:
    """The line that a `json_logger`'s `info` gives, for when a logger would cost too much."""
    return _log_line(record | {"level": "info"})


@cache
def _structlog() -> Any:
    # It is slow to import, and the import draws from `random`, as a model must not.
    state = random.getstate()
    import structlog

    random.setstate(state)
    return structlog


def json_logger(lines: list[str], **context: Any) -> Any:
    """A structlog logger that appends JSON lines, whatever structlog's global set-up."""
    structlog = _structlog()
    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(_log_line),
    ]
    return structlog.make_filtering_bound_logger("debug")(_Lines(lines), processors, context)
