"""What the driver needs from a placement."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from ....tracing.parts.chunks import Job
from ..clock import Pause
from ..host.control import Collected

Result = TypeVar("Result")


class Deployment(Protocol):
    """The clock and the hosts of one run, wherever they are."""

    #: The numbers of the hosts that are alive.
    hosts: list[int]

    def place(self, agents: Mapping[str, Any], places: Mapping[str, Any]) -> list[int]:
        """Choose a host for each newcomer, starting hosts where need be."""

    def emptied(self, hosts: Sequence[int]) -> Sequence[int]:
        """An agent has left each of these hosts. Gives those that are no longer needed."""

    def vacate(self, hosts: Sequence[int]) -> None:
        """Stop hosts that `emptied` has given."""

    def call(
        self, function: Callable[..., Result], arguments: Mapping[int, tuple[Any, ...]]
    ) -> list[Result]:
        """Between steps, run `function(host, *arguments[number])` on each of some hosts."""

    def collect(self, stored: bool) -> list[Collected]:
        """`control.collect` on every host. A large chunk's data stays there."""

    def merge(self, jobs: Sequence[Job], here: bool) -> Iterable[Any]:
        """Each job's part, in order. The hosts make them, unless that is to be done `here`."""

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Pause:
        """`Clock.advance`."""

    def whereabouts(self) -> Mapping[str, tuple[str, int]]:
        """The node and process id of each Ray actor, by its name."""

    def close(self) -> None:
        """Stop everything that this deployment started."""


@contextmanager
def rare_collections() -> Iterator[None]:
    """Run the cycle collector less often: a round's messages set it off, and are not garbage."""
    before = gc.get_threshold()
    if before[0]:
        gc.set_threshold(max(before[0], 100_000), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
