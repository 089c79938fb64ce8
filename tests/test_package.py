"""What gets installed, and the demo."""

import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
from shortcuts import ROOT, command

import comity

SOURCE = [path.parent.name for path in ROOT.glob("*/__init__.py")]


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_package_and_nothing_else(tmp_path):
    files = [path for folder in SOURCE for path in (ROOT / folder).rglob("*") if path.is_file()]
    files = [path for path in files if "__pycache__" not in path.parts]
    files += [*ROOT.glob("*.py"), ROOT / "py.typed"]
    for path in [*files, ROOT / "pyproject.toml", ROOT / "README.md"]:
        copy = tmp_path / "source" / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
    build = "from setuptools.build_meta import build_wheel; build_wheel('../dist')"
    subprocess.run([sys.executable, "-Pc", build], cwd="source", check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {f"comity/{path.relative_to(ROOT)}" for path in files}


def test_every_public_name_loads():
    assert all(getattr(comity, name) is not None for name in comity.__all__)


def test_the_last_six_releases_of_ray_are_admitted_and_no_later_one_is_barred():
    pinned = re.search(r"(?m)^ray==2\.(\d+)", (ROOT / "constraints.txt").read_text())[1]
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (oldest,) = [found[1] for each in needed if (found := re.fullmatch(r"ray>=2\.(\d+)", each))]
    assert int(pinned) - int(oldest) >= 5


@pytest.mark.slow
def test_the_demo_runs_both_models_beside_files_named_like_its_own(tmp_path):
    for name in ("environment", "protocol", "learning"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    done = command("demo", "--out", "demo")
    assert done.returncode == 0, done.stderr
    for said in ("accept-proposal", "-> collective", "the best plan takes 16"):
        assert said in done.stdout
    assert {comity.load(f"demo/{model}").placement for model in ("mechanisms", "cvi")} == {"actors"}
    page = done.stdout.split()[-1]
    assert page.endswith(".html")
    assert (tmp_path / page).stat().st_size > 10_000
