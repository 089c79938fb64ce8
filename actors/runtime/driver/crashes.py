"""When agents are down, from a run's network conditions."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from math import log, log1p
from random import Random

from ..agent.agenda import NEVER
from ..network import Condition, matches

#: The first step in which an agent is down, and the first in which it is up again.
Outage = tuple[int, int]


class Crashes:
    """Each agent's outages. Those by chance depend only on the seed, the rule and its name."""

    def __init__(self, conditions: Sequence[Condition], seed: int) -> None:
        self._listed = [crash for rule in conditions for crash in rule.crashes]
        self._chances = _rejoined(rule for rule in conditions if rule.crash)
        self._seed = seed
        #: For each agent and rule: its generator, and the outage that it drew last.
        self._draws: dict[tuple[str, int], tuple[Random, Outage]] = {}

    def __bool__(self) -> bool:
        return bool(self._listed or self._chances)

    def last_listed(self) -> int:
        """The last step in which a crash that is not by chance begins."""
        return max((crash.start for crash in self._listed), default=-1)

    def next_outage(self, name: str, step: int) -> Outage | None:
        """An agent's first outage that is not over by `step`. Those that overlap are one."""
        found: Outage | None = None
        while True:
            since = step if found is None else found[1]
            first = next(self._outages(name, since), None) if since != NEVER else None
            if first is None or (found is not None and first[0] >= found[1]):
                return found
            found = (max(first[0], step) if found is None else found[0], first[1])

    def _outages(self, name: str, step: int) -> Iterator[Outage]:
        listed = sorted(
            (crash.start, NEVER if crash.end is None else crash.end)
            for crash in self._listed
            if matches(name, crash.agent)
        )
        drawn = sorted(
            self._drawn(name, number, step)
            for number, rule in enumerate(self._chances)
            if rule.agents is None or any(matches(name, pattern) for pattern in rule.agents)
        )
        return (outage for outage in merge(listed, drawn) if outage[0] < NEVER and outage[1] > step)

    def _drawn(self, name: str, number: int, step: int) -> Outage:
        rule = self._chances[number]
        if (name, number) not in self._draws:
            rng = Random(f"{self._seed} {rule.stream} crash {name}")
            self._draws[name, number] = (rng, (rule.start - 1, rule.start - 1))
        rng, outage = self._draws[name, number]
        while outage[1] <= max(step, rule.start - 1):
            wait = 0 if rule.crash == 1 else log(1 - rng.random()) / log1p(-rule.crash)
            start = outage[1] + 1 + int(min(wait, NEVER))
            over = start >= (NEVER if rule.end is None else rule.end)
            outage = (NEVER, NEVER) if over else (start, start + rng.randint(*rule.downtime))
        self._draws[name, number] = (rng, outage)
        return outage


def _rejoined(rules: Iterable[Condition]) -> list[Condition]:
    """Make one again of a rule that branching has cut in two, so that its draws go on."""
    whole: list[Condition] = []
    for rule in sorted(rules, key=lambda rule: rule.start):
        alike = (rule.start, rule.stream, rule.crash, rule.downtime, rule.agents)
        for place, each in enumerate(whole):
            if (each.end, each.stream, each.crash, each.downtime, each.agents) == alike:
                whole[place] = each.model_copy(update={"end": rule.end})
                break
        else:
            whole.append(rule)
    return whole
