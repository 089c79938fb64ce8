"""How a trial chooses its faults: whenever a signal comes, by some chance, strike there.

A trial has only a few tactics, each with one kind of fault. Faults of all kinds at once mostly
stop a system from getting anywhere, while the same blow at each new leader takes it far.
"""

from collections.abc import Mapping, Sequence
from math import exp, log
from random import Random
from typing import Any, NamedTuple

from ...protocol.message import Message
from .coverage import Signal
from .faults import ANYONE, Fault

#: Whose mail a fault is for. The subject is the agent at which the signal came.
_SCOPES = ("message", "message", "link", "from", "from", "to")


class Tactic(NamedTuple):
    """A rule for making faults."""

    #: None stands for any signal.
    signal: Signal | None
    chance: float
    kind: str
    scope: str
    #: About how long a fault lasts, and by how much it delays.
    length: int
    steps: int
    #: Whether it lets the subject's own mail leave first, and for how many steps it then waits.
    lets_go: bool
    wait: int
    #: The chance that it strikes another agent than the subject.
    stray: float

    def fault(
        self,
        rng: Random,
        time: tuple[int, int],
        subject: str,
        others: Sequence[str],
        message: Message[Any] | None,
    ) -> Fault:
        """A fault for a signal that came at this step and round, perhaps with a message."""
        start, round = time[0] + self.wait, 0 if self.wait else time[1] + self.lets_go
        length, steps = _about(rng, self.length), _about(rng, self.steps) if self.steps else 0
        if self.kind == "crash":
            victim = rng.choice(others) if others and rng.random() < self.stray else subject
            return Fault("crash", start + 1, 0, start + 1 + length, (victim,))
        peers = [name for name in message.receivers if name in others] if message else []
        peer = rng.choice(peers or others)
        if message and peers and self.scope == "message" and self.kind != "partition":
            link, verb = (subject, peer), message.performative
            return Fault(self.kind, *time, time[0] + 1, link, steps, message.id, verb)
        if rng.random() < self.stray:
            subject, peer = peer, subject
        if self.kind == "partition":
            rest = [name for name in others if name not in (subject, peer)]
            size = rng.randint(0, len(rest) // 2 + (len(rest) == 1)) * (self.scope == "link")
            return Fault(
                "partition", start, round, start + length, (subject, *rng.sample(rest, size))
            )
        links = {"from": (subject, ANYONE), "to": (ANYONE, subject)}
        link = links.get(self.scope, (subject, peer))
        return Fault(self.kind, start, round, start + length, link, steps)


def draw_tactics(
    rng: Random, kinds: Sequence[str], signals: Mapping[Signal, float], longest: int
) -> tuple[Tactic, ...]:
    """Some tactics for one trial.

    Args:
        rng: What to draw from.
        kinds: The kinds of fault allowed, less `order`.
        signals: How often each signal comes, in a trial in which it does.
        longest: The most steps that a fault should last.
    """
    tactics = []
    for _ in range(rng.choice((1, 1, 2, 2, 3, 4)) if kinds and signals else 0):
        # Every kind of signal is as likely as the next, so the rare ones get their share.
        signal = rng.choice(list(signals)) if rng.random() < 0.85 else None
        count = signals[signal] if signal else sum(signals.values())
        kind = rng.choice(kinds)
        waits = rng.random() < 0.2
        steps = round(_spread(rng, 1, longest)) if kind in ("delay", "duplication") else 0
        tactics.append(
            Tactic(
                signal,
                chance=min(_spread(rng, 1, 8) / count, rng.choice((0.6, 1.0))),
                kind=kind,
                scope=rng.choice(_SCOPES),
                length=round(_spread(rng, 1, longest)),
                steps=0 if kind == "duplication" and rng.random() < 0.3 else steps,
                lets_go=rng.random() < 0.3,
                wait=round(_spread(rng, 1, longest / 4 + 1)) if waits else 0,
                stray=rng.choice((0.0, 0.0, 0.5, 1.0)),
            )
        )
    return tuple(tactics)


def _spread(rng: Random, least: float, most: float) -> float:
    """A number of any order of size between two."""
    return exp(rng.uniform(log(least), log(max(least, most))))


def _about(rng: Random, steps: int) -> int:
    return rng.randint((steps + 1) // 2, steps + steps // 2)
