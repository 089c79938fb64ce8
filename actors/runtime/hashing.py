"""Python's hash seed, which decides the order of a set of strings, and so can change a history.

A process cannot change its own. So comity fixes it in each process that it starts, whatever the
user's PYTHONHASHSEED, and records that of a process which it did not start.
"""

import os
import signal
import subprocess
import sys

#: The environment of every process that comity starts to run a model in.
FIXED_HASHING = {"PYTHONHASHSEED": "0"}


def hash_seed(is_local: bool) -> str:
    """The hash seed of a run that this process is driving, as its record gives it."""
    if not sys.flags.hash_randomization:
        return "0"
    # Python does not tell its seed, so the hash of a word stands for it.
    here = f"unfixed ({hash('comity') & 0xFFFFFFFF:08x})"
    return here if is_local else f"0 for handlers and {here} for build"


def hash_seed_note(recorded: str | None, is_local: bool = True) -> str | None:
    """Why playing a run again here may give another history, if its hash seed is the reason."""
    now = hash_seed(is_local)
    if recorded in (None, now):
        return None
    return (
        f"The run's hash seed was {recorded}, and is now {now}, so a set of strings comes in "
        "another order. Use sorted() on it, or start Python with PYTHONHASHSEED=0, as the comity "
        "command does."
    )


def restart_with_fixed_hashing() -> None:
    """Run this process's command line again with the hash seed fixed, unless it is already."""
    flags = sys.flags
    if not flags.hash_randomization or flags.ignore_environment or sys.gettrace() is not None:
        return
    if FIXED_HASHING.items() <= os.environ.items():  # Python's -R overrides it
        return
    command, environment = [sys.executable, *sys.orig_argv[1:]], os.environ | FIXED_HASHING
    if sys.platform == "win32":  # where exec would give the shell its prompt back at once
        with subprocess.Popen(command, env=environment) as child:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.exit(child.returncode)
    os.execve(sys.executable, command, environment)
