"""Turning an exception in a model's code into a failed run."""

import traceback
from pathlib import Path
from typing import Any

from ...errors import FailureKind, ProtocolViolation, RunFailed

_RUNTIME = str(Path(__file__).parent)
#: These tell of the machine, and not of the model: its disk, network, memory and libraries.
_OUTSIDE = (OSError, MemoryError, ImportError)


def handler_failed(
    error: BaseException, agent: str, step: int, round: int | None, cause: str | None, doing: str
) -> RunFailed:
    """Name the agent, step and message. The traceback is text, so it can leave a Ray actor."""
    if isinstance(error, RunFailed) and error.agent == agent:  # it hung, and has been named
        return error
    report = traceback.TracebackException.from_exception(error)
    users_frames = [frame for frame in report.stack if not frame.filename.startswith(_RUNTIME)]
    if users_frames:
        report.stack[:] = users_frames
    what = error.reason if isinstance(error, RunFailed) else f"{type(error).__name__}: {error}"
    reason = f"{agent} failed in step {step}, {doing}: {what}"
    text = "".join(report.format()).rstrip()
    return RunFailed(reason, agent, step, round, cause, text, kind_of(error))


def kind_of(error: BaseException) -> FailureKind:
    """The kind of failure that an exception in a model's code makes."""
    if isinstance(error, RunFailed):
        return error.kind
    if isinstance(error, ProtocolViolation):
        return "violation"
    # A library often wraps the system's error in one of its own.
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    # Every database driver has a class of this name for a full disk or a lost connection.
    names = {base.__name__ for link in chain for base in type(link).__mro__}
    outside = "OperationalError" in names or any(isinstance(link, _OUTSIDE) for link in chain)
    return "outside" if outside else "model"


def slip(problem: str, step: int | None = None) -> RunFailed:
    """The failure for something that would give a model a second history."""
    reason = f"{problem}. (The setting check_slips=false turns this check off.)"
    return RunFailed(reason, step=step, kind="slip")


class HostLost(RunFailed):
    """One of a run's Ray actors has died or cannot be reached. The run can go back, and go on."""


def lost(name: str) -> HostLost:
    """The failure that names a dead actor."""
    return HostLost(f"the Ray actor of {name} has died or cannot be reached", name, kind="lost")


class Unsaveable(RunFailed):
    """State that cannot be pickled. The run can go on, without checkpoints."""


class CallStopped(RunFailed):
    """An outside call has no answer for its agent. The run can be resumed."""

    def __init__(self, *details: Any, **named: Any) -> None:
        super().__init__(*details, **named)
        #: For the run's record: no handler is at fault.
        self.in_call = True


class CallRefused(CallStopped):
    """A call was not made, since the run is offline, has spent its budget or lacks a secret."""

    def __init__(self, *details: Any, **named: Any) -> None:
        super().__init__(*details, **named)
        #: For the run's record: a plain resume is not the way on.
        self.refused = True
