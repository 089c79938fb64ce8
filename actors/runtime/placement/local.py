"""The `local` placement: one host, in the calling process."""

from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any

from ..agent.agenda import BETWEEN, LOCATING, PHASES
from ..clock import Clock, Progress, opens_a_step
from ..host.host import Host, RunRules
from .deployment import Result


class LocalDeployment:
    """The deployment, and also the clock's link to its only host."""

    def __init__(self, rules: RunRules) -> None:
        self.host = Host(rules)
        self.hosts = [0]
        self.clock = Clock(self)

    def play(self, due: list[int], last: int, seconds: float) -> int:
        # Many steps at a time: going back to the clock for each slows a small model by a few %.
        turn, moment, stop_at = self.host.turn, due[0], perf_counter() + seconds
        ranged = self.host.rules.ranged
        while True:
            step = moment // PHASES
            if ranged:
                turn(step, 0, LOCATING, None, 0)
            due[0] = moment = turn(step, 0, moment, None, step * PHASES + BETWEEN)[2]
            if not opens_a_step(moment, last) or perf_counter() > stop_at:
                return step

    def place(self, names: Sequence[str]) -> list[int]:
        return [0] * len(names)

    def vacate(self, hosts: Sequence[int]) -> None:
        """The one host stays."""

    def call(
        self, function: Callable[..., Result], arguments: Mapping[int, tuple[Any, ...]]
    ) -> list[Result]:
        return [function(self.host, *given) for given in arguments.values()]

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Callable[[], Progress]:
        return lambda: self.clock.advance(until, seconds, due)

    def whereabouts(self) -> dict[str, tuple[str, int]]:
        return {}

    def close(self) -> None:
        """Nothing was started."""
