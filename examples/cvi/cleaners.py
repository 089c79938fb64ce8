"""CvI on a domain of its own: two cleaners with different options, and two collective levels.

A corridor has two wings of two rooms each. A room must be swept, and then mopped. The collective
layer can be asked which wing to work in (level 1), and which room to go to there (level 2).

    comity run examples/cvi/cleaners.py:Cleaners --placement local
"""

from comity.actors.cvi import EpisodicWorld, Option, TwoLayers

LENGTH, START = 7, 3
WINGS = {"west": (0, 2), "east": (4, 6)}
ROOMS = [room for rooms in WINGS.values() for room in rooms]
MOVES = {"left": -1, "right": 1}
DIRTY, SWEPT, MOPPED = range(3)
#: The state of a room that each tool works on.
TOOLS = {"sweep": DIRTY, "mop": SWEPT}


class Corridor(EpisodicWorld):
    """A cleaner sees its own cell and the state of each room, but not the other cleaner."""

    actions = (*MOVES, *TOOLS, "wait")

    def reset(self):
        self.cells = [START] * len(self.agents)
        self.rooms = dict.fromkeys(ROOMS, DIRTY)

    def play(self, actions):
        return [self.carry_out(cleaner, action) for cleaner, action in enumerate(actions)]

    def carry_out(self, cleaner, action):
        cell = self.cells[cleaner]
        if action in TOOLS:
            if self.rooms.get(cell) != TOOLS[action]:
                return -5.0
            self.rooms[cell] += 1
            return 10.0
        self.cells[cleaner] = min(max(cell + MOVES.get(action, 0), 0), LENGTH - 1)
        return 0.0 if self.parked(cleaner) else -1.0

    def observation(self, agent):
        return (self.cells[agent], *self.rooms.values())

    def parked(self, agent):
        return self.agents[agent] == "sweeper" and DIRTY not in self.rooms.values()

    def solved(self):
        return set(self.rooms.values()) == {MOPPED}


class GoTo(Option):
    """Walk to a room. Its table sees only the cell."""

    def __init__(self, room):
        moves = [Option(move) for move in MOVES]
        super().__init__(f"go({room})", moves, collective=True, explores=False, bonus=10)
        self.room = room

    def ended(self, observation):
        return observation[0] == self.room

    def state(self, observation):
        return observation[0]


class Work(Option):
    """Work in a wing, until this tool has been used in both of its rooms."""

    def __init__(self, wing, tool, *others):
        choices = [*map(GoTo, WINGS[wing]), Option(tool), *others]
        super().__init__(f"{tool}({wing})", choices, collective=True)
        self.wing, self.tool = wing, tool

    def ended(self, observation):
        rooms = dict(zip(ROOMS, observation[1:], strict=True))
        return all(rooms[room] > TOOLS[self.tool] for room in WINGS[self.wing])


class Cleaners(TwoLayers):
    """A sweeper and a mopper, who cannot see each other, clean four rooms."""

    episode_cap: int = 500
    """With termination = "all" each can end up waiting for the other, so episodes are cut short."""

    def world(self):
        return Corridor()

    def hierarchies(self):
        return {
            "sweeper": Option("root", [Work(wing, "sweep") for wing in WINGS]),
            "mopper": Option("root", [Work(wing, "mop", Option("wait")) for wing in WINGS]),
        }
