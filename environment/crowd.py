"""Everybody's neighbours on a plane at once, which costs less when many agents look in one step."""

from collections.abc import Mapping
from itertools import chain, product

from .space import Place, Plane

#: It gives up if more pairs than this lie in neighbouring cells.
_MOST_PAIRS = 10_000_000
#: NumPy may round a distance otherwise, so those this close to the reach are measured again.
_DOUBT = 1e-9


def all_neighbours(plane: Plane, places: Mapping[str, Place]) -> dict[str, list[str]] | None:
    """The others within each one's reach, in the order of `places`. None if they are too dense."""
    import numpy as np

    reach, size = plane.reach, np.array(plane.size)
    wanted = max(reach * 1.000001, size.max() / (1 << 20))
    columns, rows = shape = (size // wanted).astype(np.int64)
    if min(shape) < 3:
        return None
    listed = list(places.values())
    points = np.fromiter(chain.from_iterable(listed), float).reshape(-1, 2)
    x, y = np.minimum((points / (size / shape)).astype(np.int64), shape - 1).T
    by_cell = np.argsort(x * rows + y)
    x, y = x[by_cell], y[by_cell]
    cells = x * rows + y
    # Each pair of cells is met once. Across an edge that is not joined, all are too far apart.
    steps = [step for step in product((0, 1), (-1, 0, 1)) if step != (0, -1)]
    beside = np.concatenate([(x + dx) % columns * rows + (y + dy) % rows for dx, dy in steps])
    firsts, ends = (np.searchsorted(cells, beside, side) for side in ("left", "right"))
    firsts[: len(cells)] = np.arange(1, len(cells) + 1)  # in its own cell, only those after it
    counts = ends - firsts
    if counts.sum() > _MOST_PAIRS:
        return None
    ones = np.tile(by_cell, len(steps)).repeat(counts)
    others = by_cell[np.arange(len(ones)) + (ends - counts.cumsum()).repeat(counts)]
    gaps = [np.abs(along[ones] - along[others]) for along in points.T.copy()]
    if plane.torus:
        gaps = [np.minimum(gap, side - gap) for gap, side in zip(gaps, size, strict=True)]
    beyond = np.hypot(*gaps) - reach
    near = beyond <= 0
    for pair in np.flatnonzero(np.abs(beyond) <= _DOUBT * size.max()).tolist():
        near[pair] = plane.distance(listed[ones[pair]], listed[others[pair]]) <= reach
    ones, others, count = ones[near], others[near], len(listed)
    pairs = np.sort(np.concatenate([ones * count + others, others * count + ones]))
    names = np.array(list(places), object)[pairs % count].tolist()
    cuts = np.searchsorted(pairs, np.arange(count + 1) * count).tolist()
    return dict(zip(places, map(names.__getitem__, map(slice, cuts, cuts[1:])), strict=True))
