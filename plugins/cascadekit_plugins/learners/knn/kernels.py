"""The compiled loops of the neighbour scan. Plain loops over scalars: they compile quickest."""

from typing import NamedTuple

import numpy as np

from cascadekit import Array, kernel
from cascadekit_plugins.learners.compiled import subroutine

TIE = 1 + 1e-9
"""Squared distances within this factor are tied: they differ by rounding alone."""
FAR = 1e24
"""A squared norm past which single precision could overflow."""
SUMS = {"reassoc", "contract"}
ROWS, WEIGHT, TARGETS = range(3)
"""The columns of a tally. The weighted targets take all those from the third on."""


class Points(NamedTuple):
    """The distinct training rows, the factor on each of their columns, and each row's `tally`."""

    X: Array
    stretch: Array
    tallies: Array


class Shortlist(NamedTuple):
    """The working space of one query.

    Attributes:
        candidates: The points that may be among the nearest.
        distances: Their squared distances.
        ties_at_rank: How many candidates of each rank have been sorted so far.
        nearest: The candidates, nearest first.
        nearest_distances: Their squared distances.
        sizes: For each K, how many of the nearest count.
        weights: The running sum of their weights.
        totals: The running sum of one weighted target.
    """

    candidates: Array
    distances: Array
    ties_at_rank: Array
    nearest: Array
    nearest_distances: Array
    sizes: Array
    weights: Array
    totals: Array


def tally(y: Array, weights: Array) -> Array:
    """Return what each row adds to a neighbourhood: 1, its weight, and its weighted targets."""
    tallies = np.empty((len(y), y.shape[1] + 2))
    tallies[:, ROWS] = 1.0
    tallies[:, WEIGHT] = weights
    np.multiply(y, weights[:, None], out=tallies[:, TARGETS:])
    return tallies


@kernel()
def screen_points(points: Array, centre: Array, stretch: Array) -> tuple[Array, Array]:
    """Return a single-precision column (-2x, |x|^2) per point, and the stretch used for it."""
    count, width = points.shape
    largest = 1e-300
    for i in range(count):
        for c in range(width):
            size = abs(points[i, c] - centre[c]) * stretch[c]
            if size > largest:
                largest = size
    shrink = np.empty(width)
    for c in range(width):
        shrink[c] = stretch[c] / largest
    screen = np.empty((width + 1, count), np.float32)
    for i in range(count):
        norm = 0.0
        for c in range(width):
            x = (points[i, c] - centre[c]) * shrink[c]
            screen[c, i] = -2 * x
            norm += x * x
        screen[width, i] = norm
    return screen, shrink


@kernel()
def screen_queries(X: Array, centre: Array, shrink: Array) -> tuple[Array, Array]:
    """Return a row (q, 1) per query, and |q|^2. Times the screen it gives |q - x|^2 - |q|^2."""
    count, width = X.shape
    probes = np.empty((count, width + 1), np.float32)
    norms = np.empty(count)
    for i in range(count):
        norm = 0.0
        for c in range(width):
            x = (X[i, c] - centre[c]) * shrink[c]
            probes[i, c] = x
            norm += x * x
        probes[i, width] = 1.0
        norms[i] = norm
        if not norm < FAR:  # Zeros make every point a candidate.
            norms[i] = 0.0
            for c in range(width + 1):
                probes[i, c] = 0.0
    return probes, norms


@kernel()
def _shortlist(room: int) -> Shortlist:
    return Shortlist(
        candidates=np.empty(room, np.intp),
        distances=np.empty(room),
        ties_at_rank=np.empty(room, np.intp),
        nearest=np.empty(room, np.intp),
        nearest_distances=np.empty(room),
        sizes=np.empty(room, np.intp),
        weights=np.empty(room),
        totals=np.empty(room),
    )


@kernel(fastmath=True)
def scan(
    X: Array,
    rough: Array,
    norms: Array,
    lanes: int,
    points: Points,
    low: int,
    high: int,
    out: Array,
) -> None:
    """Fill `out` from rough distances, a row of them per query.

    The points are dealt into lanes. A bound that K lanes' minima meet is met by K points, so only
    those few lanes are read. Every long loop here is free of branches.
    """
    count = len(points.X)
    k = min(high, count)
    rounding = (X.shape[1] + 8) * 1e-6  # Several times the worst case, in single precision.
    least = np.empty(lanes, np.float32)
    near_lanes = np.empty(lanes + 1, np.intp)
    shortlist = _shortlist(max(count, high) + 1)  # One more is written, and then dropped.
    for q in range(len(X)):
        _lane_minima(rough[q], least)
        bound = _bound_met_by(k, least, np.float32(-norms[q]))
        bound = np.float32(bound + rounding * (abs(bound) + 2 * norms[q]) + 1e-30)
        # Each entry is written, and is then kept only if the count moves on.
        near = 0
        for lane in range(lanes):
            near_lanes[np.uintp(near)] = lane
            near += least[lane] <= bound
        found = 0
        for place in range(near):
            j = near_lanes[place]
            while j < count:
                shortlist.candidates[np.uintp(found)] = j
                found += rough[q, np.uintp(j)] <= bound
                j += lanes
        _settle(X[q], found, points, low, high, shortlist, out[q])


@subroutine
def _lane_minima(distances: Array, least: Array) -> None:
    """Fill `least`. With n lanes, each has every n-th distance."""
    lanes = len(least)
    for lane in range(lanes):
        least[lane] = distances[lane]
    for start in range(lanes, len(distances), lanes):
        for lane in range(min(lanes, len(distances) - start)):
            value = distances[np.uintp(start + lane)]
            known = least[lane]
            least[lane] = value if value < known else known  # Unlike `min`, this vectorises.


@subroutine
def _bound_met_by(k: int, least: Array, below: np.float32) -> np.float32:
    """Bisect, upwards of `below`, for a bound that `k` of the minima meet, or a few more."""
    bound = least[0]
    for lane in range(len(least)):
        bound = least[lane] if least[lane] > bound else bound
    for _ in range(30):
        middle = np.float32(0.5) * (below + bound)
        within = np.int32(0)
        for lane in range(len(least)):
            within = np.int32(within + (least[lane] <= middle))
        if within < k:
            below = middle
        else:
            bound = middle
            if within <= k + 2:
                break
    return bound


@kernel()
def settle_all(
    X: Array, candidates: Array, points: Points, low: int, high: int, out: Array
) -> None:
    """Fill `out` from a row of candidate points for each query."""
    found = candidates.shape[1]
    shortlist = _shortlist(max(found, high))
    for q in range(len(X)):
        for i in range(found):
            shortlist.candidates[i] = candidates[q, i]
        _settle(X[q], found, points, low, high, shortlist, out[q])


# A `subroutine` in all but its `fastmath`, which must be the same for both searches.
@kernel(fastmath=SUMS, _nrt=False)
def _settle(
    query: Array, found: int, points: Points, low: int, high: int, shortlist: Shortlist, out: Array
) -> None:
    """Fill one query's means, by target and K, from the exact distances of `found` candidates."""
    for i in range(found):
        j = np.uintp(shortlist.candidates[i])
        distance = 0.0
        for c in range(len(query)):
            gap = (query[c] - points.X[j, c]) * points.stretch[c]
            distance += gap * gap
        shortlist.distances[i] = distance
    if found > 4 * high + 64:  # Single precision could not tell them apart, as with unlike scales.
        found = _prune(shortlist, found, high)
    _sort(shortlist, found)
    _size_neighbourhoods(shortlist, found, points.tallies, low, high)
    _average(shortlist, points.tallies, out)


@subroutine
def _prune(shortlist: Shortlist, found: int, k: int) -> int:
    """Keep, in order, the `k` nearest candidates and those that tie with them. Count them."""
    distances = shortlist.distances
    least = shortlist.nearest_distances  # The `k` least so far, ascending.
    for place in range(k):
        least[place] = np.inf
    for i in range(found):
        if distances[i] < least[k - 1]:
            place = k - 1
            while place and least[place - 1] > distances[i]:
                least[place] = least[place - 1]
                place -= 1
            least[place] = distances[i]
    bound = least[k - 1] * TIE
    kept = 0
    for i in range(found):
        shortlist.candidates[kept] = shortlist.candidates[i]
        distances[kept] = distances[i]
        kept += distances[i] <= bound
    return kept


@subroutine
def _sort(shortlist: Shortlist, found: int) -> None:
    """Fill `nearest` by counting the nearer ones, which vectorises. Equals keep their order."""
    distances = shortlist.distances
    ties_at_rank = shortlist.ties_at_rank
    for i in range(found):
        ties_at_rank[i] = 0
    for i in range(found):
        distance = distances[i]
        rank = 0
        for other in range(found):
            rank += distances[other] < distance
        place = np.uintp(rank + ties_at_rank[np.uintp(rank)])
        ties_at_rank[np.uintp(rank)] += 1
        shortlist.nearest[place] = shortlist.candidates[i]
        shortlist.nearest_distances[place] = distance


@subroutine
def _size_neighbourhoods(
    shortlist: Shortlist, found: int, tallies: Array, low: int, high: int
) -> None:
    """Fill `sizes`: how many points it takes to reach K rows, and then to cover the ties."""
    distances = shortlist.nearest_distances
    reached = size = 0
    rows = 0.0
    for k in range(low, high + 1):
        while rows < k and reached < found:
            rows += tallies[np.uintp(shortlist.nearest[np.uintp(reached)]), ROWS]
            reached += 1
        size = max(size, reached)
        tied = distances[np.uintp(reached - 1)] * TIE
        while size < found and distances[np.uintp(size)] <= tied:
            size += 1
        shortlist.sizes[np.uintp(k - low)] = size


@subroutine
def _average(shortlist: Shortlist, tallies: Array, out: Array) -> None:
    """Fill `out` from running sums, which serve every K at once."""
    targets, ks = out.shape
    largest = shortlist.sizes[ks - 1]
    weight = 0.0
    for i in range(largest):
        weight += tallies[np.uintp(shortlist.nearest[i]), WEIGHT]
        shortlist.weights[i] = weight
    for target in range(targets):
        total = 0.0
        for i in range(largest):
            total += tallies[np.uintp(shortlist.nearest[i]), np.uintp(TARGETS + target)]
            shortlist.totals[i] = total
        for k in range(ks):
            last = np.uintp(shortlist.sizes[k] - 1)
            out[target, k] = shortlist.totals[last] / shortlist.weights[last]
