"""What agents print on Ray, shown where the command runs as it would be in a `local` run.

Ray's own forwarding folds lines that look alike into one, and can lose a run's last.
"""

import sys
from collections.abc import Iterable
from operator import itemgetter
from typing import Any, TextIO

from ..host.host import Host

#: The step, the round, the host, the stream's name and the text.
Printed = tuple[int, int, int, str, str]

#: The most characters that wait for the driver. Past it, as in an endless loop, Ray forwards them.
_MOST_HELD = 1_000_000


class Printout:
    """Takes over this process's stdout and stderr, and holds what is written to them."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.held: list[Printed] = []
        self.size = 0
        sys.stdout, sys.stderr = _Stream(self, "stdout"), _Stream(self, "stderr")

    def take(self) -> list[Printed]:
        """All since the last call."""
        held, self.held, self.size = self.held, [], 0
        return held


class _Stream:
    def __init__(self, printout: Printout, name: str) -> None:
        self._printout = printout
        self._name = name
        self._real: TextIO = getattr(sys, name)

    def write(self, text: str) -> int:
        printout, host = self._printout, self._printout.host
        printout.size += len(text)
        if printout.size > _MOST_HELD or not isinstance(text, str):
            return self._real.write(text)
        printout.held.append((host.step, host.round, host.index, self._name, text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def show(printed: Iterable[Printed]) -> None:
    """In the driver: write out what the hosts held, by step and round."""
    for _, _, _, stream, text in sorted(printed, key=itemgetter(0, 1, 2)):
        getattr(sys, stream).write(text)
