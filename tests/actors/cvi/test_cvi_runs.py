import json
from collections import defaultdict

import pytest
from shortcuts import command, local, rows

import comity
from comity.actors.cvi import CvI
from comity.environment.taxi.routes import route_from_text


def talk_by_step(run):
    """The messages between taxis and the collective."""
    steps = defaultdict(list)
    for row in run.table("messages").to_pylist():
        if "environment" not in (row["sender"], row["receiver"]):
            steps[row["step"]].append({**row, "content": json.loads(row["content"] or "null")})
    return steps


def outline(messages):
    return [(m["sender"], m["performative"], m["content_type"], m["receiver"]) for m in messages]


def reports(messages):
    return {m["sender"]: m["content"] for m in messages if m["content_type"] == "Report"}


def test_the_first_epoch_needs_no_poll():
    talk = talk_by_step(local("cvi", kappa=0, episodes=1, episode_cap=5))[0]
    assert outline(talk) == [
        ("taxi-0", "inform", "Report", "collective"),
        ("taxi-0", "request", "Ask", "collective"),
        ("taxi-1", "inform", "Report", "collective"),
        ("taxi-1", "request", "Ask", "collective"),
        ("collective", "inform", "Decision", "taxi-0"),
        ("collective", "inform", "Decision", "taxi-1"),
    ]
    assert talk[0]["round"] == talk[1]["round"]
    on_g = reports(talk)["taxi-1"]
    assert on_g["observation"] == [0, 4, 0, 0]
    assert on_g["components"] == ["navigate(R)", "navigate(Y)", "navigate(B)", "indOp"]
    assert on_g["advice"] == [-10] * 4


@pytest.mark.slow
def test_a_taxi_under_way_is_polled_and_keeps_its_option():
    polled, given = 0, {}
    for _, talk in sorted(talk_by_step(local("cvi", kappa=0, episodes=2)).items()):
        said = reports(talk)
        if [said[name]["status"] for name in sorted(said)] == ["free", "under way"]:
            polled += 1
            assert outline(talk) == [
                ("taxi-0", "inform", "Report", "collective"),
                ("taxi-0", "request", "Ask", "collective"),
                ("collective", "request", "Poll", "taxi-1"),
                ("taxi-1", "inform", "Report", "collective"),
                ("collective", "inform", "Decision", "taxi-0"),
            ]
            assert said["taxi-1"]["components"] == [given["taxi-1"]]
        given |= {m["receiver"]: m["content"]["option"] for m in talk if "option" in m["content"]}
    assert polled > 10


@pytest.mark.slow
def test_the_joint_table_follows_from_the_worlds_rewards_and_the_recorded_choices():
    run = local("cvi", reading="paper", alpha=0.5, episodes=3)
    rewards, seen = defaultdict(float), defaultdict(dict)
    for step, taxi, kind, content in rows(run, "step", "receiver", "content_type", "content"):
        if kind == "Observed":
            seen[step][taxi] = news = json.loads(content)
            rewards[step] += news["reward"]
    decisions = rows(run, "step", "kind", "reasons", table="decisions")
    choices = {s: json.loads(why)["choice"] for s, kind, why in decisions if kind == "joint option"}
    table, remembered, now = defaultdict(float), None, {}
    for step, talk in sorted(talk_by_step(run).items()):
        now |= seen[step]
        if now["taxi-0"]["episode"] == 3:
            break
        said = reports(talk)
        state = json.dumps([said[taxi]["observation"] for taxi in sorted(said)])
        if remembered is not None:
            entry, then = remembered
            target = sum(0.9**t * rewards[then + 1 + t] for t in range(step - then))
            if not said["taxi-0"]["over"]:
                firsts, seconds = said["taxi-0"]["components"], said["taxi-1"]["components"]
                best = max(table.get((state, a, b), 0) for a in firsts for b in seconds)
                target += 0.9 ** (step - then) * best
            table[entry] += 0.5 * (target - table[entry])
        remembered = ((state, *choices[step]), step) if step in choices else None
    learnt = {
        (json.dumps(json.loads(state)), *json.loads(action)): value
        for agent, state, action, value in rows(
            run, "agent", "state", "action", "value", table="learnt"
        )
        if agent == "collective"
    }
    assert len(learnt) > 100
    assert learnt == pytest.approx(dict(table))


@pytest.mark.slow
def test_a_taxi_asks_exactly_when_the_rule_says_and_alone_only_picks_or_puts():
    run = local("cvi", kappa=0.7, episodes=10)
    asks = {
        (step, who)
        for step, who, kind in rows(run, "step", "sender", "content_type")
        if kind == "Ask"
    }
    actions = {(s, who): said for s, who, said in rows(run, "step", "sender", "content")}
    outcomes = set()
    for step, taxi, kind, why in rows(run, "step", "agent", "kind", "reasons", table="decisions"):
        if kind == "regulation":
            why = json.loads(why)
            outcomes.add(why["alone"])
            assert why["alone"] == (why["ratio"] < 0.7) == ((step, taxi) not in asks)
            if why["alone"]:
                assert json.loads(actions[step, taxi])["action"] in ("pick", "put")
    assert outcomes == {True, False}


def statuses_at_joint_choices(termination):
    run = local("cvi", termination=termination, episodes=2)
    assert run.counts == {}
    talk = talk_by_step(run)
    chosen = [
        s for s, kind in rows(run, "step", "kind", table="decisions") if kind == "joint option"
    ]
    statuses = {said["status"] for step in chosen for said in reports(talk[step]).values()}
    performatives = {message["performative"] for step in talk.values() for message in step}
    return statuses, performatives


@pytest.mark.slow
def test_under_continue_choices_are_made_while_others_are_under_way():
    assert statuses_at_joint_choices("continue") == (
        {"free", "under way", "parked"},
        {"inform", "request"},
    )


@pytest.mark.slow
def test_under_any_the_others_are_interrupted():
    assert statuses_at_joint_choices("any") == ({"free", "parked"}, {"inform", "request"})


@pytest.mark.slow
def test_under_all_a_free_taxi_is_told_to_wait():
    assert statuses_at_joint_choices("all") == ({"free", "parked"}, {"inform", "request", "refuse"})


@pytest.mark.slow
def test_individual_taxis_talk_only_to_the_world():
    run = local("cvi", mode="individual", episodes=3)
    assert not talk_by_step(run)
    assert run.metrics["share_alone"] == 1
    assert {"navigate(B)", "pick"} <= {
        json.loads(a) for (a,) in rows(run, "action", table="learnt")
    }


def test_the_collective_baseline_picks_every_action():
    run = local("cvi", mode="collective", episodes=1, episode_cap=40, greedy_cap=5)
    messages = rows(run, "step", "sender", "receiver", "content_type", "content")
    done = {(s, who): json.loads(c)["action"] for s, who, _, kind, c in messages if kind == "Do"}
    told = {
        (s, to): json.loads(c)["option"] for s, _, to, kind, c in messages if kind == "Decision"
    }
    assert len(done) == 90
    assert done == told


@pytest.mark.slow
def test_metrics_add_up_from_the_trace():
    run = local("cvi", episodes=6)
    news = [json.loads(c) for kind, c in rows(run, "content_type", "content") if kind == "Observed"]
    metrics, reward = run.metrics, sum(seen["reward"] for seen in news if seen["episode"] < 6)
    assert CvI().totals(metrics) == {"tasks": 12, "reward": reward}
    assert metrics["learning_steps"] == sum(metrics["episode_steps"])
    assert metrics["late_steps"] == sum(metrics["episode_steps"][4:]) / 2
    assert metrics["optimal_steps"] == 16


def test_the_route_that_a_run_reports_is_its_last_episode():
    settings = {"learner": "planning", "episodes": 2, "slip": 0.2, "random_starts": True}
    run = local("cvi", report_route=True, **settings)
    pictures = rows(run, "step", "state", table="world")  # the last is of the world as it was left
    states = [json.loads(state) for step, state in pictures if step < run.steps]
    seen = [tuple(map(tuple, s["taxis"].values())) for s in states if s["episode"] == 2]
    assert route_from_text(run.metrics.pop("greedy_route")) == seen
    assert run.metrics == local("cvi", **settings).metrics


def test_a_reading_only_supplies_defaults():
    paper = CvI(reading="paper", gamma=0.5)
    assert (paper.alpha, paper.gamma, paper.root_start, paper.joint_start) == (1, 0.5, 0, 0)
    assert (paper.arrival_bonus, paper.navigate_explores, paper.advice) == (0, True, False)
    advised = CvI()
    assert (advised.alpha, advised.gamma, advised.root_start) == (0.7, 0.97, -10)
    assert (advised.joint_start, advised.arrival_bonus) == (10, 20)
    assert (advised.navigate_explores, advised.advice) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize(("learner", "episodes"), [("q", 100), ("planning", 10)])
def test_a_later_run_can_start_from_the_learnt_tables(learner, episodes):
    def greedy(**where):
        settings = {"learner": learner, "episodes": 0}
        return comity.run("cvi", settings, placement="local", **where)

    first = local("cvi", learner=learner, episodes=episodes)
    second = greedy(start_from=first.folder)
    assert second.metrics["greedy_steps"] == first.metrics["greedy_steps"] <= 17
    assert second.table("learnt_at_start") == first.table("learnt")
    assert (greedy().metrics["greedy_steps"] or 200) > 30


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"passengers": [["R", "G"]]}, {"learner": "planning"}])
def test_tables_that_mean_something_else_are_refused(change):
    first = local("cvi", episodes=1)
    with pytest.raises(comity.BadInput, match=f"were learnt with {next(iter(change))}"):
        comity.run("cvi", change, placement="local", start_from=first.folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kappa": -1}, "kappa = -1: input should be greater than or equal to 0"),
        ({"slip": 1}, "slip = 1: input should be less than 1"),
        ({"root_start": 1e308}, "root_start = 1e.308: input should be less than"),
        ({"joint_start": -1e308}, "joint_start = -1e.308: input should be greater than"),
        ({"kapa": 1}, "did you mean 'kappa'"),
        ({"learner": "planing"}, "did you mean 'planning'"),
        ({"taxis": [[0, 5]]}, r"\[0, 5\] is off the map, whose rows are 0 to 4"),
        ({"taxis": [[-1, 0]]}, "off the map"),
        ({"taxis": []}, "at least 1"),
        ({"taxis": [[0, 0]] * 8}, "limit of 100,000 joint options"),
        ({"passengers": [["r", "G"]]}, "unknown site 'r'; did you mean 'R'"),
        ({"passengers": [["R", "R"]]}, "where it already is"),
        ({"maze": "B:Y: : : |R"}, "the site R is unreachable"),
        ({"maze": "B:Y: : | "}, r"the taxi at \[0, 4\] is unreachable"),
        ({"maze": "B:Y\n : : "}, "maze: row 1 has 3 cells"),
        ({"learner": "planning", "mode": "collective"}, "only 'cvi' and 'individual'"),
        ({"learner": "planning", "taxis": [[0, 0]] * 9}, "at most 8 taxis"),
    ],
)
def test_bad_settings_are_refused_with_the_cause_and_leave_no_folder(settings, cause, tmp_path):
    with pytest.raises(comity.BadInput, match=cause):
        comity.run("cvi", settings, placement="local", out="run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_command_exits_2_for_a_taxi_off_the_map():
    done = command("run", "cvi", "--set", "taxis=[[9,9]]")
    assert done.returncode == 2
    assert "off the map" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("learner", "placement"),
    [({}, "packed"), ({"learner": "planning"}, "actors"), ({"abstraction": True}, "packed")],
)
def test_ray_gives_the_same_history(shared_ray, learner, placement):
    settings = {
        **learner,
        "episodes": 3,
        "episode_cap": 60,
        "greedy_cap": 30,
        "slip": 0.1,
        "random_starts": True,
        "patience": 2,
        "network": {"loss": 0.1, "jitter": 1, "duplication": 0.1},
    }
    here, there = local("cvi", **settings), comity.run("cvi", settings, placement=placement)
    assert (there.digest, there.metrics) == (here.digest, here.metrics)
