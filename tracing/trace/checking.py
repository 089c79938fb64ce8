"""`check`: violations, silences, waits, and the account of all messages."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa

from ...protocol.ends import PARTICIPANT
from ..conversations import SavedConversation, protocols_of
from ..digest import digest_of_format
from ..folder import Run
from ..query import (
    IMPORTED,
    Database,
    Filter,
    Source,
    batches,
    connect,
    explaining,
    records,
    scalar,
    traced,
)
from ..schema import MESSAGES
from ..shapes import conversations_with, find_shapes
from ..threads import LOST, Row, Thread
from ..waiting import circles
from .selecting import FATES
from .wording import counted, names, one_line

#: All findings are counted, but only so many of one kind are kept.
KEPT = 1000
_PRINTED = 10
_ALL_STEPS = 1 << 62

#: The kinds of finding, with their headings. Those in `_FAILING` fail the check.
KINDS = {
    "failure": "The run failed",
    "violation": "Protocol violations",
    "account": "Faults in the record",
    "deadlock": "Agents waiting on each other",
    "unanswered": "Unanswered",
    "waiting": "Still waiting, with no deadline",
    "timed-out": "Missed deadlines",
    "lost": "Broken off by a lost message or a crash",
    "misunderstood": "Not understood",
    "partial": "Begun before the log, and so not checked",
    "unchecked": "Conversations with no known protocol, and so not checked",
}
_FAILING = ("violation", "account")


@dataclass
class Finding:
    """One thing that `check` noticed."""

    kind: str
    text: str
    #: The message to ask `why` about, if there is one.
    id: str | None = None
    step: int | None = None
    conversation: str | None = None


@dataclass
class CheckReport:
    """What `check` found. `str()` tells it."""

    status: str
    #: The numbers sent and duplicated, and the number that met each fate.
    account: dict[str, int]
    #: How many were dropped, by cause.
    losses: dict[str, int]
    conversations: int = 0
    #: How many findings there were of each kind.
    counts: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    #: How many conversations could not be checked, as an imported log's that name no protocol.
    unchecked: int = 0

    @property
    def ok(self) -> bool:
        """True unless a protocol was broken, or the messages do not match the run's record."""
        return not any(kind in self.counts for kind in _FAILING)

    def __bool__(self) -> bool:
        return self.ok

    def as_data(self) -> dict[str, Any]:
        """Plain data."""
        return {"ok": self.ok, **asdict(self)}

    def __str__(self) -> str:
        failed = self.status == "failed"
        lines = ["The run failed."] if failed and "failure" not in self.counts else []
        for kind, heading in KINDS.items():
            if kind in self.counts:
                lines.append(f"{heading}: {self.counts[kind]:,}")
                for found in [each for each in self.findings if each.kind == kind][:_PRINTED]:
                    where = f"step {found.step}  {found.id}  " if found.id else ""
                    lines.append(one_line(f"  {where}{found.text}"))
                more = self.counts[kind] - _PRINTED
                if more > 0 and kind != "unchecked":  # which has a line for each protocol
                    lines.append(f"  and {more:,} more")
        terms = [f"{number:,} {name}" for name, number in self.account.items()]
        lines.append(f"Messages: {' + '.join(terms[:2])} = {' + '.join(terms[2:])}")
        if self.losses:
            causes = ", ".join(f"{number:,} by {cause}" for cause, number in self.losses.items())
            lines.append(one_line(f"Dropped: {causes}"))
        broken = counted(self.counts.get("violation", 0), "violation")
        state = "" if self.status == "finished" else f"The run's status is {self.status}. "
        verdict = "passed" if self.ok else "FAILED"
        talks = counted(self.conversations, "conversation")
        if self.unchecked:
            talks += f", of which {self.unchecked:,} went unchecked"
        return "\n".join([*lines, f"{state}Check {verdict}: {broken} in {talks}"])

    def _note(self, kind: str, text: str, row: Row | None = None) -> None:
        self.counts[kind] = self.counts.get(kind, 0) + 1
        if self.counts[kind] <= KEPT:
            where = (row.id, row.step, row.conversation) if row else ()
            self.findings.append(Finding(kind, text, *where))


def check(run: Source) -> CheckReport:
    """Judge every conversation by its protocol's table, and account for every message.

    Args:
        run: A run, or its folder.

    Returns:
        A report, which is false if there is a violation. Silence and losses are only reported.
    """
    run = traced(run)
    with connect(run) as database, explaining():
        report = _account(database, run)
        waits: dict[tuple[str, str], Row] = {}
        tables, unchecked = protocols_of(run), Counter[str]()
        examples = find_shapes(database, run, "true", Filter(first=0, last=_ALL_STEPS), _ALL_STEPS)
        report.conversations = scalar(
            database, "SELECT coalesce(sum(copies), 0)::BIGINT FROM talks"
        )
        # A shape leaves out which mail a move was made in answer to, and that can make it illegal.
        # So a shape is trusted only where each move was checked as it was made.
        live = run.settings.get("check_protocols")
        trusted = {None, *(tables if live else ())}
        shapes = [
            shape
            for shape, thread in examples.items()
            if _is_notable(thread) or thread.messages[0].protocol not in trusted
        ]
        for conversation in conversations_with(database, run, shapes):
            if conversation.protocol and conversation.protocol not in tables:
                unchecked[conversation.protocol] += 1
            report.unchecked += set(conversation.outcomes) == {"partial"}
            for thread in filter(_is_notable, conversation.threads):
                _judge(report, conversation, thread, waits)
        nameless = "SELECT count(DISTINCT conversation) FROM messages WHERE protocol ISNULL"
        _note_unchecked(report, unchecked, run.placement == IMPORTED and scalar(database, nameless))
    _find_deadlocks(report, waits)
    _add_what_the_run_saw(report, run)
    report.findings.sort(key=lambda found: list(KINDS).index(found.kind))
    return report


def _note_unchecked(report: CheckReport, by_protocol: Counter[str], nameless: int) -> None:
    if nameless:
        advice = "to assume one, import the log with --protocol, as in --protocol fipa-contract-net"
        talks = counted(nameless, "conversation")
        report._note("unchecked", f"no protocol named: {talks}; {advice}")
    for protocol, number in by_protocol.items():
        report._note("unchecked", f"{protocol}: {counted(number, 'conversation')}")
    if total := nameless + by_protocol.total():
        report.counts["unchecked"] = total
        report.unchecked += total


def _is_notable(thread: Thread) -> bool:
    return thread.awaited is not None or thread.outcome in KINDS


def _judge(
    report: CheckReport,
    conversation: SavedConversation,
    thread: Thread,
    waits: dict[tuple[str, str], Row],
) -> None:
    rows, outcome = thread.messages, thread.outcome
    last = rows[-1]
    problems = dict(thread.violations)
    for row in rows if problems else ():
        if row.id in problems:
            where = f"{conversation.protocol} {conversation.id}"
            report._note("violation", f"{problems[row.id]} ({where})", row)
    if thread.awaited:
        ends = (conversation.initiator, thread.participant)
        waiter, awaited = ends if thread.awaited == PARTICIPANT else ends[::-1]
        waits.setdefault((waiter, awaited), last)
        if outcome != "unanswered":
            report._note("waiting", f"{waiter} waits for {awaited} after {_move(last)}", last)
    if outcome == "unanswered":
        report._note(outcome, f"no answer to {_move(last)}", last)
    elif outcome == "timed-out":
        late = next((row for row in rows if row.fate == "late"), None)
        silence = f"no answer by step {last.reply_by} to {_move(last)}"
        report._note(outcome, f"{_move(late)} came late" if late else silence, late or last)
    elif outcome == "lost":
        lost = next((row for row in reversed(rows) if row.fate in LOST), last)
        how = {"dropped": "was dropped", "down": "found its receiver down"}
        befell = how.get(lost.fate, "was followed by a crash")
        report._note(outcome, f"{_move(lost)} {befell}", lost)
    elif outcome == "misunderstood":
        report._note(outcome, _move(last), last)
    elif outcome == "partial":
        report._note(outcome, f"it opens with {_move(rows[0])}", rows[0])


def _move(row: Row) -> str:
    return f"{row.performative} from {row.sender} to {row.receiver}"


def _find_deadlocks(report: CheckReport, waits: dict[tuple[str, str], Row]) -> None:
    for first, told in circles({pair: row.conversation for pair, row in waits.items()}):
        report._note("deadlock", names(told), waits[first])


def _add_what_the_run_saw(report: CheckReport, run: Run) -> None:
    # A move that the live check refused was never sent, so it is in no table.
    if run.failure:
        reason = str(run.failure.get("reason"))
        report._note("violation" if run.failure.get("kind") == "violation" else "failure", reason)
    unseen = run.counts.get("violation", 0) - report.counts.get("violation", 0)
    if unseen > 0:
        text = f"the run counted {counted(unseen, 'more illegal move')}; they are in its log.jsonl"
        report._note("violation", text)
        report.counts["violation"] += unseen - 1


def _account(database: Database, run: Run) -> CheckReport:
    account = dict.fromkeys(["sent", "duplicated", *FATES], 0)
    losses: defaultdict[str, int] = defaultdict(int)
    groups = "SELECT fate, dropped_by, copy, count(*) AS n FROM messages GROUP BY ALL ORDER BY ALL"
    for group in records(database, groups):
        account["duplicated" if group["copy"] else "sent"] += group["n"]
        account[group["fate"]] = account.get(group["fate"], 0) + group["n"]
        if group["dropped_by"]:
            losses[group["dropped_by"]] += group["n"]
    report = CheckReport(run.status, account, dict(losses))
    if run.status != "finished":  # its record may be a little ahead of its files, or behind
        return report
    recorded = {**run.counts, "sent": run.messages}
    for name, number in account.items():
        if name != "delivered" and number != recorded.get(name, 0):
            text = (
                f"run.json counts {recorded.get(name, 0):,} {name}, and the trace holds {number:,}"
            )
            report._note("account", text)
    digest = digest_of_format(run.format)
    for batch in batches(database, f"SELECT {', '.join(MESSAGES.names)} FROM messages"):
        digest.add(pa.Table.from_batches([batch]))
    if digest.hex() != run.digest:
        report._note(
            "account", "the messages do not have the digest in run.json: they were changed"
        )
    return report
