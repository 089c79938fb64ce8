"""A call's function and arguments as they are when it is asked for, apart from the agent.

A call runs later, in another thread and perhaps another process, so it gets copies. A method or a
lambda that holds the agent gets a stand-in, with only the attributes that its code names. Those
values are then part of what is asked, as the arguments are.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from inspect import unwrap
from pickle import PicklingError
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .copying import copied
from .frozen import SCALARS


class Detached(NamedTuple):
    """What is to be called."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    #: Whether the function is no copy, since it holds a lock or the like.
    shared: bool = False

    @property
    def name(self) -> str:
        """The function's name, without its module, which for a script depends on its loading."""
        return str(getattr(self.function, "__qualname__", type(self.function).__qualname__))

    def held(self) -> list[Any]:
        """What the function brings along besides its name: its object, or its closure."""
        held = _held(self.function, [])
        return [each for each in held if type(each) is str] if self.shared else held


class Away:
    """The port of an agent's stand-in, which gives `name` and `now` and nothing else."""

    def __init__(self, name: str, step: int | None) -> None:
        self.name, self.step = name, step

    @property
    def host(self) -> "Away":
        """Where `now` looks for the step."""
        return self

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            "a call runs outside the run, so it cannot send, draw from self.rng or set timers; "
            "do that in its callback"
        )


def detach(agent: Any, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Detached:
    """Copy what an agent asks to have called.

    Raises:
        TypeError: If some of it cannot be copied.
    """
    keywords: dict[str, Any] = {}
    while isinstance(function, partial):
        arguments, keywords = (*function.args, *arguments), function.keywords | keywords
        function = function.func
    plain = type(function) is FunctionType and "<" not in function.__qualname__
    if plain and not keywords and all(type(each) in SCALARS for each in arguments):
        return Detached(function, arguments, keywords)
    apart = partial(_apart, agent, function, [])
    call = (
        apart(function),
        tuple(map(apart, arguments)),
        {k: apart(v) for k, v in keywords.items()},
    )
    shared = _is_like_a_global(agent, function)
    met: dict[int, object] = {}
    try:
        copy = (
            Detached(function, *copied(call[1:], met), True)
            if shared
            else Detached(*copied(call, met))
        )
    except (TypeError, PicklingError) as error:
        raise TypeError(
            f"a call gets copies of its function and arguments, and these cannot be copied "
            f"({error}); make a client or a connection inside the function"
        ) from None
    if id(agent) in met:
        raise TypeError(
            "a call's arguments hold the agent itself; give it the values that it needs"
        )
    return copy


def _is_like_a_global(agent: Any, function: Any) -> bool:
    """Whether it cannot be copied, as a client's method cannot, and was made outside the agent."""
    name = getattr(function, "__qualname__", "")
    inside = any(f"{base.__name__}." in name for base in type(agent).__mro__)
    if inside or "<lambda>" in name or any(each is agent for each in _held(function, [])):
        return False
    try:
        copied(function)
    except (TypeError, PicklingError):
        return True
    return False


def _apart(agent: Any, called: Any, within: list[Any], value: Any) -> Any:
    """The value, with a stand-in wherever it is the agent or closes over it."""
    if value is agent:
        return _stand_in(agent, called)
    if type(value) is MethodType and value.__self__ is agent:
        return MethodType(value.__func__, _stand_in(agent, value))
    if type(value) is not FunctionType or "<locals>" not in value.__qualname__ or value in within:
        return value
    inner = partial(_apart, agent, value, [*within, value])
    cells = tuple(
        cell if cell == CellType() else CellType(inner(cell.cell_contents))
        for cell in value.__closure__ or ()
    )
    defaults = value.__defaults__ and tuple(map(inner, value.__defaults__))
    again = FunctionType(value.__code__, value.__globals__, value.__name__, defaults, cells)
    again.__kwdefaults__, again.__qualname__ = value.__kwdefaults__, value.__qualname__
    return again


def _stand_in(agent: Any, function: Any) -> Any:
    names = _names_used(type(agent), getattr(function, "__func__", function))
    twin = object.__new__(type(agent))
    vars(twin).update({k: v for k, v in vars(agent).items() if k in names and k != "rng"})
    twin._port = Away(agent.name, agent.now if "now" in names else None)
    return twin


def _names_used(kind: type, function: Any) -> set[str]:
    """The attributes that a function names, or the methods and neighbours that it may call."""
    names: set[str] = set()
    waiting = [function]
    for each in waiting:
        each = unwrap(getattr(each, "fget", None) or getattr(each, "func", each))
        if type(each) is FunctionType and not each.__module__.startswith(__package__):
            for name in _words(each.__code__) - names:
                names.add(name)
                waiting += [vars(base)[name] for base in kind.__mro__ if name in vars(base)]
                if getattr(neighbour := each.__globals__.get(name), "__globals__", None) is (
                    each.__globals__
                ):
                    waiting.append(neighbour)
    return names - {"_port"}


@lru_cache(1024)
def _words(code: CodeType) -> frozenset[str]:
    def within(code: CodeType) -> Iterator[str]:
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from within(constant)
            elif isinstance(constant, str | int | float):
                yield str(constant)

    return frozenset(within(code))


def _held(function: Any, within: list[Any]) -> list[Any]:
    if type(function) is not FunctionType:
        owner = getattr(function, "__self__", function)
        is_code = isinstance(owner, ModuleType | type | None) or hasattr(owner, "__wrapped__")
        return [] if is_code else [owner]
    if "<" not in function.__qualname__ or function in within:
        return []
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    values = [*cells, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    held = [
        [each, *_held(each, [*within, function])] if type(each) is FunctionType else each
        for each in values
    ]
    # Lambdas all have one name.
    return [*held, sorted(_words(function.__code__))] if function.__name__ == "<lambda>" else held
