"""A host runs the handlers of the participants that live on it.

Why placement cannot change the history:

- Participants share no state, so all that matters to one is the order of its own mail and timers.
- What is sent in one round is delivered in the next, ordered by the sender's rank and then by
  the order of sending. No part of that order is known only to one host.
- Timers fire only when nothing is in flight anywhere, at the least moment of any host.
- The round number rises only when mail is delivered, so an idle wake-up leaves no mark.

A host that alone has work plays on by itself, until mail leaves it or another's timer is due.
"""

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from heapq import heappop
from operator import attrgetter
from typing import Any, NamedTuple

from ....errors import RunFailed
from ....protocol.content import Content
from ....protocol.message import Departed, Message
from ..agent.agenda import BETWEEN, LOCATING, Timer, label, new_agenda, nothing
from ..agent.directory import Directory
from ..agent.handlers import find_handler
from ..agent.journal import Journal
from ..agent.port import Port
from ..failures import handler_failed
from ..network import Condition
from .transport import Transport
from .wire import Parcel, Wire

#: The most messages that a host's participants may send in one step, a broadcast counting once.
MAX_MESSAGES_IN_A_STEP = 3_000_000

_BY_RANK = attrgetter("rank")
_BREAKS = frozenset({"cancel", "not-understood"})

#: The round reached, the mail now in flight, and the host's next moment.
Report = tuple[int, Sequence[Parcel], int]


class RunRules(NamedTuple):
    """What all the hosts of a run agree on."""

    seed: int
    tracing: bool
    shuffled: bool
    check_protocols: bool
    max_rounds: int
    network: tuple[Condition, ...] = ()
    #: Whether the network needs the agents' positions in each step.
    ranged: bool = False


class Host:
    """Some participants, their timers and their mail. `shipped` is None if it is the only host."""

    def __init__(
        self, rules: RunRules, index: int = 0, shipped: Sequence[type[Content]] | None = None
    ) -> None:
        self.rules = rules
        self.index = index
        self.tracing, self.shuffled = rules.tracing, rules.shuffled
        self.max_rounds = rules.max_rounds
        self.wire = None if shipped is None else Wire(index, shipped)
        self.ports: dict[str, Port] = {}
        #: On host 0, the ports that answer for agents who have left.
        self.departed: dict[str, Port] = {}
        self.directory = Directory()
        self.agenda = new_agenda()
        self.timers_set = self.live_timers = 0
        self.journal = Journal(self)
        self.transport = Transport(self, rules.network) if rules.network else None
        self.outbox: list[Message[Any]] = []
        self.kept: list[Message[Any]] = []
        #: What only the driver can do, between steps: (rank, kind, name, agent).
        self.requests: list[tuple[int, str, str, Any]] = []
        #: Stops the clock after this step, if there are requests.
        self.pause: Timer | None = None
        self.step = self.round = self.sent = 0
        self.cause: str | None = None
        self.conversation: str | None = None
        self._firings = self._volume = 0

    def turn(
        self, step: int, round: int, moment: int, parcels: list[bytes | None] | None, until: int
    ) -> Report:
        """Deliver `parcels`, or with None fire the timers of `moment`.

        If `until` is not 0, no other host has work before that moment.
        """
        if step != self.step:
            self.begin_step(step)
        self.round = round
        wire = self.wire
        if moment == LOCATING:
            assert self.transport is not None
            return round, self.transport.locate(parcels), moment
        if parcels is None:
            self._fire(moment)
        else:
            assert wire is not None
            mail, self.kept = self.kept, []
            for parcel in parcels:
                if parcel is not None:
                    mail += wire.unpack(parcel)
            if len(parcels) > 1:
                mail.sort(key=_BY_RANK)
            self._deliver(mail)
        while True:
            mail = self.outbox
            if not mail:
                moment = self.next_moment()
                if moment >= until:
                    return round, (), moment
                self._fire(moment)
                continue
            self.outbox = []
            if len(mail) > 1:
                mail.sort(key=_BY_RANK)
            if self.transport is not None:
                mail = self.transport.carry(mail)
            elif self.tracing:
                self.journal.messages += mail
            if wire is not None:
                mail, leaving = wire.split(mail, self.directory.homes)
                if leaving or not until:
                    if mail or not leaving:  # a round passes even if all its mail was lost
                        self.kept = mail
                        leaving.append((self.index, None))
                    return round, leaving, self.next_moment()
            self.round = round = round + 1
            self._deliver(mail)

    def begin_step(self, step: int) -> None:
        """Set the time to a step's first round."""
        self.step = step
        self.round = self._firings = self._volume = 0
        self.cause = None

    def request(self, port: Port, kind: str, name: str, agent: object = None) -> None:
        """Ask the driver to stop the run, or to add or remove an agent, after this step."""
        if kind == "join" and self.tracing:
            self.journal.event(port, "spawn", name, self.cause, type(agent).__name__)
        if not self.requests:
            self.pause = port.set_timer(self.step, BETWEEN, nothing, (), 0)
        self.requests.append((port.rank, kind, name, agent))

    def next_moment(self) -> int:
        """When a timer is next due."""
        agenda = self.agenda
        while agenda[0][2].callback is None:
            heappop(agenda)
        return agenda[0][0]

    def __reduce__(self) -> tuple[Any, ...]:
        # A participant is pickled without its host, and is given one wherever it is loaded.
        return nothing, ()

    def _deliver(self, mail: list[Message[Any]]) -> None:
        # The hot path. The commonest moves are checked here, to save a call for each message.
        self._volume += len(mail)
        if (self.round > self.max_rounds or self._volume > MAX_MESSAGES_IN_A_STEP) and mail:
            raise self._unsettled(mail)
        if self.shuffled:
            self._shuffle(mail)
        ports = self.ports
        try:
            for message in mail:
                self.cause = message.id
                self.conversation = conversation = message.conversation
                verb, protocol, kind = message.performative, message.protocol, type(message.content)
                opening = None
                if protocol is not None and message.id == conversation:
                    state = protocol.after_receiving.get(verb)
                    if state is not None and not state.final:
                        opening = (state, message, message.reply_by)
                    protocol = None
                for name in message.receivers:
                    port = ports.get(name)
                    if port is None:
                        if name in self.departed:
                            self._return_to_sender(message, name)
                        continue
                    if protocol is not None:
                        view: Any = port.views.get(conversation)
                        if type(view) is tuple:
                            state = view[0].receives.get(verb)
                            if state is None:
                                if not port.stray(message):
                                    continue
                            elif state.final:
                                del port.views[conversation]
                            else:
                                port.views[conversation] = (state, message, message.reply_by)
                            if verb in _BREAKS:
                                port.break_off(conversation)
                        elif not (port.stray(message) if view is None else view.hear(message)):
                            continue
                    elif opening is not None:
                        views = port.views
                        views[conversation] = opening
                        if len(views) > port.sweep_at:
                            port.sweep()
                    try:
                        handler = port.handlers[verb][kind]
                    except KeyError:
                        handler = find_handler(type(port.agent), verb, kind)
                    if handler is not None:
                        handler(port.agent, message)
        except (Exception, SystemExit) as error:
            self._hold_back(mail, message, name)
            doing = f"handling {verb} {message.id} from {message.sender}"
            raise handler_failed(error, name, self.step, self.round, message.id, doing) from error

    def _fire(self, moment: int) -> None:
        self.conversation = None
        self._firings += 1
        # All are taken first. A timer that one of them sets waits for the next quiet, even if its
        # moment is earlier, as it would if the rest were on another host.
        agenda, timers = self.agenda, []
        while agenda[0][0] == moment:
            timers.append(heappop(agenda)[2])
        for timer in timers:
            callback, port = timer.callback, timer.port
            if callback is None:
                continue
            self.cause = id = f"{port.name}@{timer.number}"
            try:
                if self._firings > self.max_rounds:
                    raise RecursionError(f"timers fired {self.max_rounds:,} times in one step")
                if self.tracing and port.rank and timer.number > 0:
                    self.journal.event(port, "timer", id, timer.cause, label(callback))
                callback(*timer.arguments)
            except (Exception, SystemExit) as error:
                doing = f"running {label(callback)}"
                raise handler_failed(error, port.name, self.step, self.round, id, doing) from error

    def _shuffle(self, mail: list[Message[Any]]) -> None:
        # Senders change places; each one's own messages keep their order.
        salt = f"{self.rules.seed} {self.step} {self.round} "
        mail.sort(key=lambda message: blake2b((salt + message.sender).encode()).digest())

    def _return_to_sender(self, message: Message[Any], name: str) -> None:
        self.journal.fate(message, name, "dead-letter")
        if message.performative not in ("failure", "not-understood"):
            self.departed[name].answer(message, "failure", Departed(agent=name))

    def _hold_back(self, mail: list[Message[Any]], failed: Message[Any], name: str) -> None:
        copies = [(message, to) for message in mail for to in message.receivers if to in self.ports]
        place = next(i for i, (m, to) in enumerate(copies) if m is failed and to == name)
        for message, receiver in copies[place + 1 :]:
            self.journal.fate(message, receiver, "pending")

    def _unsettled(self, mail: list[Message[Any]]) -> RunFailed:
        busiest = Counter(message.conversation for message in mail).most_common(1)[0][0]
        last = next(message for message in mail if message.conversation == busiest)
        limit = (
            f"{self.rules.max_rounds:,} rounds (the setting max_rounds)"
            if self.round > self.rules.max_rounds
            else f"{MAX_MESSAGES_IN_A_STEP:,} messages"
        )
        return RunFailed(
            f"step {self.step} did not settle within {limit}. Conversation {busiest} was still "
            f"going: {last.sender} had just sent {last.performative} to {last.receivers[0]}",
            last.sender,
            self.step,
            self.round - 1,
            last.id,
        )
