"""The answers that one run has had, and those of other runs that it may reuse."""

from pathlib import Path
from threading import Lock

from ....tracing.calls import CALLS_LOG, CALLS_TABLE, Answer, AnswerLog, calls_table, read_answers
from .terms import Terms
from .wording import Question, with_answer


class Ledger:
    """Stores each answer as it comes, from any thread. Going back to a checkpoint leaves it be."""

    def __init__(self, terms: Terms, folder: Path | None) -> None:
        self._terms, self._folder = terms, folder
        self._lock = Lock()
        self._own = read_answers(folder) if folder else {}
        self._logged = read_answers(terms.log) if terms.log else {}
        self._others = [terms.answers, *map(read_answers, terms.sources)]
        self._logs: dict[Path, AnswerLog] = {}
        self._closed = False
        #: How many answers this run had paid for before it was resumed, or played again.
        self.paid = sum(not each.reused for each in (self._own | self._logged).values())
        self._seconds = sum(each.seconds for each in self._own.values() if not each.reused)
        self._reused = sum(each.reused for each in self._own.values())

    def find(self, question: Question) -> Answer | None:
        """The recorded answer to a call, which is then this run's too."""
        row = question.row
        key = row.agent, row.key
        if key in self._own:
            return self._own[key]
        if key in self._logged:
            return self._keep(self._logged[key])
        for book in self._others:
            # A failure that this agent has no callback for could only stop the run.
            if key in book and (book[key].error is None or question.call.may_fail or _late(row)):
                return self._keep(with_answer(row, book[key]))
        return None

    def add(self, answer: Answer) -> None:
        """Store a new answer."""
        self._keep(answer)
        self._terms.spent += 1  # for later runs on the same terms

    def totals(self) -> dict[str, float]:
        """What the run's record says of its calls."""
        made = len(self._own) - self._reused
        return {"made": made, "reused": self._reused, "seconds": round(self._seconds, 3)}

    def write_table(self) -> None:
        """Write all the answers so far as the table `calls`."""
        if self._folder is not None:
            from ....tracing.files import write_parquet

            with self._lock:
                answers = list(self._own.values())
            write_parquet(self._folder / CALLS_TABLE, calls_table(answers))

    def close(self, finished: bool) -> None:
        """Store nothing further. A `finished` run's table takes the place of its log."""
        with self._lock:
            self._closed = True
            for log in self._logs.values():
                log.close()
        if finished and self._folder is not None:
            (self._folder / CALLS_LOG).unlink(missing_ok=True)

    def _keep(self, answer: Answer) -> Answer:
        key = answer.agent, answer.key
        paths = [self._folder / CALLS_LOG] if self._folder else []
        if self._terms.log and key not in self._logged:
            paths.append(self._terms.log)
        with self._lock:
            for path in () if self._closed else paths:
                if path not in self._logs:
                    self._logs[path] = AnswerLog(path)
                self._logs[path].add(answer)
            self._own[key] = self._terms.answers[key] = answer
            self._reused += answer.reused
            self._seconds += 0 if answer.reused else answer.seconds
        return answer


def _late(row: Answer) -> bool:
    """Whether the answer is for a later step, by when nobody may be waiting for it."""
    return row.due > row.step
