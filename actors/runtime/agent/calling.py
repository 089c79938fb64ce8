"""Calls outside the run, as an agent and its host see them.

A call waits in the agenda at the phase CALLING, where the clock stops for the driver. The driver
takes the calls of all hosts, makes them, and gives back the answers. Each callback then runs as an
ordinary timer, so the order is that of the asking.
"""

import json
from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

from ....errors import RunFailed
from ....protocol.content import Content, from_json
from ....tracing.calls import Answer
from ..classes import classes_named
from .agenda import CALLING, OPENING, PHASES, QUIET, Timer, nothing
from .detaching import Detached, detach
from .participant import Participant
from .platform import Platform
from .port import Port

Errors = type[BaseException] | tuple[type[BaseException], ...]


class CallFailure(NamedTuple):
    """What a call's `failed` callback is given.

    Attributes:
        error: The name of the last exception's class, such as "TimeoutError".
        message: What that exception said.
        attempts: How often the function was tried.
    """

    error: str
    message: str
    attempts: int


class OutsideCall(NamedTuple):
    """What an agent has asked for."""

    agent: str
    id: str
    step: int
    round: int
    cause: str | None
    due: int
    work: Detached
    timeout: float | None
    retry_on: tuple[type[BaseException], ...]
    attempts: int
    backoff: float
    #: Whether it has a `failed` callback.
    may_fail: bool


class Awaited(NamedTuple):
    """A call's callbacks. The timer holds `then`, and is in no agenda until the answer comes."""

    timer: Timer
    failed: Callable[[CallFailure], object] | None
    due: int

    @property
    def id(self) -> str:
        """The call's id."""
        return f"{self.timer.port.name}@{self.timer.number}"


class CallingOut(Participant):
    """The part of `Agent` that consults the outside."""

    def call_out(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        then: Callable[[Any], object] | None = None,
        failed: Callable[[CallFailure], object] | None = None,
        after: int = 0,
        timeout: float | None = 600.0,
        retry_on: Errors = (),
        attempts: int = 5,
        backoff: float = 0.5,
    ) -> Timer:
        """Have something slow or unrepeatable done outside the run, and record its answer.

        The function runs beside other agents' calls, on copies of its arguments. A resume, replay
        or fork that asks the same again gets the recorded answer, so pass as an argument whatever
        the answer depends on.

        Args:
            function: A plain or `async` function, which gives JSON-ready data or a `Content`.
            *arguments: What it is called with. For keywords, use `functools.partial`.
            then: Is given the result once the step has fallen quiet, before any deadline passes.
            failed: Is given a `CallFailure` if the last attempt fails. Without it, that stops the
                run, which can be resumed.
            after: The number of steps until the answer arrives. The run goes on meanwhile.
            timeout: The seconds after which an attempt ends in `TimeoutError`, or None.
            retry_on: The class, or classes, of the errors that are worth another attempt.
            attempts: The most attempts.
            backoff: About how many seconds to wait before the second attempt. Each wait doubles.

        Returns:
            A timer. If it is cancelled, the call is still made, but neither callback runs.

        Raises:
            TypeError: If the function, a callback or an option is of the wrong kind.
        """
        port, host = self._port, self._port.host
        errors = tuple(retry_on) if isinstance(retry_on, tuple | list) else (retry_on,)
        _check(function, (then, failed), errors, timeout, attempts, backoff)
        if host.journal.when > 0:
            raise RuntimeError("an agent cannot call out after its last step")
        due, work = port.step_in(after), detach(self, function, arguments)
        port.timers += 1
        awaited = Awaited(Timer(port, port.timers, host.cause, then or unheeded, ()), failed, due)
        call = OutsideCall(
            port.name, awaited.id, host.step, host.round, host.cause, due, work,
            timeout, errors, int(attempts), backoff, failed is not None,
        )  # fmt: skip
        pause_for(port, awaited, call)
        if due > host.step:
            port.set_timer(due, OPENING, pause_for, (port, awaited, None), 0)
        return awaited.timer


def pause_for(port: Port, awaited: Awaited, call: OutsideCall | None) -> None:
    """Have the clock stop in this step, for a call to begin or for its answer."""
    port.set_timer(port.host.step, CALLING, nothing, (awaited, call), 0)
    port.host.interrupt(port)


def unheeded(result: object) -> None:
    """The callback of a call that was given none."""


class Wants(NamedTuple):
    """What one host has stopped for."""

    calls: list[OutsideCall]
    #: The ids of the calls whose answers are due.
    due: list[str]
    round: int


def list_wants(host: Platform, step: int) -> Wants:
    """The calls that have been asked for here, and the answers that are due."""
    waiting = _take_waiting(host)
    for timer in waiting:
        host.agenda.add(host.interruption, timer)
    pairs = [timer.arguments for timer in waiting if timer.arguments]
    return Wants(
        [call for _, call in pairs if call is not None],
        [each.id for each, _ in pairs if each.due == step and each.timer.callback is not None],
        host.round if host.step == step else 0,
    )


def hand_in(host: Platform, answers: Mapping[str, Answer]) -> None:
    """Set off the callbacks of these answers, by their calls' ids, and let the step go on."""
    waiting = [timer.arguments[0] for timer in _take_waiting(host) if timer.arguments]
    for awaited in sorted(waiting, key=lambda each: each.timer.number):
        answer_call(host, awaited, answers)
    host.end_interruption()


def answer_call(host: Platform, awaited: Awaited, answers: Mapping[str, Answer]) -> None:
    """Have a call's callback run when the step is next quiet, if its answer is due and is here."""
    timer, answer = awaited.timer, answers.get(awaited.id)
    if answer is None or awaited.due > host.step or timer.callback is None:
        return
    if answer.error is None:
        timer.arguments = (_result_of(answer),)
    else:
        error, _, message = answer.error.partition(": ")
        timer.callback = awaited.failed
        timer.arguments = (CallFailure(error, message, answer.attempts),)
    host.agenda.add(host.step * PHASES + QUIET, timer)


def _take_waiting(host: Platform) -> list[Timer]:
    agenda = host.agenda
    return agenda.take(host.interruption) if agenda.next_moment() == host.interruption else []


def _result_of(answer: Answer) -> Any:
    assert answer.result is not None
    if answer.result_type is None:
        return json.loads(answer.result)
    module, _, name = answer.result_type.partition(":")
    problem = "no such class is loaded; import it at the top of the model's file"
    for kind in classes_named(name, Content, [module])[:1]:
        try:
            return from_json(kind, answer.result)
        except ValueError as error:
            problem = str(error)
    raise RunFailed(f"the {name} that answers {answer.id} cannot be rebuilt: {problem}")


def _check(
    function: Any, callbacks: Any, errors: Any, timeout: Any, attempts: Any, backoff: Any
) -> None:
    if not callable(function):
        getattr(function, "close", nothing)()  # or Python would warn of a coroutine as well
        raise TypeError(
            f"call_out takes the function itself, as in call_out(ask, prompt), not {function!r:.60}"
        )
    if not all(each is None or callable(each) for each in callbacks):
        raise TypeError("then and failed take a method itself, as self.heard and not self.heard()")
    if not all(isinstance(each, type) and issubclass(each, BaseException) for each in errors):
        raise TypeError(f"retry_on takes classes of exceptions, not {errors!r:.60}")
    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
        raise ValueError(f"timeout is a number of seconds above 0, or None, not {timeout!r}")
    if not (isinstance(attempts, Integral) and int(attempts) >= 1):
        raise ValueError(f"attempts is a whole number from 1, not {attempts!r}")
    if not (isinstance(backoff, Real) and 0 <= float(backoff) < inf):
        raise ValueError(f"backoff is a number of seconds from 0, not {backoff!r}")
