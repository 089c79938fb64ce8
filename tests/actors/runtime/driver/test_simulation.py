"""What can be done with a paused simulation."""

import pyarrow.parquet as pq
import pytest
from shortcuts import record_of, rows, wait_for

import comity
from comity import Agent, BadInput, Content, Environment, Model, System, on


class Note(Content):
    text: str


class Desk(Agent):
    def on_start(self):
        self.heard = []

    @on("inform", "request")
    def hear(self, message):
        self.heard.append((self.now, message.id))
        if message.performative == "request":
            self.reply(message, "inform", message.content)


class Office(Model):
    steps: int | None = 20

    def build(self):
        return System({"ann": Desk(), "bob": Desk()}, Environment(), steps=self.steps)


@pytest.mark.slow
def test_the_tables_of_a_paused_run_can_be_read_in_every_way():
    with comity.start("contract-net", {"rounds": 200}, out="run") as simulation:
        simulation.step(2)
        assert len(pq.read_table("run/messages")) == 26
        for step in range(3, 60):
            simulation.step()
            assert step % 20 or len(comity.load("run").table("messages")) == 13 * step
        assert len(simulation.table("messages")) == 13 * 59
        assert len(comity.trace.show(simulation.record)) == 59
        for _ in range(100):
            simulation.step()
        wait_for(lambda: len(pq.read_table("run/messages")) == 13 * 159)
        simulation.run()
    run = simulation.close()
    assert len(run.parts("messages")) < 60
    assert record_of(run) == record_of(
        comity.run("contract-net", {"rounds": 200}, placement="local")
    )


@pytest.mark.slow
@pytest.mark.parametrize("steps", [20, None])
def test_a_message_from_outside_arrives_in_the_next_step_and_is_played_again(steps):
    with comity.start(Office, {"steps": steps}) as simulation:
        simulation.step(2)
        now = simulation.now
        simulation.agents["ann"].send("bob", "inform", Note(text="hello"))
        simulation.agents["ann"].request("bob", Note(text="well?"), within=1)
        assert len(simulation.table("messages")) == 0
        simulation.run()
        assert simulation.agents["bob"].heard == [(now, "ann:1"), (now, "ann:2")]
    run = simulation.close()
    assert run.edited == [] and comity.trace.check(run)
    assert "sent_from_outside" in str(comity.trace.why(run, "bob:1"))
    assert comity.replay(run, "ann") and comity.replay(run, "bob")
    assert record_of(comity.fork(run.folder).run) == record_of(run)


@pytest.mark.parametrize("checkpoints", [True, False])
def test_a_message_from_outside_outlasts_a_resume(checkpoints):
    with comity.start(Office, {"checkpoints": checkpoints}) as simulation:
        simulation.step(2)
        simulation.agents["ann"].send("bob", "inform")
    run = comity.resume(simulation.close().folder)
    assert rows(run, "step", "id", "fate") == [(2, "ann:1", "delivered")]


def test_a_message_that_can_no_longer_set_out_is_refused():
    with comity.start(Office) as simulation:
        simulation.run()
        simulation.agents["ann"].send("bob", "inform")
        with pytest.raises(BadInput, match="cannot set out: the run is over"):
            simulation.step()
    assert (simulation.close().status, simulation.close().messages) == ("finished", 0)


@pytest.mark.parametrize(
    ("edit", "edited"),
    [
        (lambda s: (s.agents["ann"].heard, s.agents["ann"].rng, s.environment.now), []),
        (lambda s: s.agents["ann"].heard.append(0), [3]),
        (lambda s: setattr(s.environment, "tax", 0.5), [3]),
        (lambda s: s.agents["ann"].after(1, print), [3]),
        (lambda s: s.agents["ann"].leave(), [3]),
        (lambda s: s.agents["ann"].request("bob", then=len), [3]),
    ],
    ids=["look", "agent", "world", "timer", "leave", "callback"],
)
def test_an_edit_marks_the_run_and_looking_does_not(edit, edited):
    with comity.start(Office) as simulation:
        simulation.step(3)
        edit(simulation)
        simulation.run()
    run = comity.load(simulation.close().folder)
    assert run.edited == edited
    assert ("edited" in dict(run.summary())) == bool(edited)
