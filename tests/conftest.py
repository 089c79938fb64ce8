import os
import signal

import pytest
from hypothesis import settings

import comity

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
os.environ.pop("RAY_ADDRESS", None)
# A shell has its background jobs ignore Ctrl-C, which the tests' commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Runs with no `out` go under the current folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared_ray():
    """One Ray for all the tests that need it, started by the product's launcher."""
    with comity.local_ray():
        yield


def pytest_itemcollected(item):
    """A test that uses the shared Ray is marked for it."""
    if "shared_ray" in item.fixturenames:
        item.add_marker("ray")
