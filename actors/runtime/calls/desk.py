"""The driver's side of outside calls: answering from the record, or having the call made."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ....errors import RunFailed
from ....tracing.calls import Answer
from ..agent.calling import OutsideCall, Wants
from ..failures import CallRefused, CallStopped
from ..secrecy import MASK, scrubbed
from .ledger import Ledger
from .terms import Terms
from .wording import Question, question_of, with_error, with_result

if TYPE_CHECKING:
    from .caller import Caller, Ended

_GLANCE_SECONDS = 0.1


class SavedCalls(NamedTuple):
    """What a checkpoint holds of the calls."""

    #: How often each agent has asked each thing.
    asked: Counter[tuple[str, str]]
    #: By id, the calls whose answers have not been handed in.
    open: dict[str, Question]


class Desk:
    """One run's calls. It outlasts the run's hosts, so their loss costs no call.

    Args:
        terms: The limits, and where to find answers.
        folder: The run's folder, if it has one.
        secrets: The secrets among the model's settings.
        is_stopping: Tells whether the user has asked the run to stop.
    """

    def __init__(
        self, terms: Terms, folder: Path | None, secrets: set[str], is_stopping: Callable[[], bool]
    ) -> None:
        self.terms, self._folder, self._is_stopping = terms, folder, is_stopping
        self._settings_secrets, self.secrets = secrets, set(secrets)
        self.ledger = Ledger(terms, folder)
        self.standing = SavedCalls(Counter(), {})
        self.caller: Caller | None = None
        #: By id: the calls that have been begun, until their answers are handed in.
        self._begun: dict[str, Future[None]] = {}
        #: By id: the final failures that have no callback, each with its traceback.
        self._fatal: dict[str, tuple[Answer, str]] = {}
        self._committed = terms.spent + self.ledger.paid
        self._started = 0

    def go_back(self, standing: SavedCalls | None, step: int) -> None:
        """Be as a checkpoint, or the start, found things. Calls that are out stay out."""
        self.standing = standing or SavedCalls(Counter(), {})
        self._begin(list(self.standing.open.values()), step, None)

    def serve(
        self, wants: list[Wants], step: int, before_calling: Callable[[], None]
    ) -> list[dict[str, Answer]]:
        """Begin the hosts' calls, wait for those that are due, and give each host's answers.

        Raises:
            CallStopped: If a call is refused, or fails and has no callback for that.
            KeyboardInterrupt: If the user has asked to stop, once the calls in flight have ended.
        """
        round, (asked, open) = max(each.round for each in wants), self.standing
        calls = sorted((call for each in wants for call in each.calls), key=_in_order)
        questions = [question_of(call, asked, self._settings_secrets) for call in calls]
        open.update((question.call.id, question) for question in questions)
        self._begin(questions, step, round, before_calling)
        due = [id for each in wants for id in each.due]
        self._await(due, set(due))
        for id in sorted(self._fatal.keys() & due):
            raise self._failure(open[id], *self._fatal[id], step, round)
        answers = [{id: self._answer(open[id], step, round) for id in each.due} for each in wants]
        for id in due:
            del open[id]
            self._begun.pop(id, None)
        return answers

    def wait(self) -> None:
        """Wait for every call that is out."""
        self._await(list(self._begun), set())

    def finish(self) -> None:
        """Wait for the calls whose answers nobody stayed for, so that none is made again."""
        self.wait()
        for answer, _ in self._fatal.values():
            self.ledger.add(answer)
        self._fatal.clear()

    def settle(self) -> None:
        """Begin no more calls, and wait for those in flight, which are being paid for."""
        if self.caller is not None:
            self.caller.halted = True
            while wait(self._begun.values(), _GLANCE_SECONDS).not_done:
                pass

    def close(self, finished: bool) -> None:
        """Give up whatever is still out."""
        if self.caller is not None:
            self.caller.halted = True
        for future in self._begun.values():
            future.cancel()
        self.ledger.close(finished)

    def has_been_busy(self) -> bool:
        """Whether a call's function may have run since this was last asked."""
        if self.caller is None:
            return False
        running, started = bool(self.caller.running), self.caller.started
        before, self._started = self._started, -1 if running else started
        return running or started != before

    def _begin(
        self,
        questions: list[Question],
        step: int,
        round: int | None,
        before_calling: Callable[[], None] | None = None,
    ) -> None:
        new = [q for q in questions if q.call.id not in self._begun and not self.ledger.find(q)]
        if new and before_calling is not None:
            before_calling()
        for question in new:
            secrets = question.secrets()
            if refusal := self._refusal(question, secrets):
                self.wait()
                raise CallRefused(refusal, question.call.agent, step, round, kind="outside")
            if self.caller is None:
                from .caller import Caller  # asyncio and tenacity are slow to import

                self.caller = Caller(self.terms.limit, self.terms.rate)
            self._committed += 1
            self.secrets |= secrets
            take = partial(self._take, question, frozenset(self.secrets - {MASK}))
            self._begun[question.call.id] = self.caller.begin(question.call, take)

    def _refusal(self, question: Question, secrets: set[str]) -> str | None:
        budget, resume = self.terms.max_calls, f"comity resume {self._folder}"
        lasting = self._folder and not self.terms.log
        if self.terms.offline:
            return f"the run is offline, and there is no recorded answer to {question}"
        if budget is not None and self._committed >= budget:
            how = f" To go on: {resume} --max-calls {2 * budget or 100}" if lasting else ""
            return f"the budget of {budget:,} calls is spent, and next is {question}.{how}"
        if MASK in secrets:
            return (
                f"{question}, needs a secret setting, and a run's folder holds none. Give it "
                f"again: {resume} --set NAME=VALUE"
            )
        return None

    def _take(self, question: Question, secrets: frozenset[str], ended: "Ended") -> None:
        """Store how a call ended. This runs in the caller's thread."""
        row = replace(question.row, attempts=ended.attempts, seconds=ended.seconds)
        if ended.error is None:
            try:
                self.ledger.add(with_result(row, ended.result, secrets))
                return
            except TypeError as error:
                ended = ended._replace(error=error)
        assert ended.error is not None
        answer = with_error(row, ended.error, secrets)
        if question.call.may_fail:
            self.ledger.add(answer)
        else:  # it is left out of the record, so that a resume tries again
            self._fatal[row.id] = answer, scrubbed(ended.traceback(), secrets)

    def _await(self, ids: list[str], needed: set[str]) -> None:
        """Wait for some calls. If one that is `needed` fails, those not yet begun are left."""
        waiting = {self._begun[id] for id in ids if id in self._begun}
        while waiting:
            done, waiting = wait(waiting, _GLANCE_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()  # the disk may be full
            if waiting and self._is_stopping():
                self.settle()
                where = f"; the run is in {self._folder}" if self._folder else ""
                raise KeyboardInterrupt(f"stopped once the calls in flight had ended{where}")
            if not needed.isdisjoint(list(self._fatal)):
                self.settle()
                return

    def _answer(self, question: Question, step: int, round: int) -> Answer:
        answer = self.ledger.find(question)
        assert answer is not None
        if answer.error is not None and not question.call.may_fail:
            raise self._failure(question, answer, None, step, round)
        return answer

    def _failure(
        self, question: Question, answer: Answer, traceback: str | None, step: int, round: int
    ) -> RunFailed:
        tries = f" after {answer.attempts} attempts" if answer.attempts > 1 else ""
        reason = f"{question}, failed{tries}, and has no failed= callback: {answer.error}"
        return CallStopped(reason, answer.agent, step, round, None, traceback, "outside")


def _in_order(call: OutsideCall) -> tuple[int, str, int, str]:
    return call.round, call.agent, len(call.id), call.id
