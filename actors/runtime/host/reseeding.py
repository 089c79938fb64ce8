"""Giving agents' random generators another seed, where a run branches."""

from random import Random
from typing import Any

from ..slips.state import parts
from .host import Host


def reseed(host: Host, step: int) -> None:
    """Reseed each `rng`, and each generator of Python's or NumPy's that was made from one."""
    seed = host.rules.seed_at(step)
    for port in (*host.ports.values(), *host.down.values()):
        own = vars(port.agent).get("rng")
        for path, part in parts(port.agent, port.name):
            stream = f"{seed} {port.name if part is own else path}"
            if isinstance(part, Random):
                part.seed(stream)
            elif type(part).__module__.startswith("numpy.random"):
                _reseed_numpy(part, Random(stream).getrandbits(32))


def _reseed_numpy(generator: Any, seed: int) -> None:
    if hasattr(generator, "bit_generator"):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif hasattr(generator, "get_state"):  # a RandomState
        generator.seed(seed)
