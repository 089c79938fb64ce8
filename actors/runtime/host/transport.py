"""What the network does to a round's mail, decided on the sender's host.

A message's fate is a hash of the seed, its id and its receiver, or follows from what its own
sender has sent. So it is the same under every placement, and no generator is shared.
"""

import pickle
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from math import dist
from struct import unpack
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ....errors import RunFailed
from ....protocol.message import ENVIRONMENT, Departed, Message
from ..agent.agenda import OPENING
from ..failures import asking
from ..network import Condition, Partition, matches
from .wire import Parcel

if TYPE_CHECKING:
    from ..agent.port import Port
    from .host import Host

_DRAWS = 1 << 64


class Transport:
    """Applies a run's network conditions on one host."""

    def __init__(self, host: "Host", conditions: Sequence[Condition]) -> None:
        self.host = host
        self.conditions = list(conditions)
        self.edges = [_edges(condition) for condition in conditions]
        #: Where the agents are in this step, if any condition has a range.
        self.positions: Mapping[str, Sequence[float]] = {}
        self._spent: Counter[tuple[int, str]] = Counter()
        self._spent_in = -1

    def carry(self, mail: list[Message[Any]]) -> list[Message[Any]]:
        """The mail that arrives in the next round. The rest is dropped or held, and noted."""
        host = self.host
        if self._spent_in != host.step:
            self._spent_in = host.step
            self._spent.clear()
        arriving = []
        for message in mail:
            for copy, loss in [(message, None)] if message.delay else self._fates(message):
                if copy.step + copy.delay > host.step:
                    self.hold(host.ports.get(copy.sender) or host.departed[copy.sender], copy)
                    continue
                if host.tracing:
                    host.journal.messages.append(copy)
                if loss is not None:
                    host.journal.fate(copy, copy.receivers[0], "dropped", loss)
                elif copy.copy and copy.protocol is not None:
                    # A conversation knows each of its messages by its id, and takes it once.
                    host.journal.fate(copy, copy.receivers[0], "duplicate")
                else:
                    arriving.append(copy)
        return arriving

    def locate(self, parcels: list[bytes | None] | None) -> list[Parcel]:
        """Take the positions from a parcel; or, with none, ask the world and pass them on."""
        if parcels is not None:
            self.positions = pickle.loads(parcels[0] or b"")
            return []
        host = self.host
        world = host.ports[ENVIRONMENT].agent.world  # type: ignore[attr-defined]
        world.now = host.step

        def places() -> dict[str, Sequence[float]]:
            return {name: tuple(place) for name, place in world.positions().items()}

        self.positions = asking(ENVIRONMENT, host.step, "giving positions", places, round=0)
        if host.wire is None:
            return []
        parcel = pickle.dumps(self.positions)
        return [(home, parcel) for home in set(host.directory.homes.values()) - {host.index}]

    def hold(self, sender: "Port", message: Message[Any]) -> None:
        """Keep a delayed message until its step opens."""
        sender.set_timer(message.step + message.delay, OPENING, _release, (sender, message), -1)

    def held(self) -> list[Message[Any]]:
        """The delayed mail, in the order in which it would arrive."""
        timers = [timer for _, _, timer in sorted(self.host.agenda)]
        mail = [timer.arguments[1] for timer in timers if timer.callback is _release]
        return sorted(mail, key=lambda message: (message.step + message.delay, message.rank))

    def _fates(self, message: Message[Any]) -> list[tuple[Message[Any], str | None]]:
        concerned = [n for n, rule in enumerate(self.conditions) if concerns(rule, message)]
        if not concerned:
            return [(message, None)]
        fates: list[tuple[Message[Any], str | None]] = []
        for receiver in message.receivers:
            sent = replace(message, receivers=(receiver,))
            loss, delay, echo = None, 0, None
            for number in concerned:
                rule = self.conditions[number]
                if not _on_link(rule, message.sender, receiver):
                    continue
                key = f"{self.host.rules.seed} {number} {message.id}\n{receiver}".encode()
                lose, wait, repeat, lag = unpack("<4Q", blake2b(key, digest_size=32).digest())
                loss = self._obstacle(number, message.sender, receiver)
                if loss is None and lose < rule.loss * _DRAWS:
                    loss = "loss"
                if loss is not None:
                    break
                delay += rule.delay + wait % (rule.jitter + 1)
                if repeat < rule.duplication * _DRAWS:
                    echo = lag % (rule.jitter + 1)
                if rule.replace is not None:
                    sent = replace(sent, content=_replaced(message, rule.replace))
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
        if any(_parts(part, self.host.step, sender, receiver) for part in rule.partitions):
            return "partition"
        here, there = self.positions.get(sender), self.positions.get(receiver)
        if rule.range is not None and here and there and dist(here, there) > rule.range:
            return "range"
        return None


def _release(sender: "Port", message: Message[Any]) -> None:
    sender.host.outbox.append(message)


def _edges(rule: Condition) -> set[tuple[int | str, int | str]] | None:
    if rule.topology is None:
        return None
    return {*rule.topology, *(() if rule.directed else ((b, a) for a, b in rule.topology))}


def concerns(rule: Condition, message: Message[Any]) -> bool:
    protocol = message.protocol and message.protocol.name
    return (
        (rule.performatives is None or message.performative in rule.performatives)
        and (rule.protocols is None or protocol in rule.protocols)
        and (type(message.content) is not Departed if rule.ids is None else message.id in rule.ids)
    )


def _on_link(rule: Condition, sender: str, receiver: str) -> bool:
    if sender == receiver and rule.ids is None:
        return False
    if ENVIRONMENT in (sender, receiver) and not rule.environment and rule.ids is None:
        return any((a, b) == (sender, receiver) for a, b in rule.links or ())
    return rule.links is None or any(
        matches(sender, a) and matches(receiver, b) for a, b in rule.links
    )


def _parts(partition: Partition, step: int, sender: str, receiver: str) -> bool:
    def group(name: str) -> int:
        found = (
            n for n, g in enumerate(partition.groups) if any(matches(name, each) for each in g)
        )
        return next(found, -1)

    lasting = partition.start <= step and (partition.end is None or step < partition.end)
    return lasting and group(sender) != group(receiver)


def _replaced(message: Message[Any], text: str) -> Any:
    where = (message.sender, message.step, message.round, message.id)
    if message.content is None:
        raise RunFailed(f"{message.id} has no content to replace", *where)
    try:
        return type(message.content).model_validate_json(text)
    except ValueError as error:
        raise RunFailed(f"the content for {message.id} does not fit: {error}", *where) from None
