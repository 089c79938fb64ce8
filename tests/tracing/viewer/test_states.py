"""Watched state, crashes and the space."""

import pytest
from pages import tab, titles
from playwright.sync_api import expect
from shortcuts import local
from walkers import Walk

import comity

pytestmark = pytest.mark.browser


def test_lanes_and_the_space_show_watched_state_and_crashes_also_in_a_saved_part(visit):
    run = local(Walk, network={"crashes": [["w-3", 6, 8]]})
    assert comity.patterns(run).summary["lost_share"] == 1 / 3
    page = visit(comity.view(run, "part.html", step="6:"))
    expect(page.locator("text.held")).to_have_text(["red", "green", "green"])
    expect(page.locator(".row.turn").first).to_contain_text("w-3 crashes")
    assert page.locator(".spell.crash").count() and page.locator(".watched").count()
    page.locator(".row.decision", has_text="colour =").first.click()
    expect(page.locator("#detail h2")).to_contain_text("w-1, step 6")
    tab(page, "World")
    before = run.at(5)
    assert titles(page) == [
        *(
            f"{name}, at {before[name].position[0]}, {row}: colour {before[name].colour}"
            for row, name in enumerate(("w-0", "w-1", "w-2"))
        ),
        "w-3, down",
    ]


def test_a_graph_space_is_drawn_with_its_links(visit):
    page = visit(local(Walk, linked=True), "#view=world&step=9")
    expect(page.locator(".world polyline")).to_have_count(3)
    assert titles(page) == [f"w-{n}: colour red" for n in range(4)]
