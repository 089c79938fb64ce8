"""Choosing each trial from what the earlier ones reached.

Trials are planned a generation at a time, and their outcomes are taken in order. So the search is
the same for a seed, however many workers play it, and whichever of them is quicker.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from random import Random

from ...actors.runtime.agent.agenda import NEVER
from .coverage import MadeMove, Signal
from .faults import Fault
from .tactics import Armoury, Tactic
from .trial import Recipe, TrialOutcome

_SMALLEST_GENERATION, _LARGEST_GENERATION = 4, 256
#: No way to a state is followed up that has more faults than this.
_MOST_FAULTS = 24
_MOST_STATES = 50_000


@dataclass(slots=True)
class Way:
    """The cheapest known way to a state."""

    seed: int
    faults: tuple[Fault, ...]
    step: int
    tactics: tuple[Tactic, ...]
    #: How many trials have reached the state, or set out from it.
    visits: int = 0


class Search:
    """What the trials so far have shown.

    Args:
        seed: Fixes the search, and is the first trial's seed.
        kinds: The kinds of fault allowed.
        last_step: The end of a trial, if the model or the hunt sets one that trials reach.
    """

    def __init__(self, seed: int, kinds: Sequence[str], last_step: int) -> None:
        self.trials = 0
        self.tried = Counter[str]()
        #: Whether a trial was stopped before the model's own end.
        self.was_cut = False
        self.moves: set[MadeMove] = set()
        self.tables: dict[str, str] = {}
        self.ways: dict[int, Way] = {}
        self._seed, self._rng = seed, Random(f"hunt {seed}")
        self._shuffles = "order" in kinds
        self._kinds = [kind for kind in kinds if kind != "order"]
        self._last_step = self._length = last_step
        self._counts = Counter[Signal]()
        self._trials_with = Counter[Signal]()

    def generation(self) -> list[Recipe]:
        """The next trials. The very first is the model as it is."""
        if not self.trials:
            return [Recipe(self._seed)]
        signals = {key: count / self._trials_with[key] for key, count in self._counts.items()}
        ways = [way for way in self.ways.values() if way.step < 0.8 * self._last_step]
        weights = list(accumulate(1 / way.visits**2 / (4 + len(way.faults)) for way in ways))
        recipes = []
        # Until the simple faults have had their turn, there is little that is worth following up.
        share = min(0.55, self.trials / 300) if ways and self._kinds and signals else 0
        for _ in range(min(max(self.trials // 4, _SMALLEST_GENERATION), _LARGEST_GENERATION)):
            if self._rng.random() < share:
                (way,) = self._rng.choices(ways, cum_weights=weights)
                recipes.append(self._follow_up(way, signals))
            else:
                recipes.append(self._fresh(signals))
        return recipes

    def take(self, recipe: Recipe, outcome: TrialOutcome) -> None:
        """Learn from a trial. They must come in the order in which they were planned."""
        if not self.trials and outcome.steps < self._last_step:
            # It ends when nobody has work, and faults may bring on timeouts that it has not shown.
            self._length = min(max(2 * outcome.steps, 100), self._last_step)
        self.trials += 1
        self.was_cut |= outcome.unfinished
        self.tried.update(fault.kind for fault in outcome.faults)
        self.moves |= outcome.moves
        self.tables |= outcome.tables
        self._counts.update(outcome.signals)
        self._trials_with.update(outcome.signals.keys())
        for state, step in outcome.states.items():
            known = self.ways.get(state)
            if known is None and len(self.ways) >= _MOST_STATES:
                continue
            faults = tuple(fault for fault in outcome.faults if fault.start <= step)
            if len(faults) <= _MOST_FAULTS and (
                known is None or (len(faults), step) < (len(known.faults), known.step)
            ):
                visits = known.visits if known else 0
                known = self.ways[state] = Way(recipe.seed, faults, step, recipe.tactics, visits)
            if known is not None:
                known.visits += 1

    def _fresh(self, signals: dict[Signal, float]) -> Recipe:
        rng = self._rng
        faults = (Fault("order"),) if self._shuffles and rng.random() < 0.5 else ()
        since = rng.randrange(self._length // 2 + 1) if rng.random() < 0.15 else 0
        tactics: list[Tactic] = []
        if self._kinds and signals:
            tactics = self._armoury.storm() if rng.random() < 0.6 else []
            if not tactics or rng.random() < 0.4:
                tactics += self._armoury.aimed(signals)
        return self._recipe(rng.randrange(1_000_000), faults, tactics, since)

    def _follow_up(self, way: Way, signals: dict[Signal, float]) -> Recipe:
        rng, armoury = self._rng, self._armoury
        way.visits += 1
        tactics: list[Tactic] = []
        while not tactics:
            tactics += way.tactics[:4] if rng.random() < 0.35 else ()
            tactics += armoury.at_once() if rng.random() < 0.5 else ()
            tactics += armoury.aimed(signals) if rng.random() < 0.3 else ()
            tactics += armoury.storm() if rng.random() < 0.2 else ()
        # The faults that are under way may end at once, which leaves the way there as it was.
        faults = tuple(
            fault._replace(end=way.step + 1)
            if fault.end > way.step + 1 and rng.random() < 0.3
            else fault
            for fault in way.faults
        )
        return self._recipe(way.seed, faults, tactics, way.step + (rng.random() < 0.6))

    @property
    def _armoury(self) -> Armoury:
        return Armoury(self._rng, self._kinds, max(self._length // 3, 1))

    def _recipe(
        self, seed: int, faults: tuple[Fault, ...], tactics: list[Tactic], since: int
    ) -> Recipe:
        rng = self._rng
        # What must come true in the end can be judged only in a trial whose faults stop early.
        until = since + 1 + rng.randrange(self._length // 2 + 1) if rng.random() < 0.25 else NEVER
        return Recipe(seed, faults, tuple(tactics), since, until, rng.getrandbits(32))
