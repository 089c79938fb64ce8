"""The three kinds of rescuer. Each takes part in all the mechanisms, and begins one of them."""

from collections.abc import Mapping

from ...environment.rescue.city import Junction, Streets
from ...environment.rescue.disaster import AMBULANCE, BRIGADE, POLICE, Incident
from ...learning import MechanismChooser
from .auction import Contractor
from .collective import Subordinate
from .learnt import MECHANISMS, Apprentice
from .local_search import LocalSearcher
from .tactics import Tactics


class Rescuer(Contractor, LocalSearcher, Subordinate, Apprentice):
    """Raises the tasks that it finds by one mechanism.

    Args:
        streets: The map, which shows no damage.
        trades: Every rescuer's trade, by name.
        station: Where it begins each episode.
        tactics: How it weighs tasks.
        mechanism: The model's setting of that name.
    """

    def __init__(
        self,
        streets: Streets,
        trades: Mapping[str, str],
        station: Junction,
        tactics: Tactics,
        mechanism: str,
    ) -> None:
        super().__init__(streets, trades, station, tactics)
        self.mechanism = mechanism
        if mechanism == "learnt":
            self.chooser = MechanismChooser(MECHANISMS, tactics.tries)

    def raise_task(self, incident: Incident) -> None:
        super().raise_task(incident)
        match self.pick(self.chooser, incident) if self.chooser else self.mechanism:
            case "auction":
                self.auction(incident)
            case "local-search":
                self.share(incident)
            case "collective":
                self.report(incident)


class FireBrigade(Rescuer):
    """Puts out fires."""

    trade = BRIGADE


class Ambulance(Rescuer):
    """Frees buried people."""

    trade = AMBULANCE


class Police(Rescuer):
    """Clears rubble."""

    trade = POLICE
