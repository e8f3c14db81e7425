"""What a profile says about release: characteristic times, efficiency and mechanism."""

import numpy as np

from cascadekit import Array, DiffusionModel
from cascadekit_plugins.release.fitting.batch import fit_curves
from cascadekit_plugins.release.models.empirical import KorsmeyerPeppas
from cascadekit_plugins.release.profiles import Profiles

LEVELS = {"t25": 0.25, "t50": 0.5, "t80": 0.8, "t90": 0.9}

# The power law's exponent under pure diffusion and under pure relaxation (Ritger and Peppas).
EXPONENTS = {"slab": (0.5, 1.0), "cylinder": (0.45, 0.89), "sphere": (0.43, 0.85)}
MARGIN = 0.02


def crossing_times(model: DiffusionModel, parameters: Array, limit: Array) -> Array:
    """Return when each curve (rows) first reaches each level (columns); NaN if not by `limit`."""
    shares = np.concatenate([[0], np.geomspace(1e-12, 0.05, 24), np.linspace(0.06, 1, 48)])
    grid = limit[:, None] * shares
    levels = np.array(list(LEVELS.values()))
    values = parameters.T[:, :, None]
    reached = model.curve(grid, *values)[:, :, None] >= levels - 1e-12
    rows, columns = np.nonzero(reached.any(axis=1))
    first = reached.argmax(axis=1)[rows, columns]
    low, high = grid[rows, np.maximum(first - 1, 0)], grid[rows, first]
    own, goal = parameters[rows].T.copy(), levels[columns]
    for _ in range(36 if len(rows) else 0):
        middle = (low + high) / 2
        above = model.evaluate(middle, *own) >= goal
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    times = np.full((len(limit), len(levels)), np.nan)
    times[rows, columns] = high
    return times


def moments(profiles: Profiles) -> dict[str, Array]:
    """Return mean dissolution time and efficiency by trapezoids, with repeated times averaged."""
    owner, t, size = profiles.owner, profiles.t, len(profiles.keys)
    new = (np.diff(owner, prepend=-1) != 0) | (np.diff(t, prepend=-1) != 0)
    cell = new.cumsum() - 1
    y = np.bincount(cell, profiles.fraction) / np.bincount(cell)
    owner, t = owner[new], t[new]
    # Each profile starts from nothing at time zero.
    follows = np.diff(owner, prepend=-1) == 0
    t_before, y_before = np.roll(t, 1) * follows, np.roll(y, 1) * follows
    released, moment, span, area = (
        np.bincount(owner, part, size)
        for part in (
            y - y_before,
            (t + t_before) / 2 * (y - y_before),
            t - t_before,
            (y + y_before) / 2 * (t - t_before),
        )
    )
    return {
        "mdt": moment / np.where(released > 0, released, np.nan),
        "dissolution_efficiency": 100 * area / np.where(span > 0, span, np.nan),
    }


def peppas(profiles: Profiles, geometry: str | None) -> dict[str, Array]:
    """Fit the power law to the points before release first passes 60%, and name the mechanism."""
    owner, t, size = profiles.owner, profiles.t, len(profiles.keys)
    passed = np.full(size, np.inf)
    np.minimum.at(passed, owner, np.where(profiles.fraction > 0.6 + 1e-12, t, np.inf))
    early = (t > 0) & (t < passed[owner])
    distinct = (np.diff(t, prepend=-1) != 0) | (np.diff(owner, prepend=-1) != 0)
    enough = profiles.total(early & distinct) >= 3
    early &= enough[owner]
    exponent, error = np.full((2, size), np.nan)
    if early.any():
        fits = fit_curves(KorsmeyerPeppas, t[early], profiles.fraction[early], owner[early])
        count = len(fits.sse)
        exponent[:count], error[:count] = fits.parameters[:, 1], fits.standard_errors[:, 1]
    rising = enough & (profiles.total(early * profiles.fraction) > 0) & (exponent > 1e-3)
    words = [
        mechanism(n, geometry) if ok else "no rise" if some else "under 3 points up to 60%"
        for n, ok, some in zip(exponent, rising, enough, strict=True)
    ]
    return {
        "peppas_n": np.where(rising, exponent, np.nan),
        "peppas_n_se": np.where(rising, error, np.nan),
        "mechanism": np.array(words, dtype=object),
    }


def mechanism(exponent: float, geometry: str | None) -> str:
    """Name the transport. Without a geometry, give each one's answer where they differ."""
    if geometry is None:
        answers = {shape: mechanism(exponent, shape) for shape in EXPONENTS}
        if len(set(answers.values())) == 1:
            return answers["slab"]
        return ", ".join(f"{answer} ({shape})" for shape, answer in answers.items())
    diffusion, relaxation = EXPONENTS[geometry]
    if exponent <= diffusion + MARGIN:
        return "Fickian"
    if exponent < relaxation - MARGIN:
        return "anomalous"
    return "case II" if exponent <= relaxation + MARGIN else "super case II"
