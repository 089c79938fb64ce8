"""The three kinds of rescuer."""

from ...environment.rescue.disaster import AMBULANCE, BRIGADE, POLICE
from .responder import Responder as Rescuer


class FireBrigade(Rescuer):
    """Puts out fires."""

    trade = BRIGADE


class Ambulance(Rescuer):
    """Frees buried people."""

    trade = AMBULANCE


class Police(Rescuer):
    """Clears rubble."""

    trade = POLICE
