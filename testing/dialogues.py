"""Asserting on the conversations of a run."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Unpack

from ..errors import BadInput, unknown
from ..protocol.table import known_performatives
from ..tracing.query import Source
from ..tracing.threads import Thread
from ..tracing.trace.selecting import Filters, select


def dialogues(run: Source, **filters: Unpack[Filters]) -> Counter[str]:
    """How often each sequence of performatives passed between an initiator and one participant.

    Args:
        run: A traced run, or its folder.
        **filters: Those of `trace.show`.

    Returns:
        A count for each dialogue, whose key reads like "cfp propose reject-proposal".
    """
    return Counter(map(_words, _threads(run, filters)))


def assert_dialogues(run: Source, *allowed: str, **filters: Unpack[Filters]) -> None:
    """Assert that there are dialogues, and that each is one of those `allowed`.

    Args:
        run: A traced run, or its folder.
        *allowed: Patterns of performatives, with `( )`, `|`, `?`, `*` and `+` as in a regular
            expression.
        **filters: Those of `trace.show`.

    Raises:
        AssertionError: At the first dialogue that fits no pattern, or if there are none.
    """
    __tracebackhide__ = True
    pattern = _compile(" | ".join(allowed))
    thread = None
    for thread in _threads(run, filters):
        if not pattern.fullmatch(_words(thread) + " "):
            lines = [
                f"  step {row.step}  {row.id}  {row.performative} to {row.receiver} ({row.fate})"
                for row in thread.messages
            ]
            opening = f"conversation {thread.messages[0].conversation} went {_words(thread)!r}"
            raise AssertionError("\n".join([f"{opening}, which is not allowed:", *lines]))
    if thread is None:
        raise AssertionError(f"the run has no conversations{f' with {filters}' if filters else ''}")


def _threads(run: Source, filters: Filters) -> Iterator[Thread]:
    with select(run, **filters) as chosen:
        agents, outcomes = chosen.where.agents, chosen.outcomes
        for conversation in chosen.conversations():
            for thread in conversation.threads:
                ends = {conversation.initiator, thread.participant}
                if (not agents or ends & {*agents}) and thread.outcome in (
                    outcomes or [thread.outcome]
                ):
                    yield thread


def _words(thread: Thread) -> str:
    return " ".join(row.performative for row in thread.messages)


def _compile(pattern: str) -> re.Pattern[str]:
    parts = []
    for word, sign in re.findall(r"([^\s()|?*+]+)|(\S)", pattern):
        if word and word not in known_performatives():
            raise BadInput(unknown("performative", word, known_performatives()))
        parts.append(sign or f"(?:{word} )")
    try:
        return re.compile("".join(parts))
    except re.error as error:
        raise BadInput(f"{pattern!r} is not a pattern: {error.msg}") from None
