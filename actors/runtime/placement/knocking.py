"""Trying a cluster's door first: `ray.init` would retry for minutes, or abort the process."""

import json
import os
import socket
import subprocess
import sys
from typing import Any

from ....errors import BadInput

_KNOCK_SECONDS = 12
# In a process of its own, since the attempt cannot be interrupted.
_KNOCK = """
import json, os, platform, sys, ray
def say(outcome, **details):
    print("\\n" + json.dumps({"outcome": outcome, **details}), flush=True)
    os._exit(0)
core, address = ray._raylet, sys.argv[1]
sends_token = core.get_authentication_mode() == core.AuthenticationMode.TOKEN
try:
    if sends_token and not core.AuthenticationTokenLoader.instance().has_token(True):
        say("no token")
    if address == "auto":
        address = ray._private.services.canonicalize_bootstrap_address(address)
    client = core.GcsClient(address=address)
    theirs = json.loads(client.internal_kv_get(b"CLUSTER_METADATA", b"cluster", 10) or "{}")
except ray.exceptions.AuthenticationError:
    say("wrong token" if sends_token else "tokens off")
except Exception as error:
    say("error", text=str(error))
ours = [ray.__version__, platform.python_version()]
theirs = [theirs.get("ray_version"), theirs.get("python_version")]
say("in", ours=ours, theirs=theirs, token=sends_token)
"""
_REMEDIES = {
    "no token": "it needs a token, so set RAY_AUTH_TOKEN to what `ray get-auth-token` prints on "
    "its head",
    "wrong token": "it refuses this token, so set RAY_AUTH_TOKEN to what `ray get-auth-token` "
    "prints on its head",
    "tokens off": "it needs a token, so set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to what "
    "`ray get-auth-token` prints on its head",
    "open": "it has no authentication, so start it again with a token, or set "
    "RAY_AUTH_MODE=disabled to join it as it is",
}


def knock(address: str) -> None:
    """Refuse quickly, with the remedy, a cluster that this program could not join."""
    host, _, port = address.rpartition(":")
    is_valid = host and port.isdecimal() and int(port) < 65_536 and "://" not in address
    if not (is_valid or address == "auto"):
        raise BadInput(
            f"the Ray address must be HOST:PORT or auto, not {address!r}. From outside the "
            "cluster, submit the command as a Ray job"
        )
    problem: str | None
    try:
        if is_valid:
            socket.create_connection((host.strip("[]"), int(port)), timeout=_KNOCK_SECONDS).close()
        problem = _problem(address)
    except subprocess.TimeoutExpired:
        problem = f"what listens there did not answer as Ray within {_KNOCK_SECONDS} s"
    except OSError as error:
        problem = str(error)
    if problem is not None:
        raise BadInput(f"cannot join the Ray cluster at {address}: {problem}")


def _problem(address: str) -> str | None:
    answer = _answer(address)
    outcome = answer["outcome"]
    if outcome in ("no token", "wrong token") or answer.get("token"):
        # A cluster with no authentication refuses every token, or in older releases lets it in
        # and then cannot answer.
        bare = _answer(address, RAY_AUTH_MODE="disabled")
        if bare["outcome"] == "in":
            outcome = "open"
        elif bare["outcome"] == "error" and outcome == "no token":
            return str(bare["text"])
    if outcome != "in":
        return _REMEDIES.get(outcome) or str(answer["text"])
    for name, ours, theirs in zip(("Ray", "Python"), answer["ours"], answer["theirs"], strict=True):
        if theirs not in (None, ours):
            remedy = f"run `pip install ray=={theirs}`" if name == "Ray" else f"use Python {theirs}"
            return f"it has {name} {theirs} and this command has {ours}, so {remedy} here"
    return None


def _answer(address: str, **variables: str) -> dict[str, Any]:
    done = subprocess.run(
        [sys.executable, "-P", "-c", _KNOCK, address],
        capture_output=True,
        text=True,
        timeout=_KNOCK_SECONDS,
        env=os.environ | variables,
    )
    if done.returncode == 0:
        return dict(json.loads(done.stdout.splitlines()[-1]))
    # The cause comes before a C++ stack, and after a Python one.
    lines = done.stderr.strip().splitlines() or [f"Ray's client ended with {done.returncode}"]
    return {"outcome": "error", "text": lines[0 if done.returncode < 0 else -1][:400]}
