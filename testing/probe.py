"""The runs that `check_model` makes. Each has a fresh process, where no earlier run left a mark."""

import io
import pickle
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from ..actors.runtime.agent.agenda import label
from ..actors.runtime.agent.agent import Agent
from ..actors.runtime.agent.port import Port
from ..actors.runtime.calls.terms import Terms
from ..actors.runtime.driver.plan import Placement, Plan
from ..actors.runtime.driver.simulation import Simulation
from ..actors.runtime.failures import CallRefused
from ..actors.runtime.host import saving
from ..actors.runtime.host.host import Host
from ..actors.runtime.model import Model, build_system
from ..actors.runtime.numerics import one_numeric_thread
from ..actors.runtime.slips.places import Survey, variables
from ..actors.runtime.slips.state import cached_properties, fingerprint, inside, parts
from ..errors import BadInput, RunFailed
from ..protocol.message import ENVIRONMENT
from .spies import CallSpy, ChangeSpy, Places


@dataclass
class Sightings:
    """What a watched run showed."""

    calls: CallSpy
    #: The places outside all participants that changed.
    changed: list[str]
    copied: list[str]


@dataclass
class Probe:
    """A model, and how far to run it. Each method stores its run in `folder`."""

    model: Model
    seed: int
    steps: int
    #: The modules that are the model's own code.
    own: frozenset[str]
    calling: Terms

    def play(self, folder: Path) -> None:
        with self._start(folder) as simulation:
            simulation.step(self.steps)

    def watch(self, folder: Path) -> Sightings:
        places = self._places()
        before = {place: fingerprint(read()) for place, read in places.items()}
        calls = CallSpy(self.own.__contains__)
        sys.addaudithook(calls.audit)
        try:
            with calls.watching(), self._start(folder) as simulation:
                copies = _Copies(self.model, _participants(simulation))
                simulation.step(self.steps)
                copied = [*copies.findings(), *_held_agents(_participants(simulation))]
        except RunFailed as failure:
            # The failure may follow from what was seen.
            refused = isinstance(failure, CallRefused) and self.calling.offline
            if not (calls.connections or (refused and (calls.unseeded or any(calls.sites)))):
                raise
            copied = []
        changed = [place for place, read in places.items() if fingerprint(read()) != before[place]]
        return Sightings(calls, changed, copied)

    def locate(self, folder: Path, changed: list[str]) -> dict[str, str]:
        places = self._places()
        spy = ChangeSpy({place: places[place] for place in changed}, self.own.__contains__)
        with spy.watching():
            self.play(folder)
        return spy.sites

    def restore_each_step(self, folder: Path) -> str | None:
        """Go through a checkpoint before every step. Gives what could not be saved, if any."""
        places = self._places()
        with self._start(folder) as simulation:
            host = simulation._host
            while not simulation.done and simulation.now < self.steps:
                try:
                    saved = pickle.loads(saving.save(host))
                except Exception as error:  # a model's own objects may fail in any way
                    return f"before step {simulation.now}, {_unsaveable(host) or error}"
                saving.restore(host, simulation.now, saved)
                if simulation.now.bit_count() == 1:  # ever more seldom, as a cache may be dear
                    _empty_caches(places)
                simulation.step()
        return None

    def _start(self, folder: Path) -> Simulation:
        name = type(self.model).__name__
        model = self.model.model_copy(update={"check_slips": False})  # or the first would end it
        return Simulation(
            Plan(name, model, self.seed, Placement("local"), folder, calling=self.calling)
        )

    def _places(self) -> Places:
        modules = [module for name, module in list(sys.modules.items()) if name in self.own]
        survey = Survey([self.model, *modules], self.own.__contains__)
        return {label: place.read for label, place in survey.places.items()} | {
            f"{label}, by adding a variable to it": partial(variables, namespace)
            for label, namespace in survey.namespaces.items()
        }


def _empty_caches(places: Places) -> None:
    """Forget what `functools` has cached in some places, as a new process would not have it."""
    for read in places.values():
        for _, part in list(parts(read(), "")):
            if hasattr(type(part), "cache_clear"):
                part.cache_clear()
            for name in cached_properties(part):
                del vars(part)[name]


class _Copies:
    """The live copies of each object that `build` gave to several participants."""

    def __init__(self, model: Model, live: Mapping[str, object]) -> None:
        system = build_system(model, 0)
        built: dict[int, tuple[str, object]]
        built = {id(agent): (name, agent) for name, agent in system.agents.items()}
        built[id(system.environment)] = (ENVIRONMENT, system.environment)
        holders: dict[int, list[str]] = {}
        for name, participant in built.values():
            for path, part in parts(participant, name):
                holders.setdefault(id(part), []).append(path)
        self.shared = [paths for paths in holders.values() if len(paths) > 1]
        self.participants = {name for name, _ in built.values()}
        wanted = {path for paths in self.shared for path in paths}
        self.copies = {
            path: (part, fingerprint(part))
            for name, participant in live.items()
            for path, part in parts(participant, name)
            if path in wanted
        }

    def findings(self) -> Iterator[str]:
        reported: tuple[str, ...] = ()
        for paths in self.shared:
            if any(path.startswith(reported) for path in paths):
                continue
            if self.participants.intersection(paths) or any(map(self._changed, paths)):
                reported += tuple(path + sign for path in paths[:1] for sign in ".[")
                yield (
                    f"build() gives one object to {paths[0]} and {paths[1]}, but each gets a copy "
                    "and sees no other's changes; use messages, or make one for each"
                )

    def _changed(self, path: str) -> bool:
        part, before = self.copies.get(path, (None, fingerprint(None)))
        return fingerprint(part) != before


def _participants(simulation: Simulation) -> dict[str, object]:
    return {**simulation.agents, ENVIRONMENT: simulation.environment}


def _held_agents(participants: Mapping[str, object]) -> Iterator[str]:
    for name, participant in participants.items():
        for path, part in parts(participant, name):
            if part is not participant and isinstance(part, Agent) and hasattr(part, "_port"):
                yield f"{path} is a stale copy of the agent {part.name}; hold its name instead"


def _unsaveable(host: Host) -> str | None:
    roots: dict[str, object] = {name: port.agent for name, port in host.ports.items()}
    roots[ENVIRONMENT] = host.environment.world
    for _, timer in host.agenda:
        if timer.callback is not None and timer.port is not None:
            owner = f"{timer.port.name}'s timer for {label(timer.callback)}"
            roots[f"{owner}: arguments"], roots[f"{owner}: callback"] = (
                timer.arguments,
                timer.callback,
            )
    for path, value in roots.items():
        if _problem(value):
            return _culprit(path, value)
    return None


def _culprit(path: str, value: object) -> str:
    """Follow what cannot be pickled down to the part that is to blame."""
    passed = {id(value)}
    while True:
        for step, part in inside(value):
            if id(part) not in passed and step != "._port" and _problem(part, passed):
                path, value = path + step, part
                passed.add(id(part))
                break
        else:
            return f"{path}, a {type(value).__name__}, cannot be pickled ({_problem(value)})"


def _problem(value: object, passing_over: set[int] | None = None) -> str | None:
    class Saver(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: object) -> int | None:
            return 0 if isinstance(part, Port) or id(part) in (passing_over or ()) else None

    try:
        Saver(io.BytesIO()).dump(value)
    except Exception as error:
        return str(error)
    return None


def main() -> None:
    """Carry out the order in the file that the command line names, and put the answer there."""
    file = Path(sys.argv[1])
    sys.path[:], code, order = pickle.loads(file.read_bytes())
    code.install()
    answer: Any
    try:
        with one_numeric_thread():
            answer = pickle.loads(order)()
    except (BadInput, RunFailed) as error:
        answer = error
    file.write_bytes(pickle.dumps(answer))
