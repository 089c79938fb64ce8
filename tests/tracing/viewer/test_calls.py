"""Outside calls on the page."""

import pytest
from oracle import Seekers
from playwright.sync_api import expect
from shortcuts import local

pytestmark = pytest.mark.browser


def test_a_call_is_marked_on_its_lane_with_its_answer_and_what_that_led_to(visit, monkeypatch):
    monkeypatch.setenv("ORACLE", "oracle")
    run = local(Seekers, seekers=2, steps=1)
    page = visit(run)
    page.locator(".row.decision", has_text="consult()").first.click()
    expect(page.locator("#detail h2")).to_contain_text("▲ consult")
    expect(page.locator("#reasons")).to_contain_text(run.table("calls")["result"][0].as_py())
    page.locator("#detail button[data-id]", has_text="inform").first.click()
    expect(page.locator("#detail")).to_contain_text("s0 has the answer of consult()")
