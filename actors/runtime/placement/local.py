"""The `local` placement: one host, in the calling process."""

from collections.abc import Callable, Mapping, Sequence
from threading import get_ident
from typing import Any

from ..clock import Clock, Progress, Turns, play_steps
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

    def play(self, due: list[int], last: int, seconds: float) -> int:
        PLAYING[get_ident()] = self.host
        try:
            return play_steps(due, last, seconds, self._exchange, self.host.rules.ranged)
        finally:
            PLAYING.pop(get_ident(), None)

    def _exchange(
        self, step: int, round: int, moment: int, turns: Turns, until: int, seconds: float
    ) -> list[Report]:
        return [self.host.turn(step, round, moment, None, until, seconds) for _ in turns]

    def place(self, names: Sequence[str]) -> list[int]:
        return [0] * len(names)

    def emptied(self, hosts: Sequence[int]) -> Sequence[int]:
        return ()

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
