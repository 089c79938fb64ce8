"""Playing a search's trials, here or as Ray tasks, until one fails or the budget is spent."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pickle import PicklingError
from time import time

from ...actors.runtime.failures import CallRefused
from ...actors.runtime.placement.launcher import ray_session
from ...actors.runtime.placement.shipping import pack_job
from ...actors.runtime.placement.tasks import spread
from ...errors import BadInput, RunFailed
from .search import Search
from .trial import Recipe, Subject, TrialOutcome

#: Left to itself, a hunt starts Ray once it has gone on for so long, if so much is still to come.
_SECONDS_ALONE, _SECONDS_TO_COME = 5.0, 20.0


@dataclass
class Budget:
    """How long a search may go on, and where. Either limit may be infinite."""

    seconds: float
    trials: float
    workers: int | None = 0
    address: str | None = None


def first_failure(
    subject: Subject, search: Search, budget: Budget, tick: Callable[[], object] = lambda: None
) -> tuple[Recipe, TrialOutcome] | None:
    """The first trial that fails, in the order of their planning. `tick` is called after each."""
    began, on_ray = time(), False
    deadline = began + budget.seconds
    with ExitStack() as stack:
        while search.trials < budget.trials and (time() < deadline or not search.trials):
            recipes = search.generation()
            del recipes[int(min(budget.trials - search.trials, len(recipes))) :]
            if search.trials and not on_ray and _wants_ray(subject, search, budget, time() - began):
                stack.enter_context(ray_session(budget.address))
                on_ray = True
            if on_ray:
                outcomes = _on_ray(subject, recipes, deadline, budget)
            else:  # looking for slips is slow, and most show in any trial
                outcomes = (subject.search(each, deadline, not search.trials) for each in recipes)
            with closing(outcomes):
                for recipe, outcome in zip(recipes, outcomes, strict=True):
                    if outcome.cut_short:
                        return None
                    search.take(recipe, outcome)
                    tick()
                    if outcome.failure is not None:
                        return recipe, outcome
    return None


def _wants_ray(subject: Subject, search: Search, budget: Budget, spent: float) -> bool:
    if budget.workers is not None or budget.address is not None:
        return budget.workers != 0
    to_come = min(budget.seconds - spent, spent * (budget.trials / search.trials - 1))
    if spent < _SECONDS_ALONE or to_come < _SECONDS_TO_COME or (os.cpu_count() or 1) < 2:
        return False
    if subject.terms.answers:  # its trials wait for calls, which are made from here
        return False
    try:
        pack_job(subject)
    except (TypeError, PicklingError):
        return False
    return True


def _on_ray(
    subject: Subject, recipes: Sequence[Recipe], deadline: float, budget: Budget
) -> Generator[TrialOutcome, None, None]:
    def lost(number: int, cause: str) -> tuple[int, Exception]:
        problem = f"a trial with seed {recipes[number].seed} twice took its worker down ({cause})"
        return number, RunFailed(problem, kind="lost")

    offline = replace(subject, terms=replace(subject.terms, offline=True))
    batches = spread(
        partial(_job, offline, recipes, deadline),
        range(len(recipes)),
        lost=lost,
        code=type(subject.model),
        workers=budget.workers,
        address=budget.address,
    )
    arrived: dict[int, TrialOutcome | Exception | None] = {}
    with closing(batches):
        for number in range(len(recipes)):
            while number not in arrived:
                arrived.update(next(batches))
            if isinstance(outcome := arrived.pop(number), Exception):
                raise outcome
            yield outcome or subject.search(recipes[number], deadline)


def _job(
    subject: Subject, recipes: Sequence[Recipe], deadline: float, number: int
) -> tuple[int, TrialOutcome | Exception | None]:
    try:
        return number, subject.search(recipes[number], deadline)
    except CallRefused:  # it needs a new answer, and only the hunt's own process pays for one
        return number, None
    except Exception as error:  # from the model's build, which a task must not raise
        return number, BadInput(f"with seed {recipes[number].seed}: {error}")
