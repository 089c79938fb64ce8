"""The driver's side of the check for slips: when to look, where, and what to say."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any, Protocol, TypeVar, cast

from ..agent.agent import Agent
from ..agent.copying import code_among, copied
from ..agent.isolation import holding
from ..failures import slip as slip_failure
from ..host.host import Host
from ..placement.deployment import Deployment
from ..placement.local import LocalDeployment
from ..slips.constants import differences, values_of
from ..slips.generators import GENERATOR_NAMES
from ..slips.lookout import PAUSE_PER_COST, Lookout, Slip
from ..slips.spies import DrawSpy

#: A generator that others have used this often is no longer watched: each time costs a replay.
_MOST_ACQUITTALS = 3
#: How many of a host's newcomers are searched for the code that they hold.
_SAMPLE = 64
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 60.0

Answer = TypeVar("Answer")


class Guarded(Protocol):
    """What a guard needs of the run that it guards."""

    @property
    def played(self) -> int:
        """The number of steps so far."""

    def play_again(self, spy: DrawSpy, first: int) -> None:
        """Play the run so far once more, in this thread, with the spy on from a step."""

    def warn(self, event: str, news: str) -> None:
        """Log something, and tell whoever is watching."""


def _told(slip: Slip, step: int | None) -> str:
    who = " or ".join(slip.sites[:3]) or "the model"
    when = "" if step is None else f" by step {step}"
    if slip.generator is not None and step is None:
        return (
            f"{who} used {slip.place}, which the run's seed does not fix. To draw an instance, "
            "write build(self, rng) and draw from that, and give a library a seed of its own"
        )
    if slip.generator is not None:
        return (
            f"{who} used {slip.place}{when}, which the run's seed does not fix. Draw from self.rng "
            "in a handler or in the world's start, and give a library a seed of its own"
        )
    if slip.earlier:
        when = " in an earlier run in this process, and it is still changed"
    return (
        f"{who} changed {slip.place.rstrip(' ,')}{when}. Each process has its own copy of that, "
        "so results would depend on the placement and on earlier runs. Keep it in an agent or in "
        "the environment, or use functools.cache if it only saves work"
    )


class Guard:
    """Fails a run whose model makes a slip. Unless it is `on`, it does nothing.

    A local host shares its process with the user's program, so it is watched only inside a `with`
    block on the guard. A Ray actor is watched all the time.
    """

    def __init__(self, run: Guarded, model: type, is_local: bool, on: bool) -> None:
        self._run = run
        self._model = model
        self._is_local = is_local
        self.on = on
        self._depth = self._clean_steps = 0
        self._due = perf_counter() + _SHORTEST_PAUSE
        self._placing = self._finished = False
        self._acquittals = [0, 0]
        #: Whether an outside call has run in this process since this was last asked.
        self.excuse: Callable[[], bool] = bool

    def calling(self, method: Callable[[], Answer]) -> Answer:
        """Call one of the model's own methods, such as `build`, in this process."""
        if not self.on:
            return method()
        lookout = Lookout([self._model])
        lookout.begin()
        answer = method()
        for slip in lookout.look(thorough=True):
            self._weigh(slip, lookout, partial(_spied, method), None)
        return answer

    def take_in(self, code: Iterable[object], originals: Mapping[int, str]) -> None:
        """Learn the participants' classes and functions, and the ids of those that were built."""
        self._lookout = Lookout(code)
        for key, path in self._lookout.participants().items():
            if key in originals:
                raise holding(path, originals[key])

    def around(self, deployment: Deployment) -> Deployment:
        """The deployment that the run's population is to use."""
        self._deployment = deployment
        if self._is_local or not self.on:
            return deployment
        return cast(Deployment, _Calls(deployment, self._call))

    def __enter__(self) -> None:
        if self.on and self._is_local and not self._depth:
            self._lookout.begin()
        self._depth += 1

    def __exit__(self, error: object, *details: object) -> None:
        self._depth -= 1
        if self._is_local and not (self._depth or self._finished) and error is None:
            self.look(thorough=True)

    def finish(self) -> None:
        """Look for the last time: the participants have given their results."""
        self.look(thorough=True)
        self._finished = True

    def glance(self) -> None:
        """Look, if the last look was long enough ago for what it cost."""
        if self.on and (began := perf_counter()) >= self._due:
            self.look(thorough=False)
            pause = PAUSE_PER_COST * (perf_counter() - began)
            self._due = began + min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def before_calls(self) -> None:
        """Look at a local host before outside calls run beside it, and change what they like."""
        if self._is_local:
            self.look(thorough=False)

    def after_calls(self) -> None:
        """Take things as outside calls have left them."""
        if self.on and self._is_local and self.excuse():
            self._lookout.begin()

    def look(self, thorough: bool) -> None:
        """Fail if anything has changed on any host. See `Lookout.look`."""
        if not self.on:
            return
        if self._is_local:
            if self.excuse():
                self._lookout.begin()
                return
            if slips := self._lookout.look(thorough):
                self._report([slips])
        else:
            hosts = dict.fromkeys(self._deployment.hosts, (thorough,))
            self._report(self._deployment.call(_look, hosts))
        self._clean_steps = self._run.played

    def placing(self, place: Callable[[], object]) -> None:
        """Call something that sends participants to hosts.

        A class that arrives by value is made anew, attributes and all. So a Ray actor is looked at
        beforehand, and its watch begins again with each call, once the arguments have arrived.
        """
        if not self._is_local:
            self.look(thorough=False)
        self._placing = True
        try:
            place()
        finally:
            self._placing = False
        if self.on and isinstance(self._deployment, LocalDeployment):
            _let_glimpse(self._deployment.host, self._lookout)

    def compare_constants(self) -> None:
        """Once everyone is placed, fail if a host's globals are not those of this process."""
        if self.on and not self._is_local:
            theirs = self._deployment.call(_values, dict.fromkeys(self._deployment.hosts, ()))
            for problem in differences(self._lookout.survey, theirs):
                raise slip_failure(problem, self._run.played)

    def _call(self, function: Callable[..., Any], arguments: Mapping[int, tuple[Any, ...]]) -> Any:
        if not self._placing:
            return self._deployment.call(function, arguments)
        wrapped = {host: (function, given) for host, given in arguments.items()}
        answers = self._deployment.call(_call_watched, wrapped)
        self._report([slips for _, slips in answers])
        return [result for result, _ in answers]

    def _report(self, by_host: list[list[Slip]]) -> None:
        again = partial(self._run.play_again, first=self._clean_steps)
        # One for each place, since many hosts may have seen the same.
        for slip in {slip.place: slip for slips in by_host for slip in slips}.values():
            self._weigh(slip, self._lookout, again, max(self._run.played - 1, 0))

    def _weigh(
        self, slip: Slip, lookout: Lookout, again: Callable[[DrawSpy], object], step: int | None
    ) -> None:
        """Raise the failure. Where no line is known to draw, the code is first played `again`."""
        generator = slip.generator
        if generator is None or slip.sites:
            raise slip_failure(_told(slip, step), step)
        if self._acquittals[generator] == _MOST_ACQUITTALS:
            return
        spy = DrawSpy(lookout.is_own)
        with suppress(Exception):  # with other draws, it may fail in any way
            again(spy)
        for number, sites in enumerate(spy.sites):
            if sites:
                slip = Slip(GENERATOR_NAMES[number], list(sites), "", number)
        if not slip.doubtful:
            raise slip_failure(_told(slip, step), step)
        self._acquittals[generator] += 1
        if self._acquittals[generator] == _MOST_ACQUITTALS and step is not None:
            self._run.warn(
                "unchecked",
                f"something other than the model keeps using {slip.place}, so from now on a draw "
                "that the model makes through a library would not be noticed",
            )


def _spied(method: Callable[[], object], spy: DrawSpy) -> None:
    with spy.watching():
        method()


class _Calls:
    """A deployment with another `call`."""

    def __init__(self, deployment: Deployment, call: Callable[..., Any]) -> None:
        self._deployment, self.call = deployment, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._deployment, name)


#: In a Ray actor, the lookout of its one host.
_lookout: Lookout | None = None


def _look(host: Host, thorough: bool) -> list[Slip]:
    return _lookout.look(thorough) if _lookout else []


def _let_glimpse(host: Host, lookout: Lookout | None) -> None:
    host.onlooker = lookout.glimpse if lookout and lookout.survey.has_suspects else None


def _values(host: Host) -> Mapping[str, str]:
    return values_of(_lookout.survey) if _lookout else {}


def _call_watched(
    host: Host, function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[Any, list[Slip]]:
    held = (each for given in arguments if isinstance(given, Mapping) for each in given.values())
    newcomers = [each for each in held if isinstance(each, Agent)]
    _watch(newcomers)
    was_empty = not host.ports
    result = function(host, *arguments)
    slips = _look(host, thorough=not host.ports)  # an empty host may be stopped
    if was_empty and not newcomers and host.ports:  # they came from a checkpoint
        _watch([port.agent for port in host.ports.values()])
    _let_glimpse(host, _lookout)
    return result, slips


def _watch(newcomers: list[Any]) -> None:
    global _lookout
    earlier = _lookout
    if newcomers or earlier is None:
        met: dict[int, object] = {}
        for agent in newcomers[:: len(newcomers) // _SAMPLE + 1]:
            with suppress(Exception):  # it has arrived, so it need not be copied
                copied(agent, met)
        known = earlier.roots if earlier else ()
        _lookout = Lookout({*known, *map(type, newcomers), *code_among(met.values())})
    assert _lookout is not None
    _lookout.begin(earlier)
