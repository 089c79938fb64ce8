"""Both shipped models under each placement, traced and not, and what grows with a run.

python benchmarks/models.py [placements] [memory] [checkpoints] [hosts] [network]
"""

import sys
import tempfile
import time
from statistics import median

from against_peers import COMITY, last_line, show

import comity
from comity.actors.runtime.driver.driver import Driver

LARGE_MAZE = """\
R: : | : : : :G
 : : | : : : :
 : : : : | : :
 : : : : | : :
 | : : : : : |
 | : | : : : |
 | : | : | : :
Y| : | : |B: :"""
WORK = {
    "mechanisms": ("mechanisms", {"steps": 25_000}),
    "mechanisms, 50 on 30×30": (
        "mechanisms",
        {"steps": 2000, "agents": 50, "grid": [30, 30], "tasks": 27},
    ),
    "cvi": ("cvi", {}),
    "cvi, 3 taxis on 8×8": (
        "cvi",
        {"maze": LARGE_MAZE, "taxis": [[0, 1], [3, 3], [7, 7]], "episodes": 8},
    ),
}
PEAK = """
import comity, re, sys
comity.run("mechanisms", {"steps": int(sys.argv[1])}, placement="local")
print(int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) / 1000)
"""


def run(model, settings, **options):
    with tempfile.TemporaryDirectory() as folder:
        return comity.run(model, settings, out=folder, **options)


def rate(done):
    return done.messages / done.wall_seconds / 1000


def placements():
    """Thousands of messages a second from Python, and a whole command's seconds."""
    show("model", "placement", "untraced", "traced", "the whole command, traced")
    for name, (model, settings) in WORK.items():
        words = [f"--set={key}={value!r}" for key, value in settings.items() if key != "maze"]
        words += [f"--set=maze={settings['maze']}"] if "maze" in settings else []
        for placement in ("local", "packed", "actors"):
            began = time.perf_counter()
            traced, _ = last_line(
                [*COMITY, "run", model, *words, "--placement", placement, "--json"]
            )
            whole = time.perf_counter() - began
            untraced = run(model, settings, placement=placement, trace=False)
            traced_rate = traced["messages"] / traced["wall_seconds"] / 1000
            cells = (f"{rate(untraced):.0f}k/s", f"{traced_rate:.0f}k/s", f"{whole:.1f} s")
            show(name, f"`{placement}`", *cells)


def memory():
    """The peak of a traced run, and of one ten times as long."""
    for steps in (500_000, 5_000_000):
        megabytes, _ = last_line([sys.executable, "-P", "-c", PEAK, str(steps)])
        show(f"{steps:,} steps", f"{megabytes:.0f} MB")


def checkpoints():
    """The share of a run's time that goes on saving its state."""
    spent, save = [], Driver._checkpoint

    def timed(driver):
        save(driver)
        spent.append(driver._checkpoint_cost)

    Driver._checkpoint = timed
    for model, settings, placement in [
        ("mechanisms", {"strategy": "rl2", "steps": 1_500_000}, "local"),
        ("cvi", {"episodes": 1500}, "actors"),
        ("contract-net", {"bidders": 10_000, "rounds": 500}, "packed"),
    ]:
        spent.clear()
        done = run(model, settings, placement=placement)
        show(model, placement, f"{len(spent)} checkpoints", f"{sum(spent) / done.wall_seconds:.2%}")
    Driver._checkpoint = save


def hosts():
    """The time of one round in which every host has a little mail."""
    with comity.local_ray():
        for count in (2, 4, 8, 16, 32):
            settings = {"bidders": count, "rounds": 8000 // count}
            done = run("contract-net", settings, placement="packed", hosts=count, trace=False)
            show(f"{count} hosts", f"{done.wall_seconds / done.steps / 2 * 1e6:.0f} µs a round")


def network():
    """Messages a second with a perfect network, and with a lossy one."""
    for conditions in ({}, {"loss": 0.1}):
        settings = {"bidders": 100, "rounds": 1000, "network": conditions}
        runs = [run("contract-net", settings, placement="local", trace=False) for _ in range(3)]
        show(str(conditions), f"{median(map(rate, runs)):.0f}k/s")


if __name__ == "__main__":
    for part in (placements, memory, checkpoints, hosts, network):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{part.__doc__}")
            part()
