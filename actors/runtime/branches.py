"""Branches: the same history up to a step, and from there another seed or other conditions.

A branch is only a `network` setting, so it can be replayed, resumed and branched again.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from pydantic import ValidationError

from ...errors import BadInput
from .model import Model
from .network import Condition, Network
from .settings.changing import changed


def branched(model: Model, step: int, seed: int | None, changes: Mapping[str, Any] | None) -> Model:
    """The model whose run is this one's before `step`. `changes` are laid over its network."""
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise BadInput(f"the seed must be a whole number from 0, got {seed!r}")
    network = model.network
    try:
        later = changed(network, dict(changes or {}))
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"network.{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    listed = [crash for rule in _conditions(network) for crash in rule.crashes]
    for crash in (crash for rule in _conditions(later) for crash in rule.crashes):
        if crash.start < step and crash not in listed:
            raise BadInput(
                f"network.crashes: {crash.agent} cannot crash in step {crash.start}, since the "
                f"history before step {step} is kept"
            )
    past = [
        _until(step, rule, stream)
        for rule, stream in zip(_conditions(network), network.streams(), strict=True)
        if rule.start < step and not rule.harmless
    ]
    salt = "" if seed is None else f" {seed}"
    top, *future = (
        _since(step, rule, stream + salt)
        for rule, stream in zip(_conditions(later), later.streams(), strict=True)
    )
    reseeds = [pair for pair in network.reseeds if pair[0] < step or seed is None]
    reseeds += [] if seed is None else [(step, int(seed))]
    rules = tuple(rule for rule in (*past, *future) if not rule.harmless)
    network = Network.model_validate({**dict(top), "rules": rules, "reseeds": reseeds})
    return model.model_copy(update={"network": network})


def _conditions(network: Network) -> list[Condition]:
    own = Condition.model_validate(
        {name: getattr(network, name) for name in Condition.model_fields}
    )
    return [own, *network.rules]


def _until(step: int, rule: Condition, stream: str) -> Condition:
    crashes = tuple(crash for crash in rule.crashes if crash.start < step)
    end = step if rule.end is None else min(rule.end, step)
    return rule.model_copy(update={"end": end, "crashes": crashes, "stream": stream})


def _since(step: int, rule: Condition, stream: str) -> Condition:
    crashes = tuple(crash for crash in rule.crashes if crash.start >= step)
    if rule.end is not None and rule.end <= step:
        return Condition(crashes=crashes)
    start = max(rule.start, step)
    return rule.model_copy(update={"start": start, "crashes": crashes, "stream": stream})
