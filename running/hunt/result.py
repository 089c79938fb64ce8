"""What a hunt gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import RunFailed
from ...tracing.folder import Run


@dataclass
class Hunt:
    """What a hunt found, or what it tried. `str()` tells it.

    Attributes:
        trials: How many trials were played, up to and with the one that failed.
        tried: How many faults of each kind they had.
        states: How many different states they reached.
        unmade: For each protocol, the moves that no trial made, as (state, role, performative).
        failure: The shrunk failure, or None if nothing was found.
        faults: Its faults, each as a rule of the `network` setting. The fault `order` is the
            setting `{"order": "shuffled"}`.
        seed: The failed run's seed.
        settings: What has to be laid over the model for it to fail, with that seed.
        run: The failed run's record.
        test: The source of a test that fails in the same way, until the model is mended.
    """

    trials: int
    tried: dict[str, int]
    states: int
    unmade: dict[str, list[tuple[str, str, str]]]
    failure: RunFailed | None = None
    faults: list[dict[str, Any]] = field(default_factory=list)
    seed: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    run: Run | None = field(default=None, repr=False)
    test: str | None = field(default=None, repr=False)
    story: str = field(default="", repr=False)

    @property
    def found(self) -> bool:
        """Whether a trial failed."""
        return self.failure is not None

    @property
    def invariant(self) -> str | None:
        """The broken invariant's name, if that was the failure. A deadlock's is no_deadlock."""
        return self.failure.invariant if self.failure else None

    @property
    def folder(self) -> Path | None:
        """The failed run's folder."""
        return self.run.folder if self.run else None

    def as_data(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it."""
        failure = self.failure
        return {
            "found": self.found,
            "invariant": self.invariant,
            "trials": self.trials,
            "faults": self.faults,
            "kind": failure and failure.kind,
            "reason": failure and failure.reason,
            "step": failure and failure.step,
            "folder": self.folder and str(self.folder),
            **{
                name: getattr(self, name)
                for name in ("seed", "settings", "test", "tried", "states", "unmade")
            },
        }

    def __str__(self) -> str:
        return self.story

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.story)
