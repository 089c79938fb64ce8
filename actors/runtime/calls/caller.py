"""Making calls: so many at a time and in a second, each with its timeout and its retries."""

import asyncio
import os
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from inspect import isawaitable, iscoroutinefunction
from pathlib import Path
from random import SystemRandom
from time import monotonic
from typing import Any, NamedTuple

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from ..agent.calling import OutsideCall

_LONGEST_BACKOFF = 60.0
_HERE = str(Path(__file__).parent)
_JITTER = SystemRandom()


class Ended(NamedTuple):
    """How a call's last attempt went."""

    result: Any
    error: BaseException | None
    attempts: int
    seconds: float

    def traceback(self) -> str:
        """The function's part of the error's traceback."""
        assert self.error is not None
        report = traceback.TracebackException.from_exception(self.error)
        last = max(n for n, frame in enumerate(report.stack) if frame.filename.startswith(_HERE))
        del report.stack[: last + 1]
        return "".join(report.format()).rstrip()


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """One loop for all of a process's runs, since an async client is tied to the first it meets."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="comity calls", daemon=True).start()
    return loop


class Caller:
    """Runs `async` functions on a loop in another thread, and plain ones in a thread each."""

    def __init__(self, limit: int, rate: float | None) -> None:
        self._loop = _loop_of(os.getpid())
        self._places = asyncio.Semaphore(limit)
        self._gap, self._next = 1 / rate if rate else 0.0, 0.0
        #: Once this is set, no further call begins.
        self.halted = False
        #: A token for each function that is running, even if it has timed out.
        self.running: set[object] = set()
        #: How many functions have been started.
        self.started = 0

    def begin(self, call: OutsideCall, take: Callable[[Ended], None]) -> Future[None]:
        """Make a call in its turn, and have its end taken before the next begins."""
        return asyncio.run_coroutine_threadsafe(self._make(call, take), self._loop)

    async def _make(self, call: OutsideCall, take: Callable[[Ended], None]) -> None:
        async with self._places:
            if not await self._turn():
                return
            began, attempts = monotonic(), 0
            growing = wait_exponential(call.backoff, max(_LONGEST_BACKOFF, call.backoff))
            retrying = AsyncRetrying(
                retry=retry_if_exception_type(call.retry_on),
                stop=stop_after_attempt(call.attempts),
                # Calls that were turned away together should not all come back together.
                wait=lambda state: growing(state) * _JITTER.uniform(1.0, 1.5),
                sleep=self._sleep,
                reraise=True,
            )
            result = error = None
            try:
                async for attempt in retrying:
                    if attempts and not await self._turn():
                        return
                    attempts += 1
                    with attempt:
                        result = await self._attempt(call)
            except (Exception, SystemExit) as last:
                error = last
            take(Ended(result, error, attempts, monotonic() - began))

    async def _turn(self) -> bool:
        """Wait until the rate allows another attempt. False if there is to be none."""
        now = monotonic()
        start = max(now, self._next)
        self._next = start + self._gap
        await self._sleep(start - now)
        return not self.halted

    async def _sleep(self, seconds: float) -> None:
        end = monotonic() + seconds
        while not self.halted and (left := end - monotonic()) > 0:
            await asyncio.sleep(min(left, 0.2))

    async def _attempt(self, call: OutsideCall) -> Any:
        function, arguments, keywords, _ = call.work
        limit = asyncio.timeout(call.timeout)
        self.running.add(limit)
        self.started += 1
        try:
            async with limit:
                if iscoroutinefunction(function):
                    return await function(*arguments, **keywords)
                result = await self._in_a_thread(call)
                return await result if isawaitable(result) else result
        except TimeoutError:
            if limit.expired():
                raise TimeoutError(f"no answer within {call.timeout:g} s") from None
            raise
        finally:
            self.running.discard(limit)

    async def _in_a_thread(self, call: OutsideCall) -> Any:
        """Not a pool's thread: one that hangs must keep neither a place nor the program."""
        function, arguments, keywords, _ = call.work
        done: Future[tuple[Any, BaseException | None]] = Future()
        done.set_running_or_notify_cancel()

        def work() -> None:
            outcome: tuple[Any, BaseException | None]
            try:
                outcome = function(*arguments, **keywords), None
            except BaseException as error:
                outcome = None, error
            self.running.discard(done)
            done.set_result(outcome)

        self.running.add(done)
        threading.Thread(target=work, name=f"comity call {call.id}", daemon=True).start()
        result, error = await asyncio.wrap_future(done)
        if error is not None:
            raise error
        return result
