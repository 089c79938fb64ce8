"""A run's participants on their hosts, as the driver deals with them between steps."""

from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from ....errors import RunFailed
from ..agent.agenda import NEVER, PHASES
from ..agent.agent import Agent
from ..agent.directory import Entry
from ..host import control, outside, reseeding, saving
from ..model import Model
from ..placement.deployment import Deployment, Result
from .membership import Membership

_BY_RANK = attrgetter("rank")


class Population:
    """Keeps the hosts' directories, and the clock's view of what is due, up to date."""

    def __init__(
        self, deployment: Deployment, members: Membership, prepare: Callable[[str, Agent], None]
    ) -> None:
        self.deployment = deployment
        self.members = members
        #: Is given each spawned agent before it joins.
        self.prepare = prepare
        #: Each host's next moment, whenever the clock's own copy is out of date.
        self.due: list[int] | None = None
        #: The share of hosts that have been stopped in the count of `check_deliveries`.
        self._undelivered = 0
        self._peers: list[int] = []

    def on_all(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Run a function, which takes a host first, on every host."""
        return self.deployment.call(function, dict.fromkeys(self.deployment.hosts, arguments))

    def gather(self, function: Callable[..., list[Result]], *arguments: Any) -> list[Result]:
        """The same, with the hosts' lists made one."""
        return [item for items in self.on_all(function, *arguments) for item in items]

    def change(self, step: int, before_vacating: Callable[[], None]) -> None:
        """Carry out what is due before `step`: exits, joins, restarts and then crashes."""
        deployment, members = self.deployment, self.members
        changes = members.changes(step)
        if changes.reseed:
            self.on_all(reseeding.reseed, step)
        if changes.outside:
            self.on_all(outside.repeat, changes.outside)
        left = self._let_go(step, before_vacating)
        joined = self._take_in(step, left)
        crashed, back = members.list_outages(step)
        if crashed or back:
            by_host: dict[int, Any] = defaultdict(lambda: (step, [], {}))
            for name in crashed:
                by_host[members.present[name].host][1].append(name)
            for name, agent in back.items():
                by_host[members.present[name].host][2][name] = agent
            deployment.call(control.crash_and_restart, by_host)
        if members.monitor.active:
            members.monitor.update(joined, [final.name for final in left], members.down)
        self.ask_when_due()

    def take_requests(self, step: int) -> set[str]:
        """Note who has asked to join or leave before `step`. Gives the kinds of request made."""
        requests = sorted(self.gather(control.take_requests), key=_BY_RANK)
        for _, kind, name, agent, place in requests:
            if kind == "join":
                self.prepare(name, agent)
                self.members.join(step, name, agent, place)
            elif kind == "leave":
                self.members.leave(step, name)
        self.ask_when_due()
        return {request.kind for request in requests}

    def monitor(self, model: Model, end: int) -> None:
        """Run the model's measures and invariants after each step before `end`."""
        monitor, changes = self.members.monitor, []
        for changed, last_fault in self.on_all(control.take_changes):
            changes += changed
            monitor.note_fault(last_fault)
        if monitor.deadlocks is not None:
            monitor.deadlocks.look(self.on_all, self.members.has_plans(end))
        monitor.follow(model, changes, end)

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
        self.ask_when_due()

    def save(self) -> list[bytes]:
        """Each host's participants, pickled. The rest of the state is then in `members`."""
        (self.members.commons,) = self.deployment.call(control.share_commons, {0: ()})
        return self.on_all(saving.save)

    def restore(self, step: int, saved: list[saving.SavedAgent]) -> None:
        """Place everyone as `save` found them, whichever hosts they were on then."""
        members = self.members
        present = members.present
        agents = {each.port.name: each.port.agent for each in saved}
        homes = self.deployment.place({n: agents[n] for n in present}, members.commons.moves)
        for name, home in zip(present, homes, strict=True):
            present[name] = present[name]._replace(host=home)
        by_host: dict[int, list[saving.SavedAgent]] = {host: [] for host in self.deployment.hosts}
        for each in saved:
            entry = present.get(each.port.name)
            by_host[entry.host if entry else 0].append(each)
        self.on_all(control.catch_up, list(present.values()), members.departed, members.commons)
        self.deployment.call(saving.restore, {h: (step, here) for h, here in by_host.items()})
        self._introduce()
        self.ask_when_due()

    def ask_when_due(self) -> None:
        """Have the clock learn each host's next moment anew."""
        moments = dict(zip(self.deployment.hosts, self.on_all(control.next_moment), strict=True))
        self.due = [moments.get(host, NEVER) for host in range(max(moments) + 1)]

    def next_work(self) -> int | None:
        """After `ask_when_due`: the first step with work in it, if any."""
        moment = min(self.due or [NEVER])
        return None if moment == NEVER else moment // PHASES

    def _let_go(self, step: int, before_vacating: Callable[[], None]) -> list[control.FinalState]:
        deployment, leavers = self.deployment, self.members.list_leavers(step)
        if not leavers:
            return []
        left = self.gather(control.dismiss, step - 1, [entry.name for entry in leavers])
        left.sort(key=_BY_RANK)
        self.members.finals += left
        if emptied := deployment.emptied([entry.host for entry in leavers]):
            before_vacating()
            counts = deployment.call(control.undelivered, dict.fromkeys(emptied, ()))
            self._undelivered += sum(counts)
            deployment.vacate(emptied)
        return [final._replace(results={}, learnt=()) for final in left]

    def _take_in(self, step: int, left: list[control.FinalState]) -> list[Entry]:
        deployment, members = self.deployment, self.members
        changes, earlier_hosts = members.changes(step), set(deployment.hosts)
        homes = deployment.place(changes.joins, changes.places)
        if step and (new_hosts := set(deployment.hosts) - earlier_hosts):
            (commons,) = deployment.call(control.share_commons, {0: ()})
            known = (list(members.present.values()), members.departed, commons)
            deployment.call(control.catch_up, dict.fromkeys(new_hosts, known))
        self._introduce()
        joined = members.list_joiners(step, homes)
        by_host: defaultdict[int, dict[str, Agent]] = defaultdict(dict)
        for entry in joined:
            by_host[entry.host][entry.name] = changes.joins[entry.name]
        deployment.call(
            control.admit, {h: (step, joined, left, by_host[h]) for h in deployment.hosts}
        )
        return joined

    def _introduce(self) -> None:
        if self._peers != self.deployment.hosts:
            self._peers = list(self.deployment.hosts)
            self.on_all(control.meet, self._peers)
