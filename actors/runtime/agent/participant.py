"""What every agent can do: send and answer messages, set timers, and write to the record."""

from collections.abc import Callable, Iterable
from functools import cached_property
from random import Random
from typing import Any, Never

from ....errors import BadInput
from ....protocol.content import Content
from ....protocol.message import Message
from .agenda import OPENING, QUIET, Timer
from .port import Port

To = str | Iterable[str]

NAME_IS_TAKEN = "{} cannot set `name`: an agent's name is its key in the System's agents"
_CALLED_TOO_SOON = "the callback is None; pass the method itself, as self.tick and not self.tick()"


class Participant:
    """The part of `Agent` that needs no protocol and no space."""

    _port: Port

    @property
    def name(self) -> str:
        """This agent's address, which is its key in the `System`."""
        return self._port.name

    @name.setter
    def name(self, name: Never) -> None:
        raise BadInput(NAME_IS_TAKEN.format(type(self).__name__))

    @property
    def now(self) -> int:
        """The current step."""
        return self._port.host.step

    @cached_property
    def rng(self) -> Random:
        """This agent's own random stream, fixed by the run's seed and the agent's name."""
        if not hasattr(self, "_port"):
            raise BadInput(f"{type(self).__name__} has no rng until it joins; draw in on_start")
        host = self._port.host
        seed = host.rules.seed_at(host.step) if host.rules.reseeds else host.rules.seed
        return Random(f"{seed} {self.name}")

    def send(self, to: To, performative: str, content: Content | None = None) -> None:
        """Send a message outside any protocol. It arrives in the next round.

        Args:
            to: One agent's name, or several.
            performative: What kind of act it is, such as "inform".
            content: What it says.

        Raises:
            LookupError: If no agent has ever had one of those names.
        """
        port = self._port
        host = port.host
        if performative not in host.performatives:
            host.check_performative(performative)
        receivers = port.addressed
        if to is not receivers and (receivers := host.directory.addresses(to)) is to:
            port.addressed = receivers
        if receivers:
            port.post(receivers, performative, content)

    def reply(
        self,
        to: Message[Any],
        performative: str,
        content: Content | None = None,
        *,
        within: int | None = None,
    ) -> None:
        """Answer a message, now or in a later step.

        Args:
            to: The message to answer.
            performative: The move, such as "propose" or "refuse".
            content: What the answer says.
            within: If nothing comes back in so many steps, the conversation ends for this agent.

        Raises:
            ProtocolViolation: If the conversation's table does not allow that move.
        """
        port, conversation = self._port, to.conversation
        view = port.views.get(conversation)
        # `Port.reply` for the commonest moves, to save a call for each message.
        if (
            within is None
            and type(view) is tuple
            and (end := view[0].quick_sends.get(performative))
        ):
            if end.final:
                del port.views[conversation]
            else:
                port.views[conversation] = (end, view[1], None)
            port.post((to.sender,), performative, content, to.protocol, conversation, to.id)
        else:
            port.reply(to, performative, content, within)

    def after(self, steps: int, callback: Callable[..., object], *arguments: Any) -> Timer:
        """Run a callback once, as a later step opens.

        Args:
            steps: How many steps from now. With 0, it runs when this step next falls quiet.
            callback: A method or function.
            *arguments: What it is called with.

        Returns:
            A timer, which can be cancelled.
        """
        port = self._port
        if callback is None:
            raise TypeError(_CALLED_TOO_SOON)
        return port.set_timer(port.step_in(steps), OPENING if steps else QUIET, callback, arguments)

    def every(
        self, steps: int, callback: Callable[..., object], *arguments: Any, after: int = 0
    ) -> Timer:
        """Run a callback in this step, and then again and again as later steps open.

        Args:
            steps: The number of steps between two calls. With 1, it runs in every step.
            callback: A method or function.
            *arguments: What it is called with.
            after: The number of steps to wait before the first call.

        Returns:
            A timer, which goes on until it is cancelled.
        """
        port = self._port
        period = port.step_in(steps) - port.host.step
        if callback is None:
            raise TypeError(_CALLED_TOO_SOON)
        if not period:
            raise ValueError("every() needs at least one step between two calls")
        timer = port.set_timer(port.step_in(after), OPENING, callback, arguments)
        timer.period = period
        return timer

    def when_quiet(self, callback: Callable[..., object], *arguments: Any, after: int = 0) -> Timer:
        """Run a callback once no message is in flight, to decide after all of a step's mail.

        Args:
            callback: A method or function.
            *arguments: What it is called with.
            after: The number of steps from now. With 0, it runs in this step.

        Returns:
            A timer, which can be cancelled.
        """
        port = self._port
        if callback is None:
            raise TypeError(_CALLED_TOO_SOON)
        return port.set_timer(port.step_in(after), QUIET, callback, arguments)

    def record(self, metric: str, value: float) -> None:
        """Add a point to one of the run's metrics over time.

        Args:
            metric: The metric's name.
            value: Its value now.
        """
        self._port.host.journal.metric(self._port, metric, value)

    @property
    def tracing(self) -> bool:
        """Whether this run keeps a trace. If not, reasons for `decided` need not be gathered."""
        return self._port.host.tracing

    def decided(self, kind: str, /, **reasons: Any) -> None:
        """Record a decision in the trace, where `comity trace why` finds it.

        Args:
            kind: What was decided, in a word.
            **reasons: The JSON-ready values behind it.
        """
        if self._port.host.tracing:
            self._port.host.journal.decision(self._port, kind, reasons)

    @property
    def log(self) -> Any:
        """A structlog logger that writes to the run's log, with agent, step and conversation."""
        return self._port.host.journal.logger(self._port)
