"""The page in real Chromium."""

import json
from pathlib import Path

import pytest
from bazaar import Bazaar
from pages import TABS, ids, messages, serving, small_windows, tab, titles
from playwright.sync_api import expect
from shortcuts import local, model_of, rows

import comity
from comity import Agent, Content, Environment, on

pytestmark = pytest.mark.browser

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_a_link_opens_a_message_with_its_content_causes_and_effects(visit, hiring):
    run, saved = hiring
    award = messages(run, performative="accept-proposal")[-1]
    page = visit(saved, f"#message={award['id']}")
    expect(page.locator("#step")).to_have_value(str(award["step"]))
    expect(page.locator(f".row[data-id='{award['id']}']")).to_be_in_viewport()
    expect(page.locator("#content code")).to_have_text(award["content"])
    expect(page.locator("#causes")).to_contain_text("decides team")
    effects = ids(page, "#effects")
    assert set(effects) == {row["id"] for row in messages(run, cause=award["id"])} != set()
    page.locator(f"#causes [data-id='{award['cause']}']").click()
    expect(page.locator("#detail h2")).to_contain_text(award["cause"])
    page.wait_for_url(f"**#message={award['cause'].replace(':', '%3A')}")
    visit(saved, "#message=nobody:1")
    expect(page.get_by_role("alert")).to_contain_text("There is no message nobody:1")


def test_the_diagram_draws_only_what_is_visible_and_obeys_its_filters(visit, hiring):
    run, saved = hiring
    page = visit(saved)
    everything = messages(run)
    talk = [row for row in everything if "environment" not in (row["sender"], row["receiver"])]
    shown = page.locator("#shown")
    expect(shown).to_have_text(f"{len(talk):,} messages")
    assert 10 < page.locator(".row").count() < 30
    page.locator(".diagram").evaluate("diagram => diagram.scrollTo(0, 1e9)")
    expect(page.locator(f".row[data-id='{talk[-1]['id']}']")).to_be_in_viewport()
    page.keyboard.press("e")
    expect(shown).to_have_text(f"{len(everything):,} messages")
    page.get_by_label("performative").select_option("bid")
    page.get_by_label("agent", exact=True).select_option("agent-2")
    bids = messages(run, performative="bid")
    own = [row for row in bids if "agent-2" in (row["sender"], row["receiver"])]
    expect(shown).to_have_text(f"{len(own):,} messages")
    page.locator("h1").click()
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("AMOUNT")
    pay = messages(run, content_type="Pay")
    expect(shown).to_have_text(f"{len(pay):,} messages")
    page.keyboard.press("Enter")
    expect(page.locator("#detail h2")).to_contain_text(pay[0]["id"])


def test_a_conversation_shows_its_outcome_and_its_path_through_the_states(visit, hiring):
    run, saved = hiring
    page = visit(saved)
    tab(page, "Conversations")
    page.get_by_label("outcome").select_option("rejected")  # of any thread, as in `trace show`
    rejecting = comity.trace.show(run, outcome="rejected")
    assert "paid" in rejecting["outcome"].to_pylist()
    expect(page.locator("#shown")).to_have_text(f"{len(rejecting):,} conversations")
    page.get_by_label("outcome").select_option("paid")
    paid = list(dict.fromkeys(row["conversation"] for row in messages(run, content_type="Pay")))
    expect(page.locator("#shown")).to_have_text(f"{len(paid)} conversations")
    page.locator(".line.item", has_text=paid[0]).first.click()
    expect(page.locator("#threads")).to_contain_text("awarded → committed → arrived → paid")
    reached = page.locator(".state.reached text").all_text_contents()
    assert "paid" in reached and "unavailable" not in reached
    page.click("#its-messages")
    expect(page.locator("#shown")).to_have_text(
        f"{len(messages(run, conversation=paid[0]))} messages"
    )


def test_curves_decisions_and_patterns_share_the_time_cursor(visit, hiring):
    run, saved = hiring
    page = visit(saved)
    tab(page, "Learning")
    metrics = {name for (name,) in rows(run, "metric", table="metrics")}
    expect(page.locator("#curves canvas")).to_have_count(len(metrics) + 1)
    page.locator(".u-over").first.click()  # in its middle
    expect(page.locator("#step")).not_to_have_value("0")
    assert int(page.input_value("#step")) == pytest.approx(750, abs=15)
    page.get_by_label("kind").select_option("mechanism")
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#reasons .bars i")).to_have_count(6)
    step = int(page.input_value("#step"))
    tab(page, "Patterns")
    found = comity.patterns(run)
    measure = page.locator("#measures tr", has_text="agent messages").locator("td.number")
    expect(measure).to_have_text(f"{found.summary['agent_messages']:,}")
    page.get_by_label("Only the window at the cursor").check()
    expect(measure).to_have_text(f"{found.windows[step // 150].summary['agent_messages']:,}")
    expect(page.locator("#graph circle")).to_have_count(5)
    page.get_by_label("traffic").select_option("1")
    expect(page.locator("#matrix")).to_contain_text("environment")


def test_the_keys_and_the_play_button_move_the_cursor(visit, hiring):
    page = visit(hiring[1])
    for key, step in (("ArrowRight", 1), ("End", 1499), ("ArrowLeft", 1498), ("Home", 0)):
        page.keyboard.press(key)
        expect(page.locator("#step")).to_have_value(str(step))
    page.fill("#step", "1497")
    page.keyboard.press("Enter")
    page.click("#play")
    expect(page.locator("#step")).to_have_value("1499")
    expect(page.locator("#play")).to_have_text("Play")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("The MIT License")


def test_the_causes_and_answers_are_those_that_why_gives(visit):
    run = local("mechanisms", grid=[6, 6], strategy=1, steps=200, network={"jitter": 2})
    page = visit(run)
    kinds = {(row["performative"], row["content_type"]): row["id"] for row in messages(run)}
    chains = [comity.trace.why(run, id) for id in kinds.values()]
    assert any(len(chain.answers) > 1 for chain in chains)
    assert any(link.inferred for chain in chains for link in chain.links)
    for id, chain in zip(kinds.values(), chains, strict=True):
        page.evaluate("id => { location.hash = new URLSearchParams({ message: id }) }", id)
        expect(page.locator("#detail h2 a")).to_have_text(id)
        assert ids(page, "#causes") == [link.id for link in reversed(chain.links[:-1])]
        answers = [row["id"] for row in chain.answers]
        assert ids(page, "#answers") == (answers if len(answers) > 1 else [])
        assert page.locator("#causes").inner_text().count("◆") == sum(
            len(link.decisions) for link in chain.links[:-1]
        )


def test_a_long_name_wraps_between_its_words(visit):
    class Wordy(Agent):
        def results(self):
            return {"greedy_steps_after_cumulative_reward_of_greedy_episodes": 1}

    page = visit(comity.view(local(model_of({"a": Wordy()})), "page.html"))
    lines_of_each_word = """name => [...name.childNodes].filter(node => node.data).map(word => {
        const range = new Range();
        range.selectNodeContents(word);
        return range.getClientRects().length;
    })"""
    assert page.locator("#detail dt", has_text="greedy").evaluate(lines_of_each_word) == [1] * 8


def test_the_taxi_world_shows_walls_routes_and_passengers(visit):
    run = local("cvi", episodes=1, greedy_cap=3)
    worlds = rows(run, "step", "state", table="world")
    step, statuses = next(
        (step, aboard)
        for step, state in worlds
        if max(aboard := json.loads(state)["passengers"]) > 0
    )
    page = visit(comity.view(run, "page.html"), f"#step={step}")
    for name in TABS:
        tab(page, name)
        expect(page.locator(".world [data-agent]")).to_have_count(2 + 1)  # and the collective
    assert sum(f"aboard taxi-{max(statuses) - 1}" in title for title in titles(page)) == 1
    expect(page.locator(".world polyline")).to_have_count(6 + 2)


class Said(Content):
    text: str


class Hostile(Agent):
    def on_start(self):
        self.decided(MARKUP, **{MARKUP: float("nan"), "__proto__": 1})
        self.record(MARKUP, 1)
        self.request(self.find(Hostile), Said(text=MARKUP), then=len)

    @on("request")
    def answer(self, request):
        self.reply(request, "inform")


class Drawn(Environment):
    def begin(self):
        pass

    def snapshot(self):
        shapes = [
            {"kind": "circle", "at": [self.now, 1], "size": 1, "label": MARKUP, "agent": MARKUP},
            {"kind": "rect", "at": [2, 2], "size": [2, 1], "colour": "url(http://127.0.0.1:1/)"},
            {"kind": "line", "points": [[0, 0], [4, 2]], "colour": "red"},
            {"kind": "text", "at": [1, 2], "label": "depot"},
        ]
        return {"size": [5, 4], "shapes": shapes if self.now < 2 else [{"kind": "star"}], "fuel": 7}


def test_a_users_shapes_are_drawn_and_a_users_text_stays_text(visit):
    agents = {MARKUP: Hostile(), "__proto__": Hostile(), "=1+1": Hostile()}
    run = comity.run(model_of(agents, Drawn(), steps=3), placement="local", out="<title>&amp;")
    page = visit(comity.view(run, "page.html"))
    assert page.title().startswith("<title>&amp;")
    page.locator(".row.message").first.click()
    expect(page.locator("#content dd")).to_have_text(MARKUP)
    for name in TABS:
        tab(page, name)
        expect(page.locator("main")).to_contain_text("</script><img")
        if page.locator(".line.item").count():
            page.locator(".line.item").first.click()
        assert page.locator("img").count() == 0
    tab(page, "World")
    expect(page.locator(".world .legend")).to_contain_text("fuel 7")
    page.keyboard.press("ArrowRight")
    circle, rect = (page.locator(f".world {kind}").bounding_box() for kind in ("circle", "rect"))
    assert rect["width"] == pytest.approx(2 * circle["width"], abs=1)
    assert circle["x"] == pytest.approx(rect["x"] - circle["width"] / 2, abs=1)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".world")).to_contain_text('unknown kind "star"')


def test_a_failed_run_says_why_and_positions_alone_are_drawn(visit):
    with pytest.raises(comity.RunFailed):
        comity.run(
            Bazaar, {"plant": ["raise", 5], "network": {"loss": 0.2}}, placement="local", out="run"
        )
    page = visit(comity.view("run", "page.html"))
    expect(page.locator("#status")).to_have_text("failed")
    expect(page.locator("#failure")).to_contain_text("planted")
    assert titles(page) == ["buyer", "seller-0", "seller-1"]
    page.get_by_label("fate").select_option("dropped")
    expect(page.locator(".lost")).to_have_count(len(messages(comity.load("run"), fate="dropped")))


def test_an_imported_log_and_a_silent_run_open_in_every_view(visit):
    Path("log.acl").write_text(
        "(request :sender (agent-identifier :name a@host:1099/JADE) :protocol fipa-request"
        ' :receiver (set (agent-identifier :name b@host:1099/JADE)) :content "(open door)")'
    )
    page = visit(comity.view(comity.trace.import_(["log.acl"], "log"), "log.html"))
    expect(page.locator(".row.message")).to_contain_text("(open door)")
    for name in TABS:
        tab(page, name)
    expect(page.locator("#matrix td[title$=': 1']")).to_have_count(1)
    visit(comity.view(local(model_of({"a": Agent()}, steps=1)), "silent.html"))
    for name in TABS:
        tab(page, name)
        expect(page.locator("main .empty")).to_be_visible()


def test_a_saved_part_states_its_range(visit, hiring):
    page = visit(comity.view(hiring[0], "part.html", step="200:300"))
    expect(page.locator("#holding")).to_have_text("This page holds only steps 200 to 300.")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("alert")).to_contain_text("Step 199 is not here")


def test_a_served_page_fetches_windows_as_it_needs_them(visit, monkeypatch):
    small_windows(monkeypatch)
    run = local("contract-net", rounds=300)
    far = messages(run, step=250)[0]
    with serving(run) as url:
        page = visit(url)
        expect(page.locator("#holding")).to_contain_text("Loaded: steps 0 to ")
        page.keyboard.press("End")
        expect(page.locator(".row.step").last).to_have_text("step 299")
        page.keyboard.press("Home")
        expect(page.locator("#holding")).to_contain_text("Loaded: steps 0 to ")
        page.fill("#search", far["content"])
        page.keyboard.press("Enter")
        expect(page.locator("#detail h2")).to_contain_text(far["id"])
        page.click("#its-conversation")
        expect(page.locator("#threads")).to_contain_text("accepted → done")
        visit(url, f"#message={messages(run, step=100)[5]['id']}")
        expect(page.locator("#step")).to_have_value("100")
        tab(page, "Patterns")
        expect(page.locator("#measures")).to_contain_text("3,900")
        visit(url, "#message=nobody:1")
        expect(page.get_by_role("alert")).to_contain_text("no message or conversation nobody:1")
