"""The source of a user's modules as they were imported, whatever has been saved over them since.

Python keeps no copy, so one is taken of each new module whenever a model is defined or run. If the
file has been written since the last look, the copy is checked against the module's live code.
"""

import ast
import os
import site
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ....errors import BadInput


class _Copy(NamedTuple):
    #: A reload gives the module another spec.
    spec: object
    #: None if the file had already been edited.
    source: bytes | None


_COPIES: dict[str, _Copy] = {}
_last_look: list[float | None] = [None]


def note_modules() -> None:
    """Keep the source of each of the user's modules that is new since the last call."""
    since, _last_look[0] = _last_look[0], time.time() - 0.1  # files are stamped by a coarser clock
    for name, module in list(sys.modules.items()):
        if (file := users_file(name)) is None:
            continue
        if name in _COPIES and _COPIES[name].spec is vars(module).get("__spec__"):
            continue
        with suppress(OSError):
            source = Path(file).read_bytes()
            written = os.stat(file).st_mtime > (since or _process_start())
            edited = written and not _fits(module, source, constants=True)
            note_module(module, None if edited else source, name)


def note_module(module: ModuleType, source: bytes | None, name: str | None = None) -> None:
    """Keep the source from which a module is being made."""
    _COPIES[name or module.__name__] = _Copy(vars(module).get("__spec__"), source)


def source_of(name: str, path: Path, strict: bool = True) -> bytes:
    """A module's source as it is loaded, or as it would be if it is not. Call `note_modules` first.

    Raises:
        BadInput: If `strict`, and the file was edited before its source could be kept.
    """
    module, copy = sys.modules.get(name), _COPIES.get(name)
    on_disk = path.read_bytes() if path.is_file() else b""
    if module is None or copy is None or copy.source == on_disk:
        return on_disk
    if copy.source is not None:
        # IPython's autoreload puts new functions into a module without importing it again.
        patched = not _fits(module, copy.source) and _fits(module, on_disk)
        return on_disk if patched else copy.source
    if strict and not _fits(module, on_disk, constants=True):
        raise BadInput(
            f"{path} was edited after it was imported, so the code that would run is not the code "
            f"in the file; restart Python, or call importlib.reload on the module {name}"
        )
    return on_disk


def check_current(kind: type) -> None:
    """Refuse a class from before its module was reloaded with other code.

    Raises:
        BadInput: Naming the class.
    """
    home = kind.__module__
    newer = getattr(sys.modules.get(home), kind.__qualname__, kind)
    if newer is not kind and isinstance(newer, type) and users_file(home):
        codes = [[outline(f.__code__) for f in functions_of(each)] for each in (kind, newer)]
        defaults = [repr(getattr(each, "model_fields", None)) for each in (kind, newer)]
        if codes[0] != codes[1] or ("0x" not in defaults[0] and defaults[0] != defaults[1]):
            raise BadInput(
                f"this {kind.__name__} is from before {home} was edited and loaded again; "
                f"import {kind.__name__} from it again"
            )


def users_file(name: str) -> str | None:
    """The source file of a loaded module, unless that is comity's, Python's or installed."""
    module = sys.modules.get(name)
    # Not by getattr, which would make a lazy module load itself.
    held = object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}
    file = held.get("__file__")
    users = isinstance(file, str) and file.endswith(".py") and not is_library(file)
    return file if users and name.partition(".")[0] != "comity" else None


@cache
def is_library(path: str | Path) -> bool:
    """Whether a file is Python's own or installed, and so not a user's."""
    text = os.fspath(path)
    return f"-packages{os.sep}" in text or text.startswith(_library_folders())


def outline(code: CodeType) -> tuple[Any, ...]:
    """What a piece of code does, without its file or its line numbers."""
    constants = tuple(outline(c) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.co_code, code.co_names, code.co_varnames, constants


def functions_of(holder: type | ModuleType) -> Iterator[FunctionType]:
    """The functions of a class, or those of a module and of its classes."""
    for value in list(vars(holder).values()):
        if isinstance(value, classmethod | staticmethod):
            value = value.__func__
        elif isinstance(value, property):
            value = value.fget
        if isinstance(value, FunctionType):
            yield value
        elif isinstance(holder, ModuleType) and isinstance(value, type):
            yield from functions_of(value)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """A piece of code, and every function and class within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@cache
def _process_start() -> float:
    import psutil

    return psutil.Process().create_time() - 1  # it is known only to a second


@cache
def _library_folders() -> tuple[str, ...]:
    return tuple(f + os.sep for f in (*site.getsitepackages(), sysconfig.get_path("stdlib")))


def _fits(module: ModuleType, source: bytes, constants: bool = False) -> bool:
    """Whether a module's functions, and perhaps its constants, are those of this source."""
    held = vars(module)
    if type(held.get("__loader__")) is not SourceFileLoader:  # another may rewrite the code
        return True
    try:
        outlines, literals = _compiled(source)
    except (SyntaxError, ValueError):
        return False
    own = (f.__code__ for f in functions_of(module) if f.__code__.co_filename == held["__file__"])
    return all(outline(code) in outlines for code in own) and not (
        constants and any(repr(held.get(name, v)) != repr(v) for name, v in literals.items())
    )


@lru_cache(64)
def _compiled(source: bytes) -> tuple[set[Any], dict[str, Any]]:
    """A source's functions, and the names that it binds just once, to a number, text or tuple."""
    tree = ast.parse(source)
    stores = Counter(
        n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    )
    literals = {}
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ) if stores[name] == 1:
                with suppress(ValueError, TypeError):
                    hash(literal := ast.literal_eval(value))  # else it may have been added to
                    literals[name] = literal
    return set(map(outline, codes_in(compile(tree, "", "exec", dont_inherit=True)))), literals
