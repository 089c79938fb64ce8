"""The `local` placement: one host, in the calling process."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import get_ident
from typing import Any

from ....tracing.parts.chunks import Job
from ..clock import Clock, Pause, Time, Turns, play_steps
from ..host.control import Collected, collect
from ..host.hangs import PLAYING
from ..host.host import Host, Report
from ..rules import RunRules
from .deployment import Result


class LocalDeployment:
    """The deployment, and also the clock's link to its only host."""

    def __init__(self, rules: RunRules) -> None:
        self.host = Host(rules)
        self.hosts = [0]
        self.clock = Clock(self)

    def play(self, due: list[int], time: Time, last: int, seconds: float) -> Time:
        PLAYING[get_ident()] = self.host
        try:
            return play_steps(due, time, last, seconds, self._exchange, self.host.rules.ranged)
        finally:
            PLAYING.pop(get_ident(), None)

    def _exchange(
        self, step: int, round: int, moment: int, turns: Turns, until: int, seconds: float
    ) -> list[Report]:
        return [self.host.turn(step, round, moment, None, until, seconds) for _ in turns]

    def place(self, agents: Mapping[str, Any], places: Mapping[str, Any]) -> list[int]:
        return [0] * len(agents)

    def emptied(self, hosts: Sequence[int]) -> Sequence[int]:
        return ()

    def vacate(self, hosts: Sequence[int]) -> None:
        """The one host stays."""

    def call(
        self, function: Callable[..., Result], arguments: Mapping[int, tuple[Any, ...]]
    ) -> list[Result]:
        return [function(self.host, *given) for given in arguments.values()]

    def collect(self, stored: bool) -> list[Collected]:
        return [collect(self.host, stored)]

    def merge(self, jobs: Sequence[Job], here: bool) -> Iterable[Any]:
        from ....tracing.parts.merging import merge

        return map(merge, jobs)

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Pause:
        return self.clock.advance(until, seconds, due)

    def whereabouts(self) -> dict[str, tuple[str, int]]:
        return {}

    def close(self) -> None:
        """Nothing was started."""
