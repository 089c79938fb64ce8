"""The terms on which a run may call outside. None of them changes what an agent is given."""

from dataclasses import dataclass, field
from math import inf
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from ....errors import BadInput
from ....tracing.calls import CALLS_LOG, CALLS_TABLE, AnswerBook

DEFAULT_LIMIT = 16


@dataclass
class Terms:
    """Limits on new calls, and where to look for answers first. Several plans may share one."""

    #: The most calls at a time, and the most attempts in a second.
    limit: int = DEFAULT_LIMIT
    rate: float | None = None
    #: The most answers that may be paid for: by the run, and `spent` by earlier ones.
    max_calls: int | None = None
    spent: int = 0
    offline: bool = False
    #: Other runs' folders or files of answers, the most preferred first.
    sources: tuple[Path, ...] = ()
    #: A further file that answers are added to, and read from, for a run with no lasting folder.
    log: Path | None = None
    #: Every answer that a run on these terms has had.
    answers: AnswerBook = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.limit = _whole("call_limit", self.limit, 1)
        if self.max_calls is not None:
            self.max_calls = _whole("max_calls", self.max_calls, 0)
        if self.rate is not None:
            if not (isinstance(self.rate, Real) and 0 < self.rate < inf):
                raise BadInput(f"call_rate is a number of calls a second, got {self.rate!r}")
            self.rate = float(self.rate)

    def as_record(self) -> dict[str, Any]:
        """What a resume or a fork goes on with, where that is not the default."""
        kept = {
            "call_limit": None if self.limit == DEFAULT_LIMIT else self.limit,
            "call_rate": self.rate,
            "max_calls": self.max_calls,
            "calls_from": str(self.sources[0]) if self.sources else None,
        }
        return {name: value for name, value in kept.items() if value is not None}


def terms_of(
    call_limit: int | None = None,
    call_rate: float | None = None,
    max_calls: int | None = None,
    offline: bool = False,
    calls_from: str | PathLike[str] | None = None,
) -> Terms:
    """Terms from a user's options.

    Raises:
        BadInput: If one makes no sense, or `calls_from` holds no answers.
    """
    sources = () if calls_from is None else (Path(calls_from).resolve(),)
    for source in sources:
        paths = [source / CALLS_LOG, source / CALLS_TABLE, source / "run.json", source]
        if not any(map(Path.is_file, paths)):
            raise BadInput(f"{calls_from} is not a run folder, so it has no answers to reuse")
    limit = DEFAULT_LIMIT if call_limit is None else call_limit
    return Terms(limit, call_rate, max_calls, offline=offline, sources=sources)


def _whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise BadInput(f"{name} must be a whole number from {least}, got {value!r}")
    return int(value)
