"""Running a plan a step at a time."""

from collections.abc import Callable
from typing import Any, Self

from ....protocol.message import ENVIRONMENT
from ....tracing.folder import Run
from ..agent.agenda import NEVER
from ..numerics import one_numeric_thread
from ..placement.local import LocalDeployment
from .completion import storing_failure
from .driver import Driver
from .interrupts import deferred_interrupts
from .plan import Plan


class Simulation:
    """A `local` run that goes only when told to. `comity.start` makes one.

    Between calls it is paused between two steps, and its live agents can be looked at.
    """

    @one_numeric_thread()
    def __init__(self, plan: Plan) -> None:
        self._driver = Driver(plan)
        with storing_failure(self._driver):
            self._driver.start()
        assert isinstance(self._driver.deployment, LocalDeployment)
        self._host = self._driver.deployment.host
        self._ports = self._host.ports

    @property
    def now(self) -> int:
        """The next step to be played, which is also the number played so far."""
        return self._driver.run.steps

    @property
    def done(self) -> bool:
        """Whether the run has nothing more to play."""
        return self._driver.done

    @property
    def agents(self) -> dict[str, Any]:
        """The agents that are present, by name."""
        return {name: port.agent for name, port in self._ports.items() if name != ENVIRONMENT}

    @property
    def environment(self) -> Any:
        """The world, as of the last step that it took part in."""
        return self._host.environment.world

    def step(self, steps: int = 1) -> None:
        """Play so many steps, or fewer if the run ends."""
        self._play(self.now + steps, None)

    def run(self, until: Callable[[Self], bool] | None = None) -> None:
        """Play to the end, or pause before the first step at which `until(simulation)` holds.

        Ctrl-C pauses too.
        """
        self._play(NEVER, until)

    @one_numeric_thread()
    def close(self) -> Run:
        """Complete the run folder. A run that is not done is stored as interrupted."""
        if self._driver.run.status == "running":
            with storing_failure(self._driver):
                self._driver.end()
        return self._driver.run

    @one_numeric_thread()
    def _play(self, last: int, until: Callable[[Self], bool] | None) -> None:
        driver = self._driver
        if driver.run.status != "running":
            raise RuntimeError(f"this run is closed; it is stored as {driver.run.status}")
        with deferred_interrupts() as interrupted:
            while not (driver.done or self.now >= last or (until and until(self))):
                with storing_failure(driver):
                    driver.advance(self.now + 1 if until else last)
                if interrupted.is_set():
                    raise KeyboardInterrupt(f"paused before step {self.now}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
