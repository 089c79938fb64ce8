"""The places outside all participants in which a model's code could keep state."""

import dis
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import EnumType
from functools import cached_property, lru_cache, partial, partialmethod
from itertools import islice
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .generators import GLOBAL_GENERATORS
from .state import CODE, CONSTANT, held_in, inside, parts

#: Whether a module, by its name, is the model's own code.
IsOwn = Callable[[str], bool]

#: What `@on` and the search for handlers keep on a method.
_MARKS = ("performatives", "contents")
#: What Python, pydantic and comity keep on a class.
_BOOKKEEPING = ("_abc_impl", "model_config", "_listed_as")
#: Code that uses one of these can reach a variable without naming it.
_REFLECTION = frozenset({"globals", "vars", "setattr", "__dict__"})
_CHANGING = frozenset(
    "add append appendleft clear discard extend fill insert next pop popitem popleft remove "  # noqa: SIM905
    "reverse setdefault shuffle sort update".split()
)
#: How much of a value is searched for classes and functions, which may have places of their own.
_WIDTH, _PARTS = 64, 256


class Variable(NamedTuple):
    """A variable that no participant owns."""

    #: What the code calls it.
    name: str
    read: Callable[[], object]
    #: Where a global or a class attribute is defined.
    module: str = ""


class CodeLine(NamedTuple):
    """One line of a function, as far as its bytecode shows."""

    site: str
    #: Each name with the attributes that follow it, such as `("np", "random", "rand")`.
    chains: tuple[tuple[str, ...], ...]
    #: The globals that it reads or assigns, and the modules that it imports.
    globals: tuple[str, ...]
    imports: tuple[str, ...]
    assigns: frozenset[str]
    changes_something: bool


def site_of(code: CodeType, line: int | None) -> str:
    """A function and line. Code that was sent by value has lost its file's name."""
    file = "" if code.co_filename.startswith("<") else f"{Path(code.co_filename).name}, "
    return f"{code.co_qualname.rpartition('<locals>.')[2]} ({file}line {line})"


class Survey:
    """The globals, class attributes, closures and defaults that some code can reach.

    A module among `roots` is taken whole. Otherwise only the globals that the code names are
    taken, so whatever else a script or a notebook holds is left alone.
    """

    def __init__(self, roots: Iterable[object], is_own: IsOwn) -> None:
        #: By their descriptions, such as "the global model.SEEN".
        self.places: dict[str, Variable] = {}
        #: The classes and modules in which a new variable would be a place too.
        self.namespaces: dict[str, Mapping[str, Any]] = {}
        #: The modules that the code imports as it runs, and has not yet.
        self.awaited: set[str] = set()
        self._is_own = is_own
        self._lines: list[tuple[CodeLine, Mapping[str, Any]]] = []
        self._seen: dict[object, object] = {}
        self._waiting = list(roots)
        for root in self._waiting[:]:
            if isinstance(root, ModuleType):
                self._note_module(vars(root))
        while self._waiting:
            self._visit(self._waiting.pop())

    def sites_changing(self, name: str) -> list[str]:
        """The lines that most likely change the variable of this name."""
        lines = [line for line, _ in self._lines if any(name in chain for chain in line.chains)]
        assigning = [line for line in lines if name in line.assigns]
        changing = [line for line in lines if line.changes_something]
        storing = [line for line in lines if line.assigns]
        return list(dict.fromkeys(line.site for line in assigning or changing or storing or lines))

    @cached_property
    def has_suspects(self) -> bool:
        """Whether some line may change one of the places, in code that makes no outside calls."""
        names = {place.name for place in self.places.values()}
        lines = (line for line, _ in self._lines if line.changes_something or line.assigns)
        named = (name for line in lines for chain in line.chains for name in chain)
        return not (self.calls_out or names.isdisjoint(named))

    def sites_drawing(self, generator: int) -> list[str]:
        """The lines that name a function of one of the global generators."""
        sites = (
            line.site
            for line, namespace in self._lines
            for chain in line.chains
            if chain[0] in line.globals
            and _draws(namespace.get(chain[0]), chain[1:], GLOBAL_GENERATORS[generator])
        )
        return list(dict.fromkeys(sites))

    @property
    def calls_out(self) -> bool:
        """Whether the code makes outside calls, in whose functions it may draw as it likes."""
        return any("call_out" in chain for line, _ in self._lines for chain in line.chains)

    def _is_new(self, key: object, value: object) -> bool:
        new = key not in self._seen
        self._seen[key] = value  # kept, so that its id is not used again
        return new

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if not self._is_new(id(value), value) or issubclass(kind, ModuleType):
            return
        if issubclass(kind, type):
            # A Flag keeps each combination of its members as it is first made.
            if self._is_own(str(value.__module__)) and not isinstance(value, EnumType):
                self._waiting += value.__bases__
                name = value.__name__
                self._note_all(f"the class attribute {name}.", f"the class {name}", vars(value))
        elif kind is FunctionType:
            self._note_function(value)
        elif kind is CopiedFunction:
            self._note_code(value.code, value.namespace)
        elif issubclass(kind, staticmethod | classmethod | MethodType):
            self._waiting += [value.__func__, getattr(value, "__self__", None)]
        elif issubclass(kind, property):
            self._waiting += [value.fget, value.fset]
        elif issubclass(kind, cached_property | partialmethod):
            self._waiting.append(value.func)
        elif hasattr(kind, "cache_clear"):
            self._waiting.append(getattr(value, "__wrapped__", None))
        elif not issubclass(kind, CONSTANT):
            for _, part in islice(parts(value, "", _WIDTH), _PARTS):
                held = (each for _, each in islice(inside(part), _WIDTH))
                self._waiting += [type(part), *(each for each in held if callable(each))]

    def _note(self, label: str, key: object, owner: object, place: Variable) -> None:
        if self._is_new(key, owner):
            while label in self.places:  # each function that came by value may have its own copy
                label += " "
            self.places[label] = place
            self._waiting.append(place.read())

    def _note_variable(self, prefix: str, namespace: Mapping[str, Any], name: str) -> None:
        module = namespace.get("__module__") or namespace.get("__name__") or ""
        if name in _BOOKKEEPING or (name in _MARKS and not module):
            return
        if not name.startswith("__") or type(namespace.get(name)) is FunctionType:
            place = Variable(name, partial(namespace.get, name), str(module))
            self._note(prefix + name, (id(namespace), name), namespace, place)

    def _note_all(self, prefix: str, label: str, namespace: Mapping[str, Any]) -> None:
        if self._is_new((id(namespace),), namespace):
            self.namespaces[label] = namespace
            for name in list(namespace):
                self._note_variable(prefix, namespace, name)

    def _note_module(self, namespace: Mapping[str, Any]) -> None:
        name = namespace.get("__name__")
        self._note_all(f"the global {name}.", f"the module {name}", namespace)

    def _note_function(self, function: FunctionType) -> None:
        # A library's decorator takes on the module's name, but has the library's globals.
        self._waiting.append(vars(function).get("__wrapped__"))
        if not self._note_code(function.__code__, function.__globals__):
            return
        name, code = function.__qualname__.rpartition("<locals>.")[2], function.__code__
        positional = zip(
            code.co_varnames[: code.co_argcount][::-1],
            (function.__defaults__ or ())[::-1],
            strict=False,
        )
        for argument, default in (*positional, *(function.__kwdefaults__ or {}).items()):
            self._waiting.append(default)
            if not isinstance(default, CONSTANT):
                place = Variable(argument, partial([default].__getitem__, 0))
                self._note(f"a default argument of {name}", (id(function), 0, argument), 0, place)
        for free, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            label = f"the variable {free}, which {name} closes over,"
            self._note(label, (id(cell), 0), cell, Variable(free, partial(held_in, cell)))
        self._note_all(f"the attribute {name}.", f"the function {name}", vars(function))

    def _note_code(self, code: CodeType, namespace: Mapping[str, Any]) -> bool:
        if not self._is_own(str(namespace.get("__name__"))):
            return False
        if not self._is_new((code, id(namespace)), namespace):
            return True
        lines = _lines_of(code, code.co_filename)
        self._lines += [(line, namespace) for line in lines]
        names = dict.fromkeys(name for line in lines for chain in line.chains for name in chain)
        if "globals" in names:
            self._note_module(namespace)
        modules = []
        for name in dict.fromkeys(name for line in lines for name in line.globals):
            if name in namespace or any(name in line.assigns for line in lines):
                self._note_variable(f"the global {namespace.get('__name__')}.", namespace, name)
                modules.append(namespace.get(name))
        for name in (name for line in lines for name in line.imports):
            for full in (name, f"{namespace.get('__package__')}.{name}".rstrip(".")):
                modules.append(sys.modules.get(full))
            if not any(modules[-2:]):
                self.awaited.add(name)
        passed = set()
        for module in modules:  # which grows, for `package.module.NAME`
            if type(module) is ModuleType and module not in passed:
                passed.add(module)
                if self._is_own(module.__name__):
                    modules += self._note_uses(module, names)
        return True

    def _note_uses(self, module: ModuleType, names: Mapping[str, None]) -> list[object]:
        """Take the variables of a module that some code names, and give their values."""
        namespace = vars(module)
        self.namespaces[f"the module {module.__name__}"] = namespace
        used = [name for name in names if name in namespace]
        for name in used if _REFLECTION.isdisjoint(names) else list(namespace):
            self._note_variable(f"the global {module.__name__}.", namespace, name)
        return [namespace[name] for name in used]


class CopiedFunction:
    """A function of which a participant has its own copy, so that only its globals are shared."""

    def __init__(self, function: FunctionType) -> None:
        self.code, self.namespace = function.__code__, function.__globals__

    def __hash__(self) -> int:
        return id(self.code)

    def __eq__(self, other: Any) -> bool:
        same_code = type(other) is CopiedFunction and other.code is self.code
        return same_code and other.namespace is self.namespace


def variables(namespace: Mapping[str, Any]) -> list[str]:
    """The names in a class, module or function that hold data, and not code."""
    return [
        name
        for name, value in list(namespace.items())
        if not (name.startswith("__") or name in _MARKS or issubclass(type(value), CODE))
    ]


def _draws(value: Any, attributes: tuple[str, ...], generator: object) -> bool:
    for name in attributes:
        if type(value) is not ModuleType:
            break
        value = vars(value).get(name)
    is_method = type(value) in (MethodType, type(len))
    return is_method and value.__self__ is generator


@lru_cache(maxsize=4096)
def _lines_of(code: CodeType, file: str) -> tuple[CodeLine, ...]:
    """`file` is only part of the key, since equal code may lie in two files."""
    by_line: dict[int | None, list[dis.Instruction]] = {}
    for instruction in dis.get_instructions(code):
        if instruction.opname != "EXTENDED_ARG":
            number = instruction.positions.lineno if instruction.positions else None
            by_line.setdefault(number, []).append(instruction)
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return (
        *(_line(site_of(code, number), found) for number, found in by_line.items()),
        *(line for each in inner for line in _lines_of(each, file)),
    )


def _line(site: str, instructions: list[dis.Instruction]) -> CodeLine:
    def named(*kinds: str) -> Iterator[str]:
        return (each.argval for each in instructions if each.opname.endswith(kinds))

    chains: list[tuple[str, ...]] = []
    for each in instructions:
        if chains and each.opname.endswith(("_ATTR", "_METHOD")):
            chains[-1] += (each.argval,)
        elif each.opname.endswith(("_ATTR", "_METHOD", "_GLOBAL", "_NAME", "_DEREF", "_FROM")):
            chains.append((each.argval,))
        elif "_FAST" in each.opname:  # newer Pythons load two variables at once
            names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
            chains += [(name,) for name in names]
    assigns = frozenset(named("STORE_GLOBAL", "STORE_ATTR", "STORE_DEREF", "DELETE_GLOBAL"))
    calls = {chain[-1] for chain in chains}
    changes = bool(calls & _CHANGING) or any(
        each.opname in ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE") for each in instructions
    )
    reached = tuple(named("_GLOBAL", "LOAD_NAME"))
    return CodeLine(site, tuple(chains), reached, tuple(named("IMPORT_NAME")), assigns, changes)
