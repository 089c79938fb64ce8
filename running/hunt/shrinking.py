"""Making a failure small: first the fewest faults, then the fewest steps, then the mildest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from .faults import ANYONE, Fault
from .trial import Subject, TrialOutcome

Faults = list[Fault]

#: After so many trials, or so many steps in all, it only makes sure that no fault can be removed.
_MOST_TRIALS, _MOST_STEPS = 1500, 150_000
_OTHER_SEEDS = 8


class Shrinker:
    """Keeps the smallest trial so far that fails in the same way.

    Args:
        subject: The model.
        seed: The failed trial's seed.
        found: Its outcome.
        tick: Is called after each trial.
    """

    def __init__(
        self,
        subject: Subject,
        seed: int,
        found: TrialOutcome,
        tick: Callable[[TrialOutcome], object],
    ) -> None:
        self.seed, self.best = seed, found
        self._subject, self._tick = subject, tick
        self._tried: set[tuple[int, tuple[Fault, ...]]] = set()
        self._steps = 0

    def reduce(self) -> None:
        """Do the quick part: remove faults, and merge them."""
        self._try([fault for fault in self.best.faults if fault.start <= self.best.steps])
        self._remove()
        self._improve(_merged)

    def shrink(self) -> None:
        """Go on until nothing helps. No single fault can then be removed."""
        before = None
        while before is not self.best and not self._is_spent:
            before = self.best
            self._remove()
            for seed in range(_OTHER_SEEDS) if len(self.best.faults) <= 3 else ():
                self._try(self.best.faults, seed)
            for variants in (_merged, _shorter, _earlier, _simpler, _closed_up, _without_two):
                self._improve(variants)
        self._remove()

    @property
    def _is_spent(self) -> bool:
        return len(self._tried) > _MOST_TRIALS or self._steps > _MOST_STEPS

    def _improve(self, variants: Callable[[Faults], Iterator[Faults]]) -> None:
        while any(self._try(faults) for faults in variants(self.best.faults) if not self._is_spent):
            self._remove()

    def _remove(self) -> None:
        before = None
        while before is not self.best:
            before = self.best
            for size in _halves(len(before.faults)):
                for first in reversed(range(0, len(self.best.faults), size)):
                    self._try(self.best.faults[:first] + self.best.faults[first + size :])

    @property
    def size(self) -> tuple[int, ...]:
        """The less, the better."""
        return _size(self.best)

    def _try(self, faults: Faults, seed: int | None = None) -> bool:
        key = (seed := self.seed if seed is None else seed, tuple(faults))
        if key in self._tried:
            return False
        self._tried.add(key)
        subject = self._subject
        if len(faults) == len(self.best.faults):  # then a later failure would be no better
            subject = subject.up_to(self.best.steps + 1)
        outcome = subject.repeat(seed, faults)
        self._steps += outcome.played
        is_better = outcome.identity == self.best.identity and _size(outcome) < _size(self.best)
        if is_better:
            self.seed, self.best = seed, outcome
        self._tick(self.best)
        return is_better


def _size(outcome: TrialOutcome) -> tuple[int, ...]:
    faults = outcome.faults
    return (
        len(faults),
        outcome.steps,
        sum(fault.id is not None for fault in faults),
        sum(fault.end - fault.start + fault.steps + len(fault.agents) for fault in faults),
        sum(fault.start + bool(fault.round) for fault in faults),
    )


def _halves(number: int) -> Iterator[int]:
    """That number, half of it, and so on down to 1."""
    while number > 0:
        yield number
        number //= 2


def _merged(faults: Faults) -> Iterator[Faults]:
    """The same with one wider fault in place of several of a kind: all, an agent's, or two."""
    mail = [fault for fault in faults if fault.kind in ("loss", "delay", "duplication")]
    groups: defaultdict[object, Faults] = defaultdict(list)
    for fault in mail:
        for key in (None, fault.start, *enumerate(fault.agents)):
            groups[fault.kind, key].append(fault)
    pairs = [[a, b] for a, b in combinations(mail, 2) if a.kind == b.kind and b.start - a.end < 4]
    for group in (*sorted(groups.values(), key=len, reverse=True), *pairs):
        if len(group) < 2:
            continue
        first = min(group, key=lambda fault: (fault.start, fault.round))
        ends = zip(*(fault.agents for fault in group), strict=True)
        is_one_verb = all(fault.performative == first.performative for fault in group)
        wide = first._replace(
            end=max(fault.end for fault in group),
            agents=tuple(names[0] if len({*names}) == 1 else ANYONE for names in ends),
            id=None,
            performative=first.performative if is_one_verb else None,
        )
        for steps in sorted({fault.steps for fault in group}):
            others = (fault for fault in faults if fault is first or fault not in group)
            yield [wide._replace(steps=steps) if fault is first else fault for fault in others]


def _closed_up(faults: Faults) -> Iterator[Faults]:
    """The same without a fault that only held things up, and so with the later ones earlier."""
    for gone in faults:
        for cut in range(1, min(gone.end + gone.steps, 6) + 1):
            moved = [_moved(fault, gone.start, cut) for fault in faults if fault is not gone]
            if all(fault.start >= 0 for fault in moved):
                yield moved


def _without_two(faults: Faults) -> Iterator[Faults]:
    for pair in combinations(range(len(faults)), 2):
        yield [fault for place, fault in enumerate(faults) if place not in pair]


def _each(faults: Faults, variants: Callable[[Fault], Sequence[Fault]]) -> Iterator[Faults]:
    for place, fault in enumerate(faults):
        for other in variants(fault) if fault.kind != "order" else ():
            yield [*faults[:place], other, *faults[place + 1 :]]


def _shorter(faults: Faults) -> Iterator[Faults]:
    def variants(fault: Fault) -> list[Fault]:
        spare = fault.steps - (fault.kind == "delay")
        cuts = list(_halves(fault.end - fault.start - 1))
        return [
            *(fault._replace(end=fault.end - cut) for cut in cuts),
            *(fault._replace(start=fault.start + cut, round=0) for cut in cuts),
            *(fault._replace(steps=fault.steps - cut) for cut in _halves(spare)),
        ]

    return _each(faults, variants)


def _earlier(faults: Faults) -> Iterator[Faults]:
    """The same with steps taken out before one fault, and with one fault alone moved."""
    starts = sorted({fault.start for fault in faults})
    for before, start in zip([0, *starts], starts, strict=False):
        gap = start - before
        # A model's timers have periods, so the few cuts next to the largest are tried as well.
        for cut in dict.fromkeys([*range(gap, max(gap - 8, 0), -1), *_halves(gap)]):
            yield [_moved(fault, start, cut) for fault in faults]

    def variants(fault: Fault) -> list[Fault]:
        if fault.id is None:
            return [_moved(fault, 0, cut) for cut in _halves(fault.start)]
        sender, _, count = fault.id.rpartition(":")
        return [
            fault._replace(id=f"{sender}:{int(count) - cut}") for cut in _halves(int(count) - 1)
        ]

    yield from _each(faults, variants)


def _moved(fault: Fault, since: int, cut: int) -> Fault:
    if fault.id is not None or fault.kind == "order":
        return fault
    start = fault.start - cut if fault.start >= since else fault.start
    end = fault.end - cut if fault.end > since else fault.end
    return fault._replace(start=start, end=max(end, start + 1))


def _simpler(faults: Faults) -> Iterator[Faults]:
    def variants(fault: Fault) -> list[Fault]:
        if fault.id is not None:
            # A message's id changes with all that went before, so it keeps other faults in place.
            return [fault._replace(id=None)]
        simpler = [fault._replace(round=0)] if fault.round else []
        if fault.kind == "partition":
            side = fault.agents
            simpler += [fault._replace(agents=side[:-cut]) for cut in _halves(len(side) - 1)]
        return simpler

    return _each(faults, variants)
