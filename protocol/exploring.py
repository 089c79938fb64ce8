"""Checking a table before any agent exists, by trying everything that its two ends could do."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import indent
from typing import NamedTuple

from ..errors import BadInput
from .ends import CANCELLING, INITIATOR, PARTICIPANT, START, End, Ends

#: What can befall an exchange. Each is tried together with all those before it.
HAZARDS = {
    "crossing": "With only the table's own moves, which may cross",
    "cancel": "If the initiator may cancel",
    "late": "If deadlines pass and messages overtake each other",
    "lost": "If messages are lost",
}
#: The most messages that are on their way in one direction, and the most situations to try.
IN_FLIGHT, MOST_SITUATIONS = 2, 500_000

_ROLES = (INITIATOR, PARTICIPANT)


class Happening(NamedTuple):
    """One thing that happens at one end."""

    role: str
    #: "sends", "hears", "ignores" (what came late), "loses" (what it had sent) or "times out".
    act: str
    performative: str = ""


@dataclass(frozen=True)
class Flaw:
    """A way in which a conversation can go wrong.

    Attributes:
        kind: "disagree" if it ends differently for the two, or "wait" if one waits for ever.
        needs: The least that it takes: "crossing", "cancel", "late" or "lost".
        initiator: The state in which the initiator is left.
        participant: The state in which the participant is left.
        text: The same, in a sentence.
        exchange: The shortest exchange that leads there.
    """

    kind: str
    needs: str
    initiator: str
    participant: str
    text: str
    exchange: tuple[Happening, ...]

    def diagram(self) -> str:
        """The exchange as a Mermaid sequence diagram. An arrow stands where its message arrives."""
        lines = ["sequenceDiagram", "participant I as initiator", "participant P as participant"]
        for place, (role, act, performative) in enumerate(self.exchange):
            here, there = "IP" if role == INITIATOR else "PI"
            if act == "hears":
                lines.append(f"{there}->>{here}: {performative}")
            elif act == "ignores":
                lines.append(f"{there}-->>{here}: {performative} (late)")
            elif act == "loses":
                lines.append(f"{here}-x{there}: {performative} (lost)")
            elif act == "times out" or not _settled_at_once(self.exchange, place):
                lines.append(f"Note over {here}: {act} {performative}".rstrip())
        return "\n    ".join(lines)

    def __str__(self) -> str:
        lines = []
        for role, act, performative in self.exchange:
            arrow = ("-->", "<--")[role == PARTICIPANT] if act == "sends" else ""
            words = f"{performative} is lost" if act == "loses" else f"{act} {performative}".strip()
            cells = (words, arrow, "") if role == INITIATOR else ("", arrow, words)
            lines.append(f"  {cells[0]:<28}{cells[1]:<6}{cells[2]}".rstrip())
        return "\n".join([self.text, f"  {INITIATOR:<34}{PARTICIPANT}", *lines])


@dataclass(frozen=True)
class Exploration:
    """What `Protocol.explore` found. It is false if the table's own moves alone can go wrong.

    Attributes:
        protocol: The table's name.
        flaws: Each pair of states in which the ends can be stuck or at odds, the mildest first.
        situations: How many situations were tried.
    """

    protocol: str
    flaws: tuple[Flaw, ...]
    situations: int

    def __bool__(self) -> bool:
        return all(flaw.needs != "crossing" for flaw in self.flaws)

    def __str__(self) -> str:
        lines = [f"{self.protocol}: {self.situations:,} situations"]
        for hazard, heading in HAZARDS.items():
            flaws = [flaw for flaw in self.flaws if flaw.needs == hazard]
            lines += ["", f"{heading}: {len(flaws) or 'nothing'} to report"]
            # With a hazard there are many, and one exchange of each kind shows the way.
            drawn = [next(f for f in flaws if f.kind == kind) for kind in {f.kind for f in flaws}]
            told = (str(f) if f in drawn or hazard == "crossing" else f.text for f in flaws)
            lines += [indent(text, "  ") for text in told]
        return "\n".join(lines)


#: Each end, and the mail on its way to it: a performative, and whether it answers a cancel.
_Mail = tuple[tuple[str, bool], ...]
_Situation = tuple[tuple[End, End], tuple[_Mail, _Mail]]


def explore(table: Ends) -> Exploration:
    """Search breadth first, once for each hazard."""
    flaws: dict[tuple[str, str, str], Flaw] = {}
    start = ((table.end(INITIATOR, START), table.end(PARTICIPANT, START)), ((), ()))
    for level, hazard in enumerate(HAZARDS):
        paths: dict[_Situation, tuple[Happening, ...]] = {start: ()}
        waiting = deque[_Situation]([start])
        while waiting:
            situation = waiting.popleft()
            if found := _judge(situation):
                key = (found[0], situation[0][0].name, situation[0][1].name)
                flaws.setdefault(key, Flaw(key[0], hazard, *key[1:], found[1], paths[situation]))
            for events, after in _steps(situation, level):
                if after not in paths:
                    paths[after] = (*paths[situation], *events)
                    waiting.append(after)
            if len(paths) > MOST_SITUATIONS:
                raise BadInput(f"{table.name} has over {MOST_SITUATIONS:,} situations to explore")
    return Exploration(table.name, tuple(flaws.values()), len(paths))


def _steps(situation: _Situation, level: int) -> Iterator[tuple[list[Happening], _Situation]]:
    cancels, late, lossy = (level >= n for n in (1, 2, 3))
    ends, mail = situation
    for side, (role, end, inbox) in enumerate(zip(_ROLES, ends, mail, strict=True)):
        outbox = mail[1 - side]

        def then(end: End, inbox: _Mail, outbox: _Mail, side: int = side) -> _Situation:
            if side == 0:
                return (end, ends[1]), (inbox, outbox)
            return (ends[0], end), (outbox, inbox)

        may_cancel = cancels and "cancel" in end.sends and end.name != CANCELLING
        for verb in [*_own_moves(end), *["cancel"] * may_cancel] * (len(outbox) < IN_FLIGHT):
            answers = end.name == CANCELLING and role == PARTICIPANT
            moved = end.send(verb, answers_cancel=answers) or end
            yield [Happening(role, "sends", verb)], then(moved, inbox, (*outbox, (verb, answers)))
        for place, (verb, answers) in enumerate(inbox if late else inbox[:1]):
            rest = inbox[:place] + inbox[place + 1 :]
            moved, in_time = end.hear(verb, answers_cancel=answers)
            events, back = [Happening(role, "hears" if in_time else "ignores", verb)], outbox
            refusal = end.final and not answers and end.answer_to_late(verb)
            if refusal and (refusal, False) not in outbox:
                events, back = (
                    [*events, Happening(role, "sends", refusal)],
                    (*outbox, (refusal, False)),
                )
            yield events, then(moved, rest, back)
            if lossy:
                yield [Happening(_ROLES[1 - side], "loses", verb)], then(end, rest, outbox)
        if late and _waits(end) and not (end.interim or end.optional):
            yield [Happening(role, "times out")], then(end.time_out(), inbox, outbox)


def _own_moves(end: End) -> list[str]:
    """What it may send, besides what every open state allows."""
    rows = [move for move in end.table.moves if (move.state, move.role) == (end.name, end.role)]
    answers = ["inform", "failure"] if (end.name, end.role) == (CANCELLING, PARTICIPANT) else []
    return list(dict.fromkeys([*(move.performative for move in rows), *answers]))


def _waits(end: End) -> bool:
    return not (end.final or end.name == START or _own_moves(end))


def _judge(situation: _Situation) -> tuple[str, str] | None:
    """The kind of flaw that it is, and that in words, if nothing more is bound to happen."""
    (asker, asked), mail = situation
    if any(mail) or _own_moves(asker) or _own_moves(asked):
        return None
    where = f"the initiator {_stands(asker)}, and the participant {_stands(asked)}."
    if _waits(asker) or _waits(asked):
        return "wait", f"Stuck: {where}"
    if asker.name != asked.name and asked.name != START:
        return "disagree", f"At odds: {where}"
    return None


def _stands(end: End) -> str:
    if end.name == START:
        return "has heard nothing"
    if end is end.time_out():
        return "has timed out"
    return f"has ended as {end.name!r}" if end.final else f"waits for ever in {end.name!r}"


def _settled_at_once(exchange: tuple[Happening, ...], place: int) -> bool:
    """Whether the next event is the arrival or the loss of what this one sends."""
    sent, following = exchange[place], exchange[place + 1 : place + 2]
    return any(
        event.performative == sent.performative
        and event.act != "sends"
        and (event.role == sent.role) == (event.act == "loses")
        for event in following
    )
