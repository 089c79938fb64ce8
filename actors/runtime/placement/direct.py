"""The direct link: authenticated connections between a run's actors.

A Ray call costs as much as hundreds of messages. So the clock asks the host on which a step
opens to chair it, and the chair trades each round's mail with the other hosts itself. Only one
host chairs at a time, and nobody speaks unless asked, so blocking reads cannot deadlock.
"""

import pickle
import socket
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import closing, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from time import perf_counter
from typing import Any

from ....errors import RunFailed
from ..clock import Turns, opens_a_step, play_rounds
from ..failures import lost
from ..host.host import Host, Report
from .polling import poller

Address = tuple[str, int]

#: Past this many hosts the clock chairs, since a connection for each pair would be too many.
_MOST_COORDINATORS = 32
#: Connections that have not yet proved themselves. One more pushes out the oldest.
_MOST_STRANGERS = 64
# Python 3.11 reports a malformed challenge by an assertion.
_HUNG_UP = (OSError, EOFError, pickle.UnpicklingError, AuthenticationError, AssertionError)


class Line:
    """A connection on which both ends have proved that they know the run's secret.

    Pickle frames each object itself, and reads it in one system call.
    """

    def __init__(self, peer: socket.socket, secret: bytes, calling: bool) -> None:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with Connection(peer.dup().detach()) as handshake:
            for prove in (answer_challenge, deliver_challenge)[:: 1 if calling else -1]:
                prove(handshake, secret)
        self.socket = peer.dup()
        self._reader = open(self.socket.fileno(), "rb", closefd=False)  # noqa: SIM115
        self._poll = poller(self.socket)

    def read(self) -> Any:
        """Wait for the next object."""
        self._poll()
        return pickle.load(self._reader)

    def close(self) -> None:
        self._reader.close()
        self.socket.close()


class DirectLink:
    """Connections to a run's hosts, from the clock or from a host that may chair."""

    def __init__(self, secret: bytes, ranged: bool, home: Host | None = None) -> None:
        self.secret = secret
        self.ranged = ranged
        self.home = home
        self.index = -1 if home is None else home.index
        self.hosts: Mapping[int, tuple[str, Address]] = {}
        self.lines: dict[int, Line] = {}

    def meet(self, hosts: Mapping[int, tuple[str, Address]]) -> None:
        """Learn the name and address of each living host."""
        self.hosts = hosts
        for gone in self.lines.keys() - hosts.keys():
            self.lines.pop(gone).close()

    def play(self, due: list[int], last: int, seconds: float) -> int:
        """As the clock: hand the chair to the first host with work."""
        if len(self.hosts) > _MOST_COORDINATORS:
            return play_rounds(due, self.exchange, self.ranged)
        ((step, due[:]),) = self._ask({due.index(min(due)): (due, last, seconds)})
        return int(step)

    def exchange(
        self, step: int, round: int, moment: int, turns: Turns, until: int
    ) -> list[Report]:
        """Have some hosts take their turns at the same time."""
        own = self.index
        if until and own in turns:
            assert self.home is not None
            return [self.home.turn(step, round, moment, turns[own], until)]
        return self._ask({host: (step, round, moment, turns[host], until) for host in turns})

    def listen(self, ip: str) -> Address:
        """As a host: take requests from the run's other actors, on this address only."""
        family = socket.AF_INET6 if ":" in ip else socket.AF_INET
        server = socket.create_server((ip, 0), family=family, backlog=1024)
        threading.Thread(target=self._accept, args=(server,), daemon=True).start()
        return ip, server.getsockname()[1]

    def _ask(self, requests: dict[int, tuple[Any, ...]]) -> list[Any]:
        lines, own = self.lines, self.index
        answers: dict[int, Any] = {}
        for host, request in requests.items():
            if host != own:
                try:
                    (lines.get(host) or self._connect(host)).socket.sendall(pickle.dumps(request))
                except _HUNG_UP:
                    answers[host] = lost(self.hosts[host][0])
        if own in requests:
            answers[own] = self._obey(requests[own])
        # Every answer is read before a failure is raised, so that no host is left running.
        ordered, failure = [], None
        for host in requests:
            try:
                answer = answers[host] if host in answers else lines[host].read()
            except _HUNG_UP:
                answer = lost(self.hosts[host][0])
            if failure is None and isinstance(answer, RunFailed):
                failure = answer
            ordered.append(answer)
        if failure is not None:
            raise failure
        return ordered

    def _connect(self, host: int) -> Line:
        with socket.create_connection(self.hosts[host][1], timeout=15) as peer:
            peer.settimeout(None)
            self.lines[host] = Line(peer, self.secret, calling=True)
        return self.lines[host]

    def _accept(self, server: socket.socket) -> None:
        strangers: deque[socket.socket] = deque()
        while True:
            with suppress(OSError):
                caller, _ = server.accept()
                threading.Thread(target=self._serve, args=(caller,), daemon=True).start()
                strangers.append(caller)
                if len(strangers) > _MOST_STRANGERS:
                    # This fails for one that has been let in or refused, since it is closed.
                    strangers.popleft().shutdown(socket.SHUT_RDWR)

    def _serve(self, caller: socket.socket) -> None:
        with suppress(*_HUNG_UP):
            with caller:
                line = Line(caller, self.secret, calling=False)
            with closing(line):
                read, send, obey = line.read, line.socket.sendall, self._obey
                while True:
                    send(pickle.dumps(obey(read())))

    def _obey(self, request: tuple[Any, ...]) -> Any:
        assert self.home is not None
        try:
            if len(request) > 3:
                return self.home.turn(*request)
            return self._coordinate(*request)
        except RunFailed as failure:
            return failure
        except Exception as error:
            return RunFailed(f"{self.hosts[self.index][0]} could not pass on its mail: {error!r}")

    def _coordinate(self, due: list[int], last: int, seconds: float) -> tuple[int, list[int]]:
        # It goes on while each step opens here, which saves a trip to the clock and back.
        stop_at = perf_counter() + seconds
        while True:
            step = play_rounds(due, self.exchange, self.ranged)
            moment = min(due)
            ours = due[self.index] == moment and opens_a_step(moment, last)
            if not ours or perf_counter() > stop_at:
                return step, due
