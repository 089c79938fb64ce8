"""What an agent's class may ask of the machine that it runs on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil, isfinite
from numbers import Real

from ...errors import BadInput
from ...protocol.message import ENVIRONMENT
from .agent.environment_agent import EnvironmentAgent

#: Amounts by Ray's names for them, as in {"CPU": 1, "GPU": 0.5}. None of them is zero.
Bundle = dict[str, float]

#: Ray counts in steps of this size.
_LEAST = 0.0001
_FIELDS = {"CPU": "cpus", "GPU": "gpus", "memory": "memory"}
_RAYS_OWN = (*_FIELDS, "object_store_memory", "bundle")


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What each agent of a class needs, set on the class as `resources = comity.Resources(...)`.

    Such an agent gets a Ray actor of its own that reserves these amounts, under the `packed`
    placement too. The `local` placement reserves nothing. An environment's class can ask in the
    same way. A value of any other type under the name `resources` is left to the model.

    Args:
        cpus: A number of CPUs, which may be a fraction.
        gpus: A whole number of GPUs, or a fraction of one.
        memory: A number of bytes.
        custom: Amounts of the resources that the cluster's nodes were started with, by name.

    Raises:
        BadInput: If an amount is one that Ray cannot reserve.
    """

    cpus: float = 0
    gpus: float = 0
    memory: float = 0
    custom: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.custom, Mapping):
            raise BadInput(f"Resources: custom must map names to amounts, got {self.custom!r}")
        for name in self.custom:
            if not isinstance(name, str) or not name or name in _RAYS_OWN:
                hint = f"; use {_FIELDS[name]}=" if name in _FIELDS else ""
                raise BadInput(f"Resources: {name!r} cannot name a custom resource{hint}")
        for name in _FIELDS.values():
            object.__setattr__(self, name, _amount(name, getattr(self, name)))
        custom = {str(name): _amount(name, amount) for name, amount in self.custom.items()}
        object.__setattr__(self, "custom", custom)
        if self.gpus > 1 and self.gpus % 1:
            raise BadInput(f"Resources: above 1, gpus must be a whole number, got {self.gpus}")


def asked_by(participants: Mapping[str, object]) -> dict[str, Bundle]:
    """The bundle of each participant whose class asks for something."""
    by_class = {kind: _bundle_of(kind) for kind in set(map(type, participants.values()))}
    if isinstance(keeper := participants.get(ENVIRONMENT), EnvironmentAgent):
        by_class[type(keeper)] = _bundle_of(type(keeper.world))
    if not any(by_class.values()):
        return {}
    return {name: asked for name, each in participants.items() if (asked := by_class[type(each)])}


def total(bundles: Iterable[Bundle]) -> Bundle:
    """The sum of some bundles."""
    summed: Bundle = {}
    for bundle in bundles:
        for name, amount in bundle.items():
            summed[name] = round(summed.get(name, 0) + amount, 4)
    return summed


def for_one_process(bundles: list[Bundle]) -> Bundle:
    """What agents need if they share a process. They take turns at all but its memory."""
    return {
        name: summed if name == "memory" else max(bundle.get(name, 0) for bundle in bundles)
        for name, summed in total(bundles).items()
    }


def fits(bundle: Bundle, room: Mapping[str, float]) -> bool:
    """Whether there is enough of everything in the bundle."""
    return all(room.get(name, 0) >= amount for name, amount in bundle.items())


def in_words(bundle: Mapping[str, float]) -> str:
    """Such as "2 CPU, 1.5 GB of memory"."""
    return ", ".join(
        f"{amount / 1e9:.3g} GB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in bundle.items()
    )


def _bundle_of(kind: type) -> Bundle:
    asked = getattr(kind, "resources", None)
    if not isinstance(asked, Resources):
        return {}
    amounts = {"CPU": asked.cpus, "GPU": asked.gpus, "memory": ceil(asked.memory), **asked.custom}
    return {name: amount for name, amount in amounts.items() if amount}


def _amount(name: str, given: object) -> float:
    if isinstance(given, Real) and not isinstance(given, bool):
        amount = float(given)
        if amount == 0 or (isfinite(amount) and amount >= _LEAST):
            return round(amount, 4)
    raise BadInput(f"Resources: {name} must be 0, or a number from {_LEAST}, got {given!r}")
