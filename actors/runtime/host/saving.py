"""A host's part of a checkpoint."""

from typing import NamedTuple

from ..agent.agenda import Timer
from ..agent.port import Port
from ..failures import Unsaveable
from .host import Host


class SavedAgent(NamedTuple):
    """A participant's whole state: its port, and its timers with their moments, in order."""

    port: Port
    timers: list[tuple[int, Timer]]
    down: bool


def save(host: Host) -> bytes:
    """Everyone's state, pickled."""
    import cloudpickle

    saved = {port: SavedAgent(port, [], port.name in host.down) for port in host.all_ports()}
    for moment, timer in host.agenda:
        saved[timer.port].timers.append((moment, timer))
    try:
        return bytes(cloudpickle.dumps(list(saved.values())))
    except Exception as error:
        for each in saved.values():
            try:
                cloudpickle.dumps(each)
            except Exception:
                problem = f"the state of {each.port.name} cannot be pickled ({error})"
                raise Unsaveable(problem) from None
        raise


def restore(host: Host, step: int, saved: list[SavedAgent]) -> None:
    """Take in participants from a checkpoint, before `step`, in place of any that are here."""
    host.begin_step(step)
    host.agenda.clear()
    for port, timers, down in saved:
        port.host = host
        (host.departed if port.agent is None else host.down if down else host.ports)[port.name] = (
            port
        )
        host.watching |= port.watcher is not None
        if host.transport is not None:
            host.transport.take_held(port.name)
        for moment, timer in timers:
            host.agenda.add(moment, timer)
            if host.transport is not None:
                host.transport.adopt(timer)
