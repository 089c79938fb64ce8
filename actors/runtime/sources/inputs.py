"""The data files that a model reads as it is imported and built, each with a hash.

Python's audit hook sees every file that is opened through Python. Libraries such as Arrow open
theirs in native code, so files of their formats count if a setting or `build` names them.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from .loaded import is_library

#: A hash for each file by its path as it was opened, or for something else by its description.
Inputs = dict[str, str]

_NATIVE = (".parquet", ".feather", ".arrow", ".h5", ".hdf5", ".nc", ".duckdb", ".gpkg", ".shp")
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/")
_CODE = (".py", ".pyc", ".so", ".pyd")
_LARGE_BYTES = 1_000_000

#: Each path that was opened, and whether it was only ever read.
_opened: ContextVar[dict[str, bool] | None] = ContextVar("opened", default=None)


@contextmanager
def noting_reads(inputs: Inputs, named: Iterable[Any] = ()) -> Iterator[None]:
    """Add to `inputs` the data files that the block reads and does not write.

    Args:
        inputs: Filled when the block ends.
        named: Values among which to look for the paths of files that native code reads.
    """
    _listen()
    paths = (os.fspath(value) for value in named if isinstance(value, str | Path))
    opened = {path: True for path in paths if path.endswith(_NATIVE)}
    token = _opened.set(opened)
    try:
        yield
    finally:
        _opened.reset(token)
        for path, only_read in opened.items():
            if only_read and _is_data(path) and (digest := file_digest(path)):
                inputs[os.path.normpath(path)] = digest


def file_digest(path: str) -> str | None:
    """A hash of a file's bytes, or None if there is no such file to read."""
    try:
        if not os.path.isfile(path):
            return None
        status = os.stat(path)
        if status.st_size < _LARGE_BYTES:
            return _hashed(path)
        return _hashed_once(os.path.abspath(path), status.st_size, status.st_ctime_ns)
    except (OSError, ValueError):
        return None


def changed_inputs(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Those of `now` that were otherwise `before`. A file that has moved is known by its name."""
    moved: dict[str, set[str]] = {}
    for path in before.keys() - now.keys():
        if not os.path.exists(path):
            moved.setdefault(os.path.basename(path), set()).add(before[path])
    return [
        name
        for name, digest in now.items()
        if digest
        not in ({before[name]} if name in before else moved.get(os.path.basename(name), {digest}))
    ]


def as_on_disk(inputs: Mapping[str, str]) -> Inputs:
    """The data files among some inputs that still exist, as they are now."""
    found = {path: file_digest(path) for path in inputs}
    return {path: digest for path, digest in found.items() if digest}


@cache
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, details: tuple[Any, ...]) -> None:
    if event not in ("open", "sqlite3.connect") or (opened := _opened.get()) is None:
        return
    if isinstance(details[0], str | bytes | os.PathLike):
        path = os.fsdecode(details[0])
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or not _is_for_a_library():
            opened[path] = opened.get(path, True) and not writes


def _is_for_a_library() -> bool:
    """Whether an installed library is being imported, and so reads its own caches and set-up."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    # A program's own top level may be a library's too, as in a worker of pytest-xdist.
    importing = frame and frame.f_back and "importlib" in frame.f_back.f_code.co_filename
    return bool(importing and is_library(frame.f_code.co_filename))


def _is_data(path: str) -> bool:
    whole = os.path.abspath(path)
    return not (whole.endswith(_CODE) or whole.startswith(_SYSTEM) or is_library(whole))


def _hashed(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@lru_cache(256)
def _hashed_once(path: str, size: int, changed: int) -> str:
    return _hashed(path)
