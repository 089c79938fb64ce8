"""Running a plan a step at a time."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from numbers import Integral
from os import PathLike
from pathlib import Path
from threading import RLock, Timer
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

from ....errors import BadInput, RunFailed
from ....protocol.message import ENVIRONMENT
from ....tracing.folder import PAUSED, Run
from ..agent.agenda import NEVER
from ..agent.gathering import has_callback
from ..branches import branched
from ..host import outside
from ..numerics import one_numeric_thread
from ..placement.local import LocalDeployment
from ..slips.state import fingerprint
from .completion import storing_failure
from .driver import Driver
from .interrupts import deferred_interrupts
from .outside_record import as_record, from_record
from .plan import Plan

if TYPE_CHECKING:
    import pyarrow as pa

#: A pause writes the folder at once, but for only so many in quick succession. After those it does
#: so once this many seconds have passed, or as soon as this program reads the folder.
_WRITES_IN_A_ROW, _WRITE_SECONDS = 20, 0.5


class Simulation:
    """A `local` run that goes only when told to. `comity.start` makes one.

    Between calls it is paused between two steps. Its tables can then be read, and its live agents
    looked at. A message that you send in an agent's name sets out as the next step opens. Any other
    change to an agent or to the world marks the run as edited, since it could not be played again.
    """

    @one_numeric_thread()
    def __init__(self, plan: Plan) -> None:
        self._driver = driver = Driver(plan)
        self._lock = RLock()
        self._unwritten = False
        self._writes, self._written = float(_WRITES_IN_A_ROW), perf_counter()
        self._timer: Timer | None = None
        #: For what the user has been handed, "agents" or "environment": its state at the pause.
        self._handed: dict[str, object] = {}
        with storing_failure(driver):
            driver.start()
        assert isinstance(driver.deployment, LocalDeployment)
        self._host = driver.deployment.host
        if plan.folder is not None:
            PAUSED[plan.folder.resolve()] = self

    @property
    def now(self) -> int:
        """The next step to be played, which is also the number played so far."""
        return self._driver.run.steps

    @property
    def done(self) -> bool:
        """Whether the run has nothing more to play."""
        return self._driver.done and not (self._driver.quiet and self._host.outbox)

    @property
    def agents(self) -> dict[str, Any]:
        """The live agents that are present and not crashed, by name."""
        self._hand_over("agents")
        return {name: port.agent for name, port in self._host.ports.items() if name != ENVIRONMENT}

    @property
    def environment(self) -> Any:
        """The live world, as of the last step that it took part in."""
        self._hand_over("environment")
        return self._host.environment.world

    @property
    def record(self) -> Run:
        """The run's record as it now stands, which `comity.trace` and `comity.view` take."""
        self.write()
        return self._driver.run

    def table(self, name: str) -> "pa.Table":
        """One of the run's tables, as far as it has been played.

        Args:
            name: The table, as for `Run.table`.
        """
        return self.record.table(name)

    def step(self, steps: int = 1) -> None:
        """Play some steps, or fewer if the run ends.

        Args:
            steps: How many.

        Raises:
            RunFailed: If the model fails. The run is then stored and closed.
        """
        if not isinstance(steps, Integral) or steps < 0:
            raise BadInput(f"steps must be a whole number from 0, got {steps!r}")
        self._play(self.now + int(steps), None)

    def run(self, until: Callable[[Self], bool] | None = None) -> None:
        """Play to the end. Ctrl-C pauses.

        Args:
            until: Pause before the first step at which this function of the simulation is true.
                It should only look.

        Raises:
            RunFailed: If the model fails. The run is then stored and closed.
        """
        self._play(NEVER, until)

    def branch(
        self,
        *,
        seed: int | None = None,
        network: Mapping[str, Any] | None = None,
        out: str | PathLike[str] | None = None,
    ) -> "Simulation":
        """Make another simulation with the same past, paused at the same step.

        The past is played again, which takes as long as it did the first time.

        Args:
            seed: The seed of all draws from now on. Without one, the draws stay the same.
            network: Network settings that change from now on, such as `{"loss": 0.2}`.
            out: The branch's folder. The default is a new one beside this simulation's.

        Raises:
            BadInput: If this simulation was edited, and so cannot be played again.
            RunFailed: If the model does not repeat itself.
        """
        with self._lock:
            self._take_in_changes()
            self._pause()
            plan, run = self._driver.plan, self.record
            if run.edited:
                raise BadInput(
                    f"this run was edited before step {run.edited[0]}, and cannot branch"
                )
            if desk := self._driver.calls.desk:  # the twin shares the answers, and so pays for none
                desk.wait()
            twin = Simulation(
                replace(
                    plan,
                    model=branched(plan.model, self.now, seed, network),
                    folder=Path(out) if out else plan.folder and _beside(plan.folder),
                    outside=list(map(from_record, run.outside)),
                )
            )
            twin.step(self.now)
            if (twin.record.digest, twin.record.messages) != (run.digest, run.messages):
                twin.close()
                problem = "the model does not repeat itself: its branch has another past"
                raise RunFailed(problem, step=self.now, kind="slip")
        return twin

    @one_numeric_thread()
    def close(self) -> Run:
        """Complete the run folder. A run that is not done is stored as interrupted.

        Returns:
            The run's record.
        """
        with self._lock:
            if self._driver.run.status == "running":
                with suppress(BadInput):  # a message that can no longer set out was never sent
                    self._take_in_changes()
                self._unwritten = False
                with storing_failure(self._driver):
                    self._driver.end()
        return self._driver.run

    def write(self) -> None:
        """Bring the run folder up to date now. This happens by itself soon after each pause."""
        with self._lock:
            self._timer = None
            if self._unwritten and self._driver.run.status == "running":
                self._unwritten = False
                # What the user has sent is not yet part of the run.
                mail, self._host.outbox = self._host.outbox, []
                try:
                    self._driver.calls.store()
                    self._driver.write()
                finally:
                    self._host.outbox[:0] = mail

    @one_numeric_thread()
    def _play(self, last: int, until: Callable[[Self], bool] | None) -> None:
        driver = self._driver
        if driver.run.status != "running":
            raise RuntimeError(f"this run is closed; it is stored as {driver.run.status}")
        with self._lock, deferred_interrupts() as interrupted:
            self._take_in_changes()
            # Comparing the state before every step would cost more than the steps.
            self._handed, handed = dict.fromkeys(["agents", "environment"]), self._handed
            try:
                while not (driver.done or self.now >= last or (until and until(self))):
                    self._unwritten = True
                    with storing_failure(driver):
                        driver.advance(self.now + 1 if until else last)
                    if interrupted.is_set():
                        raise KeyboardInterrupt(f"paused before step {self.now}")
            finally:
                self._handed = handed
                if driver.run.status == "running":
                    self._pause()

    def _pause(self) -> None:
        if not self._driver.done or self._driver.quiet:
            self._host.begin_step(self.now)
        self._handed = {part: self._state_of(part) for part in self._handed}
        now = perf_counter()
        earned = (now - self._written) / _WRITE_SECONDS
        self._writes, self._written = min(self._writes + earned, _WRITES_IN_A_ROW), now
        if self._writes >= 1:
            self._writes -= 1
            self.write()
        elif self._timer is None and self._driver.run.folder is not None:
            self._timer = Timer(_WRITE_SECONDS, self.write)
            self._timer.start()

    def _hand_over(self, part: str) -> None:
        if part not in self._handed:
            self._handed[part] = self._state_of(part)

    def _state_of(self, part: str) -> object:
        host = self._host
        if self._driver.run.edited:  # once is enough
            return None
        ports = [port for port in host.ports.values() if (part == "agents") == bool(port.rank)]
        # A deadline's timer belongs to its message, and is no edit.
        deadlines = sum(message.reply_by is not None for message in host.outbox)
        timers = sum(port.timers for port in ports) - deadlines * (part == "agents")
        held = [port.agent if port.rank else port.agent.world for port in ports]
        return fingerprint(held), timers, len(host.requests), host.has_bulletin

    def _take_in_changes(self) -> None:
        """Make what the user did during the pause part of the run."""
        driver, host = self._driver, self._host
        edited = any(state != self._state_of(part) for part, state in self._handed.items())
        edited |= any(has_callback(host.ports[m.sender], m.conversation) for m in host.outbox)
        if edited and not driver.run.edited:
            driver.run.edited = [self.now]
        if not (edited or host.outbox or driver.run.edited):
            return
        members = driver.population.members
        over = driver.done and not driver.quiet
        stuck = [m for m in host.outbox if over or members.is_going(m.sender, self.now)]
        host.outbox = [message for message in host.outbox if message not in stuck]
        host.sent -= sum(len(message.receivers) for message in stuck)
        sent = outside.adopt(host)
        driver.run.outside = [*driver.run.outside, *map(as_record, sent)]
        driver.population.ask_when_due()
        if driver.quiet and driver.population.next_work() is not None:
            driver.done = driver.quiet = False
        if stuck:
            why = "the run is over" if over else f"{stuck[0].sender} is gone by step {self.now}"
            raise BadInput(f"{stuck[0].id} was sent from outside, and cannot set out: {why}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _beside(folder: Path) -> Path:
    names = (folder.with_name(f"{folder.name}-branch-{number}") for number in count(1))
    return next(name for name in names if not name.exists())
