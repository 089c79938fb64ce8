"""One earthquake's aftermath: the fires, the buried and the rubble, and what work does to them."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from .city import City, Junction, beside

BRIGADE, AMBULANCE, POLICE = "brigade", "ambulance", "police"
#: The steps of work that each trade's task takes, with its whole crew there.
WORK = {BRIGADE: 2, AMBULANCE: 4, POLICE: 3}
#: The ages at which a fire can spread, needs two brigades, and has burnt out.
SPREADS, BLAZES, BURNS_OUT = 6, 10, 24
#: The mean of the further steps that a fire takes to reach each building beside it.
_CATCHES = 24
#: The health that a person loses in a step in a burning building. Elsewhere it is 1.
_SCORCH = 3


class Incident(NamedTuple):
    """What a junction needs next."""

    place: Junction
    trade: str
    #: How many of that trade must work there at once.
    crew: int
    #: The step in which it is too late. It is 0 for rubble that only blocks the road.
    until: int


@dataclass
class Victim:
    """A buried person, who dies when `health` runs out, and needs `crew` ambulances at once."""

    health: int
    crew: int


class Disaster:
    """What is wrong where. Rubble must be cleared first, then a fire put out, then a person freed.

    Args:
        city: Where it happens.
        now: The step of the earthquake.
        rng: What it is drawn from. Nothing is drawn from it later, so what the rescuers do
            changes neither when a fire would spread nor the next disaster.
        spared: Junctions that get no rubble.
    """

    def __init__(self, city: City, now: int, rng: Random, spared: Container[Junction]) -> None:
        self.city, self.now = city, now
        self._key = rng.getrandbits(64)
        self.buried: dict[Junction, Victim] = {}
        self.rubble: dict[Junction, None] = {}
        #: For each burning building: when it caught fire, and when each neighbour will.
        self.fires: dict[Junction, tuple[int, dict[Junction, int]]] = {}
        #: Buildings that cannot burn again: true if burnt out, and false if put out.
        self.spent: dict[Junction, bool] = {}
        self.saved: list[Junction] = []
        self.dead: list[Junction] = []
        self._worked: Counter[tuple[Junction, str]] = Counter()
        for corner in city.corners:
            junctions = city.district(corner)
            buildings = [place for place in junctions if place in city.buildings]
            homes = rng.sample(buildings, city.people)
            for place in homes:
                self.buried[place] = Victim(rng.randint(20, 50), 1 + (rng.random() < 0.35))
            heaps = rng.sample(junctions, city.rubble) + [p for p in homes if rng.random() < 0.25]
            self.rubble |= dict.fromkeys(place for place in heaps if place not in spared)
            for place in rng.sample(buildings, city.fires):
                self.ignite(place)

    def ignite(self, place: Junction) -> None:
        """Set a building on fire, unless it is burning or has burnt."""
        if place in self.city.buildings and place not in self.fires and place not in self.spent:
            rng, soonest = Random(f"{self._key} {place}"), self.now + SPREADS
            reaches = {p: soonest + int(rng.expovariate(1 / _CATCHES)) for p in beside(place)}
            self.fires[place] = self.now, reaches

    def is_blazing(self, place: Junction) -> bool:
        """Whether a building's fire has grown too large for one brigade."""
        return self.now - self.fires[place][0] >= BLAZES

    def incident(self, place: Junction) -> Incident | None:
        """What a junction needs next, if anything."""
        fire, victim = self.fires.get(place), self.buried.get(place)
        if victim:
            until = self.now - (-victim.health // (_SCORCH if fire else 1))
        else:
            until = fire[0] + BURNS_OUT if fire else 0
        if place in self.rubble:
            return Incident(place, POLICE, 1, until)
        if fire:
            return Incident(place, BRIGADE, 1 + self.is_blazing(place), until)
        return Incident(place, AMBULANCE, victim.crew, until) if victim else None

    def incidents(self) -> list[Incident]:
        """Every junction's next need."""
        places = {**self.rubble, **self.fires, **self.buried}
        return [incident for place in places if (incident := self.incident(place))]

    def work(self, place: Junction, trade: str, hands: int) -> bool:
        """Have some of a trade work at a junction for a step. True if that ends their task."""
        needed = self.incident(place)
        if needed is None or needed.trade != trade or hands < needed.crew:
            return False
        self._worked[place, trade] += 1
        if self._worked[place, trade] < WORK[trade]:
            return False
        if trade == POLICE:
            del self.rubble[place]
        elif trade == BRIGADE:
            del self.fires[place]
            self.spent[place] = False
        else:
            del self.buried[place]
            self.saved.append(place)
        return True

    def worsen(self) -> None:
        """Let a step pass: people weaken, and fires spread or burn out."""
        self.now += 1
        for place, victim in list(self.buried.items()):
            victim.health -= _SCORCH if place in self.fires else 1
            if victim.health <= 0:
                del self.buried[place]
                self.dead.append(place)
        for place, (began, reaches) in list(self.fires.items()):
            if self.now - began >= BURNS_OUT:
                del self.fires[place]
                self.spent[place] = True
                continue
            for neighbour, step in reaches.items():
                if step == self.now:
                    self.ignite(neighbour)
