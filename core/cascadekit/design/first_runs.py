"""Evenly spread runs, for as long as there are too few results to fit a model."""

import numpy as np
import pandas as pd

from cascadekit import Array, DataError, ParameterError, hint
from cascadekit.design.constraints import read_constraints
from cascadekit.design.options import SpaceOptions, level_array, read_range
from cascadekit.design.space import ALL_RUN, ROUNDING, SAME, RecipeSpace

POOL = 1024
EXCHANGES = 3


def declared_space(options: SpaceOptions) -> RecipeSpace:
    """Return the space of the inputs that have bounds, levels or a fixed value."""
    bounds, levels = options.by_input()
    names = [*bounds, *levels]
    if not names:
        raise ParameterError(
            "There are too few results for a model, so give each input bounds or levels "
            "(--bound, --levels)."
        )
    for name in options.named_inputs:
        if name not in names:
            raise ParameterError(f"{name!r} has no bounds or levels. {hint(name, names)}")
    return RecipeSpace(
        names,
        {name: read_range(name, pair) for name, pair in bounds.items()},
        {name: level_array(values) for name, values in levels.items()},
        read_constraints(options.constraints, names),
        log=options.logged,
        inferred=options.log_notes,
    )


def needs_first_runs(
    options: SpaceOptions, runs: pd.DataFrame, results: int, initial: int | None = None
) -> bool:
    """Tell whether it is too early for a model, given the inputs of all `runs`."""
    bounds, levels = options.by_input()
    if results < 2:
        return True
    if not set(runs) <= {
        *bounds,
        *levels,
    }:  # Only a model knows the other inputs' ranges and rules.
        return False
    if initial is None:
        width = len(bounds) + sum(len(values) > 1 for values in levels.values())
        initial = max(min(2 * width, 10), 6, width + 1)
    # A model knows nothing of a label that it has not seen.
    has_untried_label = any(
        level_array(values).dtype == object and not set(values) <= set(runs[name])
        for name, values in levels.items()
    )
    return results < initial or has_untried_label


def first_runs(options: SpaceOptions, runs: pd.DataFrame, n: int, seed: int) -> pd.DataFrame:
    """Return up to `n` new runs that, with the earlier `runs`, cover the space evenly."""
    space = declared_space(options)
    rng = np.random.default_rng(seed)
    pool = space.sample(max(POOL, 2 * n), rng)
    earlier = pool[:0]
    if len(runs):
        points, inside = space.locate(runs, ROUNDING)
        earlier = points[inside]
    pool = rng.permutation(np.unique(pool, axis=0))
    is_new = ~space.repeats(pool, earlier, SAME)
    if not is_new.any():
        raise DataError(ALL_RUN)
    candidates = pool[is_new][: max(POOL, 2 * n)]
    table = space.frame(_most_even(space, candidates, pool[:POOL], earlier, n))
    table.attrs = {"inferred": space.inferred, "responses": {}}
    return table


def _most_even(space: RecipeSpace, candidates: Array, pool: Array, earlier: Array, n: int) -> Array:
    """Choose the candidates whose distribution is nearest to the pool's: kernel herding.

    Unlike the largest least distance, that also spreads each single input and balances the levels.
    """
    n = min(n, len(candidates))
    to_pool = space.distances(candidates, pool)
    reach = to_pool.mean() / 2 or 1.0

    def closeness(others: Array) -> Array:
        return np.exp(-space.distances(candidates, others) / reach).sum(axis=1)

    # How many more runs are near each candidate than an even cover would put there.
    crowding = closeness(earlier) - (len(earlier) + n) * np.exp(-to_pool / reach).mean(axis=1)
    chosen: list[int] = []
    for _ in range(n * (1 + EXCHANGES)):
        if len(chosen) == n:  # Choose the oldest again, now that the others are known.
            crowding -= closeness(candidates[[chosen.pop(0)]])
        unused = crowding.copy()
        unused[chosen] = np.inf
        chosen.append(int(unused.argmin()))
        crowding += closeness(candidates[chosen[-1:]])
    return candidates[chosen]
