"""The study of "Learning to coordinate better": its design, its claims and its tables."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from ..design import StudyFile
from ..inference import ALPHA, Comparison, Estimate, compare_independent, estimate
from ..page import Block, Heading, Marked, Table, interval, number, p_value
from ..results import Results
from .claims import Claim, Evidence, Relation, all_of, fitted_table, holds, method
from .mechanisms_figures import draw_rewards, draw_roles
from .mechanisms_published import (
    METRICS,
    STRATEGIES,
    TABLES,
    Hypotheses,
    PostAnalysis,
    published_mean,
)

STUDY = StudyFile(
    model="mechanisms",
    title="“Learning to coordinate better”",
    runs=10,
    seeds="independent",
    grid={"scenario": [1, 2], "strategy": list(STRATEGIES)},
)
LEARNERS = ("rl1", "rl2")

#: The largest difference that counts as none. The least that the paper calls one is 3.1%.
MARGIN = 0.03

_BOTH_TO_NL = (("rl1", "nl"), ("rl2", "nl"))
_NL_TO_BOTH = (("nl", "rl1"), ("nl", "rl2"))

#: Each claim, with its scenario and metric, some pairs, and how each pair's means must stand.
_CLAIMS: tuple[tuple[str, int, str, tuple[tuple[str, str], ...], Relation], ...] = (
    ("neither learner earns more than nl", 1, "au", _BOTH_TO_NL, "not above"),
    ("nl earns more than rl1", 1, "au", (("nl", "rl1"),), "above"),
    ("rl2 earns as much as nl", 1, "au", (("rl2", "nl"),), "alike"),
    ("rl2 earns more than rl1", 1, "au", (("rl2", "rl1"),), "above"),
    ("rl2 finishes the most joint tasks", 1, "tct", (("rl2", "nl"), ("rl2", "rl1")), "above"),
    ("nl earns the most from its own tasks", 1, "ais", _NL_TO_BOTH, "above"),
    ("both learners earn more than nl", 2, "au", _BOTH_TO_NL, "above"),
    ("rl2 earns more than rl1", 2, "au", (("rl2", "rl1"),), "above"),
    ("nl finishes the most joint tasks", 2, "tct", _NL_TO_BOTH, "above"),
    ("the learners finish equally many", 2, "tct", (("rl1", "rl2"),), "alike"),
    ("both learners earn more than nl from their own tasks", 2, "ais", _BOTH_TO_NL, "above"),
)


def pretraining(main: StudyFile) -> StudyFile:
    """The test of section 6.1, on seeds apart from the main study's."""
    grid = {"scenario": [1], "strategy": list(LEARNERS)}
    return main.model_copy(update={"grid": grid, "pretrain": True, "seed": main.seed + 1})


def claims(results: Results, pretrained: Results | None = None) -> list[Claim]:
    """What the runs say of each claim."""
    reading, found = _reading(results), []
    for text, scenario, metric, pairs, expected in _CLAIMS:
        ours = _compare(results, scenario, metric)
        named = [s for s in STRATEGIES if any(s in pair for pair in pairs)]
        verdict = all_of(holds(ours, a, expected, b, MARGIN) for a, b in pairs)
        found.append(
            Claim(
                f"Scenario {scenario}: {text}",
                ", ".join(f"{s}\xa0{number(published_mean(scenario, metric, s))}" for s in named),
                {reading: Evidence(verdict, _means(ours, named))},
            )
        )
    text = "Scenario 1: learners that start from learnt tables earn more than nl"
    return [*found, Claim(text, "no figures", {reading: _from_learnt(results, pretrained)})]


def blocks(results: Results, full: bool) -> Iterator[Block]:
    """The report, after the claims. Only the `full` study is set beside the paper's totals."""
    yield f"{method(MARGIN)} {agreement(results)}"
    yield Heading("What was fitted")
    yield (
        "The paper leaves much open, and its text as printed does not give its tables. The "
        "calibrated reading was fitted to the published tables, so its agreement with them is no "
        "independent check. Under both readings waiting_rate, bid_noise and min_tries, which the "
        "paper omits, were fitted too, as were the reinforcement for declining and the way that "
        "agents move. The text allows two readings of how rl2 revises its state once it has "
        "taken a mechanism, and the default revision was chosen because it fits."
    )
    fitted = ("waiting_rate", "bid_noise", "min_tries", "revision")
    yield fitted_table(results.design, [_reading(results)], fitted)
    yield Heading("Means")
    yield (
        "Each is for one agent. au is all its reward: ais from its own tasks, aic in charge of "
        "joint tasks, and aicoop as a helper. tct is the joint tasks finished."
    )
    if not full:
        yield "The paper's totals are of its full study, so the figures leave them out."
    yield from draw_rewards(results, full)
    yield from draw_roles(results, full)
    yield _means_table(results, full)
    for scenario in (1, 2):
        yield Heading(f"Scenario {scenario}: the paper's tables")
        for place, table in TABLES.items():
            if table.scenario == scenario and isinstance(table, Hypotheses):
                yield _hypotheses(results, place, table)
            elif table.scenario == scenario and isinstance(table, PostAnalysis):
                yield _post_analysis(results, place, table)


def agreement(results: Results) -> str:
    """How many of the paper's verdicts are ours too."""
    tests = [
        row[-1].good
        for place, table in TABLES.items()
        if isinstance(table, Hypotheses)
        for row in _hypotheses(results, place, table).rows
        if isinstance(row[-1], Marked)
    ]
    pairs = [
        same
        for table in TABLES.values()
        if isinstance(table, PostAnalysis)
        for same in _pairs_agree(_compare(results, table.scenario, table.metric), table)
    ]
    return (
        f"Of the paper's {len(tests)} hypotheses, {_counted(tests)}. "
        f"Of its {len(pairs)} verdicts on pairs of strategies, {_counted(pairs)}."
    )


def _counted(same: Sequence[bool | None]) -> str:
    agree, differ, undecided = map(same.count, (True, False, None))
    return f"{agree} agree, {differ} differ and {undecided} are inconclusive"


def _reading(results: Results) -> str:
    return str(dict(results.design.model(0))["reading"])


def _sample(results: Results, scenario: int, metric: str, strategy: str) -> list[float | None]:
    return results.sample(metric, {"scenario": scenario, "strategy": strategy})


def _compare(
    results: Results, scenario: int, metric: str, among: Sequence[str] = STRATEGIES
) -> Comparison:
    return compare_independent({s: _sample(results, scenario, metric, s) for s in among})


def _means(comparison: Comparison, names: Sequence[str]) -> str:
    return ", ".join(f"{name}\xa0{number(comparison.estimates[name].mean)}" for name in names)


def _from_learnt(results: Results, pretrained: Results | None) -> Evidence:
    if pretrained is None:
        return Evidence(None, "run with --pretrained", tested=False)
    samples = {s: _sample(results if s == "nl" else pretrained, 1, "au", s) for s in STRATEGIES}
    ours = compare_independent(samples)
    verdict = all_of(holds(ours, a, "above", b, MARGIN) for a, b in _BOTH_TO_NL)
    return Evidence(verdict, _means(ours, STRATEGIES))


def _means_table(results: Results, full: bool) -> Table:
    rows = []
    for scenario, metric, strategy in product((1, 2), METRICS, STRATEGIES):
        theirs = published_mean(scenario, metric, strategy)
        ours = estimate(_sample(results, scenario, metric, strategy))
        where = (str(scenario), metric, strategy)
        gap = _gap(ours, theirs) if full else "–"
        rows.append((*where, f"{theirs:,.2f}", _exact(ours), interval(ours), gap))
    header = ("scenario", "metric", "strategy", "published", "ours", "interval", "gap")
    return Table("Every mean", header, rows, range(3, 7), folded=True)


def _exact(ours: Estimate) -> str:
    return "–" if ours.mean is None else f"{ours.mean:,.2f}"


def _gap(ours: Estimate, theirs: float) -> str:
    return "–" if ours.mean is None else f"{ours.mean / theirs - 1:+.1%}"


def _marked(same: bool | None) -> Marked:
    return Marked({True: "same", False: "differs", None: "inconclusive"}[same], same)


def _hypotheses(results: Results, place: int, table: Hypotheses) -> Table:
    rows: list[Sequence[str | Marked]] = []
    for row in table.rows:
        among, theirs = row.among.split(), row.winners.split()
        found = _compare(results, table.scenario, row.metric, among)
        ours: tuple[str, ...] = ("–", found.note or "", "–")
        same = None
        if found.anova is not None and found.note is None:
            rejected = found.anova.p < ALPHA
            winners = sorted(found.winners) if rejected else []
            outcome = "rejected" if rejected else "not rejected"
            ours = (p_value(found.anova.p), outcome, ", ".join(winners) or "none")
            best = theirs or among
            alike = [holds(found, a, "alike", b, MARGIN) for a, b in combinations(best, 2)]
            beaten = product(best, [name for name in among if name not in best])
            same = all_of([*alike, *(holds(found, a, "above", b, MARGIN) for a, b in beaten)])
        said = (p_value(row.p), "rejected" if theirs else "accepted", ", ".join(theirs) or "none")
        rows.append((f"{row.name}: {row.metric}, {' = '.join(among)}", *said, *ours, _marked(same)))
    header = ("hypothesis", "published p", "outcome", "winner", "our p", "outcome", "winner", "")
    return Table(f"Table {place}: hypotheses", header, rows, (1, 4))


def _pairs_agree(ours: Comparison, table: PostAnalysis) -> list[bool | None]:
    rank = {name: place for place, group in enumerate(table.groups) for name in group.split()}
    return [
        holds(ours, high, "alike" if rank[high] == rank[low] else "above", low, MARGIN)
        for low, high in combinations(rank, 2)
    ]


def _post_analysis(results: Results, place: int, table: PostAnalysis) -> Table:
    ours = _compare(results, table.scenario, table.metric)
    theirs = [(group.split(), p) for group, p in table.groups.items()]
    mine = [(list(subset.members), subset.p) for subset in ours.subsets]

    def groups(name: str, among: list[tuple[list[str], float]]) -> str:
        places = [(n, p) for n, (members, p) in enumerate(among, 1) if name in members]
        return ", ".join(f"{n} (p {p_value(p)})" for n, p in places) or "–"

    rows: list[Sequence[str | Marked]] = [
        (
            name,
            f"{published_mean(table.scenario, table.metric, name):,.2f}",
            groups(name, theirs),
            _exact(ours.estimates[name]),
            groups(name, mine),
        )
        for members, _ in theirs
        for name in members
    ]
    agree = _pairs_agree(ours, table)
    words = f"{agree.count(True)} of {len(agree)} pairs agree"
    if None in agree:
        words += f", {agree.count(None)} inconclusive"
    rows.append(("", "", "", "", Marked(words, all_of(agree))))
    header = ("strategy", "published mean", "group", "our mean", "group")
    return Table(f"Table {place}: homogeneous groups of {table.metric}", header, rows, (1, 3))
