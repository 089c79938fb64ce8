"""The gossip workload's rules, which every form of it shares.

Agent i starts with the value i. In each step it adds up what it heard in the last one, does some
work on the sum, and tells its four neighbours. The checksum is the sum of the final values.
"""

import argparse
from random import Random

MODULUS = 1_000_003


def neighbours(shape, side):
    """Each agent's four neighbours, on a torus or on two random rings through everybody."""
    count = side * side
    if shape == "torus":
        moves = ((-1, 0), (1, 0), (0, -1), (0, 1))
        return [
            [(i // side + dx) % side * side + (i + dy) % side for dx, dy in moves]
            for i in range(count)
        ]
    around = [[] for _ in range(count)]
    for seed in range(2):
        ring = Random(seed).sample(range(count), count)
        for place, agent in enumerate(ring):
            around[agent] += [ring[place - 1], ring[(place + 1) % count]]
    return [list(dict.fromkeys(others)) for others in around]  # a few are beside each other twice


def next_value(total, work):
    value = total % MODULUS
    for _ in range(work):
        value = (value * 31 + 7) % MODULUS
    return value


def options():
    parser = argparse.ArgumentParser()
    parser.add_argument("--shape", default="torus")
    for name in ("side", "steps", "work"):
        parser.add_argument(f"--{name}", type=int, required=True)
    return parser.parse_args()
