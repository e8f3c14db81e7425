"""What a profile says about release: characteristic times, efficiency and mechanism."""

from itertools import compress

import numpy as np

from cascadekit import Array, DiffusionModel
from cascadekit_plugins.release.fitting.batch import fit_curves
from cascadekit_plugins.release.models.empirical import KorsmeyerPeppas
from cascadekit_plugins.release.profiles import Profiles

LEVELS = {"t25": 0.25, "t50": 0.5, "t80": 0.8, "t90": 0.9}

# The power law's exponent under pure diffusion and under pure relaxation (Ritger and Peppas).
EXPONENTS = {"slab": (0.5, 1.0), "cylinder": (0.45, 0.89), "sphere": (0.43, 0.85)}
MARGIN = 0.02

# Where a fitted curve is looked at, as shares of its span of time.
SHARES = np.concatenate([[0], np.geomspace(1e-12, 0.05, 24), np.linspace(0.06, 1, 48)])


def crossing_times(model: DiffusionModel, parameters: Array, limit: Array) -> Array:
    """Return when each curve (rows) first reaches each level (columns); NaN if not by `limit`."""
    grid = limit[:, None] * SHARES
    levels = np.array(list(LEVELS.values()))
    values = parameters.T[:, :, None]
    reached = model.curve(grid, *values)[:, :, None] >= levels - 1e-12
    rows, columns = np.nonzero(reached.any(axis=1))
    first = reached.argmax(axis=1)[rows, columns]
    low, high = grid[rows, np.maximum(first - 1, 0)], grid[rows, first]
    own, goal, each = values[:, rows], levels[columns, None] - 1e-12, np.arange(len(rows))
    # Three cuts into 32 parts, or five into 8, and then a straight line, err by about 1e-9.
    cuts, parts = (3, 32) if len(rows) < 40 else (5, 8)
    for _ in range(cuts):
        grid = low[:, None] + (high - low)[:, None] * np.arange(parts + 1) / parts
        gap = model.curve(grid, *own) - goal
        after = np.maximum((gap >= 0).argmax(axis=1), 1)
        low, high = grid[each, after - 1], grid[each, after]
    below, above = gap[each, after - 1], gap[each, after]
    found = low + (high - low) * np.nan_to_num(below / (below - above)).clip(0, 1)
    times = np.full((len(limit), len(levels)), np.nan)
    times[rows, columns] = found
    return times


def notes(
    model: DiffusionModel, parameters: Array, limits: Array, last: Array, times: Array
) -> list[str]:
    """Say, for each fit (rows), what a reader of its numbers should know."""
    curves = model.curve(last[:, None] * SHARES, *parameters.T[:, :, None])
    drop = (np.maximum.accumulate(curves, axis=1) - curves.clip(0)).max(axis=1)
    bound = np.isclose(parameters[:, :, None], limits, rtol=1e-6, atol=0).sum(axis=2) == 1
    missed = np.isnan(times).sum(axis=1)
    flags = {
        **{f"{', '.join(list(LEVELS)[-n:])} not reached": missed == n for n in (1, 2, 3, 4)},
        **{f"{name} at its bound": at for name, at in zip(model.parameters, bound.T, strict=True)},
        "curve falls": drop > 0.02,
        "curve goes below zero": curves.min(axis=1) < -0.02,
    }
    return ["; ".join(compress(flags, row)) for row in np.column_stack([*flags.values()]).tolist()]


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
