"""The fewest joint steps that deliver every passenger, by A* over the world's own rules.

A joint step is searched one taxi at a time, in the order in which the world applies it. The
bound lets each taxi serve any share of the passengers by its shortest tour, ignoring parking
and the order of boarding, so it is never too high and the first plan found is the best.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from heapq import heappop, heappush
from itertools import compress, count, product

from .maze import Cell
from .world import ACTIONS, WAITING, Rules, Statuses

#: Past either size, or this many states, the search gives no answer.
MAX_TAXIS, MAX_PASSENGERS, MAX_STATES = 4, 4, 200_000

#: The cells, the statuses, the taxi to act next, and who was parked as the step began.
_State = tuple[tuple[Cell, ...], Statuses, int, tuple[bool, ...]]


def best_plan(rules: Rules, starts: Sequence[Cell]) -> list[tuple[Cell, ...]] | None:
    """The taxis' cells after each step of a shortest plan; None past the size limits."""
    if rules.taxis > MAX_TAXIS or len(rules.origins) > MAX_PASSENGERS:
        return None
    bound = _Bound(rules)
    waiting = (WAITING,) * len(rules.origins)
    first: _State = (tuple(starts), waiting, 0, tuple(rules.parked(waiting)))
    reached: dict[_State, tuple[int, _State | None]] = {first: (0, None)}
    order = count()
    frontier = [(0, 0, 0, next(order), 0, first)]
    while frontier and len(reached) <= MAX_STATES:
        *_, steps, state = heappop(frontier)
        cells, statuses, taxi, parked = state
        if steps > reached[state][0]:
            continue
        if taxi == 0 and max(statuses) < 0:
            return _cells_on_the_way(state, reached)
        following = (taxi + 1) % rules.taxis
        steps += following == 0
        for action in (None,) if parked[taxi] else ACTIONS:
            cell, served, _ = rules.act(taxi, cells[taxi], statuses, action)
            moved = (*cells[:taxi], cell, *cells[taxi + 1 :])
            after = (moved, served, following, parked if following else tuple(rules.parked(served)))
            if after not in reached or steps < reached[after][0]:
                reached[after] = (steps, state)
                longest, in_all = bound.steps_left(moved, served, following)
                depth = steps * rules.taxis + following
                heappush(frontier, (steps + longest, -depth, in_all, next(order), steps, after))
    return None


def _cells_on_the_way(
    last: _State, reached: dict[_State, tuple[int, _State | None]]
) -> list[tuple[Cell, ...]]:
    plan = []
    while (previous := reached[last][1]) is not None:
        if last[2] == 0:
            plan.append(last[0])
        last = previous
    return plan[::-1]


class _Bound:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.away = {
            site: rules.maze.distances(site) for site in {*rules.origins, *rules.destinations}
        }
        self.tour = cache(self._tour)
        self.tours = lru_cache(maxsize=8192)(self._tours)

    def steps_left(
        self, cells: tuple[Cell, ...], statuses: Statuses, acted: int
    ) -> tuple[int, int]:
        """The longest tour of the best split and, to break ties, the sum of its tours."""
        by_taxi = [self.tours(n, cell, statuses, n < acted) for n, cell in enumerate(cells)]
        splits = set(zip(*by_taxi, strict=True))
        return min(zip(map(max, splits), map(sum, splits), strict=True))

    def _tours(self, taxi: int, cell: Cell, statuses: Statuses, acted: bool) -> list[int]:
        """One taxi's steps under each way to split the waiting passengers."""
        waiting = [number for number, status in enumerate(statuses) if status == WAITING]
        aboard = frozenset(number for number, status in enumerate(statuses) if status == taxi + 1)
        is_this_taxi = [other == taxi for other in range(self.rules.taxis)]
        return [
            acted + self.tour(cell, frozenset(compress(waiting, fetched)), aboard)
            for fetched in product(is_this_taxi, repeat=len(waiting))
        ]

    def _tour(self, cell: Cell, to_fetch: frozenset[int], aboard: frozenset[int]) -> int:
        stops = [(self.rules.origins[p], to_fetch - {p}, aboard | {p}) for p in to_fetch]
        stops += [(self.rules.destinations[p], to_fetch, aboard - {p}) for p in aboard]
        return min((self.away[stop[0]][cell] + 1 + self.tour(*stop) for stop in stops), default=0)
