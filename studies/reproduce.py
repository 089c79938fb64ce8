"""`comity.reproduce`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import BadInput, RunFailed, unknown
from ..running.catalog import merged
from ..running.starting import Folder
from .design import Design, StudyFile, describe
from .page import Block, write_page
from .papers import cvi, mechanisms
from .papers.claims import Claim, claims_table, departures, tally
from .report import appendix, failures, overview
from .results import Results
from .study import revised, with_settings
from .sweep import Means, sweep

PAPERS = {"mechanisms": mechanisms.STUDY, "cvi": cvi.STUDY}


@dataclass(frozen=True)
class Reproduction:
    """A paper's claims with our findings, and the runs behind them."""

    claims: list[Claim]
    results: Results
    #: The runs that started from learnt tables, if they were asked for.
    pretrained: Results | None = None
    #: How these runs depart from the full study, if they do.
    caveat: str | None = None

    @property
    def report(self) -> Path:
        """Where the report is."""
        return self.results.report


def reproduce(
    paper: str,
    settings: Mapping[str, Any] | None = None,
    *,
    runs: int | None = None,
    seed: int | None = None,
    pretrained: bool = False,
    out: Folder | None = None,
    workers: int | None = None,
    address: str | None = None,
    progress: bool = False,
) -> Reproduction:
    """Run the study of the `mechanisms` or the `cvi` paper, and report on each of its claims.

    Args:
        paper: "mechanisms" or "cvi".
        settings: Changes to the model's settings. The report says if it is not the full study.
        runs: The runs for each combination, if not the study's own number.
        seed: The study's seed.
        pretrained: Whether also to test if learners that start from learnt tables beat nl.
        out: The study's folder. Only the runs that it lacks are played.
        workers: The most runs at a time. With 0 they stay in this process.
        address: A Ray cluster to run on.
        progress: Whether to show progress on stderr.

    Returns:
        The claims with a verdict on each, and the runs behind them.

    Raises:
        BadInput: The paper is unknown, or a setting is wrong or is one that the study varies.
        RunFailed: Every run failed.
    """
    if paper not in PAPERS:
        raise BadInput(unknown("paper", paper, PAPERS))
    if pretrained and paper != "mechanisms":
        raise BadInput("only the mechanisms paper has a claim about pretrained learners")
    given = merged({}, dict(settings or {}))
    _check_free(PAPERS[paper], given)
    file = revised(with_settings(PAPERS[paper], given), {"runs": runs, "seed": seed})
    folder = Path(out or _default_folder(paper, {**given, **({"seed": seed} if seed else {})}))
    means = Means(workers, address, progress)
    results = _played(file, folder, means)
    caveat, extra = departures(results.design, PAPERS[paper].runs), None
    body: Iterable[Block]
    if paper == "cvi":
        claims, body = cvi.claims(results), cvi.blocks(results)
    else:
        if pretrained:
            extra = _played(mechanisms.pretraining(file), folder / "pretrained", means)
        claims, body = mechanisms.claims(results, extra), mechanisms.blocks(results, not caveat)
    opening = " ".join(filter(None, [caveat, tally(claims), overview(results.design)]))
    blocks = [opening, claims_table(claims), *body]
    blocks += [*failures(results), *appendix(results)]
    if extra is not None:
        blocks += [*failures(extra), *appendix(extra, "The runs from learnt tables")]
    title = f"{file.title}: {'a shortened or altered study' if caveat else 'the full study'}"
    write_page(results.report, title, blocks)
    return Reproduction(claims, results, extra, caveat)


def _check_free(file: StudyFile, settings: Iterable[str]) -> None:
    """Of what the paper's study varies, only the reading can be held fixed."""
    varied = {*file.grid, *(name for case in file.cases.values() for name in case)} - {"reading"}
    for name in settings:
        if name in varied:
            raise BadInput(f"{name} is varied by the paper's study, so it cannot also be set")
        if name == "random_starts":
            raise BadInput("random_starts: the paper's claims are about plans from one start")


def _default_folder(paper: str, changes: Mapping[str, Any]) -> Path:
    """The same for the same command, so that it goes on where it stopped."""
    name = re.sub(r"[^\w.]+", "-", f"reproduce {paper} {describe(changes)}")
    return Path("runs", name[:120].strip("-."))


def _played(file: StudyFile, folder: Path, means: Means) -> Results:
    results = sweep(Design(file), folder, means)
    if len(results.failures) == results.design.size:
        raise RunFailed(f"every run failed; the first: {results.failures[0]}")
    return results
