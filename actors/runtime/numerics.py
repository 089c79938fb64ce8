"""One thread for the numeric libraries, wherever a model's code runs.

A sum that is split over threads rounds in another way, so the history would otherwise depend on
the number of cores, and on whether Ray had set that number to one.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

#: What a library reads as it is loaded, which may happen only once a handler imports it.
_VARIABLES = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS",
)  # fmt: skip


class _Limit:
    """The limit is the whole process's, so it is lifted only when its last holder lets go."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.holders = 0
        self._variables: dict[str, str | None] = {}
        self._threads: dict[str, int] = {}
        self._had_arrow = False

    def impose(self) -> None:
        self._variables = {name: os.environ.get(name) for name in _VARIABLES}
        self._threads = {pool.filepath: pool.num_threads for pool in _pools(len(sys.modules))}
        self._had_arrow = "pyarrow" in sys.modules
        os.environ.update(dict.fromkeys(_VARIABLES, "1"))
        for pool in _pools(len(sys.modules)):
            pool.set_num_threads(1)

    def lift(self) -> None:
        for name, value in self._variables.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
        wanted = self._variables["OMP_NUM_THREADS"] or ""
        usual = int(wanted) if wanted.isdecimal() else os.cpu_count() or 1
        for pool in _pools(len(sys.modules)):
            pool.set_num_threads(self._threads.get(pool.filepath, usual))
        if not self._had_arrow and "pyarrow" in sys.modules:  # it reads OMP_NUM_THREADS too
            sys.modules["pyarrow"].set_cpu_count(usual)


_LIMIT = _Limit()


@contextmanager
def one_numeric_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread, and give them back what they had afterwards."""
    with _LIMIT.lock:
        if not _LIMIT.holders:
            _LIMIT.impose()
        _LIMIT.holders += 1
    try:
        yield
    finally:
        with _LIMIT.lock:
            _LIMIT.holders -= 1
            if not _LIMIT.holders:
                _LIMIT.lift()


@lru_cache(1)
def _pools(modules: int) -> list[Any]:
    # Searching for them takes milliseconds, so it is done again only after an import.
    return list(ThreadpoolController().lib_controllers)
