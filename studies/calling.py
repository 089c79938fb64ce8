"""A study's outside calls.

Workers make none. A run that needs one is played again in the study's own process, so that the
whole study has one limit, one rate and one budget, and each answer reaches its folder at once.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from ..actors.runtime.calls.terms import Terms
from ..errors import BadInput
from ..tracing.calls import read_answers

#: In a study's folder: a file of answers for each run that called outside.
ANSWERS = "calls"


@dataclass
class StudyCalls:
    """The terms of each of a study's runs.

    Raises:
        BadInput: If `source` is no study's folder.
    """

    folder: Path
    terms: Terms
    #: An earlier study, whose runs' answers are reused by the runs of the same numbers.
    source: Path | None = None

    def __post_init__(self) -> None:
        self.folder = self.folder.resolve()
        if self.source is not None and not (self.source / ANSWERS).is_dir():
            raise BadInput(f"{self.source} is not the folder of a study that called outside")
        self._paid: dict[Path, int] = {}
        self._last: Path | None = None

    def has_answers(self, number: int) -> bool:
        """Whether a run is known to call outside."""
        return any(self._log(number, part).exists() for part in ("", "-pretraining"))

    def terms_of(self, number: int, part: str = "") -> Terms:
        """The terms of a run, or of the `part` that comes before it."""
        log = self._log(number, part)
        sources = () if self.source is None else (self.source / ANSWERS / log.name,)
        spent = 0 if self.terms.max_calls is None else self._paid_besides(log)
        return replace(self.terms, sources=sources, log=log, spent=spent, answers={})

    def _log(self, number: int, part: str) -> Path:
        return self.folder / ANSWERS / f"run-{number}{part}.jsonl"

    def _paid_besides(self, log: Path) -> int:
        grown = [self._last] if self._last else list(log.parent.glob("run-*.jsonl"))
        self._last = log
        for path in grown:
            self._paid[path] = sum(not each.reused for each in read_answers(path).values())
        return sum(self._paid.values()) - self._paid.get(log, 0)
