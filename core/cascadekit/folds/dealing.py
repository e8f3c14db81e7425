"""Deals rows into shuffled folds of similar size and make-up.

A *unit* is a set of rows that is dealt as one: a group, a set of replicates, or a single row.
"""

from typing import Any

import numpy as np
import pandas as pd

from cascadekit.arrays import Array, Index

# A unit smaller than this share of a fold cannot unbalance it.
_SMALL_SHARE = 0.02
_SWAP_ROUNDS = 20
_FEW_POINTS = 20
# Counts around m take in effect 4.1 sqrt(m) values if they are Poisson, and more in a real sample.
# Planned counts take 2.1 sqrt(m) when a quarter of the rows is lost, and 2.9 sqrt(m) with half.
_CHANCE_VARIETY = 3.0


def deal(units: Index, strata: Index | None, folds: int, random: np.random.Generator) -> Index:
    """Give each row a fold, leaving none empty if there are enough units.

    Units are numbered from 0 without gaps. Each stratum is spread evenly, the lowest first.
    """
    sizes = np.bincount(units)
    order = random.permutation(len(sizes))
    stratum = np.zeros(len(sizes), dtype=np.intp)
    if strata is not None:
        stratum += strata.max()
        np.minimum.at(stratum, units, strata)
        order = order[np.argsort(stratum[order], kind="stable")]
    fold = np.empty(len(sizes), dtype=np.intp)
    if len(sizes) == len(units):
        fold[order] = np.arange(len(sizes)) % folds
        return fold[units]
    totals = np.zeros(folds)
    for members in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
        fold[members] = _balance(sizes[members], totals, random)
        totals += np.bincount(fold[members], sizes[members], folds)
    return fold[units]


def _balance(sizes: Index, totals: Array, random: np.random.Generator) -> Index:
    """Give one stratum's shuffled units a fold each. `totals` has the folds' rows so far."""
    folds = len(totals)
    fold = np.empty(len(sizes), dtype=np.intp)
    is_large = sizes > _SMALL_SHARE * sizes.sum() / folds
    large, small = np.flatnonzero(is_large), np.flatnonzero(~is_large)
    # Roughly the largest first: in exact order, every seed would give the same folds.
    priority = sizes[large] * random.uniform(0.3, 1, len(large))
    fold[large], loads = _to_lightest(sizes[large], priority, totals)
    if loads.max() > 1.5 * loads.min():
        exact, exact_loads = _to_lightest(sizes[large], sizes[large], totals)
        if np.ptp(exact_loads) < 0.75 * np.ptp(loads):
            fold[large], loads = exact, exact_loads
    if len(small):
        room = np.maximum(sizes.sum() / folds - loads, 0)
        edges = np.cumsum(room) * sizes[small].sum() / room.sum()
        fold[small] = np.searchsorted(edges, np.cumsum(sizes[small]) - sizes[small] / 2)
    return fold


def _to_lightest(sizes: Index, priority: Array, totals: Array) -> tuple[Index, Array]:
    """Put each unit in turn into the fold with the fewest rows. Return their folds and rows."""
    fold, loads = np.empty(len(sizes), dtype=np.intp), np.zeros(len(totals))
    tie_break = totals / (totals.sum() + 1)
    for unit in np.argsort(-priority, kind="stable"):
        fold[unit] = (loads + tie_break).argmin()
        loads[fold[unit]] += sizes[unit]
    return fold, loads


def replicate_units(equal: Index, labels: Array | None, folds: int) -> Index:
    """Return the units of a table without groups: equal rows, unless holding them out misleads.

    `equal` numbers the distinct rows from 0. `labels` has a row of codes per column of labels.
    """
    rows, sizes = len(equal), np.bincount(equal)
    if len(sizes) == rows:
        return equal
    # A few distinct rows with many copies each are the levels of a factor, not replicates:
    # holding out a whole level would test nothing that the model will be asked.
    if len(sizes) < folds or (len(sizes) < 50 and rows > 10 * len(sizes)):
        return np.arange(rows)
    apart = sizes[equal] > np.ceil(rows / folds)
    if labels is not None:
        for levels in labels:
            apart |= _is_alone(levels, equal)
    return pd.factorize(np.where(apart, rows + np.arange(rows), equal))[0]


def repeats_by_chance(values: Any, equal: Index) -> bool:
    """Tell whether equal rows are coincidences in a sample, which new rows will have as well.

    Holding those out together would score a model on a harder task than it is given. In any
    doubt they are replicates, since parting these would flatter it.

    Args:
        values: The features, dense or sparse.
        equal: A number per row, the same for equal rows, from 0 without gaps. Some are equal.
    """
    sizes = np.bincount(equal)
    # Replicates are usually written one below the other.
    repeats = len(equal) - len(sizes)
    if 2 * np.sum(equal[1:] == equal[:-1]) > repeats or not isinstance(values, np.ndarray):
        return False
    # A laboratory plans a number of copies, and loses a few. Chance gives all sorts of numbers.
    copies = sizes[equal][sizes[equal] > 1]
    shares = np.unique(copies, return_counts=True)[1] / len(copies)
    variety = np.exp(-shares @ np.log(shares))
    if variety < _CHANCE_VARIETY * np.sqrt(np.median(copies)):
        return False
    # A column so fine that it tells most rows apart does not agree by chance.
    return all(2 * len(pd.unique(column)) <= len(sizes) for column in values.T)


def is_replicated_design(values: Any, equal: Index) -> bool:
    """Tell whether the rows repeat the few points of an orthogonal design, such as a factorial.

    With under two points per term of a quadratic surface, a fold of them cannot be spared.
    """
    if equal.max() >= _FEW_POINTS or not isinstance(values, np.ndarray):
        return False
    points = values[np.unique(equal, return_index=True)[1]]
    factors = points[:, np.ptp(points, axis=0) > 0]
    count = factors.shape[1]
    quadratic_terms = (count + 1) * (count + 2) // 2
    if not 2 <= count < len(points) < 2 * quadratic_terms:
        return False
    return np.allclose(np.corrcoef(factors.T), np.eye(count), atol=0.01)


def show_levels(
    fold: Index,
    units: Index,
    strata: Index | None,
    labels: Array,
    copied: Array,
    random: np.random.Generator,
) -> Index:
    """Swap units between folds, so that no level with equal rows lies in one fold alone.

    `labels` has a row of codes per column of labels. `copied` flags the rows that equal another.
    """
    sizes = np.bincount(units)
    of_unit = np.zeros(len(sizes), dtype=np.intp)
    of_unit[units] = fold
    stratum = np.zeros(len(sizes), dtype=np.intp)
    if strata is not None:
        stratum[units] = strata
    by_size = np.lexsort((random.random(len(sizes)), sizes, stratum))
    place = np.argsort(by_size)
    for _ in range(_SWAP_ROUNDS):
        movers = []
        for levels in labels:
            hidden = _is_alone(levels, of_unit[units]) & copied
            first = np.unique(levels[hidden], return_index=True)[1]
            movers += units[hidden][first].tolist()
        if not movers:
            break
        # A partner of the same stratum and about the same size keeps the folds balanced.
        steps = random.integers(-8, 9, len(movers))
        partners = by_size[(place[movers] + steps).clip(0, len(sizes) - 1)]
        for mover, partner in zip(movers, partners, strict=True):
            of_unit[[mover, partner]] = of_unit[[partner, mover]]
    return of_unit[units]


def _is_alone(levels: Index, parts: Index) -> Array:
    """Flag the rows of each level that lies within a single one of `parts`."""
    some_part = np.empty(levels.max() + 1, dtype=np.intp)
    some_part[levels] = parts
    elsewhere = np.bincount(levels, parts != some_part[levels])
    return elsewhere[levels] == 0
