"""Levenberg-Marquardt within bounds, taking one step for every profile at once."""

from functools import cache

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.release.fitting.points import Points
from cascadekit_plugins.release.fitting.space import Space


def descend(
    space: Space, points: Points, start: Array, tolerance: float, steps: int, precise: bool
) -> tuple[Array, Array]:
    """Return the coordinates reached from `start`, and `linearise`'s result at them.

    A profile stops when its next step promises less than `tolerance` of its SSE.
    """
    count = len(start)
    here, gram = start, linearise(space, points, start, precise)
    reached, reached_gram = here.copy(), gram.copy()
    rows = np.arange(len(points))
    damping = np.full(len(points), 1e-7 if precise else 1e-3)
    scale = np.zeros_like(here)
    identity = np.eye(count)
    diagonal = np.arange(count)
    for _ in range(steps):
        sse, slope = gram[-1, -1], gram[-1, :-1]
        # Remembering a parameter's past influence stops a leap when its influence fades.
        scale = np.maximum(0.7 * scale, np.sqrt(gram[diagonal, diagonal]) + 1e-100)
        pinned = np.where(slope > 0, here <= space.box[:, :1], here >= space.box[:, 1:])
        inverse = ~pinned / scale
        system = (gram[:-1, :-1] * inverse * inverse[:, None]).T + damping[:, None, None] * identity
        step = -inverse * np.linalg.solve(system, (slope * inverse).T[:, :, None])[:, :, 0].T
        promise = -(slope * step).sum(axis=0)
        going = promise > tolerance * sse / (1 + 1e3 * damping).clip(max=1e3) + 1e-28
        if not going.all():
            reached[:, rows], reached_gram[..., rows] = here, gram
            keep = going.nonzero()[0]
            if not len(keep):
                break
            points, rows = points.take(keep), rows[keep]
            here, gram, step, scale, damping, promise = (
                part[..., keep] for part in (here, gram, step, scale, damping, promise)
            )
        # On a nearly flat curve the step is huge, and would land where rounding decides the fit.
        excess = (abs(step) / (10 * (abs(here) + 1))).max(axis=0, initial=1)
        trial = space.clip(here + step / excess)
        trial_gram = linearise(space, points, trial, precise)
        gain = (gram[-1, -1] - trial_gram[-1, -1]) * excess / promise
        better = gain > 0
        here, gram = np.where(better, trial, here), np.where(better, trial_gram, gram)
        eased = damping * np.where(gain > 0.6, 0.1, np.where(gain > 0.25, 0.7, 3))
        damping = np.where(better, np.maximum(eased, 1e-13), np.maximum(damping * 8, 1e-9))
    reached[:, rows], reached_gram[..., rows] = here, gram
    return reached, reached_gram


def linearise(space: Space, points: Points, coordinates: Array, precise: bool) -> Array:
    """Return the products of the Jacobian's columns and the residuals, profiles on the last axis.

    So `[:-1, :-1]` is J'J, `[-1, :-1]` is J'r and `[-1, -1]` is the SSE, infinite where the
    equation is undefined. `precise` takes central differences.
    """
    count = len(coordinates)
    size = np.where(space.logged[:, None], 1, np.maximum(abs(coordinates), space.least_size))
    nudge = size * (4e-6 if precise else 1e-7)
    if precise:
        above, below = space.clip(coordinates + nudge), space.clip(coordinates - nudge)
        lowered = points.spread(space.values(below))
    else:
        nudge[coordinates + nudge > space.box[:, 1:]] *= -1
        above, below = space.clip(coordinates + nudge), coordinates
    values, raised = points.spread(space.values(coordinates)), points.spread(space.values(above))

    def with_row(row: int, source: Array) -> Array:
        return space.model.evaluate(points.t, *values[:row], source[row], *values[row + 1 :])

    fitted = with_row(0, values)
    columns = np.empty((count + 1, len(fitted)))
    np.subtract(fitted, points.y, out=columns[-1])
    for row in range(count):
        base = with_row(row, lowered) if precise else fitted
        np.subtract(with_row(row, raised), base, out=columns[row])
    sums = np.vstack([points.total(columns[row] * columns[row:]) for row in range(count + 1)])
    width = np.ones((count + 1, len(points)))
    width[:-1] = np.where(above == below, np.inf, above - below)
    gram = sums[_triangle(count + 1)] / width / width[:, None]
    broken = ~np.isfinite(gram).all(axis=(0, 1))
    gram[..., broken] = 0
    gram[-1, -1, broken] = np.inf
    return gram


@cache
def _triangle(size: int) -> Index:
    """Say where each cell of a symmetric matrix lies in its upper triangle, read by rows."""
    index = np.zeros((size, size), dtype=np.intp)
    index[np.triu_indices(size)] = np.arange(size * (size + 1) // 2)
    return np.maximum(index, index.T)
