"""A host with one participant on it, whose mail comes from a recording.

The runtime's own delivery, views and timers do the work. Only the clock is replaced: the trace
says in which round each message arrived and each timer fired. The environment's timers are not
in the trace, but need not be, since they come first and last in a step.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any

from ...actors.runtime.agent.agenda import (
    CLOSING,
    NEVER,
    OPENING,
    PHASES,
    SHARING,
    Timer,
)
from ...actors.runtime.agent.agent import Agent
from ...actors.runtime.agent.calling import hand_in, list_wants, pause_for
from ...actors.runtime.agent.commons import Bulletin
from ...actors.runtime.agent.copying import copied
from ...actors.runtime.calls.wording import question_of
from ...actors.runtime.host import control, outside, reseeding
from ...actors.runtime.host.host import Host
from ...actors.runtime.host.transport import concerns
from ...actors.runtime.model import Model
from ...protocol.content import to_json
from ...protocol.message import ENVIRONMENT, Message
from ...tracing.trace.wording import names, one_line, said
from .debugger import Breakpoint
from .recording import RECORDS, SENT, Record, Recording, Row, Step

_CONTENT_WIDTH = 1000
_NO_NEWS = (NEVER, Bulletin({}, {}, {}))


class Parted(Exception):
    """The participant did something other than what was recorded."""


class Replayer(Host):
    """Plays one participant's steps, and checks each message that it sends."""

    def __init__(
        self, recording: Recording, name: str, agent: Agent, stop: Breakpoint | None
    ) -> None:
        # Host 0 is the one that tells the environment who has come and gone.
        super().__init__(recording.rules._replace(network=()), 0 if name == ENVIRONMENT else 1)
        self.shuffled = False  # mail is fed one message at a time, so it is shuffled beforehand
        self.recording, self.name, self.agent, self.stop = recording, name, agent, stop
        self.received = self.matched = self.unrecorded = 0
        self._firing: list[Timer] = []
        self._asked: Counter[tuple[str, str]] = Counter()
        self.spawned: dict[str, Agent] = {}
        #: The recorded rows of each table that it has yet to make.
        self._records: dict[str, deque[Record]] = {table: deque() for table in RECORDS}
        self._bulletins_ahead = recording.bulletins()
        self._news = next(self._bulletins_ahead, _NO_NEWS)
        #: The moves that it made in its last step.
        self._moved: dict[str, Any] = {}
        self._expected: dict[str, list[Row]] = {}
        failure = recording.run.failure or {}
        self._failed_in = None if failure.get("round") is None else failure.get("step")
        self._failed_here = failure.get("agent") == name and bool(failure.get("traceback"))

    def play(self, until: int = NEVER) -> None:
        """Play the steps before `until`. Raises `Parted`, or `RunFailed` if a handler does."""
        recording, name = self.recording, self.name
        exits = [step for step, (_, left) in recording.changes.items() if name in left]
        end = min(until, recording.end, *exits)
        outages, sent = recording.outages[name], recording.plan.outside
        steps = [*(each.step for each in sent), *dict(self.rules.reseeds)]
        changes = deque(sorted({*recording.changes, *outages, *steps}))
        recorded = recording.steps_of(name, end)
        busy, part = next(recorded, (NEVER, Step()))
        step = -1
        while True:
            due = min(busy, changes[0] if changes else NEVER, self.agenda.next_moment() // PHASES)
            skipping = recording.model.skip_idle_steps or name != ENVIRONMENT
            step = max(due, step + 1) if skipping else step + 1
            if step >= end:
                break
            changing = bool(changes) and changes[0] == step
            self._catch_up(step)
            if changing or not skipping:
                self._admit(changes.popleft() if changing else step)
            self._play_step(step, part if busy == step else Step())
            if busy == step:
                busy, part = next(recorded, (NEVER, Step()))
        self._catch_up(end)
        ended = recording.run.status == "finished" or (
            self._failed_here and self._failed_in is None
        )
        if ended and until == NEVER:
            (final,) = control.conclude(self, max(end - 1, 0), True)
            self._compare_records(Step(), False)
            self._refuse_unmade()
            self._compare_results(final.results)

    def _catch_up(self, step: int) -> None:
        """Have the places and services be as `step` found them. The agent's moves must be there."""
        recorded: set[tuple[str, Any]] = set()
        while self._news[0] <= step:
            seen_in, changes, arrivals = self._news[0], list[Bulletin](), list[Bulletin]()
            while self._news[0] == seen_in:
                bulletin = self._news[1]
                recorded.update(bulletin.moves.items())
                is_placed = bulletin.moves.keys() <= self.commons.places.keys()
                (changes if is_placed else arrivals).append(bulletin)
                self._news = next(self._bulletins_ahead, _NO_NEWS)
            # Together, as in the run, since a watched property is looked at after each batch.
            self.apply_bulletins(changes)
            self.apply_bulletins(arrivals)
        moved, self._moved = self._moved, {}
        for name, place in moved.items() if step <= self.recording.run.steps else ():
            if (name, place) not in recorded:
                raise Parted(self._told(f"moved {name} to {place}, which in the run it did not"))

    def _admit(self, step: int) -> None:
        recording, name = self.recording, self.name
        joined, left = recording.changes.get(step, ([], []))
        gone = [control.FinalState(each, recording.ranks[each], 0, {}, [], [], []) for each in left]
        if step in dict(self.rules.reseeds):
            reseeding.reseed(self, step)
        outside.repeat(self, [each for each in recording.plan.outside if each.step == step])
        if name in recording.outages and step == recording.joins[name]:
            self._as_built = copied(self.agent)
        places = self.commons.places
        joined = [entry._replace(place=places.get(entry.name)) for entry in joined]
        control.admit(self, step, joined, gone, {name: self.agent})
        self.departed.clear()  # what is said for those who left is already in the mail
        for kind in recording.outages[name].get(step, ()):
            if kind == "restart":
                self.agent = copied(self._as_built)
                control.crash_and_restart(self, step, [], {name: self.agent})
            else:
                control.crash_and_restart(self, step, [name], {})

    def _play_step(self, step: int, part: Step) -> None:
        self.begin_step(step)
        self._expected = part.sent
        if self.name == ENVIRONMENT:
            self._fire_own(OPENING)
        for round in sorted({*part.mail, *part.timers}):
            self.round = round
            mail = part.mail[round]
            if self.rules.shuffled:
                self.shuffle(mail)
            for message in mail:
                self.received += 1
                self._handle(message.id, self.deliver, [message])
            for id in part.timers[round]:
                self._fire_recorded(id)
        cut_short = step == self._failed_in
        if self.name == ENVIRONMENT and (not cut_short or self._failed_here):
            self._fire_own(CLOSING)
        for first, *_ in self._expected.values():
            raise Parted(self._told(f"did not send {first['id']}", first, None))
        if not cut_short and (overdue := self._due()):
            raise Parted(self._told(f"has a timer {overdue} due, which did not fire in the run"))
        if self.agenda.next_moment() == step * PHASES + SHARING:
            self.agenda.take(step * PHASES + SHARING)
            moves, forced, _ = self.take_bulletin()
            places = self.commons.places
            self._moved = {
                name: to for name, to in moves.items() if to != places.get(name)
            } | forced
        for _, kind, newcomer, agent, _ in self.take_requests():
            if kind == "join":
                self.spawned[newcomer] = agent
        self._compare_records(part, cut_short)

    def _fire_own(self, phase: int) -> None:
        last = self.step * PHASES + phase
        while self._due() and (self._firing or self.agenda.next_moment() <= last):
            self._fire_next()

    def _fire_recorded(self, id: str) -> None:
        if self._due() != id:
            raise Parted(self._told(f"has no timer {id} due, which fired in the run"))
        self._fire_next()

    def _due(self) -> str | None:
        """The id of the next timer, if it is due in this step."""
        self._firing = [timer for timer in self._firing if timer.callback is not None]
        self._see_to_calls()
        if self._firing:
            return f"{self.name}@{self._firing[0].number}"
        if self.agenda.next_moment() >= self.step * PHASES + SHARING:
            return None
        return f"{self.name}@{self.agenda.first().number}"

    def _see_to_calls(self) -> None:
        """Where a call's own timers are next, fire them, and give the recorded answers."""
        agenda, end = self.agenda, self.step * PHASES + SHARING
        while True:
            if self._firing:
                if self._firing[0].callback is not pause_for:
                    return
                self.fire([self._firing.pop(0)])
            elif (moment := agenda.next_moment()) == self.interruption:
                self._answer_calls()
            elif moment < end and agenda.first().callback is pause_for:
                self._firing = [each for each in agenda.take(moment) if each.callback is not None]
            else:
                return

    def _answer_calls(self) -> None:
        recording, wants = self.recording, list_wants(self, self.step)
        for call in wants.calls:
            question = question_of(call, self._asked, recording.plan.secrets)
            answer = recording.answers.get(call.id)
            if answer is None and recording.run.status != "finished":
                continue
            if answer is None or answer.key != question.row.key:
                was = f"{answer.function}({answer.arguments[1:-1]:.200})" if answer else "no call"
                problem = f"asked for {question}, where the run has {was}"
                raise Parted(self._told(problem))
        hand_in(self, recording.answers)

    def _fire_next(self) -> None:
        """Fire one timer alone, so that a difference or a breakpoint is met where it arises."""
        id = self._due()
        if not self._firing:  # as a host does, take all of one moment before any of them fires
            timers = self.agenda.take(self.agenda.next_moment())
            self._firing = [timer for timer in timers if timer.callback is not None]
        self.firings = 0
        self._handle(str(id), self.fire, [self._firing.pop(0)])

    def _handle(self, id: str, handle: Callable[[Any], None], what: object) -> None:
        if self.stop is not None and self.stop.id == id:
            self.stop.debug(handle, what)
        else:
            handle(what)
        sent, self.outbox = self.outbox, []
        for message in sent:
            self._compare(message)

    def _compare(self, message: Message[Any]) -> None:
        ours, recorded = _as_row(message), self._expected.pop(message.id, [])
        # A run that stops short records neither the rest of its last step, nor its delayed mail.
        stopped = self.recording.run.status != "finished"
        held = stopped and any(rule.delay or rule.jitter for rule in self.recording.rules.network)
        if not recorded:
            if not (held or self.step == self._failed_in):
                problem = f"sent {message.id}, which in the run it did not send then"
                raise Parted(self._told(problem, None, ours))
            self.unrecorded += 1
            return
        theirs = {**recorded[0], "receivers": [to for row in recorded for to in row["receivers"]]}
        if self.recording.rules.network:  # delays change the order of the rows
            wanted, listed = set(message.receivers), set(theirs["receivers"])
            if listed == wanted or (held and listed < wanted):
                theirs["receivers"] = ours["receivers"]
            if all(row["content"] in self._contents(message, ours) for row in recorded):
                theirs["content"] = ours["content"]
        if unequal := [name for name in ours if ours[name] != theirs[name]]:
            problem = f"sent {message.id} differently ({', '.join(unequal)})"
            raise Parted(self._told(problem, theirs, ours))
        self.matched += 1

    def _compare_records(self, part: Step, cut_short: bool) -> None:
        rows = self.journal.collect().rows
        if self.commons.area:
            rows["states"] = [row for row in rows["states"] if row[4] != "position"]
        for table, waiting in self._records.items():
            waiting += part.records[table]
            for row in rows[table]:
                made = (row[1], *row[4:])
                if not waiting and (cut_short or self.step >= self.recording.run.steps):
                    continue
                recorded = waiting.popleft() if waiting else None
                if repr(recorded) != repr(made):  # as text, in which NaN equals itself
                    raise Parted(self._record_told(table, recorded, made))
            if cut_short:
                waiting.clear()

    def _refuse_unmade(self) -> None:
        for table, waiting in self._records.items():
            if waiting:
                raise Parted(self._record_told(table, waiting[0], None))

    def _record_told(self, table: str, recorded: Record | None, replayed: Record | None) -> str:
        step = (recorded or replayed or (self.step,))[0]
        lines = [f"In step {step} its {table} differ."]
        for source, row in (("recorded", recorded), ("replayed", replayed)):
            value = row and f"{row[1]} = {row[-1 if table == 'decisions' else 2]}"
            lines.append(f"  {source}: {value or 'no more'}")
        return "\n".join(map(one_line, lines))

    def _compare_results(self, results: dict[str, Any]) -> None:
        # A model's own `metrics` may have made anything of them.
        if type(self.recording.model).metrics is not Model.metrics:
            return
        for metric, value in results.items():
            stored = self.recording.run.metrics.get(metric)
            own = stored.get(self.name, stored) if isinstance(stored, dict) else stored
            if repr(value) not in (repr(stored), repr(own)):
                lines = [
                    f"It ends with another result for {metric}.",
                    f"  recorded: {own!r:.200}",
                    f"  replayed: {value!r:.200}",
                ]
                raise Parted("\n".join(map(one_line, lines)))

    def _contents(self, message: Message[Any], row: Row) -> Iterator[str | None]:
        """What the trace may hold for a message: its content, or what a fork put in its place."""
        yield row["content"]
        for rule in self.recording.rules.network:
            if rule.replace is not None and message.content and concerns(rule, message):
                yield to_json(type(message.content).model_validate_json(rule.replace)).decode()

    def _told(self, problem: str, recorded: Row | None = None, replayed: Row | None = None) -> str:
        lines = [f"In step {self.step} it {problem}."]
        for source, row in (("recorded", recorded), ("replayed", replayed)):
            if row is not None:
                content = said(row, _CONTENT_WIDTH)
                words = f"{row['performative']} to {names(row['receivers'])} {content}"
                lines.append(f"  {source}: {words.rstrip()}, in the handler of {row['cause']}")
        return "\n".join(map(one_line, lines))


def _as_row(message: Message[Any]) -> Row:
    content = message.content
    made = {
        "protocol": message.protocol and message.protocol.name,
        "content_type": None if content is None else type(content).__name__,
        "content": None if content is None else to_json(content).decode(),
        "receivers": list(message.receivers),
    }
    return {name: getattr(message, name) for name in SENT if name not in made} | made
