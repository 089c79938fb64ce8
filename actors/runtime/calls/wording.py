"""A call and its result as the record holds them, with no secret in either."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import pydantic_core
from msgspec.structs import replace

from ....protocol.content import Content, to_json, vet
from ....protocol.message import Message
from ....tracing.calls import Answer
from ..agent.calling import OutsideCall
from ..secrecy import MASK, SECRET_TYPES, scrubbed
from ..values import digest_of, secrets_in

_OF_A_MESSAGE = ("id", "sender", "performative", "content")


class Question(NamedTuple):
    """A call, and its row with no answer in it yet."""

    call: OutsideCall
    row: Answer

    def secrets(self) -> set[str]:
        """The secrets that the call is given."""
        work = self.call.work
        return secrets_in([work.held(), work.arguments, work.keywords])

    def __str__(self) -> str:
        row = self.row
        return f"{row.function}({row.arguments[1:-1]:.200}), the call {row.id} of step {row.step}"


def question_of(
    call: OutsideCall, asked: Counter[tuple[str, str]], known: Iterable[str] = ()
) -> Question:
    """Describe a call, and count it in `asked`. `known` are the secrets among the settings."""
    work, secrets = call.work, set(known)
    digest = digest_of([work.name, work.held(), work.arguments, work.keywords], secrets=secrets)
    asked[call.agent, digest] += 1
    shown = [*work.arguments, *([work.keywords] if work.keywords else [])]
    row = Answer(
        step=call.step,
        round=call.round,
        agent=call.agent,
        id=call.id,
        cause=call.cause,
        function=work.name,
        arguments=scrubbed(f"[{','.join(map(_shown, shown))}]", secrets, data=True),
        due=call.due,
        key=f"{digest}-{asked[call.agent, digest]}",
    )
    return Question(call, row)


def with_result(row: Answer, result: object, secrets: Iterable[str] = ()) -> Answer:
    """A row with what the function gave.

    Raises:
        TypeError: If that is neither JSON-ready nor a `Content`.
    """
    name = None
    if isinstance(result, Content):
        vet(result)
        text, name = to_json(result), f"{type(result).__module__}:{type(result).__name__}"
    else:
        try:
            text = pydantic_core.to_json(result, inf_nan_mode="constants", fallback=_plain)
        except ValueError as error:
            problem = f"{row.function} must give JSON-ready data or a Content: {error}"
            raise TypeError(problem) from None
    return replace(row, result=scrubbed(text.decode(), secrets, data=True), result_type=name)


def with_error(row: Answer, error: BaseException, secrets: Iterable[str] = ()) -> Answer:
    """A row with what the function raised."""
    message = scrubbed(str(error), secrets).encode(errors="replace").decode()
    return replace(row, error=f"{type(error).__name__}: {message}")


def with_answer(row: Answer, earlier: Answer) -> Answer:
    """A row with the answer that another run had."""
    when = {name: getattr(row, name) for name in ("step", "round", "id", "cause", "due")}
    return replace(earlier, **when, reused=1)


def _plain(value: Any) -> Any:
    if isinstance(value, SECRET_TYPES):
        return MASK
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"JSON has no {type(value).__name__}")


def _shown(argument: Any) -> str:
    def named(value: Any) -> Any:
        if isinstance(value, Message):
            return {name: getattr(value, name) for name in _OF_A_MESSAGE}
        try:
            return _plain(value)
        except TypeError:
            return f"<{getattr(value, '__qualname__', type(value).__name__)}>"

    try:
        text = pydantic_core.to_json(argument, inf_nan_mode="strings", fallback=named)
    except ValueError:  # such as bytes that are no text
        text = pydantic_core.to_json(f"<{type(argument).__name__}>")
    return text.decode()
