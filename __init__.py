"""comity: a multi-agent system on Ray in which one seed gives one history."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import testing as testing
    from .actors.runtime.agent.agenda import Timer as Timer
    from .actors.runtime.agent.agent import Agent as Agent
    from .actors.runtime.agent.calling import CallFailure as CallFailure
    from .actors.runtime.agent.constants import read_only as read_only
    from .actors.runtime.agent.conversation import Answers as Answers
    from .actors.runtime.agent.conversation import Bids as Bids
    from .actors.runtime.agent.conversation import Conversation as Conversation
    from .actors.runtime.agent.handlers import on as on
    from .actors.runtime.driver.simulation import Simulation as Simulation
    from .actors.runtime.model import Model as Model
    from .actors.runtime.monitoring import Watched as Watched
    from .actors.runtime.monitoring import eventually as eventually
    from .actors.runtime.monitoring import invariant as invariant
    from .actors.runtime.monitoring import measure as measure
    from .actors.runtime.placement.launcher import local_ray as local_ray
    from .actors.runtime.resources import Resources as Resources
    from .actors.runtime.system import System as System
    from .environment.contract import Environment as Environment
    from .environment.space import Graph as Graph
    from .environment.space import Grid as Grid
    from .environment.space import Plane as Plane
    from .errors import BadInput as BadInput
    from .errors import ContentError as ContentError
    from .errors import ProtocolViolation as ProtocolViolation
    from .errors import RunFailed as RunFailed
    from .protocol.array import Array as Array
    from .protocol.content import Content as Content
    from .protocol.message import Message as Message
    from .protocol.table import Protocol as Protocol
    from .running.catalog import models as models
    from .running.demo import demo as demo
    from .running.forking import fork as fork
    from .running.hunt.hunting import hunt as hunt
    from .running.hunt.result import Hunt as Hunt
    from .running.replay import replay as replay
    from .running.resuming import resume as resume
    from .running.starter.new import new as new
    from .running.starting import run as run
    from .running.starting import start as start
    from .studies.reproduce import reproduce as reproduce
    from .studies.study import study as study
    from .tracing import trace as trace
    from .tracing.folder import Run as Run
    from .tracing.folder import load as load
    from .tracing.patterns.patterns import patterns as patterns
    from .tracing.viewer.view import view as view

# Names load on first use, so that `comity --help` imports neither pydantic nor Arrow.
_HOMES = {
    "Plane": ".environment.space",
    "Grid": ".environment.space",
    "Graph": ".environment.space",
    "measure": ".actors.runtime.monitoring",
    "invariant": ".actors.runtime.monitoring",
    "eventually": ".actors.runtime.monitoring",
    "Watched": ".actors.runtime.monitoring",
    "read_only": ".actors.runtime.agent.constants",
    "Timer": ".actors.runtime.agent.agenda",
    "ContentError": ".errors",
    "ProtocolViolation": ".errors",
    "Agent": ".actors.runtime.agent.agent",
    "Answers": ".actors.runtime.agent.conversation",
    "Array": ".protocol.array",
    "BadInput": ".errors",
    "Resources": ".actors.runtime.resources",
    "CallFailure": ".actors.runtime.agent.calling",
    "Bids": ".actors.runtime.agent.conversation",
    "Content": ".protocol.content",
    "Conversation": ".actors.runtime.agent.conversation",
    "Environment": ".environment.contract",
    "Message": ".protocol.message",
    "Model": ".actors.runtime.model",
    "Protocol": ".protocol.table",
    "Run": ".tracing.folder",
    "RunFailed": ".errors",
    "Simulation": ".actors.runtime.driver.simulation",
    "System": ".actors.runtime.system",
    "demo": ".running.demo",
    "load": ".tracing.folder",
    "local_ray": ".actors.runtime.placement.launcher",
    "models": ".running.catalog",
    "on": ".actors.runtime.agent.handlers",
    "study": ".studies.study",
    "reproduce": ".studies.reproduce",
    "replay": ".running.replay",
    "view": ".tracing.viewer.view",
    "patterns": ".tracing.patterns.patterns",
    "new": ".running.starter.new",
    "fork": ".running.forking",
    "hunt": ".running.hunt.hunting",
    "Hunt": ".running.hunt.result",
    "resume": ".running.resuming",
    "run": ".running.starting",
    "start": ".running.starting",
}
_MODULES = {"testing": ".testing", "trace": ".tracing.trace", "zoo": ".zoo"}

if not TYPE_CHECKING:
    __all__ = sorted({*_HOMES, *_MODULES} - {"zoo"})  # it needs the pettingzoo extra

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(_MODULES[name], __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'comity' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
