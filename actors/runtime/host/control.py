"""What the driver asks of a host between steps. Each function takes the host first."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from ....errors import RunFailed
from ....protocol.message import ENVIRONMENT, Departed, Message
from ....tracing.batch import Batch, as_data
from ....tracing.learnt import LearntRow, table_rows
from ..agent.agenda import OPENING, Timer
from ..agent.agent import Agent
from ..agent.directory import Entry
from ..agent.platform import Request
from ..agent.port import OpenEnd, Port
from ..asking import asking
from ..failures import Unsaveable
from .host import Host


class FinalState(NamedTuple):
    """What a participant leaves behind, when it departs or the run ends."""

    name: str
    rank: int
    sent: int
    results: dict[str, Any]
    learnt: list[LearntRow]
    open_ends: list[OpenEnd]
    #: Its mail that the network has delayed.
    held: list[Message[Any]]


class SavedAgent(NamedTuple):
    """A participant's whole state: its port, and its timers with their moments, in order."""

    port: Port
    timers: list[tuple[int, Timer]]


def save(host: Host) -> bytes:
    """Everyone's state, pickled."""
    import cloudpickle

    saved = {port: SavedAgent(port, []) for port in (*host.ports.values(), *host.departed.values())}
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
    for port, timers in saved:
        port.host = host
        (host.departed if port.agent is None else host.ports)[port.name] = port
        if host.transport is not None:
            host.transport.take_held(port.name)
        for moment, timer in timers:
            host.agenda.add(moment, timer)
            if host.transport is not None:
                host.transport.adopt(timer)


def take_requests(host: Host) -> list[Request]:
    """The joins, exits and stops that were asked for in the last step."""
    return host.take_requests()


def dismiss(host: Host, step: int, names: list[str]) -> list[FinalState]:
    """Remove those of `names` that live here, after `step`."""
    host.step, host.round = step, 0
    ports = [host.ports.pop(name) for name in names if name in host.ports]
    finals = [_final_state(port, True, _take_held(host, port)) for port in ports]
    for port in ports:
        port.open, port.agent = False, None
    return finals


def catch_up(host: Host, present: list[Entry], departed: list[str]) -> None:
    """Tell a new host who was in the run before it."""
    host.directory.update(present, departed)


def admit(
    host: Host, step: int, joined: list[Entry], left: list[FinalState], agents: Mapping[str, Agent]
) -> None:
    """Change the membership before `step`, and have the environment take part in that step.

    `agents` are the newcomers that live here. Host 0 also speaks for those who left.
    """
    host.begin_step(step)
    host.directory.update(joined, [final.name for final in left])
    for entry in joined:
        if entry.name in agents:
            agent = agents[entry.name]
            agent._port = host.ports[entry.name] = port = Port(entry.name, entry.rank, host, agent)
            if type(agent).on_start is not Agent.on_start:
                port.set_timer(step, OPENING, agent.on_start, ())
            if host.tracing:
                host.journal.event(port, "join", None, None, type(agent).__name__)
    if host.index == 0:
        for final in left:
            host.departed[final.name] = port = Port(final.name, final.rank, host, None)
            port.sent = final.sent
            for message in final.held:
                assert host.transport is not None
                host.transport.hold(port, message)
            port.set_timer(step, OPENING, _say_farewell, (port, final.open_ends), 0)
            if host.tracing:
                host.journal.event(port, "leave", None, None, None)
        arrivals = [entry.name for entry in joined if entry.name != ENVIRONMENT]
        exits = [final.name for final in left]
        change = partial(host.environment.membership, step, arrivals, exits)
        asking(ENVIRONMENT, step, "taking in its agents", change)


def next_moment(host: Host) -> int:
    """When the host next has work."""
    return host.agenda.next_moment()


def undelivered(host: Host) -> int:
    """Over all hosts, these add up to 0 between steps."""
    return host.undelivered()


def collect(host: Host) -> Batch:
    """What the host has noted since it was last asked."""
    host.agenda.prune()  # cancelled deadlines may lie far ahead
    if host.tracing:  # what a failed handler had sent
        host.journal.messages += host.outbox
        host.outbox.clear()
    return host.journal.collect()


def conclude(host: Host, step: int, measured: bool) -> list[FinalState]:
    """What everyone here has learnt and, if the run is to be `measured`, their results."""
    host.step, host.round, host.cause = step, 0, None
    for port in (*host.ports.values(), *host.departed.values()):
        for message in _take_held(host, port):
            host.journal.fate(message, message.receivers[0], "pending")
            if host.tracing:
                host.journal.messages.append(message)
    return [_final_state(port, measured, []) for port in host.ports.values()]


def _take_held(host: Host, port: Port) -> list[Message[Any]]:
    return host.transport.take_held(port.name) if host.transport else []


def _final_state(port: Port, measured: bool, held: list[Message[Any]]) -> FinalState:
    agent, host = port.agent, port.host
    assert isinstance(agent, Agent)
    ask = partial(asking, port.name, host.step)
    results = ask("giving its results", lambda: _results_of(agent)) if measured else {}
    learnt = ask("giving its tables", lambda: table_rows(port.name, agent.tables()))
    if host.outbox:
        problem = f"{host.outbox[0].sender} sent a message after its last step"
        raise RunFailed(problem, port.name, host.step)
    if host.tracing:
        host.journal.logger(port).info("finished", sent=port.sent)
    return FinalState(port.name, port.rank, port.sent, results, learnt, port.open_ends(), held)


def _results_of(agent: Agent) -> Any:
    if not isinstance(results := agent.results(), Mapping):
        raise TypeError(f"results() must give a dict of metrics, not {results!r:.60}")
    return as_data(results)


def _say_farewell(port: Port, open_ends: list[OpenEnd]) -> None:
    for conversation, protocol, peers in open_ends:
        port.post(peers, "failure", Departed(agent=port.name), protocol, conversation)
