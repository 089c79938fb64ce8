"""A run's participants on their deployment, as the driver deals with them between steps."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ....errors import RunFailed
from ..agent.agenda import NEVER
from ..agent.agent import Agent
from ..host import control
from ..placement.deployment import Deployment, Result
from .membership import Membership


class Population:
    """Keeps the hosts' directories, and the clock's view of what is due, up to date."""

    def __init__(
        self,
        deployment: Deployment,
        members: Membership,
        prepare: Callable[[str, Agent], None] = lambda name, agent: None,
    ) -> None:
        self.deployment = deployment
        self.members = members
        #: Is given each spawned agent before it joins.
        self.prepare = prepare
        #: Each host's next moment, whenever the clock's own copy is out of date.
        self.due: list[int] | None = None
        #: The share of hosts that have been stopped in the count of `check_deliveries`.
        self._undelivered = 0

    def on_all(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Run one of the control's functions on every host."""
        return self.deployment.call(function, dict.fromkeys(self.deployment.hosts, arguments))

    def gather(self, function: Callable[..., list[Result]], *arguments: Any) -> list[Result]:
        """The same, with the hosts' lists made one."""
        return [item for items in self.on_all(function, *arguments) for item in items]

    def change(self, step: int, before_vacating: Callable[[], None]) -> None:
        """Let go those who leave before `step`, and take in those who join."""
        deployment, members = self.deployment, self.members
        left: list[control.FinalState] = []
        if leavers := members.take_leavers(step):
            left = self.gather(control.dismiss, step - 1, [entry.name for entry in leavers])
            left.sort(key=lambda final: final.rank)
            members.finals += left
            if emptied := deployment.emptied([entry.host for entry in leavers]):
                before_vacating()
                self._undelivered += sum(
                    deployment.call(control.undelivered, dict.fromkeys(emptied, ()))
                )
                deployment.vacate(emptied)
        earlier_hosts = set(deployment.hosts)
        agents = members.take_joiners(step)
        homes = deployment.place(list(agents))
        if step and (new_hosts := set(deployment.hosts) - earlier_hosts):
            known = (list(members.present.values()), members.departed)
            deployment.call(control.catch_up, dict.fromkeys(new_hosts, known))
        joined = members.list_joiners(agents, homes)
        by_host: defaultdict[int, dict[str, Agent]] = defaultdict(dict)
        for entry in joined:
            by_host[entry.host][entry.name] = agents[entry.name]
        deployment.call(
            control.admit, {h: (step, joined, left, by_host[h]) for h in deployment.hosts}
        )
        self._ask_when_due()

    def take_requests(self, step: int) -> bool:
        """Note who has asked to join or leave before `step`. True if the run is to stop."""
        requests = sorted(self.gather(control.take_requests), key=lambda request: request[0])
        for _, kind, name, agent in requests:
            if kind == "join":
                self.prepare(name, agent)
                self.members.join(step, name, agent)
            elif kind == "leave":
                self.members.leave(step, name)
        self._ask_when_due()
        return any(kind == "stop" for _, kind, _, _ in requests)

    def check_deliveries(self) -> None:
        """Fail unless every message that the record calls delivered has reached its receiver."""
        if missing := self._undelivered + sum(self.on_all(control.undelivered)):
            problem = "fewer" if missing > 0 else "more"
            raise RunFailed(
                f"{abs(missing):,} {problem} messages reached their receivers than were sent, so "
                "the record would be wrong. This is a fault in comity; please report it"
            )

    def wake_environment(self, step: int) -> None:
        """Have the world take part in a step that it could have passed over."""
        self.deployment.call(control.admit, {0: (step, [], [], {})})
        self._ask_when_due()

    def restore(self, step: int, saved: list[control.SavedAgent]) -> None:
        """Place everyone as `control.save` found them, whichever hosts they were on then."""
        present = self.members.present
        homes = self.deployment.place(list(present))
        for name, home in zip(present, homes, strict=True):
            present[name] = present[name]._replace(host=home)
        by_host: dict[int, list[control.SavedAgent]] = {host: [] for host in self.deployment.hosts}
        for each in saved:
            entry = present.get(each.port.name)
            by_host[entry.host if entry else 0].append(each)
        self.on_all(control.catch_up, list(present.values()), self.members.departed)
        self.deployment.call(control.restore, {h: (step, here) for h, here in by_host.items()})
        self._ask_when_due()

    def _ask_when_due(self) -> None:
        moments = dict(zip(self.deployment.hosts, self.on_all(control.next_moment), strict=True))
        self.due = [moments.get(host, NEVER) for host in range(max(moments) + 1)]
