"""One agent on a real host, with the test speaking for everyone else."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import inf
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ..actors.runtime.agent.agenda import CALLING, DEADLINE, NO_TIMERS, PHASES, QUIET
from ..actors.runtime.agent.agent import Agent
from ..actors.runtime.agent.calling import Awaited, answer_call
from ..actors.runtime.agent.directory import Entry, lineage
from ..actors.runtime.agent.isolation import isolated
from ..actors.runtime.calls.wording import question_of, with_error, with_result
from ..actors.runtime.failures import CallStopped
from ..actors.runtime.host import control
from ..actors.runtime.host.host import Host
from ..actors.runtime.model import Model
from ..actors.runtime.numerics import one_numeric_thread
from ..actors.runtime.rules import RunRules
from ..actors.runtime.system import System
from ..environment.space import Space
from ..errors import BadInput, unknown
from ..protocol import fipa
from ..protocol.content import Content
from ..protocol.message import ENVIRONMENT, Message
from ..protocol.table import DEFINED, Protocol
from ..tracing.calls import Answer

Tested = TypeVar("Tested", bound=Agent)
Sent = list[Message[Any]]

#: Only host 0 has a real environment.
_HOST = 1


class OpenCall(NamedTuple):
    """A call that the tested agent has asked for. The harness never runs its function."""

    id: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


class Harness(Generic[Tested]):
    """Drives a copy of one agent with scripted messages. Each call gives what it then sent.

    Time passes only in `wait`, so a deadline never falls while you are answering. Both ends' moves
    are checked against their protocol.

    Args:
        agent: The agent to test. Its `on_start` runs at once.
        peers: The other agents' names, or a dict of names to the classes that `find` should know
            them by. The environment is always a peer.
        name: The tested agent's name.
        seed: The seed of its `rng`.
        space: A `Plane`, `Grid` or `Graph`.
        at: The places of the agent and its peers, by name.

    Raises:
        BadInput: If the agent, a peer or a place cannot be used.
        RunFailed: If the agent raises, here or in any later call.
    """

    def __init__(
        self,
        agent: Tested,
        peers: Iterable[str] | Mapping[str, type[Agent]] = (),
        *,
        name: str = "agent",
        seed: int = 0,
        space: Space | None = None,
        at: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(peers, Mapping):
            peers = dict.fromkeys([peers] if isinstance(peers, str) else peers, Agent)
        if not all(isinstance(kind, type) for kind in peers.values()):
            raise BadInput("you speak for the peers, so give their classes and not agents")
        if name in peers:
            raise BadInput(f"{name!r} is the tested agent's own name; give it another with name=")
        kinds: dict[str, type] = {ENVIRONMENT: Agent, name: type(agent), **peers}
        #: The live agent.
        self.agent: Tested = isolated(name, agent)
        #: All that it has sent, from `on_start` on.
        self.sent: Sent = []
        #: Its outside calls that have not been answered, oldest first.
        self.calls: list[OpenCall] = []
        self._awaited: dict[str, tuple[Awaited, Answer]] = {}
        self._answers: dict[str, Answer] = {}
        self._peers = {peer: Agent() for peer in kinds if peer != name}
        places = System({**self._peers, name: self.agent}, space=space, at=at or {}).at
        rounds = Model.model_fields["max_rounds"].default
        self._host = Host(
            RunRules(
                seed, True, False, True, rounds, space=space, protocols=tuple(DEFINED.values())
            ),
            _HOST,
        )
        entries = [
            Entry(n, rank, lineage(kinds[n]), _HOST, places.get(n)) for rank, n in enumerate(kinds)
        ]
        control.admit(self._host, 0, entries, [], {**self._peers, name: self.agent})
        for peer in self._peers.values():  # their answers are the test's to give
            peer._port.handlers = defaultdict(lambda: defaultdict(lambda: None))
        self._play_until(QUIET)

    @property
    def now(self) -> int:
        """The current step."""
        return self._host.step

    @property
    def recorded(self) -> list[tuple[int, str, float]]:
        """The step, metric and value of each call of `record`."""
        return [(row[1], *row[-2:]) for row in self._host.journal.batch.rows["metrics"]]

    @property
    def requests(self) -> list[tuple[str, str]]:
        """Each "join", "leave" or "stop" that it asked for, with a name. None is carried out."""
        return [(kind, name) for _, kind, name, *_ in self._host.requests if kind != "store"]

    def send(
        self,
        sender: str,
        performative: str,
        content: Content | None = None,
        *,
        protocol: Protocol | Literal["fipa"] | None = "fipa",
        within: int | None = None,
    ) -> Sent:
        """Begin a conversation as a peer.

        Args:
            sender: The peer's name.
            performative: The first move.
            content: What the message says.
            protocol: A table, or None for no protocol. By default it is the basic FIPA protocol
                that begins with this performative, if there is one.
            within: The deadline that the peer sets, in steps.

        Returns:
            The messages that the agent then sent.
        """
        if not (protocol == "fipa" or isinstance(protocol, Protocol | None)):
            raise BadInput(f"protocol is a table, as in comity.protocol.fipa, not {protocol!r}")
        table = _opened_by(performative) if isinstance(protocol, str) else protocol
        with self._speaking_as(sender) as (peer, answers):
            if table is None:
                peer.send(self.agent.name, performative, content)
            else:
                peer.open(table, self.agent.name, performative, content, within=within)
        return answers

    def reply(
        self,
        to: Message[Any],
        performative: str,
        content: Content | None = None,
        *,
        sender: str | None = None,
        within: int | None = None,
    ) -> Sent:
        """Answer one of the agent's messages.

        Args:
            to: The message.
            performative: The move.
            content: What the answer says.
            sender: The peer that answers, if the message had several receivers.
            within: The deadline that the peer sets, in steps.

        Returns:
            The messages that the agent then sent.
        """
        if sender is None and len(to.receivers) > 1:
            raise BadInput(f"{to.id} went to {', '.join(to.receivers)}; choose one with sender=")
        if sender is not None and sender not in to.receivers:
            raise BadInput(f"{to.id}: " + unknown("receiver", sender, to.receivers))
        with self._speaking_as(sender or to.receivers[0]) as (peer, answers):
            peer.reply(to, performative, content, within=within)
        return answers

    def answer(self, call: OpenCall, result: Any) -> Sent:
        """Answer one of the agent's outside calls. One for a later step arrives when that is due.

        Args:
            call: One of `calls`.
            result: What its function would have given, or an exception for its final failure.

        Returns:
            The messages that the agent then sent.

        Raises:
            RunFailed: If it is an exception, and the call has no `failed` callback.
        """
        if not isinstance(call, OpenCall) or call.id not in self._awaited:
            raise BadInput(f"{call!r:.80} is not one of the harness's open calls")
        awaited, row = self._awaited[call.id]
        if not isinstance(result, BaseException):
            row = with_result(row, result)
        elif awaited.failed is None:
            raise CallStopped(f"{call.id} failed, and has no failed= callback: {result!r}")
        else:
            row = with_error(row, result)
        row.attempts, self._answers[call.id] = 1, row
        del self._awaited[call.id]
        self.calls = [each for each in self.calls if each.id != call.id]
        before = len(self.sent)
        answer_call(self._host, awaited, self._answers)
        self._play_until(self.now * PHASES + CALLING)
        return self.sent[before:]

    def peer(self, name: str) -> Agent:
        """The stand-in for a peer, on which to call `move_to`, `offer` or `withdraw`.

        Args:
            name: The peer's name.
        """
        if name not in self._peers:
            raise BadInput(unknown("peer", name, self._peers))
        return self._peers[name]

    def wait(self, steps: int = 1) -> Sent:
        """Go on until a later step has opened.

        Args:
            steps: How many steps. With 0, this step only falls quiet.

        Returns:
            The messages that the agent sent meanwhile.
        """
        step = self.agent._port.step_in(steps)
        before = len(self.sent)
        self._play_until(step * PHASES + (QUIET if steps else DEADLINE))
        if steps and self.now < step:
            self._host.begin_step(step)
        return self.sent[before:]

    @contextmanager
    def _speaking_as(self, name: str) -> Iterator[tuple[Agent, Sent]]:
        peer = self.peer(name)
        self._host.cause, before = None, len(self.sent)
        answers: Sent = []
        yield peer, answers
        self._play_until(0)
        answers += self.sent[before:]

    @one_numeric_thread()
    def _play_until(self, end: int) -> None:
        host = self._host
        # The agent's requests are not carried out, and so need no pause.
        while True:
            moment = host.turn(host.step, host.round, NO_TIMERS, None, end, inf)[3]
            if host.interruption >= 0:
                self._take_calls()
            elif moment < end:
                host.agenda.take(moment)
            else:
                break
        mail, host.journal.batch.sent = host.journal.batch.sent, []
        self.sent += [message for message in mail if message.sender == self.agent.name]

    def _take_calls(self) -> None:
        host = self._host
        for timer in [each for moment, each in host.agenda if moment == host.interruption]:
            awaited, call = timer.arguments or (None, None)
            if call is not None:
                self.calls.append(OpenCall(call.id, *call.work[:3]))
                self._awaited[call.id] = awaited, question_of(call, Counter()).row
            elif awaited is not None:
                answer_call(host, awaited, self._answers)
            timer.cancel()
        host.end_interruption()


def _opened_by(performative: str) -> Protocol | None:
    return next((table for table in fipa.BASIC if performative in table.after_sending), None)
