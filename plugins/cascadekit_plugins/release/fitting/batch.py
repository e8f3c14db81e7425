"""Fits one diffusion model to many profiles at once, with no start values."""

import copy
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike

from cascadekit import Array, DataError, DiffusionModel, Index, ParameterError, hint
from cascadekit_plugins.release.fitting.points import Points
from cascadekit_plugins.release.fitting.solver import INFORMATION, SSE, descend
from cascadekit_plugins.release.fitting.space import Space
from cascadekit_plugins.release.fitting.starts import Library
from cascadekit_plugins.release.fitting.time_law import TimeLaw
from cascadekit_plugins.release.models.lookup import find_model

Bounds = Mapping[str, tuple[float, float]]

# Points fitted together: enough to hide Python's overhead. Memory holds them once for each start.
BATCH = 4096


class CurveFits(NamedTuple):
    """A row for each profile, and a column for each of the model's parameters, in their order.

    Where a fit failed the numbers are NaN and `errors` says why; elsewhere `errors` is empty.
    """

    parameters: Array
    standard_errors: Array
    sse: Array
    errors: list[str]


def fit_curves(
    model: Any,
    t: ArrayLike,
    fraction: ArrayLike,
    profile: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    bounds: Bounds | None = None,
) -> CurveFits:
    """Fit by least squares. `model.curve(t, *fits.parameters[i])` is then profile i's curve.

    The fitter works out from the equation how each parameter follows the unit of time, takes
    several starts from a library of the model's curves, and runs a bounded Levenberg-Marquardt
    search on all profiles at once.

    Args:
        model: Anything that `find_model` takes.
        t: Times, in any order and any unit. Those below zero count as zero.
        fraction: The fraction released at each time. Missing points are skipped.
        profile: Each point's profile, numbered from 0. By default there is one.
        weights: Each point's weight in the SSE.
        bounds: Replace those of the model. Equal bounds fix a parameter.

    Returns:
        Each profile's parameters, standard errors and SSE. Every point that is given counts,
        whatever the model's `valid_up_to`.

    Raises:
        DataError: If the arrays differ in length.
        ParameterError: If the model or its bounds are wrong.
    """
    problem = _BoundedModel.of(find_model(model), bounds or {})
    points, profile_numbers, profiles = _gather(t, fraction, profile, weights)
    times = np.zeros(profiles, dtype=np.intp)
    times[profile_numbers] = points.distinct_times()
    needed = max(count_free(problem.limits), 1)
    enough = np.flatnonzero(times[profile_numbers] >= needed)

    parameters = np.full((len(problem.limits), profiles), np.nan)
    standard_errors = parameters.copy()
    sse = np.full(profiles, np.nan)
    with np.errstate(all="ignore"):
        space = _space(problem)
        for library, batch in _batches(problem, points, enough):
            own = profile_numbers[batch]
            found = _fit(space, library, points.take(batch), count_free(problem.limits))
            parameters[:, own], standard_errors[:, own], sse[own] = found

    failed = ~(np.isfinite(parameters).all(axis=0) & np.isfinite(sse))
    parameters[:, failed] = standard_errors[:, failed] = sse[failed] = np.nan
    errors = [""] * profiles
    for row in np.flatnonzero(failed):
        if times[row] < needed:
            errors[row] = (
                f"Needs values at {needed} or more times after zero, and has {times[row]}."
            )
        else:
            errors[row] = "The equation gave no finite curve within its bounds."
    return CurveFits(parameters.T, standard_errors.T, sse, errors)


def time_law_of(model: DiffusionModel) -> TimeLaw | None:
    """Return how a model's parameters follow the unit of time, as the fitter found it."""
    with np.errstate(all="ignore"):
        return _space(_BoundedModel.of(model, {})).law


def limits_of(model: DiffusionModel, bounds: Bounds) -> Array:
    """Return each parameter's (rows) lowest and highest value."""
    for name in bounds.keys() - model.parameters.keys():
        raise ParameterError(f"{model!r} has no parameter {name!r}. {hint(name, model.parameters)}")
    return np.array(list(model.bounds(bounds).values()), dtype=float)


def count_free(limits: Array) -> int:
    """Count the parameters that equal bounds do not fix."""
    return sum(low < high for low, high in limits.tolist())


def _gather(
    t: ArrayLike, y: ArrayLike, profile: ArrayLike | None, weights: ArrayLike | None
) -> tuple[Points, Array, int]:
    """Return the usable points in order, the numbers of their profiles, and how many there were."""
    t, y = np.asarray(t, dtype=float), np.asarray(y, dtype=float)
    owner = np.zeros(t.shape, np.intp) if profile is None else np.asarray(profile)
    weight = np.ones(t.shape) if weights is None else np.asarray(weights, dtype=float)
    if t.ndim != 1 or not t.size or not t.shape == y.shape == owner.shape == weight.shape:
        raise DataError(
            "Times, fractions, profiles and weights must be 1-D, of one length and not empty: "
            f"got shapes {t.shape}, {y.shape}, {owner.shape} and {weight.shape}."
        )
    if owner.dtype.kind not in "iu" or owner.min() < 0:
        raise DataError("Profiles must be numbered from 0, as `pandas.factorize` numbers them.")
    rows = np.flatnonzero(np.isfinite(t) & np.isfinite(y) & (weight > 0))
    rows = rows[np.lexsort((t[rows], owner[rows]))]
    number, counts = np.unique(owner[rows], return_counts=True)
    points = Points(t[rows].clip(0), y[rows], None if weights is None else weight[rows], counts)
    return points, number, int(owner.max()) + 1


@frozen
class _BoundedModel:
    """The key of the caches: equal to any other of the same class, content and bounds."""

    content: Hashable
    model: DiffusionModel = field(eq=False)
    limits: Array = field(eq=False)

    @classmethod
    def of(cls, model: DiffusionModel, bounds: Bounds) -> Self:
        limits = limits_of(model, bounds)
        return cls((_content(model), limits.tobytes()), model, limits)


def _content(value: Any) -> Any:
    """Describe plain settings by value. Anything else equals nothing, so it is never reused."""
    if isinstance(value, DiffusionModel):
        return type(value), _content(vars(value))
    if isinstance(value, dict | tuple | list):
        return tuple(map(_content, value.items() if isinstance(value, dict) else value))
    return value if isinstance(value, str | int | float | None) else object()


@lru_cache(128)
def _space(problem: _BoundedModel) -> Space:
    # A copy, since the caller may change the model while the cache still holds it.
    return Space(copy.deepcopy(problem.model), problem.limits)


@lru_cache(48)
def _library(problem: _BoundedModel, horizon: float) -> Library:
    return Library(_space(problem), horizon)


def _batches(
    problem: _BoundedModel, points: Points, profiles: Index
) -> Iterator[tuple[Library, Index]]:
    """Yield the profiles that are fitted together, with the library that gives their starts."""
    horizons = np.ones(len(profiles))
    if not _space(problem).unit_free:
        # The last time, rounded up to a power of 4, so that a few libraries serve all profiles.
        horizons = 4 ** np.ceil(np.log2(points.last_times()[profiles]) / 2)
    for horizon in np.unique(horizons):
        library = _library(problem, horizon)
        if not library.coordinates.size:
            continue
        alike = profiles[horizons == horizon]
        batch = points.counts[alike].cumsum() // BATCH
        for part in np.split(alike, np.flatnonzero(np.diff(batch)) + 1):
            yield library, part


def _explore(space: Space, library: Library, points: Points) -> Array:
    """Return coordinates near each profile's lowest minimum."""

    def attempt(
        points: Points, parts: int, closest: int, screen: bool = False
    ) -> tuple[Array, Array, Index]:
        """Return each profile's best end and its SSE, and the profiles whose starts disagree."""
        owner, starts = library.match(points, parts, closest, screen)
        ends, gram = descend(space, points.take(owner), starts, 1e-4, steps=40, precise=False)
        sse = gram[SSE]
        order = np.lexsort((sse, owner))
        best = order[np.diff(owner[order], prepend=-1) > 0]
        ended_worse = sse > 1.003 * sse[best][owner] + 1e-20
        return ends[:, best], sse[best], owner[ended_worse]

    if library.has_corners:
        return attempt(points, parts=12, closest=8 * len(space.low))[0]
    found, sse, disagreeing = attempt(points, parts=5, closest=2, screen=True)
    # Starts that end apart, or far out, suggest several minima: those profiles get many more.
    rough = np.union1d(disagreeing, np.flatnonzero(library.outside(found)))
    if len(rough):
        again, sse_again, _ = attempt(points.take(rough), parts=8, closest=16)
        found[:, rough] = np.where(sse_again < sse[rough], again, found[:, rough])
    return found


def _fit(space: Space, library: Library, points: Points, free: int) -> tuple[Array, Array, Array]:
    """Return the parameters, their standard errors and the SSE, with a column for each profile."""
    time_unit = points.last_times() if space.unit_free else np.ones(len(points))
    scaled = Points(points.t / points.spread(time_unit), points.y, points.weights, points.counts)
    near = _explore(space, library, scaled)
    found, gram = descend(space, scaled, near, 1e-14, steps=80, precise=True)

    def reported(coordinates: Array) -> Array:
        values = space.values(coordinates)
        return space.law.convert(values, time_unit) if space.law and space.unit_free else values

    values = reported(found).clip(space.low[:, None], space.high[:, None])
    sse = points.total((space.model.evaluate(points.t, *points.spread(values)) - points.y) ** 2)
    variance = np.where(points.counts > free, sse / (points.counts - free), np.nan)

    # The delta method carries the errors of the coordinates over to the reported values. It works
    # relative to each value, whose square could overflow.
    sizes = np.where(values == 0, 1, abs(values))
    step = 1e-6 * space.magnitudes(found)
    nudges = space.identity[:, :, None] * step
    changes = np.array([reported(found + h) - reported(found - h) for h in nudges]) / sizes
    derivatives = changes / (2 * step[:, None])
    errors = _unit_errors(gram[INFORMATION].T, derivatives.T) * sizes * np.sqrt(variance)
    errors[space.low == space.high] = np.nan
    return values, errors, sse


def _unit_errors(information: Array, derivatives: Array) -> Array:
    """Return sqrt(diag(D inv(J'J) D')) for each profile: infinite where the data cannot tell."""
    # As a correlation matrix, so that a small eigenvalue means collinearity and not a small unit.
    norm = np.sqrt(np.einsum("bii->bi", information))
    norm[norm == 0] = 1
    strength, directions = np.linalg.eigh(information / norm[:, None] / norm[:, :, None])
    loading = (derivatives / norm[:, None]) @ directions
    blind = (strength < 1e-13)[:, None]
    errors = np.sqrt(np.where(blind, 0, loading**2 / strength[:, None]).sum(axis=2))
    matters = abs(loading) > 1e-4 * abs(loading).max(axis=2, keepdims=True)
    return np.where((blind & matters).any(axis=2), np.inf, errors).T
