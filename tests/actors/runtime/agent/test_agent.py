"""Handlers, timers, the directory and the environment, as an agent's author meets them."""

from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import local, model_of, play, rows

from comity import Agent, BadInput, Content, Environment, Message, RunFailed, on
from comity.testing import Harness


class Fruit(Content):
    pass


class Apple(Fruit):
    pass


class Stone(Content):
    pass


class Doer(Agent):
    """Runs `deed(self)` as it starts."""

    def __init__(self, deed=None):
        self.deed = deed
        self.seen = []

    def on_start(self):
        if self.deed:
            self.deed(self)

    def note(self, what):
        self.seen.append((self.now, what))


def handled_by(receiver, *messages):
    def send_all(sender):
        for message in messages:
            sender.send("receiver", *message)

    agents, run = play({"sender": Doer(send_all), "receiver": receiver})
    return [what for _, what in agents["receiver"].seen], run


class Sorter(Doer):
    @on("inform")
    def fruit(self, message: Message[Fruit]):
        self.note("fruit")

    @on("inform")
    def apple(self, message: "Message[Apple]"):
        self.note("apple")

    @on("inform", "confirm")
    def anything(self, message: Message[Any]):
        self.note("anything")


def test_the_handler_of_the_nearest_content_class_runs():
    mail = [("inform", content) for content in (Apple(), Fruit(), Stone(), None)]
    seen, _ = handled_by(Sorter(), *mail, ("confirm", Apple()))
    assert seen == ["apple", "fruit", "anything", "anything", "anything"]


@pytest.mark.parametrize(
    "annotation",
    [Message[Fruit | None], Message[Fruit] | Message[None], Message["Fruit | None"]],
    ids=["inside", "outside", "quoted"],
)
def test_a_union_takes_its_members_and_nothing_else(annotation):
    class Picky(Doer):
        @on("inform")
        def take(self, message: annotation):
            self.note(message.content)

    seen, run = handled_by(Picky(), ("inform", Apple()), ("inform", Stone()), ("inform", None))
    assert seen == [Apple(), None]
    assert run.counts["not-understood"] == 1


def test_an_override_keeps_its_parents_marks_unless_it_has_its_own():
    class Child(Sorter):
        def fruit(self, message):
            self.note("child's fruit")

        @on("request")
        def apple(self, message: Message[Stone]):
            self.note("child's stone")

    seen, _ = handled_by(Child(), ("inform", Apple()), ("request", Stone()))
    assert seen == ["child's fruit", "child's stone"]


def test_a_childs_handler_takes_the_place_of_its_parents():
    class Child(Sorter):
        @on("inform")
        def crunch(self, message: Message[Apple]):
            self.note("crunch")

    assert handled_by(Child(), ("inform", Apple()))[0] == ["crunch"]


def takes_content(self, job: Fruit): ...
def takes_numbers(self, message: Message[int]): ...
def takes_nothing(self): ...
def takes_a_typo(self, message: "Message[Friut]"): ...  # noqa: F821
async def waits(self, message): ...
def yields(self, message):
    yield


@pytest.mark.parametrize(
    ("method", "problem"),
    [
        (takes_content, r"annotate it as Message\[Fruit\]"),
        (takes_numbers, "is not a comity.Content"),
        (takes_nothing, "must take the message"),
        (takes_a_typo, "'Friut' is not defined"),
        (waits, "cannot be async"),
        (yields, "cannot be async or yield"),
    ],
)
def test_a_handler_that_could_never_work_is_refused_before_the_run(method, problem):
    kind = type("Faulty", (Agent,), {"handle": on("inform")(method)})
    with pytest.raises(BadInput, match=problem):
        play({"a": kind()})


def test_two_handlers_for_one_message_are_refused():
    class Torn(Agent):
        @on("inform")
        def one(self, message): ...

        @on("inform")
        def other(self, message): ...

    with pytest.raises(BadInput, match=r"Torn\.one and Torn\.other both handle inform"):
        play({"a": Torn()})


def test_the_decorator_needs_performatives():
    for given_ in ((), (takes_nothing,)):
        with pytest.raises(BadInput, match="name what the handler takes"):
            on(*given_)


def test_drawing_at_random_in_init_says_where_to_draw():
    with pytest.raises(BadInput, match="draw in on_start"):
        Agent().rng.random()


def test_a_random_stream_depends_on_the_seed_and_the_name_alone():
    class Drawer(Agent):
        def results(self):
            return {self.name: self.rng.random()}

    def draws(names, seed):
        return local(model_of({name: Drawer() for name in names}), seed).metrics

    assert draws("ab", 1)["a"] == draws("ca", 1)["a"] != draws("ab", 2)["a"]
    assert len(set(draws("ab", 1).values())) == 2


def test_find_gives_the_others_of_a_class_in_the_models_order():
    def look(agent):
        agent.seen = [agent.find(kind) for kind in (Sorter, Doer, Agent)]

    agents, _ = play({"z": Sorter(), "me": Doer(look), "b": Doer(), "a": Agent()})
    assert agents["me"].seen == [("z",), ("z", "b"), ("z", "b", "a")]


def test_a_set_of_receivers_is_sorted_and_a_repeated_one_is_dropped():
    def send(agent):
        agent.send({"c", "a", "b"}, "confirm")
        agent.send(["b", "a", "b"], "confirm")
        agent.send([], "confirm")

    _, run = play({"me": Doer(send), **{name: Sorter() for name in "abc"}})
    assert "".join(name for (name,) in rows(run, "receiver")) == "abcba"


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.booleans()), max_size=8))
def test_timers_fire_by_step_then_phase_then_order_of_setting(timers):
    def set_all(agent):
        for place, (steps, quiet, cancelled) in enumerate(timers):
            if quiet:
                timer = agent.when_quiet(agent.note, place, after=steps)
            else:
                timer = agent.after(steps, agent.note, place)
            if cancelled:
                timer.cancel()

    harness = Harness(Doer(set_all))
    harness.wait(6)
    due = sorted(
        (steps, quiet or steps == 0, place)
        for place, (steps, quiet, cancelled) in enumerate(timers)
        if not cancelled
    )
    assert harness.agent.seen == [(steps, place) for steps, _, place in due]


def test_quiet_comes_after_all_mail_and_before_deadlines():
    class Slow(Doer):
        @on("request")
        def work(self, request):
            self.when_quiet(self.reply, request, "inform")

    def ask(agent):
        agent.when_quiet(agent.note, "quiet")
        agent.request("slow", None, within=0, then=lambda answers: agent.note(len(answers)))

    agents, _ = play({"asker": Doer(ask), "slow": Slow()})
    assert agents["asker"].seen == [(0, "quiet"), (0, 1)]


@pytest.mark.parametrize(
    ("deed", "problem"),
    [
        (lambda a: a.after(1, a.note("now")), "pass the method itself"),
        (lambda a: a.when_quiet(None), "pass the method itself"),
        (lambda a: a.after(-1, a.stop), "cannot be negative"),
        (lambda a: a.after(0.5, a.stop), "whole number of steps, got 0.5"),
        (lambda a: a.after(a.stop, 1), "whole number of steps, got <bound method"),
        (lambda a: a.request("environment", within=2**63), "within=None sets no deadline"),
        (lambda a: a.find(7), "one class of agents, or a service, not 7"),
        (lambda a: a.find(Doer | Sorter), "one class of agents"),
        (lambda a: a.send("a", "inform", "hello"), "must be a comity.Content or None, not 'hello'"),
        (lambda a: a.act(Stone()), "has no apply"),
    ],
)
def test_misuse_fails_the_run_with_its_cause(deed, problem):
    with pytest.raises(RunFailed, match=problem):
        play({"a": Doer(deed)})


def test_stop_ends_the_run_after_its_step():
    def deed(agent):
        agent.after(3, agent.stop)
        agent.when_quiet(agent.note, "still", after=3)
        agent.after(4, agent.note, "never")

    agents, run = play({"a": Doer(deed)})
    assert (agents["a"].seen, run.steps, run.status) == ([(3, "still")], 4, "finished")


class Heap(Content):
    stones: int


class Quarry(Environment):
    stones = 0

    def answer(self, agent, question):
        return Heap(stones=self.stones) if question is None else None

    def apply(self, actions):
        self.stones += len(actions)
        for agent, _ in actions:
            self.tell(agent, Heap(stones=self.stones))


def test_actions_take_effect_together_as_the_step_closes():
    class Digger(Doer):
        def on_start(self):
            self.act(Stone())
            self.observe(then=lambda answers: self.note(answers[0].content.stones))
            self.observe(Stone(), then=lambda answers: self.note(answers.refused[0].performative))

        @on("inform")
        def hear(self, news: Message[Heap]):
            self.note(news.content.stones)

    agents, _ = play({"a": Digger(), "b": Digger()}, Quarry())
    assert agents["a"].seen == agents["b"].seen == [(0, 0), (0, "refuse"), (1, 2)]


def test_an_agent_cannot_name_itself():
    # Agents of one name would draw the same numbers.
    with pytest.raises(BadInput, match="Named cannot set `name`"):
        type("Named", (Agent,), {"name": "seller"})
    with pytest.raises(BadInput, match="its key in the System's agents"):
        Doer().name = "seller"


def test_a_step_method_is_refused_only_if_nothing_could_call_it():
    class Idle(Agent):
        def step(self):
            self.stepped = self.now

    class Started(Idle):
        def on_start(self):
            self.after(np.int64(2), self.step)

    with pytest.raises(BadInput, match=r"nothing would call Idle\.step"):
        play({"a": Idle()})
    assert repr(play({"a": Started()})[0]["a"].stepped) == "2"


class Tide(Environment):
    def __init__(self, period, audience="a"):
        self.period, self.audience = period, audience

    def begin(self):
        self.tell(self.audience, Stone())

    def next_event(self):
        return self.now + self.period


def test_next_event_may_give_a_numpy_integer():
    _, run = play({"a": Sorter()}, Tide(np.int64(2)), steps=5)
    assert rows(run, "step", "cause") == [(step, f"environment@{step}") for step in (0, 2, 4)]


@pytest.mark.parametrize(
    ("world", "problem"),
    [
        (Tide(1.5), "a whole number or None, not 1.5"),
        (Tide(0), "step 0, which is not after 0"),
        (Tide(1, ["a"]), "takes the name of one agent"),
    ],
)
def test_a_worlds_misuse_fails_the_run_with_its_cause(world, problem):
    with pytest.raises(RunFailed, match=problem):
        play({"a": Sorter()}, world, steps=5)
