"""Starting Ray so that it stays on this machine.

A plain `ray.init()` listens on every interface, and starts an API server that asks cloud
metadata addresses where it is running, whatever the usage-statistics settings. Keeping it from
doing so takes private names, so the launcher refuses a Ray whose start-up it does not recognise.
"""

import inspect
import logging
import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from ....errors import BadInput, RunFailed
from ..hashing import FIXED_HASHING
from ..sources.scripts import stop_if_loading
from .capacity import usable_cpus
from .knocking import knock

#: What Ray's start-up may start. Each was read, and watched for outside requests.
_KNOWN_PARTS = {
    "api_server", "gcs_server", "log_monitor", "monitor", "ray_client_server", "raylet",
}  # fmt: skip

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    # Under `uv run`, Ray would upload the current folder and start each worker through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Ray would print its autoscaler's news among a command's results.
    "RAY_SCHEDULER_EVENTS": "0",
}

#: Whether the present connection is to a cluster that `ray_session` joined.
_joined = False
#: Whether it is to a Ray that `local_ray` started.
_private = False


def ray_is_up() -> bool:
    """Whether this process is connected to Ray. Does not import it."""
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def worker_options() -> dict[str, Any]:
    """The options that give a Ray actor or task the fixed hash seed.

    A private Ray's workers inherit it, and start sooner without an environment of their own.
    """
    return {} if _private else {"runtime_env": {"env_vars": dict(FIXED_HASHING)}}


def on_a_cluster(address: str | None) -> bool:
    """Whether a run would be on a cluster, and not on a private Ray."""
    if ray_is_up():
        return not _private
    return bool(address or os.environ.get("RAY_ADDRESS"))


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Be connected: to `address` or RAY_ADDRESS, or else to a private Ray. A cluster is left up."""
    global _joined
    elsewhere = ray_is_up() and not _joined and address not in (None, "auto")
    if elsewhere and address != sys.modules["ray"].get_runtime_context().gcs_address:
        raise BadInput(f"this program is already connected to another Ray than {address}")
    address = address or os.environ.get("RAY_ADDRESS")
    if ray_is_up() or not address:
        with local_ray():
            yield
        return
    with ExitStack() as undo:
        undo.enter_context(_environment(_QUIET))
        knock(address)
        import ray

        undo.callback(ray.shutdown)
        try:
            with _keeping_sigterm():
                ray.init(address=address, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise BadInput(
                f"cannot join the Ray cluster at {address} from this machine, which must be one "
                f"of its nodes: {error.__cause__ or error}"
            ) from None
        _joined = True
        try:
            yield
        finally:
            _joined = False


@contextmanager
def local_ray() -> Iterator[None]:
    """Keep one private Ray up for several runs, which saves each some seconds of start-up.

    It listens on loopback only, needs a token made for it, asks nothing of any outside address,
    and leaves nothing running. If this program has already started Ray, that one is used.

    Raises:
        RunFailed: If the installed Ray cannot be kept to this machine.
    """
    global _private
    stop_if_loading()
    if ray_is_up():
        yield
        return
    with ExitStack() as undo:
        secret = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        # At Ray's own low priority, each round would wait behind any other busy program.
        priority = {"RAY_worker_niceness": "0"}
        undo.enter_context(
            _environment({**_QUIET, **secret, **loopback, **priority, **FIXED_HASHING})
        )
        import ray

        try:
            _guard(undo)
        except (AttributeError, ImportError, OSError) as error:  # a private name has changed
            raise _unguarded(str(error)) from None
        # Socket paths are short, and a temporary folder's may not be.
        short = tempfile.gettempdir() if len(tempfile.gettempdir()) <= 16 else "/tmp"
        folder = tempfile.mkdtemp(prefix="comity", dir=short)
        reaper = undo.enter_context(_start_reaper(folder))
        undo.callback(ray.shutdown)
        # Again at the end: once their parents have gone, workers are no longer our descendants.
        undo.callback(_name_processes, reaper, folder)
        with _keeping_sigterm():
            ray.init(
                address="local",
                include_dashboard=False,
                logging_level=logging.ERROR,
                num_cpus=usable_cpus(),
                object_store_memory=256 << 20,
                _temp_dir=folder,
            )
        _name_processes(reaper, folder)
        _private = True
        try:
            yield
        finally:
            _private = False


def _guard(undo: ExitStack) -> None:
    import ray
    from ray._private import node, ray_constants, services

    stages = (node.Node.start_head_processes, node.Node.start_ray_processes)
    parts = set(re.findall(r"\.start_(\w+)\(", "".join(map(inspect.getsource, stages))))
    if strange := sorted(parts - _KNOWN_PARTS):
        raise _unguarded(f"it starts an unknown part, {strange[0]}")
    if "api_server" not in parts:
        raise _unguarded("its API server is started in an unknown way")
    # Read when Ray is imported, which the calling program may have done already.
    undo.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
    undo.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
    undo.enter_context(patch.object(node.Node, "start_api_server", _skip))
    # `timeout` and schedulers signal a whole group, and Ray must outlast the last checkpoint.
    if sys.platform != "win32":
        apart = partial(services.ConsolePopen, process_group=0)
        undo.enter_context(patch.object(services, "ConsolePopen", apart))
    if services.get_node_ip_address() not in ("127.0.0.1", "::1"):
        raise RunFailed(
            "Ray would listen beyond loopback, so comity will not start it", kind="outside"
        )
    ray._raylet.Config.initialize("")  # its C++ side also reads the environment only once
    if ray._raylet.get_authentication_mode() != ray._raylet.AuthenticationMode.TOKEN:
        raise RunFailed(
            "Ray's token authentication is off, so comity will not start it", kind="outside"
        )
    tokens = ray._raylet.AuthenticationTokenLoader.instance()
    tokens.reset_cache()
    undo.callback(tokens.reset_cache)


def _unguarded(cause: str) -> RunFailed:
    return RunFailed(
        f"comity cannot keep Ray {sys.modules['ray'].__version__} from contacting outside "
        f"addresses ({cause}), so will not start it. Install Ray 2.56 to 2.61, start Ray yourself, "
        "or use the local placement",
        kind="outside",
    )


def _skip(*arguments: Any, **options: Any) -> None:
    """Takes the place of a part of Ray's start-up that is not wanted."""


def _start_reaper(folder: str) -> "subprocess.Popen[str]":
    script = Path(__file__).with_name("reaper.py")
    return subprocess.Popen(
        [sys.executable, "-P", script, folder],
        stdin=subprocess.PIPE,
        text=True,
        start_new_session=True,  # out of reach of Ctrl-C
    )


def _name_processes(reaper: "subprocess.Popen[str]", folder: str) -> None:
    for child in psutil.Process().children():
        with suppress(psutil.Error, OSError):
            if child.pid != reaper.pid and any(folder in word for word in child.cmdline()):
                for process in (child, *child.children(recursive=True)):
                    print(process.pid, process.create_time(), file=reaper.stdin, flush=True)


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray's two handlers, in Python and C++, would end the process before the run is stored."""
    with (
        patch("ray._private.utils.set_sigterm_handler", _skip, create=True),
        patch("ray._private.ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True, create=True),
    ):
        yield
