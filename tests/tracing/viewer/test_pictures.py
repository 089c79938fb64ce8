"""The World, Learning and Patterns views, at real sizes."""

import json
from itertools import combinations
from math import dist
from pathlib import Path

import pytest
from crowds import Courier, Depot, Learner, Rings
from pages import serving, small_windows, tab, titles
from playwright.sync_api import expect
from shortcuts import local, model_of, rows

import comity

pytestmark = pytest.mark.browser

FIXTURES = Path(__file__).parents[2] / "fixtures"


def circles(page, within):
    read = "all => all.map(e => [e.parentNode.dataset.agent, ...['cx', 'cy', 'r'].map(n => +e.getAttribute(n))])"  # noqa: E501
    found = page.locator(f"{within} circle").evaluate_all(read)
    return {agent: ((x, y), radius) for agent, x, y, radius in found}


def test_the_graph_draws_every_link_and_each_window_its_own_agents(visit):
    page = visit(local(Rings, sizes=[30, 5], turns=True, steps=20), "#view=patterns&step=15")
    expect(page.locator("#graph .curve")).to_have_count(35)
    page.get_by_label("Only the window at the cursor").check()
    expect(page.locator("#graph .curve")).to_have_count(5)
    assert set(circles(page, "#graph")) == {f"n-{n}" for n in range(30, 35)}
    expect(page.locator("#matrix td[title$=': 2']")).to_have_count(5)


def test_a_thousand_agents_are_all_drawn_apart_with_their_arrows_and_communities(visit):
    page = visit(local(Rings, sizes=[40] * 25), "#view=world")
    expect(page.locator(".world .curve")).to_have_count(1000)
    drawn = circles(page, ".world")
    (here, radius), (there, _) = drawn["n-0"], drawn["n-1"]
    assert len(drawn) == 1000 and 4 < 2 * radius < dist(here, there)
    page.get_by_label("agent", exact=True).select_option("n-7")
    expect(page.locator(".world .curve")).to_have_count(2)
    page.get_by_label("zoom in").click()
    assert circles(page, ".world")["n-0"][1] == pytest.approx(2 * radius)
    tab(page, "Patterns")
    expect(page.locator("#graph .curve")).to_have_count(1000, timeout=60_000)
    places = [circle[0] for circle in circles(page, "#graph").values()]
    agents = list(circles(page, "#graph"))
    gaps = {True: [], False: []}
    for a, b in combinations(range(0, 1000, 7), 2):
        rings = {int(agents[end][2:]) // 40 for end in (a, b)}
        gaps[len(rings) == 1].append(dist(places[a], places[b]))
    within, between = (sum(gaps[same]) / len(gaps[same]) for same in (True, False))
    assert within < between / 2


def test_a_fitted_picture_cuts_nothing_off_and_slips_are_named(visit):
    shapes = [
        {"kind": "rect", "at": [4, 2], "size": [20, 12], "colour": "bleu"},
        {"kind": "circle", "at": [-8, 0], "size": 9, "color": "red"},
        {"kind": "text", "at": [14, 5], "size": 1, "label": "Warehouse floor number one"},
    ]
    page = visit(local(Rings, sizes=[3], shapes=shapes), "#view=world")
    expect(page.locator(".problems")).to_contain_text('colour "bleu"; did you mean "blue"?')
    expect(page.locator(".problems")).to_contain_text('key "color"; did you mean "colour"?')
    frame = page.locator(".picture").bounding_box()
    for shape in page.locator(".picture :is(rect, circle, text)").all():
        box = shape.bounding_box()
        for start, length in (("x", "width"), ("y", "height")):
            assert 0 <= box[start] - frame[start] <= frame[length] - box[length]


def test_the_world_is_drawn_as_actions_left_it_and_as_it_ended(visit):
    page = visit(local(model_of({"a": Courier()}, Depot(), steps=21)), "#view=world&step=5")
    expect(page.locator(".legend b")).to_have_text("1")
    page.keyboard.press("End")
    expect(page.locator(".legend b")).to_have_text("3")
    page.get_by_label("After the last step").uncheck()
    expect(page.locator(".legend b")).to_have_text("2")


_EACH_STEP = """async (steps) => {
    const seen = [];
    for (let step = 0; step < steps; step++) {
        seen.push([...document.querySelectorAll(".world title")].map((e) => e.textContent).sort());
        const press = new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true });
        document.body.dispatchEvent(press);
        await new Promise((done) => setTimeout(done));
    }
    return seen;
}"""


def test_the_task_world_is_right_in_the_steps_that_were_passed_over(visit):
    given = {"grid": [5, 5], "steps": 250, "strategy": 1, "changes": [{"step": 100, "agents": 7}]}
    run = local("mechanisms", **given)
    unskipped = local("mechanisms", **given, skip_idle_steps=False)
    truth = [json.loads(state) for (state,) in rows(unskipped, "state", table="world")][:200]
    assert set(range(len(truth))) - set(run.table("world")["step"].to_pylist())
    expected = [
        sorted(
            [f"{name}: {role}, at {x}, {y}" for name, ((x, y), _, role) in world["agents"].items()]
            + [f"{owner}'s task" if owner else "an open task" for _, owner in world["tasks"]]
        )
        for world in truth
    ]
    page = visit(run)
    tab(page, "World")
    shown = page.evaluate(_EACH_STEP, len(truth))
    assert [[title for title in step if "own goal" not in title] for step in shown] == expected
    recorded = set(run.table("world")["step"].to_pylist())
    for step, (named, world) in enumerate(zip(shown, truth, strict=True)):
        drawn = {title for title in named if "own goal" in title}
        goals = {f"{n}'s own goal, at {x}, {y}" for n, (_, (x, y), _) in world["agents"].items()}
        assert drawn == goals if step in recorded else drawn <= goals, step


def test_a_taxi_shows_both_its_passengers_and_episodes_can_be_jumped_between(visit):
    given = {"taxis": [[0, 0]], "passengers": [["R", "B"], ["R", "G"]], "episode_cap": 1500}
    run = local("cvi", episodes=2, greedy_cap=3, **given)
    worlds = [(step, json.loads(text)) for step, text in rows(run, "step", "state", table="world")]
    full = next(step for step, world in worlds if world["passengers"] == [1, 1])
    page = visit(run, f"#view=world&step={full}")
    riders = page.locator(".world g", has_text="aboard taxi-0").locator("circle")
    expect(riders).to_have_count(2)
    one, other = (rider.bounding_box() for rider in riders.all())
    assert abs(one["x"] - other["x"]) >= one["width"] - 1
    page.keyboard.press("Home")
    page.get_by_label("next episode").click()
    second = next(step for step, world in worlds if world["episode"] == 1)
    expect(page.locator("#step")).to_have_value(str(second))


@pytest.mark.parametrize(
    ("folder", "shown"), [("run-format-1", "an open task"), ("cvi-format-1", "collective")]
)
def test_runs_stored_by_the_first_release_still_draw(visit, folder, shown):
    run = comity.load(FIXTURES / folder)
    page = visit(run, "#view=world&step=20")
    expect(page.locator(".world [data-agent]")).to_have_count(run.settings.get("agents", 3))
    assert shown in titles(page)


def test_curves_show_all_agents_any_chosen_one_and_every_number_of_a_decision(visit, monkeypatch):
    small_windows(monkeypatch)
    run = local(model_of({f"a-{n}": Learner(n) for n in range(50)}, steps=11))
    with serving(run) as url:
        page = visit(url, "#view=learning")
        reward = page.locator("figure", has_text="reward")
        expect(reward).to_contain_text("the mean of 50 agents")
        expect(page.locator("figure", has_text="loss")).to_contain_text("500 values not finite")
        options = page.get_by_label("curve").locator("option").all_text_contents()
        assert options == ["pick: late.deep", "pick: q"]
        page.get_by_label("agent", exact=True).select_option("a-3")
        expect(reward).to_contain_text("a-3")
        reward.locator(".u-over").hover()  # in its middle, at step 5
        read = lambda name: reward.locator(".u-series", has_text=name).locator(".u-value")  # noqa: E731
        expect(read("a-3")).to_have_text("99995.25")
        expect(read("highest")).to_have_text("100005.25")
        assert float(read("mean").inner_text()) == pytest.approx(100_000.25 + 5 * 38 / 50, abs=1e-6)
