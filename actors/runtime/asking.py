"""Running a model's code between steps."""

from collections.abc import Callable
from threading import get_ident
from typing import TypeVar

from .failures import handler_failed

Answer = TypeVar("Answer")

#: For each thread that is in `asking`: the agent, the step and what it is doing.
BEING_ASKED: dict[int, tuple[str, int, str]] = {}


def asking(
    agent: str, step: int, doing: str, ask: Callable[[], Answer], round: int | None = None
) -> Answer:
    """Run a model's code between steps, where it can fail or hang as a handler can."""
    BEING_ASKED[get_ident()] = (agent, step, doing)
    try:
        return ask()
    except (Exception, SystemExit) as error:
        # With no `round`, every one has been delivered, so none is named as cut short.
        raise handler_failed(error, agent, step, round, None, doing) from error
    finally:
        BEING_ASKED.pop(get_ident(), None)
