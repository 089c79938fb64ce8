"""A hunt as a test."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ..running.hunt import hunting
from ..running.hunt.result import Hunt
from ..running.starting import Folder, Runnable


def hunt(
    model: Runnable,
    settings: Mapping[str, Any] | None = None,
    *,
    faults: str | Iterable[str] | None = None,
    trials: int = 200,
    seed: int = 0,
    steps: int | None = None,
    out: Folder | None = None,
    workers: int = 0,
) -> Hunt:
    """Assert that a model survives a hunt. The same arguments always give the same result.

    Args:
        model: What `comity.run` takes as a model.
        settings: The model's settings.
        faults: The kinds of fault to try, as for `comity.hunt`. The default is all.
        trials: How many trials to play.
        seed: Fixes the search.
        steps: The most steps in a trial. The default is the model's own, or 500 if it has none.
        out: The folder for a failed run. The default is a temporary one, which is kept.
        workers: How many trials to play at once as Ray tasks. By default Ray is not used.

    Returns:
        What was tried, such as the protocols' moves that were never made.

    Raises:
        AssertionError: If a trial fails, with the story of the shrunk failure.
        BadInput: If the model, a setting or the folder cannot be used.
    """
    __tracebackhide__ = True
    folder = Path(out or mkdtemp(prefix="comity-hunt-"))
    try:
        result = hunting.hunt(
            model, settings, faults=faults, trials=trials, seed=seed, steps=steps, out=folder,
            workers=workers,
        )  # fmt: skip
    finally:
        if not out and not any(folder.iterdir()):
            folder.rmdir()
    if result.found:
        raise AssertionError(str(result))
    return result
