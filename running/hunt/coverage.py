"""What a trial has reached: the signals at which faults are aimed, states, and protocol moves.

Terms, counters and logs grow without end, so that every state would be new. A state is therefore
known only by how the agents compare: who is ahead, and whose containers contradict each other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple
from zlib import crc32

from ...protocol.ends import INITIATOR, PARTICIPANT, START, End
from ...protocol.message import Message

#: A kind of event: an attribute and how it changed, or a performative and its content's class.
Signal = tuple[str, str]
#: A table's name, a state, a role and a performative.
MadeMove = tuple[str, str, str, str]

#: A state is made of the first so many agents, and so many items of each container.
_MOST_AGENTS, _MOST_ITEMS = 10, 40
#: An attribute that takes more words than this holds names or text, and not states.
_MOST_WORDS = 8


class Outline(NamedTuple):
    """What matters of a watched value: a word such as a role, or a size and perhaps items."""

    word: str = ""
    size: float = 0
    items: Mapping[str, str] = {}


class Coverage:
    """Follows one trial."""

    def __init__(self) -> None:
        self.signals = Counter[Signal]()
        #: Each state reached, and the step in which it first was.
        self.states: dict[int, int] = {}
        self._outlines: defaultdict[str, dict[str, Outline]] = defaultdict(dict)
        self._words: defaultdict[str, set[str]] = defaultdict(set)
        self._compared: dict[str, dict[str, tuple[Any, ...]]] = {}
        self._followed: dict[str, None] = {}
        self._stale: set[str] = set()
        #: Who have been restarted in this step.
        self._fresh: set[str] = set()
        self._last: dict[str, Signal] = {}
        self._pairs: set[tuple[Signal | None, Signal]] = set()

    def changed(self, step: int, name: str, attribute: str, value: Any) -> Signal | None:
        """Note a change of watched state. A first value is no signal."""
        outlines = self._outlines[attribute]
        before, outlines[name] = outlines.get(name), self._outline(attribute, value)
        if len(self._followed) < _MOST_AGENTS:
            self._followed[name] = None
        if name in self._followed:
            self._stale.add(attribute)
        if name not in self._fresh and name in self._outlines[""]:
            del self._outlines[""][name]
            self._stale.add("")
        if before is None:
            return None
        return self._note(step, name, (attribute, _trend(before, outlines[name])))

    def sent(self, message: Message[Any]) -> Signal:
        """Note a message."""
        signal = (message.performative, type(message.content).__name__)
        return self._note(message.step, message.sender, signal)

    def restarted(self, step: int, name: str) -> Signal:
        """Note that an agent is back. It may have forgotten more than its watched state shows."""
        self._outlines[""][name] = Outline("restarted")
        self._stale.add("")
        self._fresh.add(name)
        return self._note(step, name, ("", "restart"))

    def end_step(self, step: int) -> None:
        """Note the state that a step has left."""
        self._fresh.clear()
        if not self._stale:
            return
        for attribute in self._stale:
            outlines = self._outlines[attribute]
            followed = {name: outlines[name] for name in self._followed if name in outlines}
            self._compared[attribute] = _compared(followed)
        self._stale.clear()
        columns = [self._compared[attribute] for attribute in sorted(self._compared)]
        columns = list(filter(None, columns))
        rows = sorted([column.get(name, ()) for column in columns] for name in self._followed)
        self._reach(rows, step)

    def _note(self, step: int, name: str, signal: Signal) -> Signal:
        self.signals[signal] += 1
        pair = (self._last.get(name), signal)
        self._last[name] = signal
        if pair not in self._pairs:
            self._pairs.add(pair)
            self._reach(pair, step)
        return signal

    def _reach(self, state: object, step: int) -> None:
        self.states.setdefault(crc32(ascii(state).encode()), step)

    def _outline(self, attribute: str, value: Any) -> Outline:
        if value is None or isinstance(value, str | bool | Enum):
            return Outline(self._word(attribute, value))
        if isinstance(value, int | float | Real):
            return Outline(size=value if value == value else 0)  # type: ignore[arg-type]
        items: Iterable[tuple[Any, Any]]
        if isinstance(value, dict):
            items = reversed(value.items())
        elif isinstance(value, list | tuple):
            items = zip(range(len(value), 0, -1), reversed(value), strict=True)
        else:
            return Outline(size=len(value)) if isinstance(value, frozenset) else Outline("set")
        told = {
            repr(key): self._word(attribute, item) if isinstance(item, str) else f"={item!r:.80}"
            for key, item in islice(items, _MOST_ITEMS)
        }
        return Outline("", len(value), told)

    def _word(self, attribute: str, value: Any) -> str:
        words, word = self._words[attribute], str(value)
        if len(words) < _MOST_WORDS:
            words.add(word)
        return word if word in words else "other"


def _trend(before: Outline, after: Outline) -> str:
    if after.word:
        return after.word
    if after.size < before.size:
        return "falls"
    for key, item in after.items.items():
        if before.items.get(key) != item and not item.startswith("="):
            return item
    return "rises" if after.size > before.size else "changes"


def _compared(outlines: Mapping[str, Outline]) -> dict[str, tuple[Any, ...]]:
    """For each agent: its word, its place by size, and how many others its items contradict."""
    sizes = sorted({outline.size for outline in outlines.values()})
    holders = [outline.items for outline in outlines.values() if outline.items]
    return {
        name: (
            word,
            sizes.index(size) + (sizes[0] != 0),
            sum(_contradict(items, other) for other in holders) if items else 0,
        )
        for name, (word, size, items) in outlines.items()
    }


def _contradict(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    return one != other and any(other.get(key, item) != item for key, item in one.items())


class Moves:
    """The moves of each protocol that a trial's agents make."""

    def __init__(self) -> None:
        self.made: set[MadeMove] = set()
        #: The definition of each table that was used, by its name.
        self.tables: dict[str, str] = {}
        self._ends: dict[tuple[str, str, str], End] = {}
        self._arrived: list[Message[Any]] = []

    def see(self, mail: Sequence[Message[Any]], arriving: Sequence[Message[Any]]) -> None:
        """Take what has been sent in a round, and what is about to be delivered."""
        replies: defaultdict[tuple[str | None, str], list[Message[Any]]] = defaultdict(list)
        for message in mail:
            if message.protocol is not None and not message.delay:
                replies[message.cause, message.sender].append(message)
        # A reply was made before its sender heard the rest of that round's mail.
        for heard in self._arrived:
            for name in heard.receivers:
                key = (heard.conversation, name, heard.sender)
                self._ends[key] = self._end(key, heard).hear(heard.performative)[0]
                self._send(replies.pop((heard.id, name), ()))
        for rest in replies.values():
            self._send(rest)
        self._arrived = [message for message in arriving if message.protocol is not None]

    def _send(self, mail: Iterable[Message[Any]]) -> None:
        for message in mail:
            for name in message.receivers:
                key = (message.conversation, message.sender, name)
                end = self._end(key, message)
                if message.performative in end.sends:
                    self.made.add((end.table.name, end.name, end.role, message.performative))
                    self._ends[key] = end.sends[message.performative]

    def _end(self, key: tuple[str, str, str], message: Message[Any]) -> End:
        if key in self._ends:
            return self._ends[key]
        table = message.protocol
        assert table is not None
        self.tables[table.name] = table.definition
        return table.end(INITIATOR if key[0].rpartition(":")[0] == key[1] else PARTICIPANT, START)
