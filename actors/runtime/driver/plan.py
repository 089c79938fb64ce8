"""Everything about a run that is settled, and checked, before anything starts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from ....errors import BadInput, RunFailed, unknown
from ....tracing.folder import Run
from ....tracing.learnt import LearntRow, start_from
from ..agent.agent import Agent
from ..calls.terms import Terms
from ..host.outside import Outside
from ..model import Model, build_system
from ..placement.choice import Placement as Placement
from ..settings.changing import check_names, seeded
from ..settings.storing import exact_settings, plain_settings, secrets_of
from ..sources.inputs import Inputs, changed_inputs, noting_reads
from ..sources.scripts import stop_if_loading
from ..system import System
from ..versions import code_inputs, versions
from .outside_record import as_record


@dataclass
class Plan:
    """One run of a model."""

    #: How the model was named, and can be found again.
    name: str
    model: Model
    seed: int = 0
    placement: Placement = field(default_factory=Placement)
    #: None for a run that only gives its metrics.
    folder: Path | None = None
    trace: bool = True
    learnt: list[LearntRow] = field(default_factory=list)
    #: The agents of `learnt` that may be spawned later. None if that is not known.
    spawned_learners: set[str] | None = None
    #: What the model was found to read. Each later `build` must find the same.
    inputs: Inputs = field(default_factory=dict)
    #: What an earlier run of this plan was sent from outside, while it was paused.
    outside: list[Outside] = field(default_factory=list)
    #: The terms of its outside calls, with the answers that are known.
    calling: Terms = field(default_factory=Terms)

    def __post_init__(self) -> None:
        stop_if_loading()
        if not isinstance(self.seed, Integral) or isinstance(self.seed, bool) or self.seed < 0:
            raise BadInput(f"the seed must be a whole number from 0, got {self.seed!r}")
        self.seed = int(self.seed)
        check_names(self.model)
        self.model = seeded(self.model, self.seed)
        # Before `build`, which may change a list or a dict among them.
        self._settings: dict[str, Any] = {"settings": {}, "versions": {}}
        if self.folder is not None:
            self._settings = {
                "settings": plain_settings(self.model),
                "exact_settings": exact_settings(self.model),
                "versions": versions(type(self.model), self.learnt),
            }

    def build(self) -> System:
        """Call the model's `build`, and note what it reads.

        Raises:
            BadInput: If a data file, a global or an agent's code is not as in an earlier build.
        """
        model, read = self.model, Inputs()
        values = list(vars(model).values())
        constants = getattr(getattr(model.build, "__code__", None), "co_consts", ())
        with noting_reads(read, named=[*values, *constants]):
            system = build_system(model, self.seed)
        if isinstance(system, System) and (self.folder is not None or self.inputs):
            classes = {type(system.environment), *map(type, system.agents.values())}
            read |= code_inputs(type(model), [*classes, *values])
        if other := changed_inputs(self.inputs, read):
            raise BadInput(
                f"{', '.join(other)} has changed since the run began, so the history could differ"
            )
        self.inputs = self.inputs | read
        return system

    def fill_tables(self, participants: Mapping[str, Agent]) -> None:
        """Give the participants that `build` made their starting tables.

        Raises:
            BadInput: If some rows find no table to go to.
        """
        for name, agent in participants.items() if self.learnt else ():
            self.fill_tables_of(name, agent)
        for name in self._rows if self.spawned_learners is not None else ():
            if name not in participants and name not in (self.spawned_learners or ()):
                raise BadInput(
                    "some starting tables have nobody to go to: "
                    + unknown("agent", name, participants)
                )

    def fill_tables_of(self, name: str, agent: Agent) -> None:
        """Give one agent its starting tables, if it has any. A spawned one gets them as it joins.

        Raises:
            BadInput: If its rows find no table to go to.
        """
        if name in self._rows:
            start_from(name, agent.tables, self._rows[name])

    def check_tables_reached(self, names: Iterable[str]) -> None:
        """Fail a finished run if its starting tables waited for agents that were never spawned.

        Args:
            names: Everyone who took part.
        """
        if self._rows and self._rows.keys().isdisjoint(names):
            raise RunFailed(
                "the starting tables reached nobody: the run never had an agent called "
                + " or ".join(list(self._rows)[:5])
            )

    @cached_property
    def secrets(self) -> set[str]:
        """What the model's secret settings hold."""
        return set[str]().union(*secrets_of(self.model).values())

    @cached_property
    def _rows(self) -> dict[str, list[LearntRow]]:
        rows = defaultdict(list)
        for row in self.learnt:
            rows[row[0]].append(row)
        return dict(rows)

    def record(self, system: System) -> Run:
        """The record of a run that is about to start."""
        return Run(
            folder=self.folder,
            model=self.name,
            inputs=self.inputs,
            seed=self.seed,
            space=None if system.space is None else system.space.as_data(),
            outside=list(map(as_record, self.outside)),
            placement=self.placement.kind,
            call_terms=self.calling.as_record(),
            **self._settings,
        )
