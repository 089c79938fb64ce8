"""The clock: which step comes next, and the rounds within it."""

from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any, NamedTuple, Protocol

from .agent.agenda import BETWEEN, CALLING, LOCATING, NEVER, PAUSES, PHASES
from .host.host import Report

#: For each host with work: its parcels, or None if it is to fire its timers.
Turns = Mapping[int, list[Any] | None]
#: Has some hosts each take `Host.turn(step, round, moment, parcels, until, seconds)`.
Exchange = Callable[[int, int, int, Turns, int, float], list[Report]]


#: A step, and the round that it has reached.
Time = tuple[int, int]


class HostLink(Protocol):
    """How the clock reaches the hosts. Placements differ only in this."""

    def play(self, due: list[int], time: Time, last: int, seconds: float) -> Time:
        """Have `play_steps` played, here or on a host."""


class Pause(NamedTuple):
    """Where the clock has stopped."""

    #: The first step that has not been played to its end, or passed over.
    step: int
    #: The first step with work in it; None if nobody has any.
    next_work: int | None
    #: Whether the last step left requests for the driver.
    requests: bool
    #: Whether a host has interrupted `step`, which goes on when the clock is next let go.
    interrupted: bool = False


class Clock:
    """Drives numbered steps, passing over those in which nobody has work."""

    def __init__(self, link: HostLink) -> None:
        self.link = link
        self.time = (-1, 0)
        self.due: list[int] = []

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Pause:
        """Play the steps before `until`, for about `seconds` at most, but at least one.

        `due` replaces the hosts' next moments, where the driver has changed them.
        """
        if due is not None:
            self.due = due
        due, stop_at = self.due, perf_counter() + seconds
        last = min(until * PHASES, NEVER)
        while _is_playable(min(due), last):
            self.time = self.link.play(due, self.time, last, seconds)
            if (seconds := stop_at - perf_counter()) <= 0:
                break
        if (moment := min(due)) == NEVER:
            return Pause(self.time[0] + 1, None, False)
        step, phase = divmod(moment, PHASES)
        if phase == CALLING:
            return Pause(step, step, False, True)
        return Pause(self.time[0] + 1, step, phase == BETWEEN)


def play_steps(
    due: list[int],
    time: Time,
    last: int,
    seconds: float,
    exchange: Exchange,
    ranged: bool,
    home: int = -1,
) -> Time:
    """Play on from `time`: one step, and more that open before the moment `last`, for `seconds`.

    Only hosts with mail or a due timer are woken. Where this runs on a host, its `home`, it goes on
    only while the steps open there.

    Brings `due`, each host's next moment, up to date, and gives the time reached.
    """
    (step, round), stop_at, first = time, perf_counter() + seconds, True
    while _is_playable(moment := min(due), last):
        if moment // PHASES != step:
            if not first and ((home >= 0 and due[home] != moment) or perf_counter() > stop_at):
                break
            step, round = moment // PHASES, 0
            if ranged:
                ((*_, positions, _),) = exchange(step, 0, LOCATING, {0: None}, 0, 0)
                exchange(step, 0, LOCATING, {host: [parcel] for host, parcel in positions}, 0, 0)
        turns: Turns = {host: None for host, next in enumerate(due) if next == moment}
        first = False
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
    return step, round


def _is_playable(moment: int, last: int) -> bool:
    return moment < last and moment % PHASES not in PAUSES
