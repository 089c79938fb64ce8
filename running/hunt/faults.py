"""The faults that a hunt adds. Each is one rule of the `network` setting, and none is by chance."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from ...actors.runtime.model import Model
from ...errors import BadInput, unknown
from ...protocol.message import Message

KINDS = ("crash", "partition", "loss", "delay", "duplication", "order")
ANYONE = "*"


class Fault(NamedTuple):
    """One fault, from a round of step `start` until just before step `end`."""

    kind: str
    start: int = 0
    round: int = 0
    end: int = 0
    #: Who crashes, who are cut off from the rest, or a sender and a receiver.
    agents: tuple[str, ...] = ()
    #: The steps by which mail is delayed, or by which its duplicate follows.
    steps: int = 0
    #: If it is for only some of a link's mail: the one message, or the one performative.
    id: str | None = None
    performative: str | None = None

    def as_rule(self, built: Collection[str]) -> dict[str, Any]:
        """The settings of its rule. `built` are the agents that are not spawned."""
        if self.kind == "order":  # the one fault that is a setting of the model's
            return {"order": "shuffled"}
        rule: dict[str, Any]
        if self.kind == "crash":
            rule = {"crashes": [{"agent": self.agents[0], "start": self.start, "end": self.end}]}
        else:
            rule = self._effect() | self._scope()
        if any(name not in built and name != ANYONE for name in self.agents):
            rule["spawned"] = True
        return rule

    def at(self, message: Message[Any]) -> "Fault":
        """The same, with this message's time and performative if it is the one that it names."""
        if message.id != self.id:
            return self
        step, verb = message.step, message.performative
        return self._replace(start=step, round=message.round, end=step + 1, performative=verb)

    def _effect(self) -> dict[str, Any]:
        if self.kind == "partition":
            side = {"groups": [list(self.agents)], "start": self.start, "end": self.end}
            return {"partitions": [side]}
        if self.kind == "duplication":
            return {"duplication": 1} | ({"lag": self.steps} if self.steps else {})
        return {"loss": 1} if self.kind == "loss" else {"delay": self.steps}

    def _scope(self) -> dict[str, Any]:
        scope: dict[str, Any] = {} if self.kind == "partition" else {"links": [list(self.agents)]}
        if self.id is not None:
            return scope | {"ids": [self.id]}
        if self.performative is not None:
            scope["performatives"] = [self.performative]
        # With neither a start nor a round, a model would take it for the network that it is on.
        moment = {"round": self.round} if self.round or not self.start else {}
        return scope | {"start": self.start, **moment, "end": self.end}

    def __str__(self) -> str:
        if self.kind == "order":
            return "each round's senders are shuffled"
        if self.kind == "crash":
            return f"{self.agents[0]} crashes, and is back in step {self.end}"
        until = f" until step {self.end}" if self.end > self.start + 1 else ""
        until += f" (from round {self.round})" if self.round else ""
        if self.kind == "partition":
            more = f" and {len(self.agents) - 5:,} more" if len(self.agents) > 5 else ""
            verb = "is" if len(self.agents) == 1 else "are"
            return f"{', '.join(self.agents[:5])}{more} {verb} cut off{until}"
        ends = zip(("from", "to"), self.agents, strict=True)
        link = "".join(f" {word} {name}" for word, name in ends if name != ANYONE)
        steps = f"{self.steps} step{'s' * (self.steps != 1)}"
        fate = {
            "loss": "is lost",
            "delay": f"is delayed by {steps}",
            "duplication": f"comes again {steps} later" if self.steps else "comes twice",
        }[self.kind]
        if self.id is not None:
            return f"{self.performative} {self.id}{link} {fate}"
        return f"{self.performative or 'mail'}{link} {fate}{until}"


def kinds_of(faults: str | Iterable[str] | None) -> tuple[str, ...]:
    """The kinds of fault that a caller has named.

    Raises:
        BadInput: If one is unknown.
    """
    if faults is None:
        return KINDS
    words = faults.split(",") if isinstance(faults, str) else faults
    named = [word for each in words if (word := str(each).strip())]
    for word in named:
        if word not in KINDS:
            raise BadInput(unknown("fault", word, KINDS))
    return tuple(kind for kind in KINDS if kind in named)


def settings_for(
    model: Model, faults: Iterable[Fault], built: Collection[str], patience: int | None
) -> dict[str, Any]:
    """The changes that lay faults over a model's own network, and perhaps the deadlock check."""
    rules = [rule.model_dump(mode="json", exclude_defaults=True) for rule in model.network.rules]
    settings: dict[str, Any] = {}
    if model.check_invariants and not type(model).model_fields["check_invariants"].default:
        settings["check_invariants"] = True
    for fault in faults:
        if fault.kind == "order":
            settings |= fault.as_rule(built)
        else:
            rules.append(fault.as_rule(built))
    network: dict[str, Any] = {"rules": rules} if rules else {}
    if patience is not None and model.network.deadlock is None:
        network["deadlock"] = patience
    return settings | ({"network": network} if network else {})
