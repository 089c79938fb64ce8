"""The reproductions' verdicts follow from their data. The runs here are small, or made up."""

from pathlib import Path

import pytest
from shortcuts import ROOT, command

import comity
from comity.studies.design import Design
from comity.studies.inference import compare_independent
from comity.studies.papers import cvi, mechanisms
from comity.studies.papers.claims import departures, holds
from comity.studies.papers.mechanisms_published import METRICS, TABLES, PostAnalysis, published_mean
from comity.studies.results import Results
from comity.studies.trial import Outcome


def made_up(study, metrics):
    """Results in which each run has the metrics that a function gives for its settings."""
    design = Design(study.model_copy(update={"runs": 6}))
    outcomes = [
        Outcome(run, metrics(run // design.cells % 3 - 1, **design.values(run)))
        for run in range(design.size)
    ]
    return Results(design, Path(), outcomes)


def grouped_as_published(sign):
    def metrics(noise, scenario, strategy):
        return {
            table.metric: 1000 + sign * 100 * place + noise
            for table in TABLES.values()
            if isinstance(table, PostAnalysis) and table.scenario == scenario
            for place, group in enumerate(table.groups)
            if strategy in group.split()
        }

    return made_up(mechanisms.STUDY, metrics)


def verdicts(claims, reading):
    return [claim.findings[reading].reproduced for claim in claims]


@pytest.mark.parametrize(
    ("a", "b", "alike", "above"),
    [
        ([135, 480, 990], [99, 128, 160], None, None),  # far apart, but too few runs to say
        ([100, 101, 102], [100, 101, 102.5], True, False),
        ([200, 201, 202], [100, 101, 102], False, True),
        ([100, 101, 102], [200, 201, 202], False, False),
        ([104, 105, 106], [100, 101, 102], True, True),  # a gain, but within the margin
        ([100], [100], None, None),
    ],
)
def test_a_claim_is_decided_only_where_the_interval_decides_it(a, b, alike, above):
    for samples in ({"a": a, "b": b}, {"b": b, "a": a}):
        found = compare_independent(samples)
        assert holds(found, "a", "alike", "b", 0.2) is alike
        assert holds(found, "a", "above", "b", 0.2) is above


def test_noisy_runs_agree_with_none_of_the_papers_verdicts_of_no_difference():
    results = made_up(mechanisms.STUDY, lambda noise, **_: dict.fromkeys(METRICS, 9 + 5 * noise))
    assert verdicts(mechanisms.claims(results), "calibrated") == [None] * 12
    assert mechanisms.agreement(results).count(" 0 agree, 0 differ") == 2


@pytest.mark.parametrize(("steps", "full"), [(500_000, True), (600, False)])
def test_only_a_setting_that_differs_makes_a_study_less_than_the_full_one(steps, full):
    design = Design(mechanisms.STUDY.model_copy(update={"settings": {"steps": steps}}))
    assert (departures(design, 10) is None) == full


def test_data_grouped_as_in_the_paper_reproduces_every_claim_and_table():
    results = grouped_as_published(1)
    assert verdicts(mechanisms.claims(results), "calibrated") == [True] * 11 + [None]
    said = mechanisms.agreement(results)
    assert "22 hypotheses, 22 agree" in said and "30 verdicts on pairs of strategies, 30" in said


def test_data_in_the_opposite_order_reproduces_only_the_claims_of_no_difference():
    claims = mechanisms.claims(grouped_as_published(-1))
    assert [claim.text for claim in claims if claim.findings["calibrated"].reproduced] == [
        "Scenario 1: rl2 earns as much as nl",
        "Scenario 2: the learners finish equally many",
    ]


@pytest.mark.parametrize("scenario", [1, 2])
@pytest.mark.parametrize("strategy", ["nl", "rl1", "rl2"])
def test_the_published_roles_add_up_to_the_published_reward(scenario, strategy):
    au, _, *roles = (published_mean(scenario, metric, strategy) for metric in METRICS)
    assert sum(roles) == pytest.approx(au, abs=0.02)


def test_the_cvi_claims_hold_on_data_like_the_papers_and_fail_on_its_opposite():
    teams = list(cvi.STUDY.cases)
    early, reward = [484, 400, 300, 200, 200, 900], [-40, -30, -20, -10, -12, -500]
    plans = [16, 16, 17, 17, 21, None]

    def metrics(noise, case, reading):
        team, like = teams.index(case), reading == "advised"
        first, total = (early[team], reward[team]) if like else (1000 - early[team], -reward[team])
        late = 20 + noise + (0 if like else 9 * team)
        return {
            "episode_steps": [first / 2 + noise, first * 1.5, 50, 50, late, late],
            "cumulative_reward": total + noise / 10,
            "cumulative_reward.curve": [0, 0, total + noise / 10],
            "greedy_steps": plans[team] if like else [None, 18, 18, 19, 16, 16][team],
            "optimal_steps": 16,
        }

    claims = cvi.claims(made_up(cvi.STUDY, metrics))
    assert verdicts(claims, "advised") == [True] * 9
    assert verdicts(claims, "paper") == [False] * 9


@pytest.mark.slow
def test_the_mechanisms_report_has_every_table_and_says_that_it_was_cut_short():
    words = ("--runs", 2, "--set", "steps=600", "--set", "reading=printed", "--pretrained")
    done = command("reproduce", "mechanisms", *words, "--workers", 0, "--out", "out")
    assert done.returncode == 0, done.stderr
    assert "Under the printed reading" in done.stdout and "of 12 claims" in done.stdout
    assert "not the full study" in done.stdout
    page = Path("out/report.html").read_text("utf-8")
    assert all(f"Table {place}:" in page for place in range(1, 18))
    assert "not the full study" in page and "88,018.64" in page and "What was fitted" in page
    assert "reproduced" not in page[: page.index("</h1>")]
    for figure in ("rewards", "roles"):
        assert "published" not in Path(f"out/figures/mechanisms-{figure}.svg").read_text("utf-8")


@pytest.mark.slow
def test_one_run_of_cvi_gives_a_report_with_nothing_decided():
    settings = {"episodes": 2, "episode_cap": 30, "greedy_cap": 10, "reading": "paper"}
    done = comity.reproduce("cvi", settings, runs=1, workers=0)
    assert {claim.findings["paper"].verdict for claim in done.claims} == {"inconclusive"}
    assert (done.report.parent / "figures/cvi-routes-paper.png").exists()


@pytest.mark.parametrize(
    ("paper", "options", "said"),
    [
        ("mechanism", {}, "did you mean 'mechanisms'"),
        ("mechanisms", {"settings": {"strategy": "nl"}}, "varied by"),
        ("cvi", {"settings": {"kappa": 0.5}}, "varied by"),
        ("cvi", {"settings": {"random_starts": True}}, "from one start"),
        ("cvi", {"pretrained": True}, "only the mechanisms paper"),
    ],
)
def test_bad_input_is_refused(paper, options, said):
    with pytest.raises(comity.BadInput, match=said):
        comity.reproduce(paper, workers=0, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "short"),
    [("kappa", {"episodes": 1}), ("faults", {"steps": 100}), ("worth", {"steps": 100})],
)
def test_the_communication_studies_run(name, short):
    file = ROOT / "examples" / "communication" / f"{name}.toml"
    metric = "cumulative_reward" if name == "kappa" else "au"
    results = comity.study(file, settings=short, runs=1, workers=0, metrics=[metric])
    assert not results.failures and results.table[metric].null_count == 0
