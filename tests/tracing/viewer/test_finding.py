"""Exact values, filters, search, the history, live runs and two runs side by side."""

import json
import shutil
from pathlib import Path

import pytest
from bazaar import Bazaar
from crowds import Rings
from pages import messages, serving, small_windows, tab
from playwright.sync_api import expect
from shortcuts import command, local, model_of

import comity
from comity import Agent, Content, on

pytestmark = pytest.mark.browser


class Offer(Content):
    price: float
    serial: int


class Seller(Agent):
    def on_start(self):
        for price in (123456.78, 1000.2, 1000.0000007):
            self.send(self.name, "inform", Offer(price=price, serial=2**63 - 1))

    @on("inform")
    def hear(self, _):
        pass

    def results(self):
        return {"balance": 1234567.89}


def test_values_are_shown_as_they_were_recorded(visit):
    page = visit(local(model_of({"a": Seller()}, steps=1)))
    expect(page.locator("#metrics")).to_contain_text("1234567.89")
    for n, price in enumerate(("123456.78", "1000.2", "1000.0000007")):
        row = page.locator(".row.message").nth(n)
        expect(row).to_contain_text(f"price: {price}, serial: 9223372036854775807")
        row.click()
        expect(page.locator("#content dd")).to_have_text([price, "9223372036854775807"])


def test_filters_take_each_receiver_alone_and_no_loss_is_hidden(visit):
    run = local("contract-net", bidders=100, rounds=2, network={"loss": 0.1})
    dropped = messages(run, fate="dropped")
    page = visit(run, "#fate=dropped")
    expect(page.locator("#shown")).to_have_text(f"{len(dropped)} messages")
    assert page.locator(".lost").count() and not page.locator(".head").count()
    page.locator(".row.message").first.click()
    lost = [row["receiver"] for row in dropped if row["id"] == dropped[0]["id"]]
    expect(page.locator("#receivers .fault")).to_contain_text(", ".join(lost))
    page.locator("#receivers .more").click()
    assert page.inner_text("#receivers").count("bidder-") == 100
    tab(page, "Conversations")
    expect(page.locator(".line.item").first.locator(".trouble", has_text="lost")).to_be_visible()


class Brittle(Agent):
    def on_start(self):
        self.after(40, self.send, self.name, "inform")

    @on("inform")
    def hear(self, _):
        raise ValueError("long " * 2000 + "the very end")


def test_a_failed_run_opens_at_its_failure(visit):
    with pytest.raises(comity.RunFailed):
        comity.run(model_of({"a": Brittle()}, steps=50), placement="local", out="run")
    page = visit(comity.load("run"))
    expect(page.locator("#step")).to_have_value("40")
    expect(page.locator(".row.failed[data-id='a:1']")).to_be_in_viewport()
    expect(page.locator("#failure pre")).to_contain_text("the very end")


def test_search_covers_the_whole_run_both_ways_and_keeps_the_filters(visit, monkeypatch):
    small_windows(monkeypatch)
    run = local("contract-net", rounds=300)
    calls = {row["step"]: row["id"] for row in messages(run, performative="cfp")}
    with serving(run) as url:
        page = visit(url, "#performative=cfp")
        page.fill("#search", "task: 25")
        expect(page.locator("#shown")).to_contain_text("; 44 in the whole run")  # 11 calls to 4
        for key, step in (("Enter", 25), ("Enter", 250), ("Shift+Enter", 25), ("Shift+Enter", 259)):
            page.keyboard.press(key)
            expect(page.locator("#detail h2 a")).to_have_text(calls[step])
        expect(page.get_by_label("performative")).to_have_value("cfp")
        page.get_by_label("performative").select_option("")
        assert messages(run, id=calls[259][:-2])
        page.fill("#search", calls[259][:-2])
        page.press("#search", "Enter")
        expect(page.locator("#detail h2 a")).to_have_text(calls[259][:-2])


def test_long_names_keep_what_differs_and_a_logs_own_fields_are_shown_and_searched(visit):
    names = [f"TransportAgent{n}" for n in (1, 2, 3, 11, 12)] + [f"TransportAgent{c}" for c in "NS"]
    named = "(agent-identifier :name {}@plant:1099/JADE)".format
    Path("log.acl").write_text(
        "\n".join(
            f'(inform :sender {named("boss")} :receiver (set {named(name)}) :content "x"'
            f" :ontology depot :reply-with R{n}_)"
            for n, name in enumerate(names)
        )
    )
    page = visit(comity.view(comity.trace.import_(["log.acl"], "log"), "log.html"))
    expect(page.locator(".lane")).to_have_count(8)
    lanes = page.locator(".lane tspan").all_text_contents()
    assert sorted(lane.partition("…")[2] for lane in lanes[1:]) == sorted(n[14:] for n in names)
    page.fill("#search", "R3_")
    expect(page.locator("#shown")).to_have_text("1 message")
    page.keyboard.press("Enter")
    expect(page.locator("#fields dl")).to_contain_text(":reply-withR3_")
    expect(page.locator("#fields dl")).to_contain_text("depot")


def test_back_and_reload_keep_the_place_and_esc_leaves_no_filter_unseen(visit, hiring):
    page = visit(hiring[1])
    everything = page.inner_text("#shown")
    page.get_by_label("agent", exact=True).select_option("agent-2")
    tab(page, "Patterns")
    page.reload()
    expect(page.get_by_role("tab", selected=True)).to_have_text("Patterns")
    expect(page.locator(".tools .set")).to_contain_text("agent: agent-2")
    page.go_back()
    expect(page.get_by_label("agent", exact=True)).to_have_value("agent-2")
    page.go_back()
    expect(page.locator("#shown")).to_have_text(everything)
    page.fill("#search", "amount")
    expect(page.locator("#shown")).not_to_have_text(everything)
    page.keyboard.press("Escape")
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#shown")).to_have_text(everything)


def test_a_live_run_grows_on_the_page_and_a_killed_one_says_so(visit):
    with (
        comity.start(Bazaar, {"steps": 6}, out="live") as simulation,
        serving(comity.load("live")) as url,
    ):
        page = visit(url)
        expect(page.locator("#status")).to_have_text("running")
        shutil.copytree("live", "killed")
        simulation.run()
        run = simulation.close()
        expect(page.locator("#status")).to_have_count(0)
        talk = [row for row in messages(run) if "environment" not in row.values()]
        expect(page.locator("#shown")).to_have_text(f"{len(talk)} messages")
    assert json.loads(Path("killed/run.json").read_text())["status"] == "running"
    expect(visit(comity.load("killed")).locator("#status")).to_have_text("killed")


def test_two_runs_open_side_by_side_where_a_partition_parts_them(visit):
    cut = {"partitions": [{"groups": [["n-0", "n-1"]], "start": 30, "end": 32}]}
    whole, parted = (
        local(Rings, sizes=[4], steps=50),
        local(Rings, sizes=[4], steps=50, network=cut),
    )
    assert command("view", whole.folder, parted.folder, "--out", "both.html").returncode == 0
    with serving(whole, parted) as url:
        for address in (Path("both.html"), url):
            page = visit(address)
            expect(page.locator("#step")).to_have_value("30")
            left, right = page.locator("#compare section").all()
            expect(right.locator(".row.turn").first).to_contain_text("partition: n-0, n-1 |")
            expect(right.locator(".unlike .lost")).to_have_count(4)
            expect(left.locator(".unlike .head")).to_have_count(4)
            assert right.locator(".spell").count() and not left.locator(".spell").count()
            right.locator(".unlike.message").first.click()
            expect(page.locator("#receivers")).to_contain_text("dropped")
