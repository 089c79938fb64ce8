"""Authenticated connections between a run's actors, all served by one thread.

That thread is the one that runs the host's handlers. Whenever it would block, on a read or on a
full socket, it reads whatever has come on any line. So two hosts that send to each other at once
cannot deadlock.
"""

import os
import pickle
import select
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector
from time import perf_counter
from typing import Any, TypeVar

Address = tuple[str, int]
Result = TypeVar("Result")

# Python 3.11 reports a malformed challenge by an assertion.
HUNG_UP = (OSError, EOFError, AuthenticationError, AssertionError)

#: Connections that have not yet proved themselves. One more pushes out the oldest.
_MOST_STRANGERS = 64
#: Waking a sleeping core takes longer than a round, so a thread polls this long before it sleeps.
_POLL_SECONDS = 0.0003 if sys.platform == "linux" else 0.0
#: A poll that lasts this long has lost its core to other work, which a sleeper would displace.
_CROWDED_SECONDS = 0.002
#: Polling then stops for this many times the loss.
_REST = 50
_READ_BYTES = 1 << 16


class Line:
    """A connection on which both ends have proved that they know the run's secret."""

    def __init__(self, peer: socket.socket, secret: bytes, calling: bool) -> None:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with Connection(peer.dup().detach()) as handshake:
            for prove in (answer_challenge, deliver_challenge)[:: 1 if calling else -1]:
                prove(handshake, secret)
        self.socket = peer.dup()
        self.socket.setblocking(False)
        self.open = True
        self._unread = bytearray()

    def read(self, take: "Callable[[Line, Any], None]") -> None:
        """Pass on the objects that have come whole. Each is a pickle, led by its length."""
        data, unread = self.socket.recv(_READ_BYTES), self._unread
        if not unread and int.from_bytes(data[:8]) == len(data) - 8:
            return take(self, pickle.loads(data[8:]))
        if not data:
            raise EOFError
        unread += data
        while len(unread) > 8 and len(unread) >= (end := 8 + int.from_bytes(unread[:8])):
            value = pickle.loads(unread[8:end])
            del unread[:end]
            take(self, value)
        return None


class Switchboard:
    """One actor's lines. `take` is given each object that arrives, with its line."""

    def __init__(self, take: Callable[[Line, Any], None]) -> None:
        self._take = take
        self._selector = DefaultSelector()
        self._bell, self._ringer = socket.socketpair()
        self._selector.register(self._bell, EVENT_READ)
        if _POLL_SECONDS:  # a selector's own polling costs several times as much
            self._poll = select.poll()
            self._poll.register(self._bell, select.POLLIN)
        self._lines: dict[int, Line] = {}
        self.jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._let_in: deque[Line] = deque()
        self._resting_until = 0.0

    def run(self, job: Callable[[], Result]) -> Result:
        """From another thread: have this one's `do_jobs` call a function, and wait for that."""
        future: Future[Result] = Future()
        self.jobs.append((job, future))
        self._ringer.send(b"!")
        return future.result()

    def do_jobs(self) -> None:
        """Call the functions that other threads are waiting for."""
        while self.jobs:
            job, future = self.jobs.popleft()
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)

    def listen(self, ip: str, secret: bytes) -> Address:
        """Take connections from the run's other actors, on this address only."""
        family = socket.AF_INET6 if ":" in ip else socket.AF_INET
        server = socket.create_server((ip, 0), family=family, backlog=1024)
        threading.Thread(target=self._accept, args=(server, secret), daemon=True).start()
        return ip, server.getsockname()[1]

    def call(self, address: Address, secret: bytes) -> Line:
        """Connect to another actor."""
        with socket.create_connection(address, timeout=15) as peer:
            peer.settimeout(None)
            line = Line(peer, secret, calling=True)
        self._add(line)
        return line

    def hang_up(self, line: Line) -> None:
        """Close a line."""
        if line.open:
            line.open = False
            del self._lines[line.socket.fileno()]
            self._selector.unregister(line.socket)
            if _POLL_SECONDS:
                self._poll.unregister(line.socket)
            line.socket.close()

    def send(self, line: Line, value: object) -> None:
        """Write an object. Raises one of `HUNG_UP` if the line is down."""
        pickled = pickle.dumps(value)
        data: bytes | memoryview = len(pickled).to_bytes(8) + pickled
        while True:
            try:
                sent = line.socket.send(data)
            except BlockingIOError:
                sent = 0
            if sent == len(data):
                return
            data = memoryview(data)[sent:]
            self._selector.modify(line.socket, EVENT_READ | EVENT_WRITE)
            self.wait(polling=False)
            if line.open:
                self._selector.modify(line.socket, EVENT_READ)

    def wait(self, polling: bool = True) -> None:
        """Wait until something happens, and take whatever has arrived."""
        began = now = perf_counter()
        ready = None
        if polling and now >= self._resting_until:
            while now - began < _POLL_SECONDS and not (ready := self._poll.poll(0)):
                os.sched_yield()
                now = perf_counter()
            if now - began > _CROWDED_SECONDS:
                self._resting_until = now + _REST * (now - began)
        for number, _ in ready or [(key.fd, 0) for key, _ in self._selector.select()]:
            if (line := self._lines.get(number)) is not None:
                try:
                    line.read(self._take)
                except BlockingIOError:
                    pass
                except HUNG_UP:
                    self.hang_up(line)
            elif number == self._bell.fileno():
                self._bell.recv(_READ_BYTES)
                while self._let_in:
                    self._add(self._let_in.popleft())

    def _add(self, line: Line) -> None:
        self._lines[line.socket.fileno()] = line
        self._selector.register(line.socket, EVENT_READ)
        if _POLL_SECONDS:
            self._poll.register(line.socket, select.POLLIN)

    def _accept(self, server: socket.socket, secret: bytes) -> None:
        strangers: deque[socket.socket] = deque()
        while True:
            with suppress(OSError):
                caller, _ = server.accept()
                threading.Thread(target=self._challenge, args=(caller, secret), daemon=True).start()
                strangers.append(caller)
                if len(strangers) > _MOST_STRANGERS:
                    # This fails for one that has been let in or refused, since it is closed.
                    strangers.popleft().shutdown(socket.SHUT_RDWR)

    def _challenge(self, caller: socket.socket, secret: bytes) -> None:
        with suppress(*HUNG_UP), caller:
            self._let_in.append(Line(caller, secret, calling=False))
            self._ringer.send(b"!")
