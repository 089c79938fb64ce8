"""Tasks, and sharing them out among agents in polynomial time."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import combinations

from ..errors import BadInput
from .options import Observation

#: The tasks that one agent is given, by their numbers in rising order.
Share = tuple[int, ...]
#: The value of an agent's having a share: minus the steps that it expects to need.
Worth = Callable[[str, Share], float]


class TeamTask:
    """A piece of the team's work. Subclass it, and write `state` and `options`.

    Both methods must depend on their arguments alone, since the agents and the collective layer
    each call them on a copy.

    Args:
        name: What messages and decisions call it.
        agents: How many agents are given it at once.

    Raises:
        BadInput: `agents` is less than 1.
    """

    def __init__(self, name: str, agents: int = 1) -> None:
        if agents < 1:
            raise BadInput(f"the task {name} needs at least one agent, not {agents}")
        self.name = str(name)
        self.agents = int(agents)

    def state(self, agent: int, observation: Observation) -> Hashable:
        """Abstract the state: keep only what tells how much work is left in this task.

        Tasks and agents with equal states share what is learnt. Leave out where the agent is,
        which its options' own tables account for.

        Args:
            agent: The agent's place in the world's order.
            observation: What it sees.

        Returns:
            A number, a text or a tuple of these; or None once the task is done.
        """
        raise NotImplementedError(f"{type(self).__name__} has no state() method")

    def options(self, agent: int, observation: Observation) -> Iterable[str]:
        """Apply the teamwork rules: say what this agent may do for the task now.

        Args:
            agent: The agent's place in the world's order.
            observation: What it sees.

        Returns:
            Names of its root's choices. With none, the agent is not given the task for now.
        """
        raise NotImplementedError(f"{type(self).__name__} has no options() method")


def allocate(
    open_to: Mapping[str, Sequence[int]],
    places: Mapping[int, int],
    load: int,
    worth: Worth,
    held: Mapping[str, Share],
) -> dict[str, Share]:
    """Share out tasks so that the last agent is done soon.

    The joint value is the least of the agents' own. So each task goes where it costs least,
    and then each pair of agents divides its tasks anew for as long as that helps. For two
    agents this is exact.

    Args:
        open_to: The tasks that each agent could take.
        places: How many agents each task wants.
        load: The most tasks for one agent.
        worth: The value of a share to an agent.
        held: The shares so far, which are kept unless others are better.

    Returns:
        Each agent's share, which may be empty.
    """
    able = {agent: set(tasks) for agent, tasks in open_to.items()}
    takers = Counter(task for tasks in open_to.values() for task in tasks)
    wanted = Counter({task: min(places[task], count) for task, count in takers.items()})
    shares: dict[str, Share] = dict.fromkeys(open_to, ())

    def give(agent: str, task: int) -> None:
        if wanted[task] and len(shares[agent]) < load and task not in shares[agent]:
            shares[agent] = _with(shares[agent], task)
            wanted[task] -= 1

    # First the tasks that nobody else could take, or others might crowd them out.
    for agent, tasks in open_to.items():
        for task in sorted(tasks, key=lambda task: task not in held.get(agent, ())):
            if takers[task] <= places[task]:
                give(agent, task)
    for agent in open_to:
        for task in held.get(agent, ()):
            if task in able[agent]:
                give(agent, task)
    while offers := [
        (worth(agent, _with(share, task)), agent, task)
        for agent, share in shares.items()
        if len(share) < load
        for task in open_to[agent]
        if wanted[task] and task not in share
    ]:
        # An agent's other offers are out of date once it has been given a task.
        served = set()
        for _, agent, task in sorted(offers, key=lambda offer: -offer[0]):
            if wanted[task] and agent not in served:
                give(agent, task)
                served.add(agent)
    for _ in takers:
        if not _improve(shares, able, load, worth):
            break
    return shares


def _with(share: Share, task: int) -> Share:
    return tuple(sorted((*share, task)))


def _improve(
    shares: dict[str, Share], able: Mapping[str, set[int]], load: int, worth: Worth
) -> bool:
    """Let each pair divide its tasks in the best way. True if any did better."""

    def merit(a: str, first: Share, b: str, second: Share) -> tuple[float, float]:
        values = worth(a, first), worth(b, second)
        return min(values), sum(values)

    improved, done = False, set()
    for a in [agent for agent, share in shares.items() if share]:
        done.add(a)
        for b in shares:
            if b in done:
                continue
            pool = sorted(shares[a] + shares[b])
            best = merit(a, shares[a], b, shares[b])
            for size in range(max(0, len(pool) - load), min(load, len(pool)) + 1):
                for first in combinations(pool, size):
                    rest = list(pool)
                    for task in first:
                        rest.remove(task)
                    second = tuple(rest)
                    fits = len(able[a].intersection(first)) + len(able[b].intersection(second))
                    if fits == len(pool) and (found := merit(a, first, b, second)) > best:
                        best, shares[a], shares[b], improved = found, first, second, True
    return improved
