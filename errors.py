"""What comity raises, and the wording that its errors share."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

#: What ended a run. `RunFailed` explains each.
FailureKind = Literal["model", "violation", "invariant", "slip", "outside", "timeout", "lost"]
#: These need not happen again, so the run can be resumed.
PASSING_FAILURES: tuple[FailureKind, ...] = ("outside", "timeout", "lost")


class BadInput(ValueError):
    """A model, setting, file or folder that cannot be used. Nothing was changed."""


class ContentError(TypeError):
    """Content that could change after sending, or would not come back exactly."""


class ProtocolViolation(Exception):
    """A move that the conversation's table does not allow."""


class RunFailed(Exception):
    """A run that could not go on. Whatever is not known is None.

    Args:
        reason: What went wrong, in a sentence.
        agent: The participant whose code was running.
        step: The step in which it failed.
        round: The round of that step. It is None for a failure between two steps.
        cause: The id of the message or timer that was being handled.
        traceback: The model's part of the traceback, as text.
        kind: `"model"` for an error in the model's code, `"violation"` for an illegal move,
            `"invariant"` for a broken one, whose name is then in the attribute `invariant`, and
            `"slip"` for something that would give the model a second history. The run can be
            resumed after `"outside"`, such as a full disk, after a handler's `"timeout"`, and
            after an actor was `"lost"`.
    """

    #: The run's folder, once the failure has been stored there.
    folder: Path | None = None
    invariant: str | None = None

    def __init__(
        self,
        reason: str,
        agent: str | None = None,
        step: int | None = None,
        round: int | None = None,
        cause: str | None = None,
        traceback: str | None = None,
        kind: FailureKind = "model",
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.agent = agent
        self.step = step
        self.round = round
        self.cause = cause
        self.traceback = traceback
        self.kind = kind

    def __str__(self) -> str:
        return f"{self.reason}\n\n{self.traceback}" if self.traceback else self.reason


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that there is no such name, and offer the nearest one."""
    names = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?"
    listed = ", ".join(names[:24]) + (", ..." if len(names) > 24 else "")
    return f"unknown {kind} {name!r}; " + (f"choose from {listed}" if names else "there are none")
