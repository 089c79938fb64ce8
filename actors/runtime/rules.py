"""What all the hosts of a run agree on."""

from collections.abc import Mapping
from typing import NamedTuple

from ...environment.space import Space
from ...protocol.table import Protocol
from .network import Condition


class RunRules(NamedTuple):
    """The settings that hosts need, worked out once by the driver."""

    seed: int
    tracing: bool
    shuffled: bool
    check_protocols: bool
    max_rounds: int
    network: tuple[Condition, ...] = ()
    #: Whether the network needs the agents' positions in each step.
    ranged: bool = False
    space: Space | None = None
    #: Whether the driver needs the changes of watched state, for measures or invariants.
    monitored: bool = False
    #: Whether the run has a last step.
    bounded: bool = False
    check_slips: bool = True
    #: The tables that the driver's program had made, which agents can therefore name.
    protocols: tuple[Protocol, ...] = ()
    reseeds: tuple[tuple[int, int], ...] = ()
    #: The tables that are given starting rows, by agent.
    filled: Mapping[str, tuple[str, ...]] = {}

    def seed_at(self, step: int) -> int:
        """The seed of agents' draws and of the shuffled order. It changes where a run branches."""
        return max((pair for pair in self.reseeds if pair[0] <= step), default=(0, self.seed))[1]
