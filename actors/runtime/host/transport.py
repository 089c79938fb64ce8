"""What the network does to a round's mail, decided on the sender's host.

A message's fate is a hash of the seed, its id and its receiver, or follows from what its own
sender has sent. So it is the same under every placement, and no generator is shared.
"""

import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from math import dist
from struct import unpack
from typing import Any

from msgspec.structs import replace

from ....errors import RunFailed
from ....protocol.message import ENVIRONMENT, Message
from ....protocol.timing import departure
from ..agent.agenda import OPENING, Timer
from ..agent.platform import Platform
from ..agent.port import Port, is_notice
from ..network import Condition, Partition, matches

_DRAWS = 1 << 64


class Transport:
    """Applies a run's network conditions on one host."""

    def __init__(self, host: Platform, sender_of: Callable[[Message[Any]], Port]) -> None:
        self.host = host
        self.sender_of = sender_of
        self.conditions = [rule for rule in host.rules.network if rule.touches_mail]
        self.edges = [_edges(condition) for condition in self.conditions]
        #: Where the agents are in this step, if any condition has a range.
        self.positions: Mapping[str, Sequence[float]] = host.commons.places
        self._distance: Any = host.commons.area.distance if host.commons.area else dist
        #: The last step in which a message that a fault has dropped, delayed or doubled was due.
        self.last_fault = 0
        self._groups: dict[tuple[int, str], int] = {}
        #: How many messages it has let through to be delivered, counting each receiver.
        self.carried = 0
        #: The timers that hold each sender's delayed mail, by the id of the message object.
        self._held: defaultdict[str, dict[int, Timer]] = defaultdict(dict)
        self._spent: Counter[tuple[int, str]] = Counter()
        #: The numbers of the conditions that last in one step.
        self._step = -1
        self._current: list[int] = []

    def add(self, rule: Condition) -> None:
        """Apply one more condition from now on. A hunt does this in the middle of a step."""
        if rule.covers(self._step):
            self._current.append(len(self.conditions))
        self.conditions.append(rule)
        self.edges.append(_edges(rule))

    def carry(self, mail: list[Message[Any]]) -> tuple[list[Message[Any]], list[Message[Any]]]:
        """The mail that sets out in this round, and that of it which arrives. The rest is held."""
        host = self.host
        if self._step != host.step:
            self._step = host.step
            self._current = [n for n, rule in enumerate(self.conditions) if rule.covers(host.step)]
            self._spent.clear()
        leaving, arriving = [], []
        for message in mail:
            if message.delay:
                del self._held[message.sender][id(message)]
            for copy, loss in [(message, None)] if message.delay else self._fates(message):
                if copy.delay and _sets_out(copy) > host.step:
                    self.hold(self.sender_of(copy), copy)
                    continue
                leaving.append(copy)
                if loss is not None:
                    host.journal.fate(copy, copy.receivers[0], "dropped", loss)
                elif copy.copy and copy.protocol is not None:
                    # A conversation knows each of its messages by its id, and takes it once.
                    host.journal.fate(copy, copy.receivers[0], "duplicate")
                else:
                    arriving.append(copy)
                    self.carried += len(copy.receivers)
        return leaving, arriving

    def pack_positions(self) -> bytes:
        """The positions, for the other hosts."""
        return pickle.dumps(self.positions)

    def take_positions(self, parcel: bytes) -> None:
        """Take what `pack_positions` gave on host 0."""
        self.positions = pickle.loads(parcel)

    def hold(self, sender: Port, message: Message[Any]) -> None:
        """Keep a delayed message until its step opens."""
        self.adopt(sender.set_timer(_sets_out(message), OPENING, _release, (sender, message), -1))

    def adopt(self, timer: Timer) -> None:
        """Note a timer, such as one from a checkpoint, if it holds a delayed message."""
        if timer.callback is _release:
            self._held[timer.port.name][id(timer.arguments[1])] = timer

    def take_held(self, sender: str) -> list[Message[Any]]:
        """Give up one sender's delayed mail, in the order in which it would arrive."""
        timers = self._held.pop(sender, {}).values()
        mail = sorted((timer.arguments[1] for timer in timers), key=_sets_out)
        for timer in timers:
            timer.cancel()
        return mail

    def _fates(self, message: Message[Any]) -> list[tuple[Message[Any], str | None]]:
        concerned = [n for n in self._current if concerns(self.conditions[n], message)]
        if not concerned:
            return [(message, None)]
        fates: list[tuple[Message[Any], str | None]] = []
        for receiver in message.receivers:
            sent = replace(message, receivers=(receiver,))
            loss, delay, echo, held_up = None, 0, None, False
            for number in concerned:
                rule = self.conditions[number]
                if not _on_link(rule, message.sender, receiver):
                    continue
                key = f"{self.host.rules.seed} {rule.stream} {message.id}\n{receiver}".encode()
                lose, wait, repeat, lag = unpack("<4Q", blake2b(key, digest_size=32).digest())
                loss = self._obstacle(number, message.sender, receiver)
                if loss is None and lose < rule.loss * _DRAWS:
                    loss = "loss"
                if loss is not None:
                    break
                delay += rule.delay + wait % (rule.jitter + 1)
                if (rule.delay or rule.jitter) and (rule.is_aimed or rule.end is not None):
                    held_up = True
                if repeat < rule.duplication * _DRAWS:
                    echo = rule.lag + lag % (rule.jitter + 1)
                if rule.replace is not None:
                    sent = replace(sent, content=_replaced(message, rule.replace))
            # A network's own speed and reach are no faults, or the faults would never be over.
            if loss not in (None, "topology", "range") or held_up or echo is not None:
                self.last_fault = max(self.last_fault, message.step + delay + (echo or 0))
            fates.append((sent if loss else replace(sent, delay=delay), loss))
            if loss is None and echo is not None:
                self.host.journal.counts["duplicated"] += 1
                fates.append((replace(sent, delay=delay + echo, copy=1), None))
        return fates

    def _obstacle(self, number: int, sender: str, receiver: str) -> str | None:
        rule, edges = self.conditions[number], self.edges[number]
        if edges is not None and (sender, receiver) not in edges:
            return "topology"
        if rule.budget is not None:
            self._spent[number, sender] += 1
            if self._spent[number, sender] > rule.budget:
                return "budget"
        if any(self._parts(part, sender, receiver) for part in rule.partitions):
            return "partition"
        here, there = self.positions.get(sender), self.positions.get(receiver)
        if rule.range is not None and here and there and self._distance(here, there) > rule.range:
            return "range"
        return None

    def _parts(self, partition: Partition, sender: str, receiver: str) -> bool:
        lasting = partition.covers(self.host.step)
        return lasting and self._group(partition, sender) != self._group(partition, receiver)

    def _group(self, partition: Partition, name: str) -> int:
        key = (id(partition), name)
        if key not in self._groups:
            groups = enumerate(partition.listed)
            found = (n for n, g in groups if name in g or any(matches(name, each) for each in g))
            self._groups[key] = next(found, -1)
        return self._groups[key]


def _sets_out(message: Message[Any]) -> int:
    step: int = departure(message.step, message.round, message.delay)[0]
    return step


def _release(sender: Port, message: Message[Any]) -> None:
    sender.host.outbox.append(message)


def _edges(rule: Condition) -> set[tuple[int | str, int | str]] | None:
    if rule.topology is None:
        return None
    return {*rule.topology, *(() if rule.directed else ((b, a) for a, b in rule.topology))}


def concerns(rule: Condition, message: Message[Any]) -> bool:
    """Whether a condition on mail applies to a message, for some receiver or other."""
    protocol = message.protocol and message.protocol.name
    return (
        rule.covers(message.step)
        and (not rule.round or message.step > rule.start or message.round >= rule.round)
        and (rule.performatives is None or message.performative in rule.performatives)
        and (rule.protocols is None or protocol in rule.protocols)
        and (not is_notice(message) if rule.ids is None else message.id in rule.ids)
    )


def _on_link(rule: Condition, sender: str, receiver: str) -> bool:
    if sender == receiver and rule.ids is None:
        return False
    if ENVIRONMENT in (sender, receiver) and not rule.environment and rule.ids is None:
        return any((a, b) == (sender, receiver) for a, b in rule.links or ())
    return rule.links is None or any(
        matches(sender, a) and matches(receiver, b) for a, b in rule.links
    )


def _replaced(message: Message[Any], text: str) -> Any:
    where = (message.sender, message.step, message.round, message.id)
    if message.content is None:
        raise RunFailed(f"{message.id} has no content to replace", *where)
    try:
        return type(message.content).model_validate_json(text)
    except ValueError as error:
        raise RunFailed(f"the content for {message.id} does not fit: {error}", *where) from None
