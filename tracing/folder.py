"""Reading a run folder. Nothing here imports or unpickles anything that the folder names."""

from html import escape
from numbers import Integral
from os import PathLike, fsencode
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field, ValidationError, field_serializer
from pydantic_core import from_json

from ..errors import BadInput, unknown
from .batch import read_back, spelt_out
from .summary import summary_rows

if TYPE_CHECKING:
    import pyarrow as pa

    from .states import Attributes

#: The version of the run folder's layout.
FORMAT = 2

#: This program's paused simulations by folder. Each has a method `write`.
PAUSED: WeakValueDictionary[Path, Any] = WeakValueDictionary()

#: The learnt tables that a run ended with, and those that it began with.
LEARNT_FILES = ("learnt", "learnt_at_start")


class Run(BaseModel):
    """A run's record, as `run.json` holds it, and the way to its tables."""

    folder: Path | None = Field(default=None, exclude=True)
    format: int = FORMAT
    status: Literal["running", "finished", "interrupted", "failed"] = "running"
    model: str
    settings: dict[str, Any]
    #: What it takes, besides `settings`, to make the very same model again.
    exact_settings: dict[str, Any] = Field(default={}, repr=False)
    #: A hash of each data file that the model read, and of each global that its code uses.
    inputs: dict[str, str] = Field(default={}, repr=False)
    seed: int
    placement: str
    hosts: int | None = None
    versions: dict[str, str]
    steps: int = 0
    #: The number sent, counting each receiver.
    messages: int = 0
    #: From the first step to the last.
    wall_seconds: float = 0.0
    #: None where the run kept no trace.
    digest: str | None = None
    #: Infinity and NaN are numbers here, and text in `run.json`.
    metrics: dict[str, Any] = {}
    #: The whole system's finished `tasks` and its `reward`, where the model says.
    totals: dict[str, float | None] = {}
    #: How many messages were late, not understood and so on, where any were.
    counts: dict[str, int] = {}
    #: The tables of the protocols that were used, by name.
    protocols: dict[str, Any] = Field(default={}, repr=False)
    #: How often the run lost an actor and went back to a checkpoint.
    recoveries: int = 0
    #: The system's plane, grid or graph, if it has one.
    space: dict[str, Any] | None = Field(default=None, repr=False)
    #: The messages that were sent in agents' names while the run was paused.
    outside: list[dict[str, Any]] = Field(default=[], repr=False)
    #: The first step before which somebody changed the paused run by hand, if anybody did.
    edited: list[int] = []
    #: If it called outside: how many calls it `made`, their `seconds`, and how many it `reused`.
    calls: dict[str, int | float] = {}
    #: The limits on calls, which a resume or a fork goes on with.
    call_terms: dict[str, Any] = Field(default={}, repr=False)
    failure: dict[str, Any] | None = None

    @field_serializer("metrics", "totals", when_used="json")
    def _as_valid_json(self, values: dict[str, Any]) -> Any:
        return spelt_out(values)

    def summary(self) -> list[tuple[str, str]]:
        """The run in a few lines.

        Returns:
            Each line's label and text.
        """
        return summary_rows(self)

    def _repr_html_(self) -> str:
        cell = 'style="text-align: left"'
        rows = (
            f"<tr><th {cell}>{escape(label)}</th><td {cell}>{escape(text)}</td></tr>"
            for label, text in self.summary()
        )
        return f"<table>{''.join(rows)}</table>"

    def table(self, name: str) -> "pa.Table":
        """One of the run's tables, whole. `.to_pandas()` makes it a DataFrame.

        Args:
            name: `messages`, `metrics`, `decisions`, `events`, `states`, `world`, `calls`,
                `learnt` or `learnt_at_start`.

        Returns:
            An Arrow table, which is empty if the run has no such rows.

        Raises:
            BadInput: If there is no such table, or one of its files is damaged.
        """
        import pyarrow as pa
        import pyarrow.parquet as pq

        from .schema import LEARNT, STREAMED

        if name == "calls" and self.folder is not None:  # its file lags while the run goes on
            from .calls import calls_table, read_answers

            return calls_table(read_answers(self.folder).values())
        tables = []
        for part in self.parts(name):
            try:
                # Not a Python file, which Arrow's threads may still hold as the program ends.
                with pa.OSFile(fsencode(part)) as file:
                    tables.append(pq.ParquetFile(file).read())
            except (OSError, pa.ArrowInvalid) as error:
                raise BadInput(f"{part} is damaged or cut off: {error}") from None
        return pa.concat_tables(tables) if tables else STREAMED.get(name, LEARNT).empty_table()

    def at(self, step: int) -> dict[str, "Attributes"]:
        """What the agents watched, and where they were, as things stood after a step.

        This reads the table `states`, and runs none of the model's code.

        Args:
            step: The step, from 0. As in a list, -1 is the last.

        Returns:
            For each agent that was present and not crashed, its values by attribute, as JSON gives
            them back. The world's are under "environment", if it watches any.

        Raises:
            BadInput: If the run has no trace, or did not reach that step.
        """
        from .states import states_at

        if self.digest is None:
            raise BadInput("this run has no trace, so it kept no watched state")
        last = self.steps - 1
        if not isinstance(step, Integral) or not -self.steps <= step <= last:
            raise BadInput(f"the run has steps 0 to {last:,}, and not {step!r}")
        return states_at(self.parts("states"), self.parts("events"), int(step) % self.steps)

    def parts(self, name: str) -> list[Path]:
        """The Parquet files of one table, in order.

        Args:
            name: The table, as for `table`.

        Returns:
            Their paths.

        Raises:
            BadInput: If there is no such table, or the run has no folder.
        """
        from .schema import STREAMED

        if name not in (tables := (*STREAMED, "calls", *LEARNT_FILES)):
            raise BadInput(unknown("table", name, tables))
        if self.folder is None:
            raise BadInput("this run has no folder")
        _bring_up_to_date(self.folder)
        return sorted(
            self.folder.glob(f"{name}/*.parquet" if name in STREAMED else f"{name}.parquet")
        )


def load(folder: str | PathLike[str]) -> Run:
    """Open a run folder, also that of a run that failed, was killed or is still going.

    Args:
        folder: The folder that holds `run.json`. None of the run's code is imported.

    Returns:
        The run's record.

    Raises:
        BadInput: If it is no run folder, is damaged, or is of a newer format.
    """
    path = Path(folder) / "run.json"
    _bring_up_to_date(path.parent)
    try:
        record = from_json(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        raise BadInput(f"{folder} is not a run folder: it has no run.json") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from None
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise BadInput(f"{path} is not a comity run's record: it has no format number")
    if version > FORMAT:
        raise BadInput(f"{path} has format {version}, newer than this comity's {FORMAT}: upgrade")
    if isinstance(failure := record.get("failure"), dict) and "kind" not in failure:
        record["failure"] = _with_kind(failure)
    record["metrics"] = read_back(record.get("metrics", {}))
    try:
        return Run.model_validate({**record, "folder": Path(folder)})
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"{path} is damaged: {problem['loc'][0]}: {problem['msg']}") from None


def _bring_up_to_date(folder: Path) -> None:
    if PAUSED and (simulation := PAUSED.get(folder.resolve())):
        simulation.write()


def _with_kind(failure: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored no kind of failure, so it is read off the words that format 1 used."""
    reason = str(failure.get("reason"))
    if failure.get("step") is None:
        kind = "lost" if "has died or cannot be reached" in reason else "outside"
    elif reason.endswith("(the setting handler_timeout)"):
        kind = "timeout"
    elif ": ProtocolViolation: " in reason:
        kind = "violation"
    else:
        kind = "outside" if ": [Errno " in reason else "model"
    return {**failure, "kind": kind, "trace_complete": "giving its" in reason}
