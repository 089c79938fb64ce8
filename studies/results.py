"""A study's results: a row for each run, and the statistics over them."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import BadInput, unknown
from ..tracing.files import replacing, write_parquet
from .commands import Commands
from .design import Design, covers, label
from .inference import Comparison, compare_independent, compare_paired, estimate
from .measures import is_count
from .trial import Outcome

if TYPE_CHECKING:
    import pandas

_OWN_COLUMNS = ("run", "replicate", "seed", "error", "command")
_SUMMARY_COLUMNS = ("metric", "n", "mean", "sd", "low", "high")
#: Larger numbers are kept as text, since their squares would overflow.
_LARGEST = 1e150


class Results:
    """`table` has a row for each run, with a column for each setting varied and each metric."""

    def __init__(self, design: Design, folder: Path, outcomes: Iterable[Outcome]) -> None:
        self.design = design
        self.folder = folder
        #: The cause of each failed run, by its number.
        self.failures: dict[int, str] = {}
        gathered: dict[str, list[Any]] = {}
        for outcome in outcomes:
            if outcome.error is not None:
                self.failures[outcome.number] = outcome.error
            for name, value in outcome.values(design).items():
                if name not in gathered:
                    gathered[name] = [0 if is_count(name) else None] * design.size
                gathered[name][outcome.number] = value
        for values in gathered.values():
            for number in self.failures:
                values[number] = None
        self._metrics = {name: _column(gathered.pop(name)) for name in list(gathered)}
        self.table: pa.Table = self._tidy()

    def __repr__(self) -> str:
        failed = f", {len(self.failures):,} failed" if self.failures else ""
        return f"<study of {self.design.name}: {self.design.size:,} runs{failed}, in {self.folder}>"

    @property
    def report(self) -> Path:
        """Where the report is."""
        return self.folder / "report.html"

    @property
    def metrics(self) -> list[str]:
        """The metrics that are numbers: those that the study names, or else all."""
        return self._named(list(filter(self.is_number, self._metrics)))

    @property
    def curves(self) -> list[str]:
        """The metrics that are lists of numbers: those that the study names, or else all."""
        lists = [name for name, column in self._metrics.items() if pa.types.is_list(column.type)]
        asked = [f"{name}.curve" for name in self.design.file.curves]
        own = self._named([name for name in lists if not name.endswith((".curve", ".curve_steps"))])
        return own + [name for name in asked if name in lists]

    @property
    def remarks(self) -> list[str]:
        """Why some metrics that the study names have no mean, or one that is not finite."""
        said = []
        for asked in dict.fromkeys(self.design.named_metrics):
            parts = [name for name in self._metrics if covers(asked, name)]
            if not parts and len(self.failures) < self.design.size:
                said.append(f"No run gave {asked}.")
            said += [
                f"{name} has no mean, since not all its values are numbers; see results.csv."
                for name in parts
                if self._metrics[name].type == pa.string()
            ]
        for name in (*self.metrics, *self.curves):
            column = self._metrics[name]
            values = column.flatten() if pa.types.is_list(column.type) else column
            floats = values.type == pa.float64()
            if odd := floats and pc.sum(pc.invert(pc.is_finite(values))).as_py():
                said.append(
                    f"{odd:,} of the {len(values) - values.null_count:,} values of {name} are "
                    "infinite or NaN. They count in its means, and a mean that is not finite has "
                    "no interval, no test and no mark in a figure."
                )
        return said

    @property
    def causes(self) -> dict[str, list[int]]:
        """The failed runs, by the first line of their cause."""
        causes: dict[str, list[int]] = {}
        for number, cause in self.failures.items():
            causes.setdefault(cause.partition("\n")[0], []).append(number)
        return causes

    def command(self, number: int) -> str:
        """The command that plays a run again, alone and with a trace."""
        return str(self.table["command"][number].as_py())

    def is_number(self, metric: str) -> bool:
        """Whether a metric has a mean."""
        kinds = (pa.int64(), pa.float64(), pa.bool_(), pa.null())
        return metric in self._metrics and self._metrics[metric].type in kinds

    def to_pandas(self) -> "pandas.DataFrame":
        """The table as a DataFrame."""
        return self.table.to_pandas()

    def cells(self, where: Mapping[str, Any] | None = None) -> list[int]:
        """The combinations of settings that have these values on some axes, by number."""
        design, where = self.design, where or {}
        for axis, value in where.items():
            if axis not in design.axes:
                raise BadInput(unknown("axis", axis, design.axes))
            if value not in design.axes[axis]:
                raise BadInput(unknown(axis, value, map(label, design.axes[axis])))
        return [
            cell
            for cell in range(design.cells)
            if all(design.values(cell)[axis] == value for axis, value in where.items())
        ]

    def sample(self, metric: str, cell: int | Mapping[str, Any] = 0) -> list[Any]:
        """A metric in each replicate of one combination, given by number or by its values."""
        if metric not in self._metrics:
            raise BadInput(unknown("metric", metric, self._metrics))
        if not isinstance(cell, int):
            cell, *others = self.cells(cell)
            if others:
                raise BadInput(f"give a value for each of {', '.join(self.design.axes)}")
        column, design = self._metrics[metric], self.design
        if not 0 <= cell < design.cells:
            raise BadInput(f"there is no combination {cell} among {design.cells:,}, from 0")
        return [column[number].as_py() for number in range(cell, design.size, design.cells)]

    def summary(self) -> pa.Table:
        """For each combination and metric: `n`, `mean`, `sd`, and the 95% `low` and `high`."""
        rows = [(cell, metric) for metric in self.metrics for cell in range(self.design.cells)]
        found = [{"metric": m, **asdict(estimate(self.sample(m, cell)))} for cell, m in rows]
        columns = self._settings([cell for cell, _ in rows], _SUMMARY_COLUMNS)
        return pa.table(columns | {name: [row[name] for row in found] for name in _SUMMARY_COLUMNS})

    def compare(
        self, metric: str, axis: str | None = None, where: Mapping[str, Any] | None = None
    ) -> Comparison:
        """Test one axis's values against each other, with every other axis fixed by `where`."""
        design = self.design
        axis = axis or design.compared
        if axis is None or axis not in design.axes:
            raise BadInput(unknown("axis", axis, design.axes))
        cells = self.cells(where)
        if len(cells) != len(design.axes[axis]):
            others = ", ".join(other for other in design.axes if other != axis)
            raise BadInput(f"to compare by {axis}, `where` must fix just these: {others}")
        return self.compare_cells(metric, {label(design.values(c)[axis]): c for c in cells})

    def compare_cells(self, metric: str, cells: Mapping[str, int]) -> Comparison:
        """Test some combinations against each other, by the test that the study's seeds allow."""
        samples = {name: self.sample(metric, cell) for name, cell in cells.items()}
        if not self.is_number(metric):
            raise BadInput(f"{metric} is not a number in each run, so it cannot be compared")
        if self.design.file.seeds == "paired":
            return compare_paired(samples, self.design.minimizes(metric))
        return compare_independent(samples, self.design.minimizes(metric))

    def write(self) -> None:
        """Write the tables to the study's folder."""
        write_parquet(self.folder / "results.parquet", self.table)
        _write_csv(self.folder / "results.csv", self.table)
        _write_csv(self.folder / "summary.csv", self.summary())

    def _named(self, names: list[str]) -> list[str]:
        asked = dict.fromkeys(self.design.file.metrics)
        chosen = [name for ask in asked for name in names if covers(ask, name)]
        return list(dict.fromkeys(chosen)) if asked else names

    def _settings(self, numbers: Iterable[int], taken: Iterable[str]) -> dict[str, pa.Array]:
        design, columns = self.design, {}
        places = pa.array([number % design.cells for number in numbers], pa.int64())
        cells = [design.values(cell) for cell in range(design.cells)]
        for axis in design.axes:
            column = _column([values[axis] for values in cells], lists=False).take(places)
            columns[f"setting.{axis}" if axis in taken else axis] = column
        return columns

    def _tidy(self) -> pa.Table:
        design, commands = self.design, Commands(self.design)
        numbers = range(design.size)
        columns = {
            "run": pa.array(numbers),
            "replicate": pa.array(number // design.cells for number in numbers),
            "seed": pa.array(map(design.seed, numbers)),
            **self._settings(numbers, _OWN_COLUMNS),
        }
        for name, column in self._metrics.items():
            taken = name in columns or name in _OWN_COLUMNS
            columns[f"metric.{name}" if taken else name] = column
        columns["error"] = pa.array(map(self.failures.get, numbers), pa.string())
        columns["command"] = pa.array(map(commands.__getitem__, numbers), pa.string())
        return pa.table(columns)


def _column(values: list[Any], lists: bool = True) -> pa.Array:
    """Numbers, truth values or lists of numbers as they are, and anything else as text."""
    present = [value for value in values if value is not None]
    if all(type(value) is bool for value in present):
        return pa.array(values)
    if (kind := _number_type(present)) is not None:
        return pa.array([float(v) if v and kind == "double" else v for v in values], kind)
    if lists and all(type(value) is list for value in present):
        items = [item for value in present for item in value if item is not None]
        kind = _number_type(items)
        if kind is not None and all(type(i) is float or abs(i) < 2**53 for i in items):
            return pa.array(values, pa.list_(kind))
    return pa.array([None if value is None else label(value) for value in values], pa.string())


def _is_number(value: Any) -> bool:
    if type(value) is float and not isfinite(value):
        return True
    return type(value) in (int, float) and abs(value) < _LARGEST


def _number_type(values: list[Any]) -> pa.DataType | None:
    if not all(map(_is_number, values)):
        return None
    whole = all(type(value) is int and abs(value) < 2**63 for value in values)
    return pa.int64() if whole else pa.float64()


def _write_csv(path: Path, table: pa.Table) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([*map(_inert, row)] for row in _rows(table))


def _rows(table: pa.Table) -> Iterator[Iterable[Any]]:
    yield table.column_names
    for batch in table.to_batches(1000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets the apostrophe that marks text."""
    if isinstance(value, list):
        return label(value)
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value
