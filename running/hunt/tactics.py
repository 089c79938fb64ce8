"""How a trial chooses its faults: whenever a signal comes, by some chance, strike there.

A trial has only a few tactics, and they differ from trial to trial. Some bugs need the same blow at
each new leader and otherwise peace, and others need a storm in which all mail is out of step.
"""

from collections.abc import Mapping, Sequence
from math import exp, log
from random import Random
from typing import NamedTuple

from .coverage import Signal
from .faults import ANYONE, Fault

#: Whose mail a blow is for. The subject is the agent at which the signal came.
_SCOPES = ("message", "broadcast", "link", "from", "to")
_LARGEST_GROUP = 5
#: Stand for any signal, for each message to each receiver, and for the tactics' beginning.
ANY, MAIL, NOW = ("", "any"), ("", "mail"), ("", "now")
#: The share of storms that have each kind of fault, and the range of its chance for one message.
_STORMS = {
    "crash": (0.4, 0.03, 0.2),
    "partition": (0.15, 0.02, 0.1),
    "loss": (0.6, 0.05, 0.5),
    "delay": (0.7, 0.3, 0.9),
    "duplication": (0.35, 0.1, 0.6),
}


class Moment(NamedTuple):
    """A signal's time and place."""

    step: int
    round: int
    subject: str
    #: The other agents, and every agent's class.
    others: Sequence[str]
    classes: Mapping[str, object]
    #: The steps since the subject last gave this signal, or 0.
    period: int
    #: If it is a message: a receiver, the performative, and the id if only that tells it apart.
    receiver: str | None = None
    performative: str | None = None
    id: str | None = None


class Blow(NamedTuple):
    """A way to make a fault."""

    kind: str
    scope: str
    #: About how long the fault lasts, and by how much it delays.
    length: int
    steps: int
    #: Whether it delays by the signal's period, so that old mail meets the next exchange.
    rhythmic: bool = False
    #: Whether it lets the subject's own mail leave first, and for how many steps it then waits.
    lets_go: bool = False
    wait: int = 0
    #: The chance that it strikes the receiver, or any other agent, and not the subject.
    stray: float = 0.0

    def faults(self, rng: Random, at: Moment) -> list[Fault]:
        """The faults for one signal. Only crashes can be more than one."""
        kind, subject = self.kind, at.subject
        steps = (self.rhythmic and at.period) or _about(rng, self.steps) if self.steps else 0
        is_for_mail = kind not in ("crash", "partition")
        if is_for_mail and at.receiver and self.scope in ("message", "broadcast"):
            link = (subject, at.receiver if self.scope == "message" else ANYONE)
            return [Fault(kind, *at[:2], at.step + 1, link, steps, at.id, at.performative)]
        peer = at.receiver or rng.choice(at.others or [subject])
        if rng.random() < self.stray:
            subject, peer = peer, subject
        start, round = at.step + self.wait, 0 if self.wait else at.round + self.lets_go
        end = start + _about(rng, self.length)
        if is_for_mail:
            links = {"from": (subject, ANYONE), "to": (ANYONE, subject), "all": (ANYONE, ANYONE)}
            return [Fault(kind, start, round, end, links.get(self.scope, (subject, peer)), steps)]
        rest = [name for name in (at.subject, *at.others) if name not in (subject, peer)]
        if kind == "partition":
            size = rng.randint(0, (len(rest) + 1) // 2) if self.scope in ("link", "to") else 0
            return [Fault(kind, start, round, end, (subject, *rng.sample(rest, size)))]
        victims = [subject]
        if self.scope in ("broadcast", "to"):  # a power cut, in which a quorum can forget
            alike = [n for n in {peer: 0, **dict.fromkeys(rest)} if n != subject]
            alike = [name for name in alike if at.classes[name] == at.classes[subject]]
            victims += rng.sample(alike, min(len(alike), rng.randint(1, _LARGEST_GROUP - 1)))
        return [Fault(kind, start + 1, 0, end + 1, (victim,)) for victim in victims]


class Tactic(NamedTuple):
    """When to strike, and how. It does so `most` times."""

    signal: Signal
    chance: float
    most: int
    blows: tuple[Blow, ...]


class Armoury:
    """Draws tactics.

    Args:
        rng: What to draw from.
        kinds: The kinds of fault allowed, less `order`. There must be one.
        longest: The most steps that a fault should last.
    """

    def __init__(self, rng: Random, kinds: Sequence[str], longest: int) -> None:
        self._rng, self._kinds, self._longest = rng, kinds, longest

    def aimed(self, signals: Mapping[Signal, float]) -> list[Tactic]:
        """A few tactics, each for one signal. `signals` says how often each comes in a trial."""
        rng, tactics = self._rng, []
        for _ in range(rng.choice((1, 1, 2, 2, 3))):
            # Every kind of signal is as likely as the next, so the rare ones get their share.
            signal = rng.choice(list(signals))
            chance = max(_spread(rng, 1, 8) / signals[signal], rng.choice((0, 0.3, 0.6)))
            most = rng.choice((1, 2, 4, 8))
            tactics.append(Tactic(signal, min(chance, rng.choice((0.7, 1))), most, self._blows()))
        return tactics

    def at_once(self) -> list[Tactic]:
        """A blow or two straight away, or at the next few signals, whatever they are."""
        rng = self._rng
        return [
            Tactic(NOW, 1, 1, self._blows())
            if rng.random() < 0.4
            else Tactic(ANY, _spread(rng, 0.1, 0.5), 1, self._blows())
            for _ in range(rng.choice((1, 2, 3)))
        ]

    def storm(self) -> list[Tactic]:
        """Small faults for a share of all the mail, short crashes, or a slow network."""
        rng, tactics = self._rng, []
        # In the wildest, every kind comes at once and for long.
        is_wild = rng.random() < 0.4
        most = 100 if is_wild else rng.choice((8, 16, 48))
        for kind in self._kinds:
            usual, least, highest = _STORMS[kind]
            if rng.random() < usual + 0.5 * is_wild:
                is_late = kind in ("delay", "duplication")
                steps = round(_spread(rng, 1.4, self._longest / 4)) if is_late else 0
                blow = Blow(kind, "message", rng.randint(1, 2), steps, stray=0.5)
                chance = rng.uniform(least, highest) / (3 if is_wild and kind != "delay" else 1)
                tactics.append(Tactic(MAIL, chance, most, (blow,)))
        if "delay" in self._kinds and rng.random() < 0.2:
            # Exchanges that would each be over within a step can then overlap.
            tactics.append(Tactic(ANY, 1, 1, (Blow("delay", "all", self._longest, 1),)))
        return tactics

    def _blows(self) -> tuple[Blow, ...]:
        return tuple(self._blow() for _ in range(self._rng.choice((1, 1, 2))))

    def _blow(self) -> Blow:
        rng, longest = self._rng, self._longest
        kind = rng.choice(self._kinds)
        is_late = kind == "delay" or (kind == "duplication" and rng.random() < 0.7)
        return Blow(
            kind,
            scope=rng.choice(_SCOPES),
            # An agent that is back at once has forgotten as much, and missed less.
            length=1 if kind == "crash" and rng.random() < 0.4 else round(_spread(rng, 1, longest)),
            steps=round(_spread(rng, 1, longest)) if is_late else 0,
            rhythmic=rng.random() < 0.3,
            lets_go=rng.random() < 0.25,
            wait=round(_spread(rng, 1, longest / 4 + 1)) if rng.random() < 0.15 else 0,
            stray=rng.choice((0.0, 0.0, 0.5, 1.0)),
        )


def _spread(rng: Random, least: float, most: float) -> float:
    """A number of any order of size between two."""
    return exp(rng.uniform(log(least), log(max(least, most))))


def _about(rng: Random, steps: int) -> int:
    return rng.randint((steps + 1) // 2, steps + steps // 2)
