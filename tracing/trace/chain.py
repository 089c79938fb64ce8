"""A chain of causes, as data and in words."""

from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

from .wording import befell, names, one_line, parsed, reasons, said, sentence

_ANSWERS_SHOWN = 10
_CONTENT_WIDTH = 200


@dataclass
class RecordedDecision:
    """What an agent recorded with `decided`."""

    agent: str
    step: int
    kind: str
    reasons: Any


@dataclass
class RecordedChange:
    """A new value of an agent's watched attribute."""

    agent: str
    step: int
    attribute: str
    value: Any

    def __str__(self) -> str:
        return one_line(f"{self.agent}.{self.attribute} = {self.value!r}", _CONTENT_WIDTH)


@dataclass
class Link:
    """A message, a timer or an outside call in a chain of causes."""

    id: str
    #: "message", "timer" or an outside "call"; or "start" for the value that an agent began with.
    kind: str
    step: int
    #: The sender, or the timer's owner.
    agent: str
    #: A message's performative, the name of a timer's callback, or a call's function.
    what: str
    #: A message's rows. On the way to the last link, only those for the agent that acted on it.
    rows: list[dict[str, Any]] = field(default_factory=list)
    #: Those that were made while it was being handled.
    decisions: list[RecordedDecision] = field(default_factory=list)
    #: True where the world opens a step. It records no cause, so the link before is a guess.
    inferred: bool = False
    #: What handling it changed in watched state.
    changes: list[RecordedChange] = field(default_factory=list)

    #: For a call, its row of the table `calls`.
    call: dict[str, Any] | None = None

    def __str__(self) -> str:
        if call := self.call:
            asked = one_line(call["arguments"][1:-1], _CONTENT_WIDTH)
            came = f"fails with {call['error']}" if call["error"] else f"gives {call['result']}"
            return one_line(
                f"{self.agent}: call {self.what}({asked}) {one_line(came, _CONTENT_WIDTH)}"
            )
        if self.kind != "message":
            note = " (its news may follow from the action above)" if self.inferred else ""
            return one_line(f"{self.agent}: {self.what}{note}")
        first = self.rows[0]
        if len(self.rows) == 1:
            return sentence(first, _CONTENT_WIDTH)
        to = [
            row["receiver"] + (f" [{fate}]" if (fate := befell(row)) else "") for row in self.rows
        ]
        words = f"{self.agent} -> {names(to)}: {self.what} {said(first, _CONTENT_WIDTH)}"
        return one_line(words.rstrip())


@dataclass
class Chain:
    """Why a message was sent. `str()` tells it."""

    #: The earliest cause first, and the message that was asked about last.
    links: list[Link]
    #: The cause of the first link, if the chain goes back further than was asked.
    earlier: str | None
    #: If the message is an initiator's next move: the answers that it had had since its last.
    answers: list[dict[str, Any]]

    @property
    def decisions(self) -> list[RecordedDecision]:
        """All the decisions on the way, in order."""
        return [decision for link in self.links for decision in link.decisions]

    def as_data(self) -> dict[str, Any]:
        """Plain data, with contents parsed."""
        data = asdict(self)
        for row in (*data["answers"], *(row for link in data["links"] for row in link["rows"])):
            row["content"] = parsed(row["content"])
        return data

    def __str__(self) -> str:
        heads = [(f"step {link.step}", one_line(link.id)) for link in self.links]
        widths = [max(map(len, column)) for column in zip(*heads, strict=True)]
        repeats = self._repeats()
        margin = " " * (sum(widths) + 6)
        lines = [one_line(f"(earlier causes lead up to {self.earlier})")] if self.earlier else []
        for place, (link, head) in enumerate(zip(self.links, heads, strict=True)):
            if passed := repeats.get(place):
                if place == passed[0]:
                    lines.append(margin + f"({len(passed):,} more of the same timer)")
                continue
            if link is self.links[-1] and len(self.answers) > 1:
                lines += [margin + line for line in self._weighed()]
            lines.append("  ".join([*map(str.ljust, head, widths), str(link)]))
            lines += [
                margin + one_line(f"{made.agent} decided {made.kind}: {reasons(made.reasons)}")
                for made in link.decisions
            ]
            lines += [margin + str(change) for change in link.changes]
        return "\n".join(lines)

    def _repeats(self) -> dict[int, list[int]]:
        """The places inside each long row of one agent's like timers, which make one line."""
        found: dict[int, list[int]] = {}
        alike = groupby(enumerate(self.links), lambda at: (at[1].kind, at[1].agent, at[1].what))
        for (kind, *_), row in alike:
            inner = [place for place, _ in row][1:-1]
            if kind == "timer" and len(inner) > 1:
                found |= dict.fromkeys(inner, inner)
        return found

    def _weighed(self) -> list[str]:
        lines = [one_line(f"{self.links[-1].agent} had {len(self.answers):,} answers by then:")]
        for row in self.answers[:_ANSWERS_SHOWN]:
            lines.append(f"  {one_line(row['id'])}  {sentence(row, _CONTENT_WIDTH)}")
        if len(self.answers) > _ANSWERS_SHOWN:
            lines.append(f"  and {len(self.answers) - _ANSWERS_SHOWN:,} more")
        return lines
