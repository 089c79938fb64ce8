"""Everything about a run that is settled, and checked, before anything starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ....errors import BadInput
from ....tracing.folder import Run
from ....tracing.learnt import LearntRow
from ..host.host import RunRules
from ..model import Model
from ..placement.choice import Placement as Placement
from ..versions import versions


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

    def __post_init__(self) -> None:
        if type(self.seed) is not int or self.seed < 0:
            raise BadInput(f"the seed must be a whole number from 0, got {self.seed!r}")

    def rules(self, agents: Sequence[str]) -> RunRules:
        """What the hosts must know."""
        model = self.model
        return RunRules(
            seed=self.seed,
            tracing=self.trace,
            shuffled=model.order == "shuffled",
            check_protocols=model.check_protocols,
            max_rounds=model.max_rounds,
            network=model.network.faults(agents),
            ranged=model.network.ranged,
        )

    def record(self) -> Run:
        """The record of a run that is about to start."""
        return Run(
            folder=self.folder,
            model=self.name,
            settings=self.model.model_dump(mode="json"),
            seed=self.seed,
            placement=self.placement.kind,
            versions={} if self.folder is None else versions(type(self.model), self.learnt),
        )
