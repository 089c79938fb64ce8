"""The run folder, stepping, learnt tables and the limits of a step."""

import json
import time

import duckdb
import pandas
import psutil
import pyarrow.parquet as pq
import pytest
from bazaar import Bazaar
from shortcuts import background, local, model_of, play, rows

import comity
from comity.actors.runtime.host import host


def test_other_tools_open_the_folder_without_comity():
    run = local(Bazaar)
    record = json.loads((run.folder / "run.json").read_text())
    assert (record["format"], record["status"], record["seed"]) == (2, "finished", 0)
    assert {"code", "numpy", "platform", "python"} <= set(record["versions"])
    assert len(pandas.read_parquet(run.folder / "messages")) == record["messages"]
    for part in run.folder.rglob("*.parquet"):
        assert pq.read_schema(part).metadata[b"comity.format"] == b"2"
    cheapest = f"""
        SELECT min((content ->> 'price')::DOUBLE) FROM '{run.folder}/messages/*.parquet'
        WHERE step = 0
    """
    assert duckdb.sql(cheapest).fetchall()[0] == rows(run, "value", table="metrics")[0]


def test_the_log_has_records_of_every_participant_bound_to_agent_step_and_conversation():
    run = local(Bazaar)
    records = [json.loads(line) for line in (run.folder / "log.jsonl").read_text().splitlines()]
    assert {record["agent"] for record in records} == {
        "clock", "environment", "buyer", "seller-0", "seller-1", "pedlar-10",
    }  # fmt: skip
    assert all({"step", "conversation", "level", "event"} <= set(record) for record in records)
    assert [r["step"] for r in records if r["event"] == "open"] == [0, 0, 11]


def test_a_local_run_can_be_stepped_paused_and_looked_into():
    with comity.start(Bazaar) as simulation:
        assert simulation.now == 0
        simulation.step(3)
        spent = simulation.agents["buyer"].spent
        assert (simulation.now, simulation.done) == (3, False)
        simulation.run(until=lambda now: "pedlar-10" in now.agents)
        assert simulation.now == 12
        assert simulation.agents["buyer"].spent > spent > 0
        assert "pedlar-10" in simulation.environment.places
        simulation.run()
    assert simulation.close().digest == local(Bazaar).digest


def test_a_run_starts_from_the_tables_of_another():
    first = local(Bazaar, spawns=[])
    second = comity.run(Bazaar, {"spawns": []}, placement="local", start_from=first.folder)
    learnt = rows(first, "agent", "state", "action", "value", table="learnt")
    assert rows(second, "agent", "state", "action", "value", table="learnt_at_start") == learnt
    assert rows(second, "value", table="learnt") == [(2 * row[3],) for row in learnt]
    with pytest.raises(comity.BadInput, match="not of cvi"):
        comity.run("cvi", start_from=first.folder)


def test_agents_given_one_object_do_not_share_it():
    class Hoarder(comity.Agent):
        def __init__(self, pile):
            self.pile = pile

        def on_start(self):
            self.pile.append(self.name)

    pile = []
    agents, _ = play({"a": Hoarder(pile), "b": Hoarder(pile)})
    assert (agents["a"].pile, agents["b"].pile, pile) == (["a"], ["b"], [])


class Echo(comity.Agent):
    def __init__(self, times=1):
        self.times = times

    def on_start(self):
        if self.name == "a":
            self.send("b", "inform")

    @comity.on("inform")
    def echo(self, message):
        for _ in range(self.times):
            self.reply(message, "inform")


@pytest.mark.slow
def test_a_step_that_never_settles_is_stopped_with_its_conversation_named():
    with pytest.raises(comity.RunFailed, match=r"step 0 did not settle.*Conversation a:1"):
        play({"a": Echo(), "b": Echo()})


def test_a_flood_is_stopped_before_it_fills_memory(monkeypatch):
    monkeypatch.setattr(host, "MAX_MESSAGES_IN_A_STEP", 5000)
    with pytest.raises(comity.RunFailed, match=r"within 5,000 messages. Conversation a:1"):
        play({"a": Echo(2), "b": Echo(2)})


def test_a_timer_that_keeps_setting_itself_is_stopped():
    class Fidget(comity.Agent):
        def on_start(self):
            self.when_quiet(self.on_start)

    with pytest.raises(comity.RunFailed, match=r"fidget failed in step 0.*timers fired 50 times"):
        play({"fidget": Fidget()}, settings={"max_rounds": 50})


def test_timers_of_one_moment_all_fire_before_any_that_they_set():
    class Early(comity.Agent):
        def on_start(self):
            self.request("mute", None, within=0, then=self.give_up)

        def give_up(self, answers):
            self.send("mute", "inform")
            self.when_quiet(self.send, "mute", "inform")

    class Mute(comity.Agent):
        @comity.on("request", "inform")
        def ignore(self, message): ...

    _, run = play({"a": Early(), "b": Early(), "mute": Mute()})
    assert rows(run, "id", "round")[2:] == [("a:2", 1), ("b:2", 1), ("a:3", 2), ("b:3", 2)]


def test_the_clock_passes_over_a_billion_idle_steps():
    class Sleeper(comity.Agent):
        def on_start(self):
            self.after(10**9, self.record, "woke", 1)

    _, run = play({"sleeper": Sleeper()})
    assert rows(run, "step", table="metrics") == [(10**9,)]
    assert run.steps == 10**9 + 1


@pytest.mark.slow
def test_a_failure_in_the_metrics_is_stored_with_the_trace():
    class Careless(Bazaar):
        def metrics(self, results):
            return results["nobody"]

    with pytest.raises(comity.RunFailed, match="in metrics: KeyError") as caught:
        local(Careless)
    assert comity.load(caught.value.folder).digest == local(Bazaar).digest


@pytest.mark.parametrize(
    ("agents", "cause"),
    [
        ({"environment": comity.Agent()}, "the runtime's own"),
        ({"a\nb": comity.Agent()}, "printable"),
        ({"a": comity.Agent}, "not an instance"),
        ([comity.Agent()], "dict of names"),
    ],
)
def test_a_system_that_cannot_be_run_is_refused(agents, cause):
    with pytest.raises(comity.BadInput, match=cause):
        local(model_of(agents))


def test_an_agent_that_acts_before_it_is_part_of_a_run_is_told_where_to():
    class Hasty(comity.Agent):
        def __init__(self):
            self.after(1, print)

    class Rushed(comity.Model):
        def build(self):
            return comity.System({"hasty": Hasty()})

    with pytest.raises(comity.BadInput, match=r"Hasty is not yet part of a run.*on_start"):
        local(Rushed)


def test_a_notebook_shows_a_run_as_text():
    class Sly(comity.Agent):
        def results(self):
            return {"<b>": "<script>"}

    _, run = play({"sly": Sly()})
    assert "&lt;script&gt;" in run._repr_html_()
    assert "<b>" not in run._repr_html_()


@pytest.mark.slow
def test_a_full_traced_mechanisms_run_stays_under_500_megabytes():
    process = background("run", "mechanisms", "--placement", "local")
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:  # sampled: the kernel's own peak would be pytest's, inherited
        peak = max(peak, watched.memory_info().rss)
        time.sleep(0.005)
    assert process.returncode == 0
    assert 50e6 < peak < 500e6


def test_settings_are_laid_over_those_of_an_instance():
    model = comity.models()["contract-net"](rounds=2, network={"delay": 2})
    network = local(model, **{"network.loss": 0.1}).settings["network"]
    assert (network["delay"], network["loss"]) == (2, 0.1)


def test_a_world_that_draws_before_it_is_part_of_a_run_is_told_where_to():
    class Dice(comity.Environment):
        def __init__(self):
            self.face = self.rng.random()

    class Game(comity.Model):
        def build(self):
            return comity.System({}, Dice())

    with pytest.raises(comity.BadInput, match=r"Dice is not yet part of a run.*use start"):
        local(Game)


def test_an_address_or_results_of_the_wrong_kind_name_the_agent_and_the_right_kind():
    class Muddled(comity.Agent):
        def on_start(self):
            self.send(Muddled, "inform")

    class Terse(comity.Agent):
        def results(self):
            return 3

    with pytest.raises(comity.RunFailed, match=r"ann failed.*a name or several"):
        play({"ann": Muddled()})
    with pytest.raises(comity.RunFailed, match=r"bob failed.*must give a dict"):
        play({"bob": Terse()})


def test_none_is_no_environment():
    assert type(comity.System({}, None).environment) is comity.Environment
