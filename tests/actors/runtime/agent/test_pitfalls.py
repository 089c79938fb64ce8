"""Faults that agents' authors meet in similar systems."""

import gc

import cloudpickle
import numpy as np
import pytest
from shortcuts import model_of, play, rows

import comity
from comity import Agent, Array, BadInput, Content, Conversation, Message, RunFailed, on


class Note(Content):
    lines: tuple[tuple[int, ...], ...] = ()
    grid: Array | None = None


class Opener(Agent):
    """Runs `opening(self)` as it starts."""

    def __init__(self, opening):
        self.opening = opening
        self.heard = []

    def on_start(self):
        self.opening(self)

    def keep(self, answers):
        self.heard.append(answers)

    @on("inform", "failure", "not-understood")
    def take(self, message):
        self.heard.append(message)


class Answerer(Agent):
    def __init__(self, wait=0):
        self.wait = wait

    @on("query-ref")
    def answer(self, query):
        if self.wait is not None:
            self.after(self.wait, self.reply, query, "inform")


def ask_all(agent):
    agent.query(agent.find(Answerer), None, within=3, then=agent.keep)


def test_all_answers_are_gathered_and_the_silent_are_named():
    others = {f"a{n}": Answerer(wait) for n, wait in enumerate([3, 0, None, 1, 1, 4])}
    agents, _ = play({"asker": Opener(ask_all), **others})
    (answers,) = agents["asker"].heard
    assert [answer.sender for answer in answers] == ["a1", "a3", "a4", "a0"]
    assert answers.silent == ("a2", "a5")


def test_mail_sent_at_start_up_finds_its_receiver_started():
    class Late(Agent):
        def on_start(self):
            self.inbox = []

        @on("inform")
        def take(self, message):
            self.inbox.append(message.sender)

    agents, _ = play({"first": Opener(lambda a: a.send("last", "inform")), "last": Late()})
    assert agents["last"].inbox == ["first"]


@pytest.mark.parametrize(
    ("opening", "nearest"),
    [
        (lambda a: a.send("seler", "inform"), "seller"),
        (lambda a: a.request(["seller", "Seller"], None), "seller"),
        (lambda a: a.send("seller", "accept_proposal"), "accept-proposal"),
    ],
)
def test_a_mistyped_name_is_an_error_with_the_nearest(opening, nearest):
    with pytest.raises(RunFailed, match=f"did you mean '{nearest}'"):
        play({"buyer": Opener(opening), "seller": Agent()})


def test_a_mistyped_performative_is_refused_where_the_handler_is_defined():
    with pytest.raises(BadInput, match="did you mean 'cfp'"):
        on("CFP")


def test_a_handler_that_raises_fails_the_run_at_once_and_says_where():
    class Fragile(Agent):
        @on("inform")
        def divide(self, message):
            return 1 / 0

    def opening(agent):
        agent.after(3, agent.send, "fragile", "inform")
        agent.after(4, pytest.fail, "the run went on")

    with pytest.raises(RunFailed) as failure:
        comity.run(
            model_of({"sender": Opener(opening), "fragile": Fragile()}), placement="local", out="r"
        )
    error = failure.value
    assert (error.agent, error.step, error.cause) == ("fragile", 3, "sender:1")
    assert "return 1 / 0" in error.traceback
    assert comity.load("r").status == "failed"


def test_a_message_that_nobody_handles_is_answered_and_counted():
    agents, run = play({"a": Opener(lambda a: a.send("deaf", "inform", Note())), "deaf": Agent()})
    (answer,) = agents["a"].heard
    assert (answer.performative, answer.in_reply_to) == ("not-understood", "a:1")
    assert run.counts == {"not-understood": 1}
    assert "not-understood" in str(run.summary())


def test_two_agents_without_handlers_do_not_answer_each_other_for_ever():
    class Mute(Agent):
        def on_start(self):
            self.send(self.find(Mute), "inform")

    assert play({"a": Mute(), "b": Mute()})[1].counts == {"not-understood": 2, "unhandled": 2}


def test_content_cannot_change_once_it_is_sent():
    def opening(agent):
        lines, grid = [[1]], np.ones(1)
        agent.send("b", "inform", Note(lines=lines, grid=grid))
        lines[0][0] = grid[0] = 2

    agents, run = play({"a": Opener(opening), "b": Opener(id)})
    assert agents["b"].heard[0].content == Note(lines=[[1]], grid=[1.0])
    assert Note.model_validate_json(rows(run, "content")[0][0]) == Note(lines=[[1]], grid=[1.0])


def test_an_agent_that_leaves_in_mid_step_makes_nobody_miss_it():
    class Quitter(Answerer):
        @on("query-ref")
        def answer(self, query):
            self.leave()

    def opening(agent):
        agent.query(agent.find(Answerer), None, then=agent.keep)
        agent.after(1, lambda: agent.keep(agent.find(Answerer)))

    agents, _ = play({"asker": Opener(opening), "a": Answerer(), "q": Quitter(), "z": Answerer()})
    listed, answers = agents["asker"].heard
    assert listed == ("a", "z")
    assert [answer.sender for answer in answers] == ["a", "z"]
    assert [(m.sender, m.performative) for m in answers.refused] == [("q", "failure")]


@pytest.mark.slow
@pytest.mark.parametrize("wait", [0, None, 5], ids=["finished", "expired", "late"])
def test_finished_and_expired_conversations_are_freed(wait):
    class Nagger(Agent):
        def on_start(self):
            self.query("other", None, within=3, then=len)
            self.after(1, self.on_start)

    def alive():
        gc.collect()
        return sum(type(thing) is Conversation for thing in gc.get_objects())

    before = alive()
    with comity.start(model_of({"nagger": Nagger(), "other": Answerer(wait)})) as simulation:
        simulation.step(3000)
        assert alive() - before < 10
        for agent in simulation.agents.values():
            assert len(agent.open_conversations()) < 100
            assert len(cloudpickle.dumps(agent)) < 60_000  # all that a checkpoint would hold


@pytest.mark.parametrize("placement", ["local", "packed", "actors"])
def test_arrays_behave_alike_under_every_placement(placement, shared_ray):
    class Grid(Content):
        cells: Array

    class Keeper(Agent):
        def __init__(self):
            self.own, self.given = np.zeros(100_000), Grid(cells=[1])

        def on_start(self):
            self.own += 1
            self.send(self.find(Keeper), "inform", Grid(cells=self.own[:2].astype("float32")))

        @on("inform")
        def take(self, message: Message[Grid]):
            self.received = message.content.cells

        def results(self):
            arrays = (self.own, self.given.cells, self.received, self.received.copy())
            return {self.name: [str(self.received.dtype), *(a.flags.writeable for a in arrays)]}

    run = comity.run(model_of({"a": Keeper(), "b": Keeper()}), placement=placement)
    assert run.metrics == dict.fromkeys("ab", ["float32", True, False, False, True])  # noqa: RUF024
