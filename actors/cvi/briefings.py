"""What planning taxis and their dispatcher say to each other."""

from collections.abc import Sequence
from math import ceil, floor

from ... import Content
from ...learning.errands import Fact
from ...learning.itineraries import Cab, Event


class Stop(Content):
    """One errand: drive to a site, and pick or put a passenger there."""

    site: str
    action: str
    passenger: int
    #: The first step in which to do it, if another taxi must go first.
    not_before: int | None


class Situation(Content):
    """A taxi's state and what it has learnt. As a request, it asks for an itinerary."""

    episode: int
    observation: tuple[int, ...]
    parked: bool
    #: What is left of its itinerary.
    stops: tuple[Stop, ...]
    #: Its expected steps to each site: from each site, and last from its own cell.
    travel: tuple[tuple[float, ...], ...]
    #: Those that the dispatcher is not known to have.
    facts: tuple[Fact, ...]

    def driver(self, number: int) -> Cab:
        return Cab(number, self.parked, self.travel)


class Itinerary(Content):
    """A taxi's share of a schedule."""

    episode: int
    stops: tuple[Stop, ...]
    #: The step by which the whole schedule should be over.
    until: int


def itinerary_of(
    taxi: int, events: Sequence[Event], sites: Sequence[str], episode: int, now: int
) -> Itinerary:
    """One taxi's share of a schedule that begins now."""
    stops = [
        Stop(
            site=sites[event.site],
            action=event.action,
            passenger=event.passenger,
            not_before=now + floor(event.time) - 1 if event.waits else None,
        )
        for event in events
        if event.taxi == taxi
    ]
    length = ceil(events[-1].time) if events else 1
    return Itinerary(episode=episode, stops=tuple(stops), until=now + length)
