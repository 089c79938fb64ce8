"""Gathering the answers that an initiator awaits, until all have come or it stops waiting."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeVar

from ....protocol.ends import End
from ....protocol.message import Message
from .agenda import DEADLINE, QUIET, Timer, refuse_unfinished
from .handlers import has_handler
from .port import Port

Said = TypeVar("Said")
Then = Callable[[Any], object]


class Gathered(list[Message[Said]]):
    """The answers so far to one move."""

    __slots__ = (
        "conversation", "refused", "silent", "_then", "_missing", "_quorum", "_reply_by", "_timer",
    )  # fmt: skip

    conversation: Any
    refused: list[Message[Any]]
    silent: tuple[str, ...]
    _then: Then | None
    _missing: int
    _quorum: int | None
    _reply_by: int
    _timer: Timer | None


class Cancels:
    """What a conversation keeps once it has sent a cancel, in case that is refused."""

    def __init__(self) -> None:
        self.ids: set[str | None] = set()
        #: What was awaited from each participant before.
        self.suspended: dict[str, Gathered[Any]] = {}
        self.resumed: list[Gathered[Any]] = []


class Gatherer:
    """The part of a `Conversation` that waits."""

    __slots__ = ("id", "ends", "_awaited", "_port", "_cancels")

    id: str
    #: The initiator's end towards each participant with whom the conversation is still open.
    ends: dict[str, End]
    _awaited: dict[str, Gathered[Any]]
    _port: Port
    _cancels: Cancels | None

    def _complete(self, answers: Gathered[Any], last: Message[Any]) -> bool:
        """All have answered, or enough. True if a handler is due for the last answer."""
        if answers._missing:
            self._give_up(answers, firm=True)
        if answers._timer is not None:
            answers._timer.cancel()
            answers._timer = None
        if answers._then is None:
            return self._passes_on(last, None)
        if (returned := answers._then(answers)) is not None:
            refuse_unfinished(returned)
        return False

    def _passes_on(self, message: Message[Any], answers: Gathered[Any] | None) -> bool:
        if answers is not None and answers._then is not None:
            return False
        # An agent that has tried to call the work off need not be ready for its result.
        return self._cancels is None or has_handler(self._port.agent, message)

    def _resume(self, name: str, answers: Gathered[Any]) -> None:
        assert self._cancels is not None
        if not answers._missing:
            if any(answers is earlier for earlier in self._cancels.resumed):
                return  # its callback has run, and runs only once
            self._cancels.resumed.append(answers)
            if (timer := answers._timer) is not None:
                step = max(answers._reply_by, self._port.host.step)
                answers._timer = self._port.set_timer(step, DEADLINE, self._expire, timer.arguments)
        self._awaited[name] = answers
        answers._missing += 1

    def _await(
        self,
        senders: tuple[str, ...],
        reply_by: int | None,
        then: Then | None,
        kind: type[Gathered[Any]],
        quorum: int | None,
        firm: bool = False,
    ) -> None:
        if quorum is not None and not (isinstance(quorum, Integral) and quorum >= 1):
            raise ValueError(f"a quorum is a whole number of answers from 1, got {quorum!r}")
        answers = kind()
        answers.conversation = self
        answers.refused = []
        answers.silent = ()
        answers._then = then
        answers._missing = len(senders)
        answers._quorum = quorum
        answers._timer = None
        if not senders:
            self._finish_soon(answers)
            return
        if self._awaited:
            self._stop_awaiting(senders)
            self._awaited.update(dict.fromkeys(senders, answers))
        else:
            self._awaited = dict.fromkeys(senders, answers)
        if reply_by is not None:
            answers._reply_by = reply_by
            answers._timer = self._port.set_timer(reply_by, DEADLINE, self._expire, (answers, firm))

    def _stop_awaiting(self, senders: tuple[str, ...]) -> None:
        for name in senders:
            answers = self._awaited.pop(name, None)
            if answers is not None:
                answers._missing -= 1
                if not answers._missing:
                    self._finish_soon(answers)

    def _finish_soon(self, answers: Gathered[Any]) -> None:
        # Never at once: the caller's own handler has not returned yet.
        if answers._timer is not None:
            answers._timer.cancel()
        if answers._then is not None and answers._then is not ignore:
            self._port.set_timer(self._port.host.step, QUIET, answers._then, (answers,))

    def _give_up(self, answers: Gathered[Any], firm: bool) -> None:
        """End the conversation with those who have not answered."""
        answers.silent = tuple(
            name
            for name, awaited in self._awaited.items()
            if awaited is answers and (firm or not self.ends[name].interim)
        )
        for name in answers.silent:
            del self._awaited[name]
            if not self.ends[name].optional:
                del self.ends[name]
        if not self.ends:
            self._port.views.pop(self.id, None)
        answers._missing -= len(answers.silent)

    def _expire(self, answers: Gathered[Any], firm: bool) -> object:
        port = self._port
        answers._timer = None
        self._give_up(answers, firm)
        if answers._then is None and answers.silent and answers.silent[0] not in self.ends:
            port.host.journal.warn("timeout", port, of=self.id, silent=answers.silent)
        elif answers._then is not None and not answers._missing:
            return answers._then(answers)
        return None

    def _suspend(self) -> None:
        self._cancels = cancels = self._cancels or Cancels()
        for name, answers in self._awaited.items():
            cancels.suspended.setdefault(name, answers)
            answers._missing = 0
            if answers._timer is not None:
                answers._timer.callback = None  # its arguments are kept, to set it again
        cancels.resumed, self._awaited = [], {}


def ignore(answers: Gathered[Any]) -> None:
    """Takes the answers that nobody asked to hear."""


def has_callback(port: Port, conversation: str) -> bool:
    """Whether a conversation that this participant began is to call one of its callbacks."""
    view = port.views.get(conversation)
    awaited = view._awaited.values() if isinstance(view, Gatherer) else ()
    return any(answers._then not in (None, ignore) for answers in awaited)
