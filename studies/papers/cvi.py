"""The study of "Coordination with Collective and Individual Decisions", and its claims."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import inf
from statistics import mean, median, stdev

from scipy import stats

from ..design import StudyFile
from ..inference import ALPHA, Comparison, compare_independent, estimate
from ..page import Block, Heading, Table, number, p_value, with_margin
from ..results import Results
from .claims import Claim, Evidence, Relation, all_of, fitted_table, holds, method
from .cvi_cases import CASES, COLLECTIVE, HIGHEST, INDIVIDUAL, KAPPAS, LOWEST, Reading, readings_of
from .cvi_figures import draw_learning, draw_routes, draw_share_alone

STUDY = StudyFile(
    model="cvi",
    title="“Coordination with Collective and Individual Decisions”",
    runs=30,
    seeds="independent",
    curves=["cumulative_reward"],
    cases={name: {**settings, "report_route": True} for name, settings in CASES.items()},
    grid={"reading": ["advised", "paper"]},
)

#: The largest difference that counts as none. The least that the paper calls one is 21 steps
#: against 17.
MARGIN = 0.2

#: A run's value, from its curve.
Reduction = Callable[[list[float]], float | None]


def claims(results: Results) -> list[Claim]:
    """What the runs say of each claim."""
    readings = readings_of(results)
    return [
        Claim(text, published, {reading.name: judge(reading) for reading in readings})
        for text, published, judge in _CLAIMS
    ]


def blocks(results: Results) -> Iterator[Block]:
    """The report, after the claims."""
    readings = readings_of(results)
    yield (
        f"The paper reports single runs. {method(MARGIN)} A final plan is the episode played "
        "after learning, with no exploring; one that does not finish counts as endless. Plans are "
        "judged by a sign test of their median, and against each other by the Mann–Whitney test, "
        f"at p < {ALPHA}. Nothing is adjusted for the number of claims."
    )
    yield Heading("What was fitted")
    yield (
        "The paper gives no step size, discount, χ, map or start. The values of both readings "
        "were fitted to its results, so agreement with them is no independent check. Advice, in "
        "which taxis report their own values to the collective, is not in the paper. In both "
        "readings navigate sees only its own cell, where the paper gives it the whole observation."
    )
    yield fitted_table(results.design, [r.name for r in readings], ("chi", "taxis", "passengers"))
    yield Heading("Learning")
    yield from draw_learning(readings)
    yield _summary(readings)
    yield Heading("Decisions taken alone")
    yield from draw_share_alone(readings)
    yield Heading("Final routes")
    yield from draw_routes(readings)


def _reduced(reading: Reading, curve: str, reduce: Reduction, *cases: str) -> Comparison:
    return compare_independent(
        {case: [run and reduce(run) for run in reading.curves(curve, case)] for case in cases}
    )


def _early(steps: list[float]) -> float | None:
    return mean(steps[: len(steps) // 3]) if len(steps) >= 3 else None


def _early_spread(steps: list[float]) -> float | None:
    return stdev(steps[: len(steps) // 3]) if len(steps) >= 6 else None


def _late(steps: list[float]) -> float | None:
    return _early(steps[::-1])


def _late_gain(totals: list[float]) -> float | None:
    third = len(totals) // 3
    return (totals[-1] - totals[-1 - third]) / third if third else None


def _listed(found: Comparison) -> str:
    return "; ".join(number(each.mean) for each in found.estimates.values())


def _by(curve: str, reduce: Reduction, a: str, b: str, relation: Relation) -> "Judge":
    def judge(reading: Reading) -> Evidence:
        found = _reduced(reading, curve, reduce, a, b)
        return Evidence(holds(found, a, relation, b, MARGIN), _listed(found))

    return judge


def _rewards(reading: Reading, *cases: str) -> Comparison:
    return compare_independent({case: reading.sample("cumulative_reward", case) for case in cases})


def _reward_rises(reading: Reading) -> Evidence:
    found = _rewards(reading, *KAPPAS)
    parts = [holds(found, low, "not above", high, MARGIN) for low, high in combinations(KAPPAS, 2)]
    parts.append(holds(found, HIGHEST, "above", LOWEST, MARGIN))
    return Evidence(all_of(parts), _listed(found))


def _collective_is_lost(reading: Reading) -> Evidence:
    found = _rewards(reading, COLLECTIVE, HIGHEST, INDIVIDUAL)
    below = [holds(found, other, "above", COLLECTIVE, MARGIN) for other in (HIGHEST, INDIVIDUAL)]
    return Evidence(all_of(below), _listed(found))


def _plans_within(spare: int, *cases: str) -> "Judge":
    def judge(reading: Reading) -> Evidence:
        plans, best = [reading.plans(case) for case in cases], reading.optimum
        parts = [_median_at_most(each, best + spare) if best else None for each in plans]
        return Evidence(all_of(parts), "; ".join(map(_median, plans)))

    return judge


def _median_at_most(plans: Sequence[float], most: int) -> bool | None:
    within = sum(plan <= most for plan in plans)
    if not plans or stats.binomtest(within, len(plans)).pvalue >= ALPHA:
        return None
    return 2 * within > len(plans)


def _individual_is_longer(reading: Reading) -> Evidence:
    alone, together = reading.plans(INDIVIDUAL), reading.plans(HIGHEST)
    found, evidence = None, f"{_median(alone)}; {_median(together)}"
    if min(len(alone), len(together)) > 1 and len({*alone, *together}) > 1:
        test = stats.mannwhitneyu(alone, together)
        if test.pvalue < ALPHA:
            found = bool(2 * test.statistic > len(alone) * len(together))
        evidence += f" (p {p_value(float(test.pvalue))})"
    return Evidence(found, evidence)


def _median(plans: Sequence[float]) -> str:
    return "–" if not plans else "unfinished" if median(plans) == inf else f"{median(plans):g}"


Judge = Callable[[Reading], Evidence]

_CLAIMS: tuple[tuple[str, str, Judge], ...] = (
    (
        "Episodes in the first third are longer at kappa 0 than at 1",
        "484; 200 steps",
        _by("episode_steps", _early, LOWEST, HIGHEST, "above"),
    ),
    (
        "Their length also varies more at kappa 0",
        "sd 694; 178",
        _by("episode_steps", _early_spread, LOWEST, HIGHEST, "above"),
    ),
    (
        "In the last third, episodes at kappa 0 and 1 are alike",
        "a figure",
        _by("episode_steps", _late, LOWEST, HIGHEST, "alike"),
    ),
    ("Cumulative reward rises with kappa (0, 0.3, 0.7, 1)", "a figure", _reward_rises),
    (
        "Purely collective taxis lose more than kappa 1 and individual ones",
        "about −500,000",
        _collective_is_lost,
    ),
    (
        "Late on, kappa 1 earns more an episode than individual taxis",
        "a figure",
        _by("cumulative_reward.curve", _late_gain, HIGHEST, INDIVIDUAL, "above"),
    ),
    ("Kappa 0 and 0.3 end with the best plan", "16; 16 steps", _plans_within(0, *KAPPAS[:2])),
    ("Kappa 0.7 and 1 end within a step of it", "17; 17 steps", _plans_within(1, *KAPPAS[2:])),
    ("Individual taxis end with a longer plan than kappa 1", "21; 17 steps", _individual_is_longer),
)


def _summary(readings: Sequence[Reading]) -> Table:
    rows = []
    for reading in readings:
        for case in CASES:
            steps, plans = reading.curves("episode_steps", case), reading.plans(case)
            reward = estimate(reading.sample("cumulative_reward", case))
            near = sum(plan <= (reading.optimum or 0) + 1 for plan in plans)
            rows.append(
                (
                    reading.name,
                    case.replace(" ", "\xa0"),
                    *(number(estimate([r and f(r) for r in steps]).mean) for f in (_early, _late)),
                    with_margin(reward),
                    _median(plans),
                    f"{near} of {len(plans)}" if reading.optimum else "–",
                )
            )
    header = (
        *("reading", "", "steps, first third", "steps, last third", "cumulative reward"),
        *("median final plan", "within a step of the best"),
    )
    return Table("Means over the seeds", header, rows, range(2, 7))
