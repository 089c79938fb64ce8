"""The direct link, over which hosts send their mail straight to each other.

A Ray call costs as much as hundreds of messages. So the clock asks the host on which a step opens
to coordinate it. In each round the coordinator sends a notice to each host that has work, and gets
its report. Mail to or from the coordinator rides on these. Any other parcel goes from its sender
to its receiver, and only the sender's number takes its place in the report and the next notice.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any, NoReturn

from ....errors import RunFailed
from ..clock import Time, Turns, play_steps
from ..failures import lost
from ..host.host import Host, Report
from .lines import HUNG_UP, Address, Line, Switchboard

#: Past this many hosts the clock coordinates, so that not every host needs a line to every other.
_MOST_COORDINATORS = 32
_TURN, _COORDINATE, _ANSWER, _PARCEL = range(4)


class DirectLink:
    """Connections to a run's hosts, from the clock or from a host that may coordinate."""

    def __init__(self, secret: bytes, ranged: bool) -> None:
        self.secret = secret
        self.ranged = ranged
        self.switchboard = Switchboard(self._take)
        #: The host that lives in this actor, and its number. The clock has none.
        self.home: Host | None = None
        self.index = -1
        self.hosts: Mapping[int, tuple[str, Address]] = {}
        self._lines: dict[int, Line] = {}
        self._orders: deque[tuple[Line, tuple[Any, ...]]] = deque()
        self._answers: dict[Line, Any] = {}
        self._parcels: defaultdict[int, deque[bytes]] = defaultdict(deque)

    def meet(self, hosts: Mapping[int, tuple[str, Address]]) -> None:
        """Learn the name and address of each living host."""
        self.hosts = hosts
        for gone in self._lines.keys() - hosts.keys():
            self.switchboard.hang_up(self._lines.pop(gone))

    def play(self, due: list[int], time: Time, last: int, seconds: float) -> Time:
        """As the clock: have the first host with work coordinate."""
        if len(self.hosts) > _MOST_COORDINATORS:
            return play_steps(due, time, last, seconds, self._exchange, self.ranged)
        order = (_COORDINATE, due, time, last, seconds)
        (((step, round), due[:]),) = self._ask({due.index(min(due)): order})
        return step, round

    def serve(self) -> NoReturn:
        """As a host: obey the coordinator, and the jobs that Ray's threads bring, for good."""
        switchboard, orders = self.switchboard, self._orders
        while True:
            if switchboard.jobs:
                switchboard.do_jobs()
            if not orders:
                switchboard.wait()
            while orders:
                line, order = orders.popleft()
                try:
                    switchboard.send(line, (_ANSWER, self._obey(order)))
                except HUNG_UP:
                    switchboard.hang_up(line)

    def _take(self, line: Line, value: tuple[Any, ...]) -> None:
        if value[0] == _ANSWER:
            self._answers[line] = value[1]
        elif value[0] == _PARCEL:
            self._parcels[value[1]].append(value[2])
        else:
            self._orders.append((line, value))

    def _exchange(
        self, step: int, round: int, moment: int, turns: Turns, until: int, seconds: float
    ) -> list[Report]:
        own = self.index
        if until and own in turns:
            return [self._turn(own, step, round, moment, turns[own], until, seconds)]
        return self._ask(
            {host: (_TURN, own, step, round, moment, turns[host], until, seconds) for host in turns}
        )

    def _ask(self, orders: dict[int, tuple[Any, ...]]) -> list[Any]:
        own, answers, wait = self.index, self._answers, self.switchboard.wait
        known: dict[int, Any] = {}
        for host, order in orders.items():
            if host != own:
                try:
                    self._send(host, order)
                except RunFailed as failure:
                    known[host] = failure
        if own in orders:
            known[own] = self._obey(orders[own])
        # Every answer is read before a failure is raised, so that no host is left running.
        for host in orders:
            if host not in known:
                line = self._lines[host]
                while line not in answers and line.open:
                    wait()
                known[host] = answers.pop(line, None) or lost(self.hosts[host][0])
        ordered = [known[host] for host in orders]
        for answer in ordered:
            if type(answer) is not tuple:
                raise answer
        return ordered

    def _send(self, host: int, value: tuple[Any, ...]) -> None:
        try:
            if host not in self._lines:
                self._lines[host] = self.switchboard.call(self.hosts[host][1], self.secret)
            self.switchboard.send(self._lines[host], value)
        except HUNG_UP:
            raise lost(self.hosts[host][0]) from None

    def _obey(self, order: tuple[Any, ...]) -> Any:
        try:
            if order[0] == _TURN:
                return self._turn(*order[1:])
            _, due, time, last, seconds = order
            return play_steps(
                due, time, last, seconds, self._exchange, self.ranged, self.index
            ), due
        except RunFailed as failure:
            return failure
        except Exception as error:
            problem = f"{self.hosts[self.index][0]} could not pass on its mail: {error!r}"
            return RunFailed(problem, kind="outside")

    def _turn(
        self,
        coordinator: int,
        step: int,
        round: int,
        moment: int,
        parcels: list[Any] | None,
        until: int,
        seconds: float,
    ) -> Report:
        assert self.home is not None
        for place, parcel in enumerate(parcels or ()):
            if type(parcel) is int:
                # If its sender has died, the driver notices, and replaces all the actors.
                while not self._parcels[parcel]:
                    self.switchboard.wait()
                parcels[place] = self._parcels[parcel].popleft()  # type: ignore[index]
        report = self.home.turn(step, round, moment, parcels, until, seconds)
        if coordinator != self.index:
            leaving: Any = report[2]
            for place, (host, parcel) in enumerate(leaving):
                if parcel is not None and host != coordinator:
                    self._send(host, (_PARCEL, self.index, parcel))
                    leaving[place] = (host, self.index)
        return report
