"""What the driver asks of a host between steps. Each function takes the host first."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ....errors import RunFailed
from ....protocol.message import ENVIRONMENT, Departed, Message
from ....tracing.batch import AFTER_THE_STEP, BEFORE_THE_STEP, Batch, as_data
from ....tracing.learnt import KeepingRows, LearntRow, table_rows
from ....tracing.parts.chunks import Chunk
from ....tracing.parts.columns import make_plain
from ..agent.agenda import OPENING
from ..agent.agent import Agent
from ..agent.commons import Bulletin
from ..agent.directory import Entry
from ..agent.environment_agent import EnvironmentAgent
from ..agent.journal import Change
from ..agent.platform import Request
from ..agent.port import OpenEnd, Port, look, look_again
from ..agent.situated import check_position
from ..agent.watching import Watcher, listed_names
from ..asking import asking
from .host import Host

_LOOKING = "giving its watched state"
#: Arrow takes 70 MB and half a second to load, so a host of one agent does without it up to so many
#: records at a time.
_MOST_PLAIN = 20_000


class FinalState(NamedTuple):
    """What a participant leaves behind, when it departs or the run ends."""

    name: str
    rank: int
    sent: int
    results: dict[str, Any]
    learnt: Sequence[LearntRow]
    open_ends: Sequence[OpenEnd]
    #: Its mail that the network has delayed.
    held: Sequence[Message[Any]]


class Collected(NamedTuple):
    """What one host noted over some whole steps."""

    chunks: list[Chunk]
    #: In place of chunks, if there is so little that the driver may encode it.
    plain: Batch | None
    log: list[str]
    protocols: dict[str, Any]
    #: The host's totals since it started, and how many of the messages sent went to other hosts.
    counts: dict[str, int]
    crossed: int


def take_requests(host: Host) -> list[Request]:
    """The joins, exits and stops that were asked for in the last step."""
    return host.take_requests()


def dismiss(host: Host, step: int, names: list[str]) -> list[FinalState]:
    """Remove those of `names` that live here, after `step`."""
    _after_the_step(host, step)
    ports = [here.pop(name) for name in names for here in (host.ports, host.down) if name in here]
    finals = [_final_state(port, True, _take_held(host, port)) for port in ports]
    for port in ports:
        port.open, port.agent, port.watcher = False, None, None
    return finals


def share_commons(host: Host) -> Bulletin:
    """The places and services, for a new host."""
    return host.commons.whole()


def catch_up(host: Host, present: list[Entry], departed: list[str], commons: Bulletin) -> None:
    """Tell a new host who was in the run before it."""
    _update_directory(host, present, departed)
    host.commons.apply([commons])


def meet(host: Host, peers: list[int]) -> None:
    """Tell a host the numbers of all the hosts."""
    host.peers = peers


def admit(
    host: Host, step: int, joined: list[Entry], left: list[FinalState], agents: Mapping[str, Agent]
) -> None:
    """Change the membership before `step`, and have the environment take part in that step.

    `agents` are the newcomers that live here. Host 0 also speaks for those who left.
    """
    _before_the_step(host, step)
    exits = [final.name for final in left]
    _update_directory(host, joined, exits)
    host.commons.update({e.name: e.place for e in joined if e.place is not None}, exits)
    for entry in joined:
        if entry.name in agents:
            host.ports[entry.name] = port = Port(entry.name, entry.rank, host, agents[entry.name])
            if host.tracing:
                host.journal.event(port, "join", None, None, type(port.agent).__name__)
            if entry.place is not None:
                host.note_place(entry.rank, entry.name, entry.place, None)
            _start(host, port)
    if step == 0 and host.tracing and host.wire is not None and _is_shared(host):
        from ....tracing.parts.encoding import warm_up

        warm_up()  # all hosts at once, and not each in the middle of some round
    if host.index == 0:
        for final in left:
            host.departed[final.name] = port = Port(final.name, final.rank, host, None)
            port.sent = final.sent
            _hold(host, port, final.held)
            if final.open_ends:
                port.set_timer(step, OPENING, _say_farewell, (port, final.open_ends), 0)
            if host.tracing:
                host.journal.event(port, "leave", None, None, None)
        arrivals = [entry.name for entry in joined if entry.name != ENVIRONMENT]
        change = partial(host.environment.membership, step, arrivals, exits)
        asking(ENVIRONMENT, step, "taking in its agents", change)
        asking(ENVIRONMENT, step, _LOOKING, partial(look, host.ports[ENVIRONMENT]))


def crash_and_restart(
    host: Host, step: int, crashed: list[str], restarted: Mapping[str, Agent]
) -> None:
    """Before `step`, bring back some agents as they were built, and then take some down."""
    _before_the_step(host, step, later=1 << 40)
    for name, agent in restarted.items():
        host.ports[name] = port = host.down.pop(name)
        # Its random stream goes on, or it would make the same draws after each crash.
        for attribute in ("rng", *listed_names(agent, "durable")):
            if hasattr(port.agent, attribute):
                setattr(agent, attribute, getattr(port.agent, attribute))
        port.agent = agent
        if host.tracing:
            host.journal.event(port, "restart", None, None, None)
        _start(host, port)
    for name in crashed:
        earlier = host.ports.pop(name)
        host.down[name] = earlier.agent._port = port = earlier.successor()
        _hold(host, port, _take_held(host, earlier))  # what it had sent is still on its way
        if host.tracing:
            host.journal.event(port, "crash", None, None, None)


def take_changes(host: Host) -> tuple[list[Change], int]:
    """The changes of watched state since it was last asked, and when its last fault was over."""
    changes, host.journal.changes = host.journal.changes, []
    return changes, host.transport.last_fault if host.transport else 0


def _before_the_step(host: Host, step: int, later: int = 0) -> None:
    host.begin_step(step)
    host.journal.when = BEFORE_THE_STEP + later


def _after_the_step(host: Host, step: int) -> None:
    host.step, host.round, host.cause = step, 0, None
    host.journal.when = AFTER_THE_STEP + 1  # and after the measures


def _update_directory(host: Host, joined: list[Entry], left: list[str]) -> None:
    host.directory.update(joined, left)
    if host.wire is not None:
        here = host.wire.here
        here.update(entry.name for entry in joined if entry.host == host.index)
        (here.difference_update if host.index else here.update)(left)


def _start(host: Host, port: Port) -> None:
    agent = port.agent
    agent._port = port
    if host.commons.area and port.rank:
        agent.position = host.commons.places.get(port.name)
    if type(agent).on_start is not Agent.on_start:
        filled = host.rules.filled.get(port.name)
        start = KeepingRows(agent.on_start, agent.tables, filled) if filled else agent.on_start
        port.set_timer(host.step, OPENING, start, ())
    subject = agent.world if isinstance(agent, EnvironmentAgent) else agent
    names = listed_names(subject, "watch") if host.tracing or host.rules.monitored else ()
    if host.commons.area and port.rank:
        names = tuple(name for name in names if name != "position")
    if names:
        port.watcher = port.watcher or Watcher(subject, names)
        port.watcher.subject, host.watching = subject, True
        if port.rank:
            asking(port.name, host.step, _LOOKING, partial(look, port))
        if port.watcher.timed and host.rules.bounded:
            look_again(port)


def _hold(host: Host, port: Port, mail: Sequence[Message[Any]]) -> None:
    for message in mail:
        assert host.transport is not None
        host.transport.hold(port, message)


def next_moment(host: Host) -> int:
    """When the host next has work."""
    return host.agenda.next_moment()


def undelivered(host: Host) -> int:
    """Over all hosts, these add up to 0 between steps."""
    return host.undelivered()


def collect(host: Host, stored: bool) -> Collected:
    """What the host has noted since it was last asked. It is encoded only if it is to be stored."""
    host.agenda.prune()  # cancelled deadlines may lie far ahead
    batch = host.journal.collect()
    if host.tracing:  # what a failed handler had sent
        batch.sent += host.outbox
        host.outbox.clear()
    chunks: list[Chunk] = []
    plain = None
    if stored and batch.size:
        if _is_shared(host) or batch.size > _MOST_PLAIN:
            from ....tracing.parts.encoding import encode

            chunks = encode(batch)
        else:
            make_plain(plain := batch)
    counts = {"sent": host.sent, **host.journal.counts}
    crossed = host.wire.crossed if host.wire else 0
    return Collected(chunks, plain, batch.log, batch.protocols, counts, crossed)


def _is_shared(host: Host) -> bool:
    return len(host.ports) > 1


def conclude(host: Host, step: int, measured: bool) -> list[FinalState]:
    """What everyone here has learnt and, if the run is to be `measured`, their results."""
    _after_the_step(host, step)
    for port in host.all_ports():
        for message in _take_held(host, port):
            host.journal.fate(message, message.receivers[0], "pending")
            if host.tracing:
                host.journal.batch.sent.append(message)
    return [
        _final_state(port, measured, []) for port in (*host.ports.values(), *host.down.values())
    ]


def _take_held(host: Host, port: Port) -> list[Message[Any]]:
    return host.transport.take_held(port.name) if host.transport else []


def _final_state(port: Port, measured: bool, held: list[Message[Any]]) -> FinalState:
    agent, host = port.agent, port.host
    assert isinstance(agent, Agent)
    name, step = port.name, host.step
    place = host.commons.places.get(name)
    if host.commons.area and port.rank and getattr(agent, "position", None) is not place:
        check = partial(check_position, agent, place)
        asking(name, step, "after its last step", check)
    results, learnt = {}, []
    if measured and getattr(agent.results, "__func__", None) is not Agent.results:
        results = asking(name, step, "giving its results", partial(_results_of, agent))
    if getattr(agent.tables, "__func__", None) is not Agent.tables:
        learnt = asking(name, step, "giving its tables", lambda: table_rows(name, agent.tables()))
    if host.outbox:
        problem = f"{host.outbox[0].sender} sent a message after its last step"
        raise RunFailed(problem, port.name, host.step)
    if host.tracing:
        host.journal.finished(port, port.sent)
    # A million empty lists would take much room.
    open_ends = port.open_ends() if port.views else ()
    return FinalState(name, port.rank, port.sent, results, learnt or (), open_ends, held or ())


def _results_of(agent: Agent) -> Any:
    if not isinstance(results := agent.results(), Mapping):
        raise TypeError(f"results() must give a dict of metrics, not {results!r:.60}")
    return as_data(results)


def _say_farewell(port: Port, open_ends: Sequence[OpenEnd]) -> None:
    for conversation, protocol, peers in open_ends:
        port.post(peers, "failure", Departed(agent=port.name), protocol, conversation)
