"""A paper's claims, and what the data says of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...running.catalog import configure
from ..design import Design, describe, label
from ..inference import ALPHA, Comparison
from ..page import Marked, Table

_WORDS = {True: "reproduced", False: "not reproduced", None: "not tested"}


@dataclass(frozen=True)
class Evidence:
    """`reproduced` is None where the runs allow no test."""

    reproduced: bool | None
    evidence: str

    @property
    def verdict(self) -> str:
        """In words."""
        return _WORDS[self.reproduced]


@dataclass(frozen=True)
class Claim:
    """What a paper says, its figures, and our finding under each reading that was run."""

    text: str
    published: str
    findings: Mapping[str, Evidence]


def order(comparison: Comparison, a: str, b: str) -> int | None:
    """1 if a's mean is significantly above b's, −1 if below, 0 if neither, None with no test."""
    for each in comparison.differences:
        if {each.first, each.second} == {a, b} and each.p is not None:
            higher = each.second if (each.estimate.mean or 0) > 0 else each.first
            return 0 if each.p >= ALPHA else 1 if higher == a else -1
    return None


def all_of(tests: Iterable[tuple[int | None, Sequence[int]]]) -> bool | None:
    """Whether each order is one of those expected of it. None if any was not tested."""
    made = list(tests)
    if any(found is None for found, _ in made):
        return None
    return all(found in expected for found, expected in made)


def claims_table(claims: Sequence[Claim]) -> Table:
    """The table that opens a report."""
    readings = list(claims[0].findings)
    rows: list[list[str | Marked]] = []
    for claim in claims:
        rows.append([claim.text, claim.published])
        for finding in claim.findings.values():
            rows[-1] += [finding.evidence, Marked(finding.verdict, finding.reproduced)]
    ours = [name for reading in readings for name in (f"ours, {reading}", "")]
    return Table("", ["the paper's claim", "published", *ours], rows)


def tally(claims: Sequence[Claim]) -> str:
    """How many claims hold under each reading."""
    parts = []
    for reading in claims[0].findings:
        verdicts = [claim.findings[reading].reproduced for claim in claims]
        tested = len(verdicts) - verdicts.count(None)
        parts.append(
            f"Under the {reading} reading, {verdicts.count(True)} of {tested} claims tested "
            "are reproduced."
        )
    return " ".join(parts)


def departures(design: Design, runs: int) -> str | None:
    """A warning, if this is not the study that the claims are meant for."""
    changed = {key: value for key, value in design.file.settings.items() if key != "reading"}
    if design.file.runs < runs:
        changed["runs"] = design.file.runs
    return f"This is not the full study: it has {describe(changed)}." if changed else None


def fitted_table(design: Design, readings: Sequence[str], others: Sequence[str]) -> Table:
    """The settings that a reading supplies, and `others` that were chosen too, as they were run."""
    fields = design.kind.model_fields
    names = [name for name, field in fields.items() if "by_reading" in str(field.json_schema_extra)]
    models = [configure(design.kind, {**design.file.settings, "reading": r}) for r in readings]
    rows = [
        (name, *(label(getattr(model, name)) for model in models), fields[name].description or "")
        for name in (*names, *others)
    ]
    return Table("", ("setting", *readings, "meaning"), rows)
