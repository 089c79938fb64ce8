"""Tune a mechanism's tactics, one at a time, on cities and networks that the study does not use.

python examples/rescue/tune.py alone auction local-search collective learnt
"""

import sys
from statistics import mean

import comity
from comity.actors.rescue.tactics import TUNED, Tactics

EAST = [["d1-*", "*"], ["*", "d1-*"]]
NETWORKS = [{}, {"loss": 0.3}, {"delay": 2}, {"loss": 0.6, "links": EAST}]
SHARED = {"urgency": [0, 0.3], "crewing": [-3, 4], "wait": [3, 10, 20]}
OWN = {
    "alone": {},
    "auction": {"retry": [1, 3], "load": [1, 3]},
    "local-search": {"retry": [1, 3], "activation": [0.6, 1], "teaming": [2, 12]},
    "collective": {"retry": [1, 3], "loyalty": [0, 8]},
    "learnt": {"mixing": [1], "solidarity": [0, 0.9], "tries": [30]},
}


def score(mechanism, tactics):
    """The mean share saved. The cities take the networks in turn."""
    cities, episodes = (12, 12) if mechanism == "learnt" else (40, 2)
    settings = {"mechanism": mechanism, "tactics": tactics, "episodes": episodes}
    return mean(
        comity.run(
            "rescue",
            settings | {"network": NETWORKS[city % 4]},
            seed=city,
            placement="local",
            trace=False,
        ).metrics["saved"]
        for city in range(cities)
    )


def tune(mechanism):
    """Try each tactic's other values, and keep each change that saves more."""
    start, tried = Tactics().model_dump(), OWN[mechanism] | SHARED
    if mechanism == "learnt":  # it begins from the values of the best fixed mechanism
        start, tried = start | TUNED["local-search"], OWN[mechanism]
    changes, best = {}, score(mechanism, start)
    print(mechanism, f"{best:.3f}", flush=True)
    for name, values in tried.items():
        for value in values:
            found = score(mechanism, start | changes | {name: value})
            print(f"  {name} = {value}: {found:.3f}", flush=True)
            if found > best:
                changes[name], best = value, found
    return changes


if __name__ == "__main__":
    for mechanism in sys.argv[1:]:
        print(mechanism, tune(mechanism), flush=True)
