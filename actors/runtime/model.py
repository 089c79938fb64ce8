"""A model: its settings, and the way to build the system that they describe."""

from collections.abc import Mapping
from inspect import signature
from random import Random
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from ...errors import BadInput
from .network import Network
from .operation import Operation
from .sources.loaded import note_modules
from .system import System


class Model(Operation):
    """Subclass this: each pydantic field is a setting, and `build` makes the system.

    A setting called `seed` takes the run's seed, unless it is set.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        ser_json_inf_nan="constants",
        use_attribute_docstrings=True,
    )

    #: Settings that must be equal for one run to start from another's learnt tables.
    tables_depend_on: ClassVar[tuple[str, ...]] = ()

    order: Literal["fixed", "shuffled"] = Field(
        "fixed", description="Deliver by the senders' order, or shuffle it each round by the seed."
    )
    check_protocols: bool = Field(
        True, description="Fail on an illegal move. If false, it is only counted."
    )
    check_invariants: bool = Field(
        True, description="Check the model's invariants after each step. Measures run either way."
    )
    skip_idle_steps: bool = Field(
        True, description="Pass over steps with nothing to decide. The messages are the same."
    )
    max_rounds: int = Field(
        10_000, ge=1, description="Fail a step that has not settled after this many rounds."
    )
    network: Network = Field(
        default=Network(),
        description="Faults between agents, such as network.loss = 0.1: loss, duplication, delay, "
        "jitter, partitions, range, topology and budget. It is perfect unless one is set.",
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        note_modules()  # now, while the files are as they were imported

    def build(self, *rng: Any, **named: Any) -> System:
        """Make the agents and the environment. Write it as `build(self)` or `build(self, rng)`.

        It runs as a run starts, and again for a resume, fork or replay. The data files that it
        reads are noted, and must then be the same.

        Args:
            *rng: A `random.Random` that the run's seed fixes, from which to draw an instance such
                as a graph. Draw from nothing else.
            **named: The same, if your method takes it by the name `rng`.

        Returns:
            The system that these settings describe.
        """
        raise BadInput(f"{type(self).__name__} has no build() method")

    def metrics(self, results: Mapping[str, Mapping[str, Any]]) -> Mapping[str, Any]:
        """The run's final metrics, from each participant's `results()`, by its name.

        By default a result is a metric of the same name. One that several participants give
        becomes a dict by participant. It runs once, when the run has finished.

        Args:
            results: What each participant's `results()` gave, by the participant's name.

        Returns:
            The metrics by name, as data that JSON can hold. Infinity and NaN are kept.
        """
        merged: dict[str, dict[str, Any]] = {}
        for participant, values in results.items():
            for metric, value in values.items():
                merged.setdefault(metric, {})[participant] = value
        return {
            metric: values if len(values) > 1 else next(iter(values.values()))
            for metric, values in merged.items()
        }

    def totals(self, metrics: Mapping[str, Any]) -> Mapping[str, float]:
        """The whole system's finished `tasks` and its `reward`, by which messages are priced.

        It runs after `metrics`.

        Args:
            metrics: The run's final metrics.

        Returns:
            Either or both of `tasks` and `reward`. By default it gives neither.
        """
        return {}


def build_system(model: Model, seed: int) -> System:
    """Call a model's `build`, with a generator if it takes one."""
    rng = Random(f"{seed}\nbuild")  # no agent has such a name, and so such a stream
    for parameter in signature(model.build).parameters.values():
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) and (
            parameter.name == "rng" or parameter.default is parameter.empty
        ):
            return model.build(**{parameter.name: rng})
    return model.build()
