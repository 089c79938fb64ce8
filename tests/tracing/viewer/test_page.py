"""The page in real Chromium. Any console error or outside request fails the test."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import pytest
from bazaar import Bazaar
from playwright.sync_api import expect, sync_playwright
from shortcuts import local, model_of, needs, rows

import comity
from comity import Agent, Content, Environment, on
from comity.tracing.viewer import server

TABS = ("Messages", "World", "Conversations", "Learning", "Patterns")
HIRING = {"strategy": "rl1", "grid": [6, 6], "min_tries": 1, "steps": 1500}
MARKUP = "</script><img src=x onerror=alert(1)>"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    needs(shutil.which("chromium"), "chromium")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def visit(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 850})
    problems, requests = [], []
    page.on("console", lambda said: problems.append(said.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on("request", lambda request: requests.append(request.url))
    homes = []

    def visit(address, link=""):
        homes.append(address.resolve().as_uri() if isinstance(address, Path) else address)
        page.goto(homes[-1] + link)
        page.wait_for_selector("footer")
        return page

    yield visit
    page.close()
    assert problems == []
    assert [url for url in requests if not url.startswith(tuple(homes))] == []


@pytest.fixture(scope="module")
def hiring(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hiring")
    run = comity.run("mechanisms", HIRING, placement="local", out=folder / "run")
    return run, comity.view(run, folder / "page.html")


@contextmanager
def serving(run):
    with server.Server(run.folder) as served:
        Thread(target=served.serve_forever, args=[0.02], daemon=True).start()
        yield served.url
        served.shutdown()


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def messages(run, **wanted):
    found = run.table("messages").to_pylist()
    return [row for row in found if all(row[key] == value for key, value in wanted.items())]


def titles(page):
    return page.locator("#world title").all_text_contents()


def test_a_link_opens_a_message_with_its_content_causes_and_effects(visit, hiring):
    run, saved = hiring
    award = messages(run, performative="accept-proposal")[-1]
    page = visit(saved, f"#message={award['id']}")
    expect(page.locator("#step")).to_have_value(str(award["step"]))
    expect(page.locator(f".row[data-id='{award['id']}']")).to_be_in_viewport()
    expect(page.locator("#content code")).to_have_text(award["content"])
    expect(page.locator("#causes")).to_contain_text("decides team")
    effects = page.locator("#effects [data-id]").evaluate_all("all => all.map(e => e.dataset.id)")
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
    page.locator("#diagram").evaluate("diagram => diagram.scrollTo(0, 1e9)")
    expect(page.locator(f".row[data-id='{talk[-1]['id']}']")).to_be_in_viewport()
    page.keyboard.press("e")
    expect(shown).to_have_text(f"{len(everything):,} messages")
    page.get_by_label("performative").select_option("bid")
    page.get_by_label("agent").select_option("agent-2")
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


_EACH_STEP = """async (steps) => {
    const seen = [];
    for (let step = 0; step < steps; step++) {
        seen.push([...document.querySelectorAll("#world title")].map((e) => e.textContent).sort());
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
    page = visit(comity.view(run, "page.html"))
    tab(page, "World")
    shown = page.evaluate(_EACH_STEP, len(truth))
    assert [[title for title in step if "own goal" not in title] for step in shown] == expected
    recorded = set(run.table("world")["step"].to_pylist())
    for step, (titles, world) in enumerate(zip(shown, truth, strict=True)):
        drawn = {title for title in titles if "own goal" in title}
        goals = {f"{n}'s own goal, at {x}, {y}" for n, (_, (x, y), _) in world["agents"].items()}
        assert drawn == goals if step in recorded else drawn <= goals, step


def test_the_worlds_news_leads_to_the_action_that_why_names(visit, hiring):
    run, saved = hiring
    for sent in (messages(run, content_type=kind)[-1] for kind in ("Arrived", "Settled")):
        links = comity.trace.why(run, sent["id"]).links
        action = links[[link.inferred for link in links].index(True) - 1]
        page = visit(saved, f"#message={sent['id']}")
        expect(page.locator("#causes [data-id]").last).to_have_attribute("data-id", action.id)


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
        expect(page.locator("#world [data-agent]")).to_have_count(2)
    assert sum(f"aboard taxi-{max(statuses) - 1}" in title for title in titles(page)) == 1
    expect(page.locator("#world polyline")).to_have_count(6 + 2)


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
    expect(page.locator("#world .legend")).to_have_text("fuel 7")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#world circle")).to_have_attribute("cx", "200")  # 1 of 5, in 1000
    expect(page.locator("#world rect")).to_have_attribute("width", "400")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#world")).to_contain_text("shape 0 needs a kind")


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
    monkeypatch.setattr(server, "WHOLE_ROWS", 0)
    monkeypatch.setattr(server, "SERVED_BYTES", 20_000)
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
