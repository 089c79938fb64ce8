"""Starting tables reach their agents, or the run is refused."""

import pytest
from shortcuts import local

import comity


class Learner(comity.Agent):
    def __init__(self):
        self.q = {}

    def on_start(self):
        self.knew = len(self.q)
        self.q["state"] = {"action": 1.0}

    def tables(self):
        return {"q": self.q}

    def results(self):
        return {"knew": self.knew}


class Copying(Learner):
    def tables(self):
        return {"q": dict(self.q)}


class Late(Learner):
    def __init__(self):
        pass

    def on_start(self):
        self.q = {}
        super().on_start()


class Parent(comity.Agent):
    def __init__(self, child):
        self.child = child

    def on_start(self):
        self.spawn(self.child, Learner())


class School(comity.Model):
    kind: str = "learner"
    who: str = "ann"

    def build(self):
        if self.kind == "spawned":
            return comity.System({"parent": Parent(self.who)})
        kinds = {"learner": Learner, "copying": Copying, "late": Late}
        return comity.System({self.who: kinds[self.kind]()})


def second_run(first, **settings):
    return comity.run(School, settings, placement="local", start_from=local(School, **first).folder)


@pytest.mark.parametrize("kind", ["learner", "spawned"])
def test_the_tables_reach_an_agent_that_is_built_or_spawned(kind):
    run = second_run({"kind": kind}, kind=kind)
    assert run.metrics == {"knew": 1}
    assert comity.replay(run, "ann", model=School).agent.knew == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"who": "anne"}, "'ann'; did you mean 'anne'"),
        ({"kind": "copying"}, "gives a copy"),
        ({"kind": "late"}, "make them in __init__"),
    ],
)
def test_rows_that_find_no_table_refuse_the_run(settings, cause):
    with pytest.raises(comity.BadInput, match=cause):
        second_run({}, **settings)


def test_a_run_fails_if_nobody_that_its_tables_wait_for_is_ever_spawned():
    with pytest.raises(comity.RunFailed, match=r"reached nobody.*ann"):
        second_run({"kind": "spawned"}, kind="spawned", who="bob")


class Tidy(comity.Agent):
    def __init__(self, habit):
        self.q, self.habit = {}, habit

    def on_start(self):
        exec(self.habit)
        self.after(1, self.learn)

    def learn(self):
        self.q["state"] = {"left": 1.0, "right": 2.0}

    def tables(self):
        return {"q": self.q}


class Habits(comity.Model):
    habit: str = "pass"

    def build(self):
        return comity.System({"ann": Tidy(self.habit)})


def with_habit(habit):
    first = local(Habits)
    return first, comity.run(Habits, {"habit": habit}, placement="local", start_from=first.folder)


@pytest.mark.parametrize(
    "habit",
    [
        "self.q = {}",
        "self.q.clear()",
        "self.q = {'state': {'left': 0.1, 'right': 0.2}}",
        "self.q['state'].update(left=0, right=0)",
    ],
)
def test_an_on_start_that_loses_the_rows_stops_the_run(habit):
    with pytest.raises(comity.RunFailed, match=r"ann.*on_start has replaced or emptied.*'q'"):
        with_habit(habit)


@pytest.mark.parametrize(
    "habit",
    [
        "self.q = {state: dict(row) for state, row in self.q.items()}",
        "self.q['other'] = {'left': 0}",
        "self.q['state']['left'] *= 0.9",
    ],
)
def test_an_on_start_may_copy_the_rows_or_learn_in_them(habit):
    first, second = with_habit(habit)
    assert second.table("events").equals(first.table("events"))
    assert comity.replay(second, "ann", model=Habits).difference is None
