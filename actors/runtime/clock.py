"""The clock: which step comes next, and the rounds within it."""

from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any, NamedTuple, Protocol

from .agent.agenda import BETWEEN, LOCATING, NEVER, PHASES
from .host.host import Report

#: For each host with work: its parcels, or None if it is to fire its timers.
Turns = Mapping[int, list[Any] | None]
#: Has some hosts each take `Host.turn(step, round, moment, parcels, until, seconds)`.
Exchange = Callable[[int, int, int, Turns, int, float], list[Report]]


class HostLink(Protocol):
    """How the clock reaches the hosts. Placements differ only in this."""

    def play(self, due: list[int], last: int, seconds: float) -> int:
        """Have `play_steps` played, here or on a host."""


class Progress(NamedTuple):
    """Where the clock has stopped."""

    #: The first step that has not been played or passed over.
    step: int
    #: The first step with work in it; None if nobody has any.
    next_work: int | None
    #: Whether the last step left requests for the driver.
    requests: bool


class Clock:
    """Drives numbered steps, passing over those in which nobody has work."""

    def __init__(self, link: HostLink) -> None:
        self.link = link
        self.step = 0
        self.due: list[int] = []

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Progress:
        """Play the steps before `until`, for about `seconds` at most.

        `due` replaces the hosts' next moments, where the driver has changed them.
        """
        if due is not None:
            self.due = due
        due, stop_at = self.due, perf_counter() + seconds
        last = min(until * PHASES, NEVER)
        while _opens_a_step(min(due), last):
            self.step = self.link.play(due, last, seconds) + 1
            if (seconds := stop_at - perf_counter()) <= 0:
                break
        moment = min(due)
        if moment == NEVER:
            return Progress(self.step, None, False)
        return Progress(self.step, moment // PHASES, moment % PHASES == BETWEEN)


def play_steps(
    due: list[int], last: int, seconds: float, exchange: Exchange, ranged: bool, home: int = -1
) -> int:
    """Play the next step, and more that open before the moment `last`, for about `seconds`.

    Only hosts with mail or a due timer are woken. Where this runs on a host, its `home`, it goes on
    only while the steps open there.

    Brings `due`, each host's next moment, up to date, and gives the last step played.
    """
    stop_at, moment = perf_counter() + seconds, min(due)
    while True:
        step, round = moment // PHASES, 0
        if ranged:
            ((*_, positions, _),) = exchange(step, 0, LOCATING, {0: None}, 0, 0)
            exchange(step, 0, LOCATING, {host: [parcel] for host, parcel in positions}, 0, 0)
        while moment < step * PHASES + BETWEEN:
            turns: Turns = {host: None for host, first in enumerate(due) if first == moment}
            while turns:
                until = 0
                if len(turns) == 1:
                    (alone,) = turns
                    due[alone] = step * PHASES + BETWEEN if ranged else last
                    until = min(due)
                mail: dict[int, list[Any]] = {}
                reports = exchange(step, round, moment, turns, until, stop_at - perf_counter())
                for host, report in zip(turns, reports, strict=True):
                    step, round, parcels, due[host] = report
                    for receiver, parcel in parcels:
                        mail.setdefault(receiver, []).append(parcel)
                if mail:
                    round += 1
                turns = mail
            moment = min(due)
        away = home >= 0 and due[home] != moment
        if away or not _opens_a_step(moment, last) or perf_counter() > stop_at:
            return step


def _opens_a_step(moment: int, last: int) -> bool:
    """Whether the next moment is one to play, and not a pause for the driver."""
    return moment < last and moment % PHASES != BETWEEN
