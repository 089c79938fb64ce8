"""Giving agents' random generators another seed, where a run branches."""

import random
from collections import defaultdict
from collections.abc import Iterator
from random import Random
from types import BuiltinMethodType, FunctionType
from typing import Any

from ..slips.state import held_in, inside, parts
from .host import Host


def reseed(host: Host, step: int) -> None:
    """Reseed each `rng`, and each generator of Python's or NumPy's that was made from one."""
    seed = host.rules.seed_at(step)
    timers = defaultdict[object, list[Any]](list)
    for _, timer in host.agenda:
        if timer.number > 0:  # the others are the runtime's
            timers[timer.port].append((timer.number, timer.callback, timer.arguments))
    for port in (*host.ports.values(), *host.down.values()):
        own = vars(port.agent).get("rng")
        roots = [(f"{port.name}@{number}", held) for number, *held in timers[port]]
        for path, part in _reachable([(port.name, port.agent), *roots]):
            stream = f"{seed} {port.name if part is own else path}"
            if isinstance(part, Random):
                part.seed(stream)
            elif type(part).__module__.startswith("numpy.random"):
                _reseed_numpy(part, Random(stream).getrandbits(32))


def _reachable(roots: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """All that some objects hold, in closures too, each once and by the first path to it."""
    seen = {id(shared := random.random.__self__): shared}  # type: ignore[attr-defined]
    opened = set[int]()
    for start, root in roots:  # the list grows meanwhile
        for path, part in parts(root, start):
            if id(part) not in seen:
                seen[id(part)] = part
                yield path, part
                for step, each in inside(part):
                    if id(each) not in opened and (held := _bound(each)):
                        opened.add(id(each))
                        roots.append((f"{path}{step}()", held))


def _bound(value: Any) -> list[Any]:
    """What a function carries with it."""
    if type(value) is FunctionType and "<locals>" in value.__qualname__:
        return [*map(held_in, value.__closure__ or ()), *(value.__defaults__ or ())]
    is_draw = type(value) is BuiltinMethodType and isinstance(value.__self__, Random)
    return [value.__self__] if is_draw else []


def _reseed_numpy(generator: Any, seed: int) -> None:
    if hasattr(generator, "bit_generator"):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif hasattr(generator, "get_state"):  # a RandomState
        generator.seed(seed)
