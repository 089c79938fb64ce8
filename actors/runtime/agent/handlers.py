"""Finding the method that takes a message."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from inspect import (
    isasyncgenfunction,
    iscoroutinefunction,
    isfunction,
    isgeneratorfunction,
    signature,
)
from itertools import product
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from ....errors import BadInput, unknown
from ....protocol.annotations import unaliased
from ....protocol.content import Content
from ....protocol.message import Message, TooLate
from ....protocol.performatives import plain_text
from ....protocol.table import known_performatives
from .agenda import never_runs

Handler = Callable[[Any, Message[Any]], object]
Method = TypeVar("Method", bound=Callable[..., object])

#: These ask nothing of their receiver, so they need no handler.
_ACKNOWLEDGEMENTS = ("agree", "reject-proposal")
#: What other frameworks call by name.
_HOOKS_ELSEWHERE = ("step", "setup", "start", "run", "on_step", "on_init", "on_ready")


def on(*performatives: str) -> Callable[[Method], Method]:
    """Make a method the handler of these performatives.

    The method runs whenever such a message arrives, and is given the message. If its argument is
    annotated `Message[Job]`, it takes only messages whose content is a Job.

    Args:
        *performatives: One or more of FIPA's, or of those that a `Protocol` has already declared.

    Raises:
        BadInput: If a performative is unknown.
    """
    if not performatives or callable(performatives[0]):
        raise BadInput('name what the handler takes, as in @on("inform")')
    for performative in performatives:
        if performative not in (known := known_performatives()):
            raise BadInput(unknown("performative", performative, known))

    def mark(method: Method) -> Method:
        marked = vars(method)
        marked["performatives"] = (
            *marked.get("performatives", ()),
            *map(plain_text, performatives),
        )
        return method

    return mark


def not_understood(agent: Any, message: Message[Any]) -> None:
    """The handler of last resort."""
    agent._port.not_understood(message)


@cache
def handlers_of(kind: type) -> dict[str, dict[type, Handler | None]]:
    """The handlers that an agent class has needed so far, by performative and content's class."""
    _declared(kind)
    return {}


def find_handler(kind: type, performative: str, content: type) -> Handler | None:
    """The handler of the nearest content class. None means that the message needs no handling."""
    declared = _declared(kind).get(performative, {})
    # The reason is the runtime's own addition, so a handler that expects no content gets it too.
    bases = (*content.__mro__[:-1], NoneType, object) if content is TooLate else content.__mro__
    otherwise = None if performative in _ACKNOWLEDGEMENTS else not_understood
    handler = next((declared[base] for base in bases if base in declared), otherwise)
    handlers_of(kind).setdefault(performative, {})[content] = handler
    return handler


def has_handler(agent: object, message: Message[Any]) -> bool:
    """Whether an agent has a method that takes a message."""
    handler = find_handler(type(agent), message.performative, type(message.content))
    return handler not in (None, not_understood)


@cache
def _declared(kind: type) -> dict[str, dict[type, Handler]]:
    declared: dict[str, dict[type, Handler]] = {}
    # By name, so that an override keeps the marks of the method that it replaces, or has its own.
    marked: dict[str, tuple[type, Callable[..., object]]] = {}
    for base in reversed(kind.__mro__):
        for name, method in vars(base).items():
            if isfunction(method) and "performatives" in vars(method):
                marked.pop(name, None)
                marked[name] = (base, method)
    taken: dict[tuple[type, str, type], str] = {}
    for name, (base, method) in marked.items():
        for performative, content in product(vars(method)["performatives"], _content_types(method)):
            if (rival := taken.setdefault((base, performative, content), name)) != name:
                raise BadInput(
                    f"{base.__name__}.{rival} and {base.__name__}.{name} both handle "
                    f"{performative}; annotate their messages with different contents"
                )
            declared.setdefault(performative, {})[content] = getattr(kind, name)
    _refuse_what_would_never_run(kind, [*marked])
    return declared


def refuse_async(kind: type, methods: Iterable[str]) -> None:
    """Refuse a class if one of these methods is a generator or a coroutine."""
    for name in methods:
        method = getattr(kind, name, None)
        if iscoroutinefunction(method) or isgeneratorfunction(method) or isasyncgenfunction(method):
            raise BadInput(never_runs(f"{kind.__name__}.{name}"))


def _refuse_what_would_never_run(kind: type, handlers: list[str]) -> None:
    refuse_async(kind, (*handlers, "on_start"))
    # `Agent` itself is the one class that always has it.
    starts = sum("on_start" in vars(base) for base in kind.__mro__) > 1
    for name in () if handlers or starts else _HOOKS_ELSEWHERE:
        if isfunction(getattr(kind, name, None)):
            raise BadInput(
                f"nothing would call {kind.__name__}.{name}: an agent begins in on_start, and goes "
                f"on in @on handlers and in timers such as self.every(1, self.{name})"
            )


def _content_types(method: Callable[..., object]) -> tuple[type, ...]:
    # Kept on the method: once it is shipped by value, its annotations no longer resolve.
    marked = vars(method)
    if "contents" not in marked:
        parameters = list(signature(method).parameters)
        if len(parameters) < 2:
            raise BadInput(f"{method.__qualname__} is a handler, so it must take the message")
        try:
            annotation = get_type_hints(method).get(parameters[1], Any)
        except NameError as error:
            raise BadInput(f"the annotations of {method.__qualname__}: {error}") from None
        marked["contents"] = tuple(_contents(annotation, method.__qualname__))
    contents: tuple[type, ...] = marked["contents"]
    return contents


def _contents(annotation: Any, where: str) -> Iterator[type]:
    for message in _alternatives(annotation):
        if message in (Any, Message, object):
            yield object
            continue
        if get_origin(message) is not Message:
            name = getattr(message, "__name__", message)
            raise BadInput(f"{where} is given the whole message; annotate it as Message[{name}]")
        for content in _alternatives(get_args(message)[0]):
            if content in (Any, object) or isinstance(content, TypeVar):
                yield object
            elif isinstance(content, type) and issubclass(content, Content | NoneType):
                yield content
            else:
                raise BadInput(f"{where} would never run: {content!r} is not a comity.Content")


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    annotation = unaliased(annotation)
    if get_origin(annotation) not in (Union, UnionType):
        return (annotation,)
    return tuple(each for part in get_args(annotation) for each in _alternatives(part))
