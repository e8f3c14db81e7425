"""Which terms a response needs: backward elimination that keeps the model hierarchical."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import fdtrc

from cascadekit import Array, Index
from cascadekit.design.surface.least_squares import ALIASED, LeastSquares, Runs
from cascadekit.design.surface.terms import Terms

# An effect stays if its p-value is at most this.
ALPHA = 0.1
# Up to so many runs are left out one by one. More are left out a tenth at a time.
MAX_SINGLY = 30


def with_blocks(kept: Array, runs: Runs) -> Array:
    """Extend a mark for each term to the contrasts of the blocks, which every model has."""
    return np.append(kept, np.ones(runs.matrix.shape[1] - len(kept), dtype=bool))


def widest(runs: Runs, terms: Terms) -> LeastSquares:
    """Fit the most terms that leave the noise a degree of freedom, and alias no plain term."""
    plain = terms.pairs[0] == 0
    linear = LeastSquares.fit(runs, with_blocks(plain, runs))
    for kept in (np.ones_like(plain), ~terms.is_square, plain | terms.is_square):
        fit = LeastSquares.fit(runs, with_blocks(kept, runs))
        confounded = fit.aliased[linear.kept[fit.kept]] & ~linear.aliased
        if fit.residual_df > 0 and not confounded.any():
            return fit
    return linear


def reduce(runs: Runs, terms: Terms, start: LeastSquares) -> LeastSquares:
    """Drop the least significant effect, again and again, unless one that stays contains it."""
    if not start.noise_variance > ALIASED**2 * start.total_ss:
        return start  # Without noise, there is nothing to test against.
    own = terms.only(start.kept[: terms.pairs.shape[1]])
    group, contains, stays = _groups(own, start)
    sizes = np.bincount(group)
    first = np.unique(group, return_index=True)[1]
    alive = np.ones(len(sizes), dtype=bool)
    coefficients = start.coefficients.copy()
    inverse = start.root @ start.root.T  # Of X'X.
    residual_ss = start.residual_ss
    residual_df = start.residual_df
    while len(free := np.flatnonzero(alive & ~stays & ~contains[alive].any(axis=0))):
        sums = coefficients[first[free]] ** 2 / inverse[first[free], first[free]].clip(1e-300)
        freedom = np.ones(len(free), dtype=int)
        for k in np.flatnonzero(sizes[free] > 1):
            members = group == free[k]
            precision, freedom[k] = _precision(inverse, members)
            sums[k] = coefficients[members] @ precision @ coefficients[members]
        ratios = sums / freedom.clip(1) / (residual_ss / residual_df)
        p_values = fdtrc(freedom.clip(1), residual_df, ratios.clip(0))
        weakest = p_values.argmax()
        if p_values[weakest] <= ALPHA:
            break
        # The fit without these terms follows from the one with them.
        members = group == free[weakest]
        gain = inverse[:, members] @ _precision(inverse, members)[0]
        coefficients -= gain @ coefficients[members]
        inverse -= gain @ inverse[members]
        residual_ss += sums[weakest]
        residual_df += freedom[weakest]
        alive[free[weakest]] = False
    kept = start.kept.copy()
    kept[start.kept] = alive[group]
    return LeastSquares.fit(runs, kept)


def _groups(terms: Terms, fit: LeastSquares) -> tuple[Index, Array, Array]:
    """Group the terms that can only go together: those of one effect, and aliases.

    Returns:
        Each term's group, whether each group contains each other one, and whether it must stay.
    """
    first, second = terms.effects
    count = len(first)
    linked = fit.aliases
    linked[:count, :count] |= (first[:, None] == first) & (second[:, None] == second)
    groups, group = connected_components(linked, directed=False)
    shares_input = (first[:, None] == second) | (second[:, None] == second)
    higher, plain = np.nonzero(shares_input & (first[:, None] > 0) & (first == 0))
    contains = np.zeros((groups, groups), dtype=bool)
    contains[group[higher], group[plain]] = True
    np.fill_diagonal(contains, False)
    stays = np.zeros(groups, dtype=bool)
    stays[group[:count][terms.is_base]] = True
    stays[group[count:]] = True  # The blocks.
    return group, contains, stays


def _precision(inverse: Array, members: Array) -> tuple[Array, int]:
    """Return the pseudo-inverse of some terms' part of `inverse`, and its rank."""
    sizes, axes = np.linalg.eigh(inverse[members][:, members])
    known = sizes > ALIASED * sizes.max()
    return axes[:, known] / sizes[known] @ axes[:, known].T, int(known.sum())


def held_out_ss(runs: Runs, terms: Terms, start: LeastSquares) -> float:
    """Return PRESS with the terms chosen anew each time. A reduced model's own is too small."""
    count = len(runs.y)
    folds = np.arange(count)
    if count > MAX_SINGLY:
        folds = np.random.default_rng(0).permutation(count) % 10
    errors = np.zeros(count)
    for fold in np.unique(folds):
        others = runs.take(folds != fold)
        fit = reduce(others, terms, LeastSquares.fit(others, start.kept))
        errors[folds == fold] = (runs.y - fit.predict(runs.matrix))[folds == fold]
    return float(runs.weights @ errors**2)
