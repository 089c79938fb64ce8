"""The driver's part in outside calls. A run that makes none never opens its desk."""

from threading import Event

from ....tracing.calls import CALLS_LOG
from ....tracing.folder import Run
from ..agent import calling
from ..calls.desk import Desk, SavedCalls
from .guard import Guard
from .plan import Plan
from .population import Population


class Calls:
    """Answers the hosts when they stop the clock for calls, and keeps the record's totals."""

    def __init__(self, plan: Plan, run: Run, guard: Guard) -> None:
        self._plan, self._run, self._guard = plan, run, guard
        self.desk: Desk | None = None
        #: Is set when the user asks the run to stop.
        self.stopping = Event()

    @property
    def secrets(self) -> set[str]:
        """The secrets among the settings, and those that calls have been given."""
        return self.desk.secrets if self.desk else self._plan.secrets

    @property
    def standing(self) -> SavedCalls | None:
        """What a checkpoint is to hold."""
        return self.desk.standing if self.desk else None

    def go_back(self, standing: SavedCalls | None, step: int) -> None:
        """Be as a checkpoint, or the start, found things."""
        folder = self._plan.folder
        if standing or self.desk or (folder and (folder / CALLS_LOG).exists()):
            self._open().go_back(standing, step)

    def serve(self, population: Population, step: int) -> None:
        """In the middle of a step, hand in the answers that the hosts have stopped for."""
        deployment, wants = population.deployment, population.on_all(calling.list_wants, step)
        answers = self._open().serve(wants, step, self._guard.before_calls)
        self._guard.after_calls()
        by_host = {host: (each,) for host, each in zip(deployment.hosts, answers, strict=True)}
        deployment.call(calling.hand_in, by_host)
        population.ask_when_due()
        self.count()

    def conclude(self, done: bool) -> None:
        """Wait for the calls that are still out, or if the run is not `done` those in flight."""
        if self.desk:
            self.desk.finish() if done else self.desk.settle()

    def count(self) -> None:
        """Bring the record's totals up to date."""
        if self.desk:
            self._run.calls = self.desk.ledger.totals()

    def store(self) -> None:
        """Write the table, as the run stops or pauses."""
        if self.desk:
            self.count()
            self.desk.ledger.write_table()

    def close(self) -> None:
        """Give up whatever is still out."""
        if self.desk:
            self.desk.close(finished=self._run.status == "finished")

    def _open(self) -> Desk:
        if self.desk is None:
            plan = self._plan
            self.desk = Desk(
                plan.calling, plan.folder, plan.secrets, lambda: self.stopping.is_set()
            )
            self._guard.excuse = self.desk.has_been_busy
        return self.desk
