"""What the driver asks of a host between steps. Each function takes the host first."""

from collections.abc import Mapping
from functools import partial
from heapq import heappush
from typing import Any, NamedTuple

from ....errors import RunFailed
from ....protocol.message import ENVIRONMENT, Departed, Message
from ....protocol.table import Protocol
from ....tracing.batch import Batch, as_data
from ....tracing.learnt import LearntRow, table_rows
from ..agent.agenda import OPENING, Timer, prune
from ..agent.agent import Agent
from ..agent.directory import Entry
from ..agent.environment_agent import EnvironmentAgent
from ..agent.port import Port
from ..failures import Unsaveable, asking
from .host import Host


class FinalState(NamedTuple):
    """What a participant leaves behind, when it departs or the run ends."""

    name: str
    rank: int
    sent: int
    results: dict[str, Any]
    learnt: list[LearntRow]
    open_ends: list[tuple[str, Protocol, tuple[str, ...]]]
    #: Its mail that the network has delayed.
    held: list[Message[Any]]


class SavedAgent(NamedTuple):
    """A participant's whole state: its port, and its timers with their moments, in order."""

    port: Port
    timers: list[tuple[int, Timer]]


def save(host: Host) -> bytes:
    """Everyone's each, pickled."""
    import cloudpickle

    saved = {port: SavedAgent(port, []) for port in (*host.ports.values(), *host.departed.values())}
    for moment, _, timer in sorted(host.agenda):
        if timer.callback is not None and timer.port is not None:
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
    """Take in participants from a checkpoint, before `step`."""
    host.begin_step(step)
    for port, timers in saved:
        port.host = host
        (host.departed if port.agent is None else host.ports)[port.name] = port
        for moment, timer in timers:
            host.timers_set += 1
            heappush(host.agenda, (moment, host.timers_set, timer))


def take_requests(host: Host) -> list[tuple[int, str, str, Any]]:
    """The joins, exits and stops that were asked for in the last step."""
    requests, host.requests = host.requests, []
    if host.pause is not None:
        host.pause.cancel()
    return requests


def dismiss(host: Host, step: int, names: list[str]) -> list[FinalState]:
    """Remove those of `names` that live here, after `step`."""
    host.step, host.round = step, 0
    ports = [host.ports.pop(name) for name in names if name in host.ports]
    gone, held = set(ports), host.transport.held() if host.transport else []
    prune(host.agenda, lambda timer: timer.port in gone)
    return [
        _final_state(port, True, [message for message in held if message.sender == port.name])
        for port in ports
    ]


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
        change = partial(_environment(host).membership, step, arrivals, exits)
        asking(ENVIRONMENT, step, "taking in its agents", change)


def next_moment(host: Host) -> int:
    """When the host next has work."""
    return host.next_moment()


def collect(host: Host) -> Batch:
    """What the host has noted since it was last asked."""
    if len(host.agenda) > 2 * host.live_timers:  # cancelled deadlines that lie far ahead
        prune(host.agenda, lambda timer: False)
        host.live_timers = len(host.agenda)
    if host.tracing:  # what a failed handler had sent
        host.journal.messages += sorted(host.outbox, key=lambda message: message.rank)
        host.outbox.clear()
    return host.journal.collect()


def conclude(host: Host, step: int, measured: bool) -> list[FinalState]:
    """What everyone here has learnt and, if the run is to be `measured`, their results."""
    host.step, host.round, host.cause, host.conversation = step, 0, None, None
    for message in host.transport.held() if host.transport else ():
        host.journal.fate(message, message.receivers[0], "pending")
        if host.tracing:
            host.journal.messages.append(message)
    return [_final_state(port, measured, []) for port in host.ports.values()]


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


def _environment(host: Host) -> EnvironmentAgent:
    agent = host.ports[ENVIRONMENT].agent
    assert isinstance(agent, EnvironmentAgent)
    return agent


def _say_farewell(port: Port, open_ends: list[tuple[str, Protocol, tuple[str, ...]]]) -> None:
    for conversation, protocol, peers in open_ends:
        port.post(peers, "failure", Departed(agent=port.name), protocol, conversation)
