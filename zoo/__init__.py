"""PettingZoo: any `ParallelEnv` as the environment, and both shipped worlds as `ParallelEnv`s."""

from importlib.util import find_spec

if find_spec("pettingzoo") is None:
    raise ModuleNotFoundError("comity.zoo needs an extra: pip install 'comity[pettingzoo]'")

from .agent import ZooAgent
from .tasks import TasksEnv
from .taxi import TaxiEnv
from .world import Action, Percept, ZooWorld

__all__ = ["Action", "Percept", "TasksEnv", "TaxiEnv", "ZooAgent", "ZooWorld"]
