"""A paper's claims, and what the data says of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ...running.catalog import configure
from ..design import Design, describe, label
from ..inference import ALPHA, Comparison
from ..page import Marked, Table

#: What a claim may say of one mean against another.
Relation = Literal["above", "alike", "not above"]


@dataclass(frozen=True)
class Evidence:
    """Our finding on a claim.

    Attributes:
        reproduced: Whether the claim holds, or None if the runs do not decide it.
        evidence: The figures behind that.
        tested: False if the runs that the claim needs were not asked for.
    """

    reproduced: bool | None
    evidence: str
    tested: bool = True

    @property
    def verdict(self) -> str:
        """The finding in words."""
        if self.reproduced is None:
            return "inconclusive" if self.tested else "not tested"
        return "reproduced" if self.reproduced else "not reproduced"


@dataclass(frozen=True)
class Claim:
    """What a paper says, its figures, and our finding under each reading that was run."""

    text: str
    published: str
    findings: Mapping[str, Evidence]


def holds(comparison: Comparison, a: str, relation: Relation, b: str, margin: float) -> bool | None:
    """Judge a claim about two means by the interval of their difference.

    Finding no significant difference shows nothing. So two means are alike only if the whole
    interval lies within the margin, which is an equivalence test.

    Args:
        comparison: The tests of the groups.
        a: The group that the claim is about.
        relation: What the claim says of its mean.
        b: The group that it is set against.
        margin: The largest difference that counts as none, as a share of the smaller mean.

    Returns:
        True if the runs show the claim, False if they rule it out, and None if they do neither.
    """
    gap = next((d for d in comparison.differences if {d.first, d.second} == {a, b}), None)
    if gap is None or gap.estimate.low is None or gap.estimate.high is None:
        return None
    low, high = gap.estimate.low, gap.estimate.high
    if gap.first == a:
        low, high = -high, -low
    slight = margin * min(abs(comparison.estimates[name].mean or 0) for name in (a, b))
    if relation == "alike":
        return decided(-slight < low and high < slight, low > slight or high < -slight)
    above = decided(low > 0, high < slight)
    return above if relation == "above" or above is None else not above


def decided(shown: bool, ruled_out: bool) -> bool | None:
    """True for what is shown, else False for what is ruled out, and else None."""
    return True if shown else False if ruled_out else None


def all_of(findings: Iterable[bool | None]) -> bool | None:
    """Judge a claim by its parts. One that is ruled out settles it, whatever the others say."""
    found = list(findings)
    return decided(all(found), False in found)


def method(margin: float) -> str:
    """Say how claims about means are judged, with this margin."""
    return (
        f"Means are compared by Tukey's {1 - ALPHA:.0%} intervals, with a margin of {margin:.0%} "
        "of the smaller mean. A claim of no difference is reproduced if the whole interval lies "
        "within the margin (an equivalence test), and not reproduced if it lies wholly outside. "
        "A claim of a gain is reproduced if the interval lies above zero, and otherwise not "
        "reproduced if it rules out a gain as large as the margin. Anything else is inconclusive: "
        "it would take more runs."
    )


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
        verdicts = [claim.findings[reading].verdict for claim in claims]
        parts.append(
            f"Under the {reading} reading, of {len(verdicts) - verdicts.count('not tested')} "
            f"claims tested: {verdicts.count('reproduced')} reproduced, "
            f"{verdicts.count('not reproduced')} not reproduced, "
            f"{verdicts.count('inconclusive')} inconclusive."
        )
    return " ".join(parts)


def departures(design: Design, runs: int) -> str | None:
    """A warning, if this is not the study that the claims are meant for."""
    changed = {}
    for cell in range(design.cells):
        ours = design.model(cell)
        usual = configure(design.kind, ours.model_dump(include={"reading"}))
        for key, value in design.file.settings.items():
            if getattr(ours, key) != getattr(usual, key):
                changed[key] = value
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
