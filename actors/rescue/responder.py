"""What every rescuer does without a radio: look, choose by convention, drive and work."""

from collections.abc import Mapping
from typing import ClassVar

from ... import Agent, Message, on
from ...environment.rescue.city import SIDE, Junction, Streets, blocks_between, corner_of, route
from ...environment.rescue.disaster import POLICE, Incident
from ...environment.rescue.world import EPISODE, SIGHT, Debriefing, Drive, Surroundings, Toil
from .tactics import Tactics

#: For how many steps a rescuer leaves a task alone that it could not reach or do.
_SHUNNED = 10


class Responder(Agent):
    """Takes the cheapest task of its trade that it has seen, unless others in sight are nearer.

    With no task, it patrols its district.

    Args:
        streets: The map, which shows no damage.
        trades: Every rescuer's trade, by name.
        station: Where it begins each episode.
        tactics: How it weighs tasks.
    """

    trade: ClassVar[str]
    watch: ClassVar[tuple[str, ...]] = ("job", "duties")

    def __init__(
        self, streets: Streets, trades: Mapping[str, str], station: Junction, tactics: Tactics
    ) -> None:
        self.streets, self.trades, self.tactics = streets, trades, tactics
        self.corner = corner_of(station)
        self.episode = -1
        self.job: Junction | None = None

    def on_start(self) -> None:
        self.keep_up()

    def keep_up(self) -> None:
        """Forget the last earthquake, if there has been another."""
        if self.episode != self.now // EPISODE:
            self.episode = self.now // EPISODE
            self.begin_episode()

    def begin_episode(self) -> None:
        """A hook that runs before anything else in an episode, and after a crash."""
        self.job = None
        #: What it believes each junction needs.
        self.known: dict[Junction, Incident] = {}
        #: The tasks that it has promised to do, in order.
        self.duties: list[Junction] = []
        self.shunned: dict[Junction, int] = {}
        self.lookouts: list[Junction] = []
        self.way: list[Junction] = []
        self.waited = 0

    @on("inform")
    def look(self, view: Message[Surroundings]) -> None:
        if view.step < self.now or view.copy:
            return
        self.keep_up()
        here = self.position
        seen = {row[0]: Incident(*row) for row in view.content.incidents}
        for place, old in list(self.known.items()):
            if place in seen:
                over = seen[place].trade != old.trade
            else:
                over = 0 < old.until <= self.now or blocks_between(here, place) <= SIGHT
            if over:
                self.forget(old)
        self.known |= seen
        self.notice(list(seen.values()))
        self.when_quiet(self.take_turn)

    @on("inform")
    def review(self, debriefing: Message[Debriefing]) -> None:
        """A hook that runs when the world says how the last episode went."""

    def notice(self, incidents: list[Incident]) -> None:
        """A hook that runs in each step, with what is in sight."""

    def forget(self, incident: Incident) -> None:
        """Drop a task that is over."""
        del self.known[incident.place]
        self.release(incident.place)

    def release(self, place: Junction) -> None:
        """Be no longer bound to a task."""
        if place in self.duties:
            self.duties.remove(place)

    def take_turn(self) -> None:
        """Settle on a job, and work at it or drive towards it."""
        for place in [place for place in self.duties if self.cost(place) is None]:
            self.release(place)
        job = self.duties[0] if self.duties else self.choose()
        if job != self.job:
            self.job, self.waited = job, 0
        if job is None:
            self.patrol()
        elif job == self.position:
            self.act(Toil())
            self.waited += self.lacks_hands(self.known[job])
            if self.waited > self.tactics.wait:
                self.give_up(job)
        elif not self.drive(job):
            self.give_up(job)
            self.patrol()

    def is_at_work(self) -> bool:
        """Whether it stands at its job, with its whole crew, and a life or a fire is at stake."""
        task = self.known.get(self.position) if self.job == self.position else None
        return bool(task and task.until and not self.lacks_hands(task))

    def lacks_hands(self, task: Incident) -> bool:
        """Whether too few stand with it to do a task."""
        return len(self.colleagues(self.trade, 0)) + 1 < task.crew

    def give_up(self, place: Junction) -> None:
        """Leave a task alone for a while."""
        self.shunned[place] = self.now + _SHUNNED
        self.waited = 0
        self.release(place)

    def cost(self, place: Junction) -> float | None:
        """The cost of a known task, or None if it is not one for this rescuer now."""
        incident = self.known[place]
        if incident.trade != self.trade or self.shunned.get(place, 0) > self.now:
            return None
        if place == self.position:
            return 0.0
        return self.tactics.cost(incident, self.position, self.now)

    def choose(self) -> Junction | None:
        """The cheapest known task whose crew would not be complete without this rescuer."""
        costs = [(cost, place) for place in self.known if (cost := self.cost(place)) is not None]
        for _, place in sorted(costs):
            if self.ahead(place) < self.known[place].crew:
                return place
        return None

    def ahead(self, place: Junction) -> int:
        """How many colleagues in sight are nearer to a task. Names break ties."""
        mine = blocks_between(self.position, place), self.name
        others = self.nearby_positions(type(self), reach=SIGHT).items()
        return sum((blocks_between(at, place), name) < mine for name, at in others)

    def colleagues(self, trade: str, reach: int | None = None) -> list[str]:
        """The others of a trade within some blocks, or else within the radio's range."""
        return [name for name in self.nearby(reach=reach) if self.trades.get(name) == trade]

    def patrol(self) -> None:
        """Drive to the nearest of the district's lookouts that it has not been to."""
        here = self.position
        if not self.lookouts:
            x, y = self.corner
            across = range(SIGHT, SIDE, 2 * SIGHT)
            self.lookouts = [(x + dx, y + dy) for dx in across for dy in across]
            self.rng.shuffle(self.lookouts)
        if self.way and self.way[0] in self.lookouts:
            goal = self.way[0]
        else:
            goal = min(self.lookouts, key=lambda place: blocks_between(here, place))
        if not self.drive(goal) or not self.way[1:]:
            self.lookouts.remove(goal)

    def drive(self, goal: Junction) -> bool:
        """Take one street towards a junction, around known rubble. False if there is no way."""
        here, way = self.position, self.way
        if way and way[-1] == here:
            way.pop()
        blocked = (
            set()
            if self.trade == POLICE
            else {place for place, incident in self.known.items() if incident.trade == POLICE}
        )
        if not (
            way and way[0] == goal and way[-1] in self.streets[here] and blocked.isdisjoint(way)
        ):
            self.way = way = route(self.streets, here, goal, blocked)
        if way:
            self.act(Drive(to=way[-1]))
        return bool(way)
