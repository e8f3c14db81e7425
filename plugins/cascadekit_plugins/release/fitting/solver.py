"""Levenberg-Marquardt within bounds, taking one step for every profile at once."""

from functools import cache

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.release.fitting.points import Points
from cascadekit_plugins.release.fitting.space import Space

# Up to here one call of the equation is quickest; beyond, its arrays would outgrow the cache.
FEW_POINTS = 2000
IDLE_POINTS = 500
# The gain ratio is a step's actual improvement over its promised one. These edges cut it into
# failed, poor, fair and good steps, and each of those has a factor and a floor for the damping.
GAIN_EDGES = np.array([0, 0.25, 0.6])
DAMPING_FACTORS = np.array([8, 3, 0.7, 0.1])
LEAST_DAMPING = np.array([1e-9, 1e-13, 1e-13, 1e-13])

# `gram` is the Gram matrix of the Jacobian J and the residuals r, with profiles on its last axis.
# It is one array so that one call accepts or rejects a step. Its parts are J'J, J'r and r'r.
INFORMATION = np.s_[:-1, :-1]
SLOPE = np.s_[-1, :-1]
SSE = np.s_[-1, -1]


def descend(
    space: Space, points: Points, start: Array, tolerance: float, steps: int, precise: bool
) -> tuple[Array, Array]:
    """Return the coordinates reached from `start`, and the Gram matrices at them.

    A profile stops when its next step promises less than `tolerance` of its SSE.
    """
    here = start
    gram = _linearise(space, points, start, precise)
    reached = here.copy()
    reached_gram = gram.copy()
    carried = np.arange(len(points))
    going = np.ones(len(points), dtype=bool)
    damping = np.full(len(points), 1e-7 if precise else 1e-3)
    influence = np.zeros_like(here)
    for _ in range(steps):
        # Remembering a parameter's past influence stops a leap when its influence fades.
        influence = np.maximum(0.7 * influence, np.sqrt(gram[INFORMATION].diagonal().T) + 1e-100)
        step, promise = _damped_step(space, here, gram, influence, damping)
        # A damped step promises little even far from the minimum, so less is asked of it.
        going &= promise > tolerance * gram[SSE] / np.minimum(1 + 1e3 * damping, 1e3) + 1e-28
        if not going.any():
            break
        # Carrying a few finished profiles along costs less than taking them out.
        if points.counts @ ~going > IDLE_POINTS:
            reached[:, carried] = here
            reached_gram[..., carried] = gram
            keep = going.nonzero()[0]
            points = points.take(keep)
            carried, going, here, gram, step, influence, damping, promise = (
                part[..., keep]
                for part in (carried, going, here, gram, step, influence, damping, promise)
            )
        # On a nearly flat curve the step is huge, and would land where rounding decides the fit.
        excess = (abs(step) / (10 * (abs(here) + 1))).max(axis=0, initial=1)
        trial = space.clip(here - step / excess)
        trial_gram = _linearise(space, points, trial, precise)
        gain = (gram[SSE] - trial_gram[SSE]) * excess / promise
        better = (gain > 0) & going
        here = np.where(better, trial, here)
        gram = np.where(better, trial_gram, gram)
        grade = GAIN_EDGES.searchsorted(np.where(better, gain, 0))
        damping = np.maximum(damping * DAMPING_FACTORS[grade], LEAST_DAMPING[grade])
    reached[:, carried] = here
    reached_gram[..., carried] = gram
    return reached, reached_gram


def _damped_step(
    space: Space, here: Array, gram: Array, influence: Array, damping: Array
) -> tuple[Array, Array]:
    """Return what to subtract from the coordinates, and the fall in SSE that this promises."""
    # A parameter that presses against its bound gets the scale 0, and so stays there.
    can_move = np.where(gram[SLOPE] > 0, here > space.lowest, here < space.highest)
    scale = can_move / influence
    slope = gram[SLOPE] * scale
    information = (gram[INFORMATION] * scale * scale[:, None]).T
    system = information + damping[:, None, None] * space.identity
    if len(here) == 1:
        move: Array = slope / system[:, 0, 0]
    else:
        move = np.linalg.solve(system, slope.T[..., None])[..., 0].T
    return move * scale, (move * slope).sum(axis=0)


def _linearise(space: Space, points: Points, coordinates: Array, precise: bool) -> Array:
    """Return the Gram matrices by finite differences: central ones if `precise`."""
    count = len(coordinates)
    # One call draws every curve: first the unmoved one, then one for each parameter raised and,
    # for central differences, one for each lowered.
    each = np.arange(count)
    if precise:
        nudge = space.magnitudes(coordinates) * 4e-6
        below = space.clip(coordinates - nudge)
        moved = coordinates[:, None].repeat(1 + 2 * count, axis=1)
        moved[each, 1 + count + each] = below
    else:
        nudge = space.magnitudes(coordinates) * 1e-7
        nudge[coordinates + nudge > space.highest] *= -1
        below = coordinates
        moved = coordinates[:, None].repeat(1 + count, axis=1)
    above = space.clip(coordinates + nudge)
    moved[each, 1 + each] = above
    curves = _curves(space, points, space.values(moved))
    unmoved = curves[0]
    raised = curves[1 : count + 1]
    lowered = curves[count + 1 :] if precise else unmoved

    differences = np.empty((count + 1, len(points.t)))
    np.subtract(raised, lowered, out=differences[:-1])
    np.subtract(unmoved, points.y, out=differences[-1])
    rows, columns, mirrored = _triangle(count + 1)
    products = points.total(differences[rows] * differences[columns])
    # Dividing the sums is cheaper than dividing each point. A fixed parameter gets no slope.
    width = np.ones((count + 1, len(points)))
    width[:-1] = np.where(above == below, np.inf, above - below)
    gram = products[mirrored] / width / width[:, None]
    if not np.isfinite(gram.sum()):
        # Where the equation is undefined, an infinite SSE makes the step fail.
        undefined = ~np.isfinite(gram).all(axis=(0, 1))
        gram[..., undefined] = 0
        gram[SSE][undefined] = np.inf
    return gram


def _curves(space: Space, points: Points, values: Array) -> Array:
    """Evaluate values of shape (parameters, curves, profiles): a row for each curve."""
    count, curves, _ = values.shape
    if len(points.t) > FEW_POINTS:
        each = (points.spread(values[:, curve]) for curve in range(curves))
        return np.array([space.model.evaluate(points.t, *own) for own in each])
    t = points.t[None].repeat(curves, axis=0).ravel()
    return space.model.evaluate(t, *points.spread(values).reshape(count, -1)).reshape(curves, -1)


@cache
def _triangle(size: int) -> tuple[Index, Index, Index]:
    """Return the rows and columns of an upper triangle, and where each cell lies in it."""
    rows, columns = np.triu_indices(size)
    index = np.zeros((size, size), dtype=np.intp)
    index[rows, columns] = np.arange(len(rows))
    return rows, columns, np.maximum(index, index.T)
