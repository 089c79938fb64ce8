"""Protocols as state tables. One table serves the live check, saved traces and diagrams."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from ..errors import BadInput, unknown
from .ends import BROKEN_OFF, INITIATOR, PARTICIPANT, START, Ends, Move
from .exploring import Exploration, explore
from .performatives import PERFORMATIVES, plain_text

#: The latest table of each name that this program has made.
DEFINED: dict[str, "Protocol"] = {}

#: What FIPA's text form can hold as a performative.
_WORD = re.compile(r"[a-z][a-z0-9_-]*")


class Protocol(Ends):
    """The legal moves between an initiator and each participant.

    A state with no move out ends the conversation. Every open state also allows `not-understood`
    from either end, and `cancel` from the initiator, which `inform` confirms and `failure` refuses.

    Args:
        name: The name under which the run folder stores the table.
        moves: Rows of (state, role, performative, next state). The role is "initiator" or
            "participant", and the initiator moves first, from the state "start".
        interim: States that meet a deadline but are not yet the answer, as after `agree`.
        optional: States in which no answer is due, so that a deadline leaves the conversation open.
        late: For a participant's performative, what the initiator sends back if it comes too late.
        performatives: Performatives of the table's own, such as "request-vote", besides FIPA's.

    Raises:
        BadInput: If a row is malformed, or names an unknown role, state or performative.
    """

    def __init__(
        self,
        name: str,
        moves: Iterable[tuple[str, str, str, str]],
        *,
        interim: Iterable[str] = (),
        optional: Iterable[str] = (),
        late: Mapping[str, str] | None = None,
        performatives: Iterable[str] = (),
    ) -> None:
        self.name = plain_text(name)
        self.moves = tuple(map(self._move, moves))
        self.interim, self.performatives = _words(interim), _words(performatives)
        self.optional = _words(optional)
        self.late = {plain_text(said): plain_text(back) for said, back in (late or {}).items()}
        self._check()
        super().__init__(self.name, self.moves, self.interim, self.optional, self.late)
        fields = ["name", "moves", "interim", "late"] + [
            field for field in ("optional", "performatives") if getattr(self, field)
        ]
        #: The whole table as JSON, which is how it reaches other hosts and the run folder.
        self.definition = json.dumps({field: getattr(self, field) for field in fields})
        DEFINED[self.name] = self

    def diagram(self) -> str:
        """The table as a Mermaid state diagram, without the moves that all tables share."""
        lines, nodes = ["stateDiagram-v2"], {START: "[*]"}
        for number, name in enumerate(dict.fromkeys(move.then for move in self.moves)):
            # Under a number, since a name may be one of Mermaid's own words or hold its signs.
            nodes[name] = f"s{number}"
            label = "".join(c if c.isalnum() or c in " -" else f"#{ord(c)};" for c in name)
            lines.append(f'state "{label}" as s{number}')
        for state, role, performative, then in self.moves:
            lines.append(f"{nodes[state]} --> {nodes[then]}: {role[0].upper()} {performative}")
        lines += [f"{nodes[name]} --> [*]" for name in nodes if self.end(INITIATOR, name).final]
        return "\n    ".join(lines)

    def explore(self) -> Exploration:
        """Try everything that the two ends could do, with messages crossing, late or lost.

        Returns:
            Where the ends can disagree or wait for ever, each with the shortest exchange.
        """
        return explore(self)

    def _move(self, row: Any) -> Move:
        if not (isinstance(row, tuple | list) and [isinstance(p, str) for p in row] == [True] * 4):
            raise self._refusal(f"{row!r:.80} is not a row of (state, role, performative, state)")
        return Move(*map(plain_text, row))

    def _refusal(self, problem: str) -> BadInput:
        return BadInput(f"protocol {self.name!r}: {problem}")

    def _check(self) -> None:
        refuse = self._refusal
        if not (isinstance(self.name, str) and self.name):
            raise refuse("its name must be text")
        for word in self.performatives:
            if not (isinstance(word, str) and _WORD.fullmatch(word)):
                raise refuse(f"a performative is one lower-case word, as in request-vote: {word!r}")
        allowed = sorted({*PERFORMATIVES, *self.performatives})
        for said in (*(move.performative for move in self.moves), *self.late, *self.late.values()):
            if said not in allowed:
                advice = f"(if it is your own, declare it with performatives=[{said!r}])"
                raise refuse(f"{unknown('performative', said, allowed)} {advice}")
        reached = dict.fromkeys([START, *(move.then for move in self.moves)])
        for kind, used, known in (
            ("role", [move.role for move in self.moves], (INITIATOR, PARTICIPANT)),
            (
                "state",
                [*(move.state for move in self.moves), *self.interim, *self.optional],
                reached,
            ),
        ):
            for name in used:
                if name not in known:
                    raise refuse(unknown(kind, name, known))
        if {move.role for move in self.moves if move.state == START} != {INITIATOR}:
            raise refuse("the initiator, and only the initiator, must have a move from 'start'")
        if len({move[:3] for move in self.moves}) < len(self.moves):
            raise refuse("two rows have the same state, role and performative")
        for move in self.moves:
            if move.then == START:
                raise refuse("no move may lead back to 'start'; give that state another name")
            if move.state in BROKEN_OFF:
                raise refuse(f"{move.state!r} ends every protocol; give that state another name")

    def __reduce__(self) -> tuple[Any, ...]:
        return from_definition, (self.definition,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Protocol) and other.definition == self.definition

    def __hash__(self) -> int:
        return hash(self.definition)

    def __repr__(self) -> str:
        return f"<Protocol {self.name}>"


@cache
def from_definition(definition: str) -> Protocol:
    """The table that `Protocol.definition` describes. It takes no other's place in `DEFINED`."""
    fields = json.loads(definition)
    earlier = DEFINED.get(fields["name"])
    table = Protocol(**fields)
    DEFINED[table.name] = earlier or table
    return table


def known_performatives() -> list[str]:
    """FIPA's performatives, and those that this program's tables have declared."""
    return sorted(PERFORMATIVES.union(*(table.performatives for table in DEFINED.values())))


def _words(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(plain_text, [words] if isinstance(words, str) else words))
