"""Importing a user's file for its classes, although it is a script that goes on to run them.

The script is stopped at its first call that would start a run. Of what follows that call, only
its classes are then defined, with the functions, imports and constants that they need.
"""

import __future__

import ast
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from traceback import walk_tb
from types import ModuleType

from .inputs import Inputs, noting_reads
from .live import globals_used
from .loaded import is_library, note_module

#: The data files that each module read as it was loaded here.
READ_AT_IMPORT: dict[str, Inputs] = {}

_loading = ContextVar("loading", default=False)


class _Stopped(BaseException):
    """Not an Exception, so that a script's own `except` lets it through."""


def stop_if_loading() -> None:
    """Call this before starting a run. If a script is only being loaded, the script ends here."""
    if _loading.get():
        raise _Stopped


def execute(module: ModuleType, source: bytes, path: str) -> None:
    """Run a module's source in it, but none of the runs that it starts."""
    # From the source: cached bytecode can outlive an edit made within the same second.
    code = compile(source, path, "exec", dont_inherit=True)
    note_module(module, source)
    read = READ_AT_IMPORT[module.__name__] = {}
    token = _loading.set(True)
    try:
        with noting_reads(read):
            try:
                exec(code, vars(module))
            except _Stopped as stop:
                line = next(n for frame, n in walk_tb(stop.__traceback__) if frame.f_code is code)
                flags = code.co_flags & __future__.annotations.compiler_flag
                _define_the_rest(module, ast.parse(source).body, line, path, flags)
    finally:
        _loading.reset(token)


@contextmanager
def loading_scripts() -> Iterator[None]:
    """Within the block, the user's modules are imported by `execute`."""
    finder = _ScriptFinder()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class ScriptLoader(SourceFileLoader):
    """Loads a file by `execute`."""

    def exec_module(self, module: ModuleType) -> None:
        """Fill the module from its file."""
        execute(module, self.get_data(self.path), self.path)


class _ScriptFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        spec = None if name.partition(".")[0] == "comity" else PathFinder.find_spec(name, path)
        if not (spec and spec.origin and type(spec.loader) is SourceFileLoader):
            return None
        if not is_library(spec.origin):
            spec.loader = ScriptLoader(name, spec.origin)
        return spec


def _define_the_rest(
    module: ModuleType, body: list[ast.stmt], line: int, path: str, flags: int
) -> None:
    held = vars(module)
    codes = {
        node: compile(ast.Module([node], []), path, "exec", flags, dont_inherit=True)
        for node in body
    }
    bound = {node: _names_bound(node) for node in body}
    later = {node for node in body if node.lineno > line and not bound[node] <= held.keys()}
    needed = {node for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef)} - later
    needed |= {node for node in later if isinstance(node, ast.ClassDef)}
    waiting: list[ast.stmt] = [node for node in needed if isinstance(node, ast.ClassDef)]
    reached = set(waiting)
    while waiting:
        used = globals_used(codes[waiting.pop()])
        found = {node for node in (needed | later) - reached if bound[node] & used}
        reached |= found
        waiting += found
    for node in body:
        if node in later and node in reached:
            with suppress(NameError, _Stopped):  # it needs a run's result
                exec(codes[node], held)


def _names_bound(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    if isinstance(node, ast.Assign | ast.AnnAssign):
        names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
        return {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return set()
