"""What a Ray task has reserved for the local runs inside it.

Only building a model shows what its agents ask for, and a study builds each in its task. So a run
that needs more than the task holds stops before it begins, and is dealt again to a larger task.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..resources import Bundle, fits

_GRANTED: ContextVar[Bundle | None] = ContextVar("granted", default=None)


class TooLittle(BaseException):
    """A run needs more than its task has. It is no failure of the run, so no `Exception`."""

    def __init__(self, needed: Bundle) -> None:
        self.needed = needed


@contextmanager
def granted(bundle: Bundle) -> Iterator[None]:
    """In a Ray task: hold the runs in this block to what the task has reserved."""
    before = _GRANTED.set(bundle)
    try:
        yield
    finally:
        _GRANTED.reset(before)


def claim(needed: Bundle) -> None:
    """Before a local run: raise `TooLittle` if it is in a task that has less than this."""
    if (bundle := _GRANTED.get()) is not None and not fits(needed, bundle):
        raise TooLittle(needed)
