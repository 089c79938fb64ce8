"""Statistics over runs. What cannot be worked out is None or a plain statement.

A run that gave infinity or NaN counts in its mean, which then has no interval and no test.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import combinations
from math import comb, hypot, isfinite, sqrt
from statistics import mean, stdev

from scipy import special

#: The significance level. Intervals cover the rest.
ALPHA = 0.05
#: Past this many groups, only ANOVA is given.
MAX_TUKEY = 12
#: Past this many groups, paired differences are only from the first.
MAX_ALL_PAIRS = 5
#: A spread this small beside the values is rounding error.
_ROUNDING = 1e-13
_NO_TEST = "There is no test where a run gave infinity or NaN."

#: One value for each replicate, None where the run failed or gave none.
Sample = Sequence[float | None]


@dataclass(frozen=True)
class Estimate:
    """A mean and Student's interval for it. One value gives no interval, and none no mean."""

    n: int
    mean: float | None = None
    sd: float | None = None
    low: float | None = None
    high: float | None = None
    #: How many of the values are infinite or NaN.
    not_finite: int = 0

    @property
    def margin(self) -> float | None:
        """Half the interval's width."""
        return None if self.low is None or self.high is None else (self.high - self.low) / 2


@dataclass(frozen=True)
class Contrast:
    """The second group's mean less the first's."""

    first: str
    second: str
    estimate: Estimate
    #: Hedges' g, or for paired runs Cohen's d_z.
    effect: float | None = None
    #: Allows for the number of comparisons: by Tukey's method, or for paired runs Holm's.
    p: float | None = None


@dataclass(frozen=True)
class Anova:
    """One-way analysis of variance."""

    f: float
    between: int
    within: int
    p: float
    eta_squared: float


@dataclass(frozen=True)
class Subset:
    """Groups that Tukey's HSD does not tell apart, by rising mean, and the p of its two ends."""

    members: tuple[str, ...]
    p: float


@dataclass
class Comparison:
    """Tests of whether some groups differ."""

    estimates: dict[str, Estimate]
    differences: list[Contrast] = field(default_factory=list)
    anova: Anova | None = None
    subsets: list[Subset] = field(default_factory=list)
    #: The best subset, or nobody if all groups are in one.
    winners: tuple[str, ...] = ()
    #: From the second-best mean to the best, if that could be tested.
    lead: Contrast | None = None
    #: Why something is missing.
    note: str | None = None


def estimate(sample: Sample, scale: float = 0) -> Estimate:
    """The mean of the values that there are. `scale` is the size of those they came from."""
    values = _present(sample)
    if odd := [value for value in values if not isfinite(value)]:
        return Estimate(len(values), sum(odd), not_finite=len(odd))
    if len(values) < 2:
        return Estimate(len(values), values[0] if values else None)
    centre, sd = mean(values), stdev(values)
    if sd <= _ROUNDING * max(scale, abs(centre)):
        sd = 0.0
    margin = float(special.stdtrit(len(values) - 1, 1 - ALPHA / 2)) * sd / sqrt(len(values))
    return Estimate(len(values), centre, sd, centre - margin, centre + margin)


def compare_paired(samples: Mapping[str, Sample], minimize: bool = False) -> Comparison:
    """Paired t tests, for groups whose replicates share their seeds."""
    result = Comparison({name: estimate(sample) for name, sample in samples.items()})
    first, *others = samples
    few = len(samples) <= MAX_ALL_PAIRS
    pairs = combinations(samples, 2) if few else [(first, other) for other in others]
    plain = [_paired(a, b, samples) for a, b in pairs]
    notes = set()
    for gap in (each.estimate for each in plain):
        if gap.not_finite:
            notes.add(_NO_TEST)
        elif gap.sd is None:
            notes.add("There are too few runs for a test where there are not two pairs.")
        elif not gap.sd:
            notes.add("Where a difference is the same on every seed, there is nothing to test.")
    result.note = " ".join(sorted(notes)) or None
    adjusted = iter(holm([each.p for each in plain if each.p is not None]))
    result.differences = [d if d.p is None else replace(d, p=next(adjusted)) for d in plain]
    if all(each.sd is not None for each in result.estimates.values()):
        _name_winners(result, samples, minimize, few)
    return result


def _paired(first: str, second: str, samples: Mapping[str, Sample]) -> Contrast:
    """One paired t test, with its p not yet adjusted."""
    both = zip(samples[first], samples[second], strict=True)
    pairs = [(x, y) for x, y in both if x is not None and y is not None]
    scale = max((abs(value) for pair in pairs for value in pair), default=0)
    gap = estimate([y - x for x, y in pairs], scale)
    if gap.mean is None or not gap.sd:
        return Contrast(first, second, gap)
    effect = gap.mean / gap.sd
    p = 2 * float(special.stdtr(gap.n - 1, -abs(effect) * sqrt(gap.n)))
    return Contrast(first, second, gap, effect, p)


def _name_winners(
    result: Comparison, samples: Mapping[str, Sample], minimize: bool, few: bool
) -> None:
    """The best mean and those that it does not beat. Any pair could have led, so all count."""
    best, *rest = _ranked(result.estimates, minimize)
    holms = {frozenset((d.first, d.second)): d.p for d in result.differences}
    leads = []
    for other in rest:
        lead = _paired(other, best, samples)
        if lead.p is not None:  # past a few groups the table lacks these pairs, so by Bonferroni
            by_all = min(1.0, lead.p * comb(len(samples), 2))
            lead = replace(lead, p=holms[frozenset((other, best))] if few else by_all)
        leads.append(lead)

    def is_beaten(lead: Contrast) -> bool:
        gap = lead.estimate
        ahead = (gap.mean or 0) * (-1 if minimize else 1) > 0
        return ahead and (gap.sd == 0 if lead.p is None else lead.p < ALPHA)

    level = [lead.first for lead in leads if not is_beaten(lead)]
    if leads and leads[0].estimate.sd is not None:
        result.lead = leads[0]
        result.winners = (best, *level) if len(level) < len(rest) else ()


def _ranked(estimates: Mapping[str, Estimate], minimize: bool) -> list[str]:
    return sorted(estimates, key=lambda name: estimates[name].mean or 0, reverse=not minimize)


def compare_independent(samples: Mapping[str, Sample], minimize: bool = False) -> Comparison:
    """ANOVA and Tukey's HSD (Tukey–Kramer where sizes differ), for groups with their own seeds."""
    result = Comparison({name: estimate(sample) for name, sample in samples.items()})
    groups = {
        name: _Group(each.n, each.mean, each.sd)
        for name, each in result.estimates.items()
        if each.mean is not None and each.sd is not None
    }
    if any(each.not_finite for each in result.estimates.values()):
        result.note = _NO_TEST
        return result
    if len(groups) < 2:
        result.note = "There are too few runs for a test: it takes two in each of two groups."
        return result
    between, within = len(groups) - 1, sum(group.n - 1 for group in groups.values())
    spread = _pooled(*groups.values())
    if spread <= _ROUNDING * max(abs(group.mean) for group in groups.values()):
        result.note = "The values do not vary from seed to seed, so there is nothing to test."
        return result
    if left_out := [name for name in samples if name not in groups]:
        result.note = f"Left out, with too few runs for a test: {', '.join(left_out)}."
    grand = mean(value for name in groups for value in _present(samples[name]))
    f = sum(g.n * ((g.mean - grand) / spread) ** 2 for g in groups.values()) / between
    explained = f * between / (f * between + within)
    result.anova = Anova(f, between, within, float(special.fdtrc(between, within, f)), explained)
    if len(groups) > MAX_TUKEY:
        result.note = (
            f"Tukey's HSD is left out past {MAX_TUKEY} groups. {result.note or ''}".strip()
        )
        return result
    result.differences = [_tukey(*pair, groups, spread, within) for pair in combinations(groups, 2)]
    result.subsets = _homogeneous(sorted(groups, key=lambda g: groups[g].mean), result.differences)
    best, second, *_ = _ranked({name: result.estimates[name] for name in groups}, minimize)
    result.lead = _tukey(second, best, groups, spread, within)
    if len(result.subsets) > 1:
        result.winners = result.subsets[0 if minimize else -1].members
    return result


def holm(ps: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment of p values."""
    adjusted, floor = [0.0] * len(ps), 0.0
    for rank, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        adjusted[place] = floor = min(1.0, max(floor, ps[place] * (len(ps) - rank)))
    return adjusted


@dataclass(frozen=True)
class _Group:
    n: int
    mean: float
    sd: float


def _present(sample: Sample) -> list[float]:
    return [float(value) for value in sample if value is not None]


def _pooled(*groups: _Group) -> float:
    freedom = sum(group.n - 1 for group in groups)
    return hypot(*(group.sd * sqrt((group.n - 1) / freedom) for group in groups))


def _tukey(
    first: str, second: str, groups: Mapping[str, _Group], spread: float, within: int
) -> Contrast:
    a, b = groups[first], groups[second]
    gap, error = b.mean - a.mean, spread * sqrt((1 / a.n + 1 / b.n) / 2)
    margin = _critical_range(len(groups), within) * error
    p = _range_p(abs(gap) / error, len(groups), within)
    own = _pooled(a, b)
    effect = gap / own * (1 - 3 / (4 * (a.n + b.n) - 9)) if own else None
    return Contrast(
        first, second, Estimate(a.n + b.n, gap, spread, gap - margin, gap + margin), effect, p
    )


def _homogeneous(rising: list[str], differences: list[Contrast]) -> list[Subset]:
    p_of = {frozenset((d.first, d.second)): d.p or 0.0 for d in differences}

    def least_p(members: list[str]) -> float:
        return min((p_of[frozenset(pair)] for pair in combinations(members, 2)), default=1.0)

    subsets, reached = [], 0
    for start in range(len(rising)):
        end = start + 1
        while end < len(rising) and least_p(rising[start : end + 1]) >= ALPHA:
            end += 1
        if end > reached:
            subsets.append(Subset(tuple(rising[start:end]), least_p(rising[start:end])))
            reached = end
    return subsets


# Each of these takes a double integral, and scipy.stats is slow to import.
@cache
def _critical_range(groups: int, freedom: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.isf(ALPHA, groups, freedom))


@lru_cache(1024)
def _range_p(q: float, groups: int, freedom: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.sf(q, groups, freedom))
