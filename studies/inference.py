"""Statistics over runs. What cannot be worked out is None or a plain statement, never NaN."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import combinations
from math import hypot, sqrt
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
    #: Why something is missing.
    note: str | None = None


def estimate(sample: Sample, scale: float = 0) -> Estimate:
    """The mean of the values that there are. `scale` is the size of those they came from."""
    values = _present(sample)
    if len(values) < 2:
        return Estimate(len(values), values[0] if values else None)
    centre, sd = mean(values), stdev(values)
    if sd <= _ROUNDING * max(scale, abs(centre)):
        sd = 0.0
    margin = float(special.stdtrit(len(values) - 1, 1 - ALPHA / 2)) * sd / sqrt(len(values))
    return Estimate(len(values), centre, sd, centre - margin, centre + margin)


def compare_paired(samples: Mapping[str, Sample]) -> Comparison:
    """Paired t tests, for groups whose replicates share their seeds."""
    result = Comparison({name: estimate(sample) for name, sample in samples.items()})
    first, *others = samples
    few = len(samples) <= MAX_ALL_PAIRS
    gaps: dict[tuple[str, str], Estimate] = {}
    effects: dict[tuple[str, str], float] = {}
    notes: set[str] = set()
    for a, b in combinations(samples, 2) if few else [(first, other) for other in others]:
        both = zip(samples[a], samples[b], strict=True)
        pairs = [(x, y) for x, y in both if x is not None and y is not None]
        scale = max((abs(value) for pair in pairs for value in pair), default=0)
        gap = gaps[a, b] = estimate([y - x for x, y in pairs], scale)
        if gap.mean is None or gap.sd is None:
            notes.add("There are too few runs for a test where there are not two pairs.")
        elif not gap.sd:
            notes.add("Where a difference is the same on every seed, there is nothing to test.")
        else:
            effects[a, b] = gap.mean / gap.sd
    result.note = " ".join(sorted(notes)) or None
    raw = [
        2 * float(special.stdtr(gaps[pair].n - 1, -abs(effect) * sqrt(gaps[pair].n)))
        for pair, effect in effects.items()
    ]
    adjusted = dict(zip(effects, holm(raw), strict=True))
    result.differences = [
        Contrast(*pair, gap, effects.get(pair), adjusted.get(pair)) for pair, gap in gaps.items()
    ]
    return result


def compare_independent(samples: Mapping[str, Sample], minimize: bool = False) -> Comparison:
    """ANOVA and Tukey's HSD (Tukey–Kramer where sizes differ), for groups with their own seeds."""
    result = Comparison({name: estimate(sample) for name, sample in samples.items()})
    groups = {
        name: _Group(each.n, each.mean, each.sd)
        for name, each in result.estimates.items()
        if each.mean is not None and each.sd is not None
    }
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
