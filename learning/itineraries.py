"""Sharing out errands among taxis so as to finish soonest, by branch and bound.

The search sees only what has been learnt: the travel times that taxis report, and `Errands`.
It adds one pick or put at a time, in the order in which they would happen.
"""

from collections.abc import Collection, Iterator, Sequence
from math import inf
from typing import NamedTuple

from .errands import PICK, PUT, Errands, Statuses, errand, served

#: Past this many partial schedules, the best so far is used.
MAX_SCHEDULES = 20_000

#: The row of travel times from where a taxi is now. The others are from each site.
_HERE = -1


class Cab(NamedTuple):
    """A taxi, as the search sees it."""

    number: int
    parked: bool
    #: Expected steps to each site: a row from each site, and a last one from its own cell.
    travel: Sequence[Sequence[float]]


class Event(NamedTuple):
    """A pick or put, which is over `time` steps from now."""

    time: float
    taxi: int
    site: int
    action: str
    passenger: int
    #: Whether the taxi must stand and wait, to let another go first.
    waits: bool


class _Schedule(NamedTuple):
    events: tuple[Event, ...]
    statuses: Statuses
    #: For each driver: its last site, and when it could leave it, which is never while parked.
    places: tuple[int, ...]
    ready: tuple[float, ...]


def best_schedule(
    errands: Errands, drivers: Sequence[Cab], statuses: Statuses, taken: Collection[int] = ()
) -> tuple[Event, ...]:
    """The events that do the most errands, then end soonest, then come soonest on average.

    Passengers that are `taken`, or aboard a taxi that is not among the drivers, are left alone.
    """
    return _Search(errands, drivers, statuses, taken).run()


class _Search:
    def __init__(
        self,
        errands: Errands,
        drivers: Sequence[Cab],
        statuses: Statuses,
        taken: Collection[int],
    ) -> None:
        self.errands = errands
        self.drivers = drivers
        self.passengers = [
            passenger
            for passenger, status in enumerate(statuses)
            if (status or passenger not in taken)
            and any(errand(status, driver.number) for driver in drivers)
        ]
        self.places = {(a, p): errands.places(a, p) for a in (PICK, PUT) for p in self.passengers}
        self.needed = sum(1 if statuses[passenger] else 2 for passenger in self.passengers)
        ready = tuple([inf if driver.parked else 0.0 for driver in drivers])
        self.first = _Schedule((), statuses, (_HERE,) * len(drivers), ready)

    def run(self) -> tuple[Event, ...]:
        best, least = self.first.events, (self.needed, 0.0, 0.0)
        stack = [self.first]
        for _ in range(MAX_SCHEDULES):
            if not stack:
                break
            schedule = stack.pop()
            events = schedule.events
            now, total = events[-1].time if events else 0.0, sum([event.time for event in events])
            left = self.needed - len(events)
            if (left, now, total) < least:
                best, least = events, (left, now, total)
            if (0, self.soonest_end(schedule, now), total + left * now) < least:
                following = sorted(self.next_events(schedule), reverse=True)
                stack += [self.extended(schedule, place, event) for event, place in following]
        return best

    def next_events(self, schedule: _Schedule) -> Iterator[tuple[Event, int]]:
        """Each event that could come next, with its driver's place in the list."""
        statuses = schedule.statuses
        last = schedule.events[-1] if schedule.events else None
        for place, (taxi, _, travel) in enumerate(self.drivers):
            ready, steps_to = schedule.ready[place], travel[schedule.places[place]]
            for passenger in self.passengers if ready < inf else ():
                if (action := errand(statuses[passenger], taxi)) is None:
                    continue
                site = min(self.places[action, passenger], key=steps_to.__getitem__)
                ahead = self.errands.ahead(action, passenger, site)
                if any(p in self.passengers and errand(statuses[p], taxi) == action for p in ahead):
                    continue
                event = Event(ready + steps_to[site] + 1, taxi, site, action, passenger, False)
                if last is None or (event.time, taxi) > (last.time, last.taxi):
                    yield event, place
                elif (site, action) == (last.site, last.action):
                    # Only here can waiting help: it changes who gets which passenger.
                    yield event._replace(time=last.time + (taxi < last.taxi), waits=True), place

    def extended(self, schedule: _Schedule, place: int, event: Event) -> _Schedule:
        statuses = served(schedule.statuses, event.passenger, event.taxi)
        parked = self.errands.parked(statuses)
        ready = [event.time if time == inf else time for time in schedule.ready]
        ready[place] = event.time
        return _Schedule(
            (*schedule.events, event),
            statuses,
            (*schedule.places[:place], event.site, *schedule.places[place + 1 :]),
            tuple(
                [inf if d.number in parked else t for d, t in zip(self.drivers, ready, strict=True)]
            ),
        )

    def soonest_end(self, schedule: _Schedule, now: float) -> float:
        """A lower bound: the slowest passenger, were each served at once by its best taxi."""
        end = now
        for passenger in self.passengers:
            if (status := schedule.statuses[passenger]) < 0:
                continue
            soonest = inf
            for place, (taxi, _, travel) in enumerate(self.drivers):
                if status not in (0, taxi + 1):
                    continue
                site, time = schedule.places[place], schedule.ready[place]
                time = now if time == inf else time
                for action in (PUT,) if status else (PICK, PUT):
                    steps_to = travel[site]
                    site = min(self.places[action, passenger], key=steps_to.__getitem__)
                    time = max(time + steps_to[site] + 1, now)
                soonest = min(soonest, time)
            end = max(end, soonest)
        return end
