"""The rescue model's settings, its system and its invariants."""

from collections.abc import Mapping
from random import Random
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from ... import Agent, Grid, Model, System, Watched, invariant, measure, read_only
from ...environment.rescue.city import SIDE, City, blocks_between
from ...environment.rescue.world import EPISODE, RescueWorld
from ...errors import unknown
from .collective import CommandCentre
from .rescuers import Ambulance, FireBrigade, Police, Rescuer
from .tactics import TUNED, Tactics

_Districts = Annotated[int, Field(ge=1, le=40)]


class Rescue(Model):
    """Fire brigades, ambulances and police save people after an earthquake."""

    mechanism: Literal["alone", "auction", "local-search", "collective", "learnt"] = "auction"
    """How a rescuer who finds a task gets it done."""
    districts: tuple[_Districts, _Districts] = (2, 1)
    """The city's districts, across and down. Each has its own rescuers and command centre."""
    episodes: int = Field(4, ge=1)
    """How many earthquakes strike the city, one every 50 steps."""
    brigades: int = Field(3, ge=0, le=50)
    """The fire brigades of each district."""
    ambulances: int = Field(5, ge=0, le=50)
    """The ambulances of each district."""
    police: int = Field(2, ge=0, le=50)
    """The police of each district."""
    radio: int = Field(12, ge=0, le=64)
    """The radio's range, in blocks."""
    tactics: dict[str, float] = Field(default_factory=dict)
    """Values to use in place of the mechanism's tuned ones, such as tactics.wait = 3."""

    @field_validator("tactics")
    @classmethod
    def _are_tactics(cls, given: dict[str, float]) -> dict[str, float]:
        for name in given:
            if name not in Tactics.model_fields:
                raise ValueError(unknown("tactic", name, Tactics.model_fields))
        Tactics.model_validate(given)
        return given

    def _tactics(self) -> Tactics:
        return Tactics.model_validate(TUNED.get(self.mechanism, {}) | self.tactics)

    def build(self, rng: Random) -> System:
        city = City(self.districts, rng)
        tactics = self._tactics()
        staff = {FireBrigade: self.brigades, Ambulance: self.ambulances, Police: self.police}
        kinds, stations, centres = {}, {}, {}
        teams: dict[str, dict[str, str]] = {}
        for district, corner in enumerate(city.corners):
            team = teams[f"d{district}-centre"] = {}
            centres[f"d{district}-centre"] = corner[0] + SIDE // 2, corner[1] + SIDE // 2
            junctions = city.district(corner)
            for kind, count in staff.items():
                for number in range(count):
                    name = f"d{district}-{kind.trade}-{number}"
                    kinds[name], stations[name] = kind, rng.choice(junctions)
                    team[name] = kind.trade
        trades = {name: kind.trade for name, kind in kinds.items()}
        streets, roster = read_only(city.streets), read_only(trades)
        agents: dict[str, Agent] = {
            name: kind(streets, roster, stations[name], tactics, self.mechanism)
            for name, kind in kinds.items()
        }
        agents |= {name: CommandCentre(team, tactics) for name, team in teams.items()}
        return System(
            agents,
            RescueWorld(city, trades, stations, centres),
            steps=self.episodes * EPISODE,
            space=Grid(city.size, reach=self.radio, diagonals=False),
            at=stations | centres,
        )

    def totals(self, metrics: Mapping[str, Any]) -> dict[str, float]:
        return {"tasks": metrics["rescued"]}

    @measure
    def state(self, agents: Watched) -> dict[str, int]:
        """How many people are buried and how many buildings burn."""
        return {"buried": agents.environment.buried, "burning": agents.environment.burning}

    @invariant
    def everyone_is_accounted_for(self, agents: Watched) -> bool:
        """Each person is saved, dead or still buried, and none is buried as an episode ends."""
        world = agents.environment
        ending = (agents.now + 1) % EPISODE == 0
        counted = world.rescued + world.dead + (0 if ending else world.buried)
        return bool(counted == world.people)

    @invariant
    def nobody_is_overbooked(self, agents: Watched) -> None:
        """A rescuer has promised no task twice, and no more tasks than its load."""
        load = self._tactics().load
        for name, rescuer in agents.of(Rescuer).items():
            duties = list(map(tuple, rescuer.duties))
            assert len(set(duties)) == len(duties) <= load, f"{name} has promised {duties}"

    @invariant
    def nobody_jumps(self, agents: Watched, memory: dict[str, Any]) -> None:
        """Within an episode, a rescuer moves at most one block in a step."""
        before = memory.get("places", {}) if (agents.now + 1) % EPISODE else {}
        memory["places"] = places = {name: agent.position for name, agent in agents.items()}
        for name, place in places.items():
            assert blocks_between(before.get(name, place), place) <= 1, f"{name} jumped"
