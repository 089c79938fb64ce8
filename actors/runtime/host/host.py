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
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter
from time import perf_counter
from typing import Any

from ....errors import RunFailed
from ....protocol.content import Content
from ....protocol.message import ENVIRONMENT, Departed, Message
from ....protocol.timing import shuffled_place
from ..agent.agenda import (
    BETWEEN,
    LOCATING,
    OPENING,
    PHASES,
    SHARING,
    Timer,
    label,
    nothing,
    refuse_unfinished,
)
from ..agent.commons import Bulletin
from ..agent.environment_agent import EnvironmentAgent
from ..agent.handlers import find_handler
from ..agent.platform import Platform
from ..agent.port import Port, look, look_again
from ..asking import asking
from ..failures import handler_failed
from ..rules import RunRules
from .transport import Transport
from .wire import BULLETIN, Parcel, Wire, pack_bulletin, unpack_bulletin

#: The most messages that a host's participants may send in one step, a broadcast counting once.
MAX_MESSAGES_IN_A_STEP = 3_000_000

_BY_RANK, _RECEIVERS = attrgetter("rank"), attrgetter("receivers")

#: The step and round reached, the mail now in flight, and the host's next moment.
Report = tuple[int, int, Sequence[Parcel], int]


class Host(Platform):
    """Some participants, their timers and their mail. `shipped` is None if it is the only host."""

    def __init__(
        self, rules: RunRules, index: int = 0, shipped: Sequence[type[Content]] | None = None
    ) -> None:
        super().__init__(rules)
        self.index = index
        self.shuffled, self.max_rounds = rules.shuffled, rules.max_rounds
        self.wire = None if shipped is None else Wire(index, shipped)
        self.ports: dict[str, Port] = {}
        #: On host 0, the ports that answer for agents who have left.
        self.departed: dict[str, Port] = {}
        #: The ports of those who have crashed, and are yet to come back.
        self.down: dict[str, Port] = {}
        #: The numbers of all the run's hosts.
        self.peers: Sequence[int] = (index,)
        #: Whether anybody here has watched state.
        self.watching = False
        faulty = any(rule.touches_mail for rule in rules.network)
        self.transport = Transport(self, self._sender_of) if faulty else None
        #: The participant whose handler is running, or ran last.
        self.port: Port | None = None
        #: How many messages have reached a participant here, or the port of one that has left.
        self.arrived = 0
        #: Is called between a step's rounds, if the model seems to change a global.
        self.onlooker: Callable[[], None] | None = None
        self._kept: list[Message[Any]] = []
        self._bulletins: list[Bulletin] = []
        self.firings = self._volume = 0

    @property
    def environment(self) -> EnvironmentAgent:
        """The participant that holds the world. Only host 0 has it."""
        agent: EnvironmentAgent = self.ports[ENVIRONMENT].agent
        return agent

    def all_ports(self) -> list[Port]:
        """The ports of those who live here, who have crashed here, and for whom it answers."""
        return [*self.ports.values(), *self.down.values(), *self.departed.values()]

    def turn(
        self,
        step: int,
        round: int,
        moment: int,
        parcels: list[bytes | None] | None,
        until: int,
        seconds: float,
    ) -> Report:
        """Deliver `parcels`, or with None fire the timers of `moment`.

        If `until` is not 0, no other host has work before that moment. This host then plays on,
        and opens further steps for about `seconds`.
        """
        if step != self.step:
            self.begin_step(step)
        self.round, self.journal.when = round, 0
        wire, agenda = self.wire, self.agenda
        noting = self.tracing or self.transport or self.onlooker
        if moment == LOCATING:
            return step, round, self._locate(parcels), moment
        stop_at, sharing = perf_counter() + seconds, step * PHASES + SHARING
        if parcels is not None:
            self._take_parcels(parcels)
        elif moment != sharing:
            self.fire(agenda.take(moment))
        elif leaving := self._share(moment):
            return step, round, leaving, agenda.next_moment()
        while True:
            mail = self.outbox
            if not mail:
                moment = agenda.next_moment()
                if moment >= until or moment == self.interruption:
                    return step, round, (), moment
                if moment >= sharing:
                    if moment == sharing:
                        if leaving := self._share(moment):
                            return step, round, leaving, agenda.next_moment()
                    elif moment % PHASES == BETWEEN or perf_counter() > stop_at:
                        return step, round, (), moment
                    else:
                        step, round = moment // PHASES, 0
                        sharing = step * PHASES + SHARING
                        self.begin_step(step)
                        if moment < sharing:
                            self.fire(agenda.take(moment))
                    continue
                self.fire(agenda.take(moment))
                continue
            self.outbox = []
            if len(mail) > 1:
                mail.sort(key=_BY_RANK)
            if noting:
                if self.onlooker is not None:
                    self.onlooker()
                recorded = mail
                if self.transport is not None:
                    recorded, mail = self.transport.carry(mail)
                if self.tracing and self.journal.carried(recorded):
                    self.request(self._sender_of(recorded[0]), "store", "")
            if wire is not None:
                mail, leaving = wire.split(mail, self.directory.homes)
                if leaving or not until:
                    if mail or not leaving:  # a round passes even if all its mail was lost
                        self._kept = mail
                        leaving.append((self.index, None))
                    return step, round, leaving, agenda.next_moment()
            self.round = round = round + 1
            self.deliver(mail)

    def begin_step(self, step: int) -> None:
        """Set the time to a step's first round."""
        self.step = step
        self.round = self.firings = self._volume = 0
        self.cause = None

    def deliver(self, mail: list[Message[Any]]) -> None:
        """Run the handlers of one round's mail, which is in the order of its senders' ranks."""
        self._volume = volume = self._volume + len(mail)
        if (self.round > self.max_rounds or volume > MAX_MESSAGES_IN_A_STEP) and mail:
            raise self._unsettled(mail)
        if self.shuffled:
            self.shuffle(mail)
        ports, watching, arrived = self.ports, self.watching, self.arrived
        try:
            for message in mail:
                self.handling = message
                self.cause = message.id
                opening = conversation = None
                if message.protocol is not None:
                    if message.conversation != message.id:
                        conversation = message.conversation
                    elif end := message.protocol.opened_by.get(message.performative):
                        opening = (end, message, message.reply_by)
                for name in message.receivers:
                    self.port = port = ports.get(name)
                    if port is None:
                        if name in self.departed or name in self.down:
                            arrived += 1
                            self._miss(message, name)
                        continue
                    arrived += 1
                    if conversation is not None:
                        view: Any = port.views.get(conversation)
                        if type(view) is not tuple:
                            if not (port if view is None else view).hear(message):
                                continue
                        # `Port.hear` for the commonest moves, to save a call for each message.
                        elif end := view[0].quick_receives.get(message.performative):
                            if end.final:
                                del port.views[conversation]
                            else:
                                port.views[conversation] = (end, message, message.reply_by)
                        elif not port.hear(message):
                            continue
                    elif opening is not None:
                        port.views[message.id] = opening
                        if len(port.views) > port.sweep_at:
                            port.sweep()
                    try:
                        handler = port.handlers[message.performative][type(message.content)]
                    except KeyError:
                        kind = type(message.content)
                        handler = find_handler(type(port.agent), message.performative, kind)
                    if handler is not None and (back := handler(port.agent, message)) is not None:
                        refuse_unfinished(back)
                if watching:
                    # With no trace a change needs no cause, so one look in a round is enough.
                    if self.tracing:
                        names: Iterable[str] = message.receivers
                    elif message is mail[-1]:
                        names = dict.fromkeys(chain.from_iterable(map(_RECEIVERS, mail)))
                    else:
                        continue
                    for name in names:
                        if (port := ports.get(name)) and port.watcher:
                            port.watcher.look(port, self.journal, message.id)
        except (Exception, SystemExit) as error:
            self._hold_back(mail, message, name)
            raise self._failed(error, name) from error
        finally:
            self.handling = None
        self.arrived = arrived

    def fire(self, timers: list[Timer]) -> None:
        """Run the callbacks of some timers that are due together.

        A timer that one of them sets waits for the next quiet, even if its moment is earlier, as
        it would if the rest were on another host.
        """
        if self.onlooker is not None:
            self.onlooker()
        self.firings += 1
        runaway, tracing = self.firings > self.max_rounds, self.tracing
        try:
            for timer in timers:
                callback = timer.callback
                self.port = port = timer.port
                if callback is None or not port.open:
                    continue
                self.handling = timer
                self.cause = id = f"{port.name}@{timer.number}"
                if runaway:
                    raise RecursionError(f"timers fired {self.max_rounds:,} times in one step")
                if tracing and port.rank and timer.number > 0:
                    self.journal.event(port, "timer", id, timer.cause, label(callback))
                if (back := callback(*timer.arguments)) is not None:
                    refuse_unfinished(back)
                if port.watcher is not None:
                    port.watcher.look(
                        port, self.journal, id if callback is not look_again else None
                    )
                if timer.period:
                    timer.number = port.timers = port.timers + 1
                    self.agenda.add((self.step + timer.period) * PHASES + OPENING, timer)
        except (Exception, SystemExit) as error:
            timer.callback = callback  # it may have cancelled itself
            raise self._failed(error, port.name) from error
        finally:
            self.handling = None

    def shuffle(self, mail: list[Message[Any]]) -> None:
        """Have the senders change places. Each one's own messages keep their order."""
        seed, step, round = self.rules.seed_at(self.step), self.step, self.round
        mail.sort(key=lambda message: shuffled_place(seed, step, round, message.sender))

    def doing(self) -> str | None:
        """The handler that is running, in words. Another thread may ask."""
        handling = self.handling
        if isinstance(handling, Message):
            return f"handling {handling.performative} {handling.id} from {handling.sender}"
        return None if handling is None else f"running {label(handling.callback or nothing)}"

    def undelivered(self) -> int:
        """How many more messages have set out from this host than have arrived at it."""
        return (self.sent if self.transport is None else self.transport.carried) - self.arrived

    def _take_parcels(self, parcels: list[bytes | None]) -> None:
        assert self.wire is not None
        if self._bulletins or (parcels[0] or b"").startswith(BULLETIN):
            self._bulletins += map(unpack_bulletin, filter(None, parcels))
            self.round -= 1  # as on a lone host, where no round passes
            self.apply_bulletins(self._bulletins)
            return
        mail, self._kept = self._kept, []
        for parcel in parcels:
            if parcel is not None:
                mail += self.wire.unpack(parcel)
        if len(parcels) > 1:
            mail.sort(key=_BY_RANK)
        self.deliver(mail)

    def _share(self, moment: int) -> list[Parcel]:
        """Give this step's bulletin to every host. Each applies them all together."""
        self.agenda.take(moment)
        self._bulletins = [bulletin := self.take_bulletin()]
        if len(self.peers) == 1:
            self.apply_bulletins(self._bulletins)
            return []
        parcel = pack_bulletin(bulletin)
        return [(peer, None if peer == self.index else parcel) for peer in self.peers]

    def apply_bulletins(self, bulletins: list[Bulletin]) -> None:
        """Carry out a step's changes to the commons, and tell those who moved."""
        ports, down, derived, self._bulletins = self.ports, self.down, [], []
        for name, place in self.commons.apply(bulletins).items():
            if port := ports.get(name) or down.get(name):
                port.agent.position = place
                if port.watcher and port.watcher.derived:
                    derived.append(port)
        for port in derived:
            asking(
                port.name, self.step, "giving its watched state", partial(look, port), self.round
            )

    def _locate(self, parcels: list[bytes | None] | None) -> list[Parcel]:
        """Take the positions from a parcel; or, with none, ask the world and pass them on."""
        assert self.transport is not None
        if parcels is not None:
            self.transport.take_positions(parcels[0] or b"")
            return []
        self.transport.positions = self.environment.positions()
        others = set(self.directory.homes.values()) - {self.index} if self.wire else ()
        parcel = self.transport.pack_positions() if others else b""
        return [(home, parcel) for home in others]

    def _sender_of(self, message: Message[Any]) -> Port:
        return self.ports.get(name := message.sender) or self.down.get(name) or self.departed[name]

    def _miss(self, message: Message[Any], name: str) -> None:
        self.journal.fate(message, name, "down" if name in self.down else "dead-letter")
        if name in self.departed and message.performative not in ("failure", "not-understood"):
            self.departed[name].answer(message, "failure", Departed(agent=name))

    def _failed(self, error: BaseException, agent: str) -> RunFailed:
        return handler_failed(error, agent, self.step, self.round, self.cause, str(self.doing()))

    def _hold_back(self, mail: list[Message[Any]], failed: Message[Any], name: str) -> None:
        copies = [(message, to) for message in mail for to in message.receivers if to in self.ports]
        places = (i for i, (m, to) in enumerate(copies) if m is failed and to == name)
        place = next(places, len(copies))  # none, if it was a look at watched state after them all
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
