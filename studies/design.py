"""What a study is: a model, the settings to try, and the seed of every run."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from math import prod
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..actors.runtime.agent.agent import Agent
from ..actors.runtime.driver.plan import Plan
from ..actors.runtime.model import Model
from ..actors.runtime.numerics import one_numeric_thread
from ..actors.runtime.placement.choice import Placement
from ..actors.runtime.settings.changing import check_names, own_copy
from ..actors.runtime.settings.storing import digests, exact_settings, secrets_of
from ..actors.runtime.sources.inputs import Inputs
from ..actors.runtime.sources.scripts import stop_if_loading
from ..actors.runtime.versions import code_inputs, versions
from ..errors import BadInput, unknown
from ..running.catalog import configure, find_model, merged, name_of
from ..running.runfile import GraphFile
from .measures import PATTERNS, tables_for

MAX_RUNS = 1_000_000
MAX_CELLS = 100_000

#: The name of the axis whose values are the study's cases.
CASE = "case"
#: The curve that every model has: the messages sent so far.
SENT = "messages"


class _VariedSecret(BadInput):
    """A refusal that must not show the values of its combination."""


class StudyFile(BaseModel):
    """What a study file may hold. `comity.study` describes each key."""

    model_config = ConfigDict(extra="forbid", strict=True)

    model: str
    title: str | None = None
    runs: Annotated[int, Field(ge=1)] = 10
    seed: Annotated[int, Field(ge=0)] = 0
    seeds: Literal["paired", "independent"] = "paired"
    metrics: list[str] = []
    minimize: list[str] = []
    curves: list[str] = []
    over: str | None = None
    compare: str | None = None
    against: str | None = None
    pretrain: bool = False
    placement: str = "local"
    hosts: int | None = None
    trace: bool = False
    call_limit: int | None = None
    call_rate: float | None = None
    max_calls: int | None = None
    out: str | None = None
    settings: dict[str, Any] = {}
    grid: dict[str, Any] = {}
    cases: dict[str, dict[str, Any]] = {}


class Design:
    """A study's runs, by number.

    A cell is one combination of the axes' values. Run numbers go through every cell before the
    next replicate, so a study that is stopped is balanced, and more runs only add numbers.
    """

    def __init__(self, file: StudyFile, model: type[Model] | Model | None = None) -> None:
        stop_if_loading()
        self.file = file
        self.kind = type(model) if isinstance(model, Model) else model or find_model(file.model)
        self._source = model if isinstance(model, Model) else self.kind
        self.placement = Placement(file.placement, file.hosts)
        self.axes: dict[str, list[Any]] = {CASE: list(file.cases)} if file.cases else {}
        for name, values in _axes(file.grid):
            if name in self.axes:
                raise BadInput(f"grid: {name} is varied twice")
            self.axes[name] = values
        self.cells = prod(map(len, self.axes.values()))
        self.size = self.cells * file.runs
        if self.size > MAX_RUNS or self.cells > MAX_CELLS:
            raise BadInput(
                f"this study has {self.size:,} runs, {file.runs:,} for each of {self.cells:,} "
                f"combinations; the limit is {MAX_RUNS:,} runs and {MAX_CELLS:,} combinations"
            )
        self._check_axes()
        if file.over and not set(file.curves) - {file.over}:
            raise BadInput(f"over: name in `curves` what to draw against {file.over}")
        #: The curves that each run keeps.
        self.curves = list(dict.fromkeys([*file.curves, *filter(None, [file.over])]))
        #: What each run gives besides the model's metrics: tables of measures, and curves.
        self.extras = tables_for(self.named_metrics) | {f"{name}.curve" for name in self.curves}
        self._pretrained: set[int] = set()
        #: Each cell's model, made once: a file that a validator reads may be out of a worker's
        #: reach, and a default may be drawn at random.
        self._models: dict[int, Model] = {}
        self._first_seed = int(hashlib.sha256(b"%d" % file.seed).hexdigest(), 16) % 10**9

    @property
    def name(self) -> str:
        """The model's name, as `comity run` takes it."""
        return name_of(self.kind)

    @property
    def named_metrics(self) -> list[str]:
        """Every metric that the study mentions."""
        file = self.file
        return [*file.metrics, *file.minimize, *filter(None, [file.against])]

    @property
    def measured(self) -> bool:
        """Whether each run's communication is measured, which takes a trace of it."""
        return PATTERNS in self.extras

    @property
    def compared(self) -> str | None:
        """The axis whose values are tested against each other."""
        varied = [axis for axis, values in self.axes.items() if len(values) > 1]
        named = [axis for axis in varied if not self.is_numeric(axis)]
        return self.file.compare or next(iter(named + varied), None)

    def minimizes(self, metric: str) -> bool:
        """Whether a metric's best mean is its lowest."""
        return any(covers(name, metric) for name in self.file.minimize)

    def is_numeric(self, axis: str) -> bool:
        """Whether an axis's values are all numbers."""
        return all(type(value) in (int, float) for value in self.axes[axis])

    def values(self, number: int) -> dict[str, Any]:
        """A run's value on each axis."""
        cell, backwards = number % self.cells, []
        for axis, values in reversed(self.axes.items()):
            cell, place = divmod(cell, len(values))
            backwards.append((axis, values[place]))
        return dict(reversed(backwards))

    def tell(self, number: int, axes: Iterable[str] | None = None) -> str:
        """What sets a run's settings apart, on some axes or on all."""
        values, chosen = self.values(number), self.axes if axes is None else axes
        return describe({axis: values[axis] for axis in chosen if len(self.axes[axis]) > 1})

    def tell_run(self, number: int) -> str:
        """A run's number, its place in the grid and its seed."""
        where = filter(None, [self.tell(number), f"seed {self.seed(number)}"])
        return f"run {number} ({', '.join(where)})"

    def given(self, number: int) -> dict[str, Any]:
        """The settings that the study gives a run, before they are validated."""
        values = self.values(number)
        case = self.file.cases[values.pop(CASE)] if self.file.cases else {}
        return merged(merged(merged({}, self.file.settings), case), values)

    def model(self, number: int) -> Model:
        """The model with a run's settings, in a copy of its own."""
        cell = number % self.cells
        if cell not in self._models:
            self._models[cell] = configure(self._source, self.given(cell))
        return own_copy(self._models[cell])

    def inputs(self) -> Inputs:
        """What the results depend on besides the identity that `check` gives, and `build`."""
        values = [value for model in self._models.values() for value in vars(model).values()]
        return code_inputs(self.kind, [*{type(value) for value in values}])

    def seed(self, number: int) -> int:
        """A run's seed. No two are equal, except those that are paired."""
        return self._first_seed + (number // self.cells if self.file.seeds == "paired" else number)

    def pretraining_seed(self, number: int) -> int | None:
        """The seed of the run whose tables this one starts from, if any. No measured run has it."""
        return self.seed(number) + MAX_RUNS if number % self.cells in self._pretrained else None

    def check(self) -> dict[str, Any]:
        """Refuse bad settings in any cell. Gives all that the results depend on, as data."""
        digest = hashlib.sha256()
        for cell in range(self.cells):
            try:
                model = self._checked(cell)
            except _VariedSecret:
                raise
            except BadInput as error:
                where = describe(self.values(cell))
                raise BadInput(f"{error}\n(with {where:.300})" if where else str(error)) from None
            digest.update(repr([digests(model), "seed" in model.model_fields_set]).encode())
        if self.file.pretrain and not self._pretrained:
            raise BadInput("pretrain: no agent in this study has tables() to learn")
        return {
            "model": self.name.rpartition(":")[2],
            "grid": [[axis, list(map(label, values))] for axis, values in self.axes.items()],
            "settings": digest.hexdigest()[:16],
            **self.file.model_dump(include={"seed", "seeds", "pretrain", "trace"}),
            **versions(self.kind),
        }

    def _checked(self, cell: int) -> Model:
        model = self.model(cell)
        check_names(model)
        if varied := secrets_of(model).keys() & {axis.partition(".")[0] for axis in self.axes}:
            shown = json.dumps([label(value) for value in self.values(cell).values()])
            if any(text in shown for name in varied for text in secrets_of(model)[name]):
                raise _VariedSecret(f"grid: {min(varied)} is a secret, which the tables would show")
        exact_settings(model)  # or the run's command could not play it again
        if self.file.pretrain or "network" in model.model_fields_set:
            agents = _agents_of(Plan(self.name, self.model(cell), self.seed(cell)))
            if agents is not None:
                model.network.faults(list(agents))
            if self.file.pretrain and (agents is None or any(a.tables() for a in agents.values())):
                self._pretrained.add(cell)
        return model

    def _check_axes(self) -> None:
        for name in (*self.file.settings, *self.file.grid):
            if name in StudyFile.model_fields and name not in self.kind.model_fields:
                raise BadInput(
                    f"{name} is a key of the study, and no setting of the model: in a file it goes "
                    "above the first table" + (". `runs` says how many seeds" * (name == "seed"))
                )
        for axis, values in self.axes.items():
            if len(set(values if self.is_numeric(axis) else map(label, values))) < len(values):
                raise BadInput(f"grid: {axis} lists a value twice")
        for layer in (self.file.settings, *self.file.cases.values()):
            for setting, _ in _leaves(layer):
                if setting in self.axes:
                    raise BadInput(f"{setting} is varied by the grid, so it cannot also be set")
        if self.file.compare not in (None, *self.axes):
            raise BadInput("compare: " + unknown("axis", self.file.compare, self.axes))


def label(value: Any) -> str:
    """A setting's value, as text."""
    if isinstance(value, GraphFile):
        return value.written
    if isinstance(value, list | tuple | dict | int | float | None):
        with suppress(TypeError):  # JSON has no tuples as keys
            return json.dumps(value, ensure_ascii=False, default=str)
    return repr(value) if isinstance(value, BaseModel) else str(value)  # repr names the class


def covers(asked: str, metric: str) -> bool:
    """Whether a name stands for a metric, or for the dict that it is part of."""
    return f"{metric}.".startswith(f"{asked}.")


def describe(values: Mapping[str, Any]) -> str:
    """Values on some axes, as text."""
    return ", ".join(
        label(value) if axis == CASE else f"{axis} = {label(value)}"
        for axis, value in values.items()
    )


def _leaves(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _axes(grid: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for name, values in _leaves(grid):
        values = _plain(values)
        if not isinstance(values, list | tuple | range) or not values:
            raise BadInput(
                f"grid: {name} needs a list of values to try, and has {values!r:.80}; "
                "a fixed value goes under [settings]"
            )
        if len(values) > MAX_CELLS:
            raise BadInput(f"grid: {name} has {len(values):,} values; the limit is {MAX_CELLS:,}")
        yield name, list(map(_plain, values))


def _plain(value: Any) -> Any:
    """NumPy's arrays and numbers, as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


@one_numeric_thread()
def _agents_of(plan: Plan) -> dict[str, Agent] | None:
    try:
        return dict(plan.build().agents)
    except Exception:  # a model that cannot be built fails as a run, with its cause
        return None
