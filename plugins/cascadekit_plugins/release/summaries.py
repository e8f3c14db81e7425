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
FEWEST_EARLY_TIMES = 3
# A fall or a negative value below this share of a curve's height would not show in any result.
NEGLIGIBLE = 1e-4
# A profile has levelled off once its last slope is under this share of its mean slope.
LEVELLED = 0.2

# Where a fitted curve is looked at, as shares of its span of time.
SHARES = np.concatenate([[0], np.geomspace(1e-12, 0.05, 24), np.linspace(0.06, 1, 48)])


def crossing_times(model: DiffusionModel, parameters: Array, limit: Array, levels: Array) -> Array:
    """Return when each curve (rows) first reaches its levels (columns); NaN if not by `limit`."""
    grid = limit[:, None] * SHARES
    values = parameters.T[:, :, None]
    levels = levels - 1e-12
    reached = model.curve(grid, *values)[:, :, None] >= levels[:, None]
    # Each pair of a curve and a level that it reaches gets a bracket, which is then narrowed.
    curve, level = np.nonzero(reached.any(axis=1))
    first = reached.argmax(axis=1)[curve, level]
    low = grid[curve, np.maximum(first - 1, 0)]
    high = grid[curve, first]
    pairs = np.arange(len(curve))
    # Three cuts into 32 parts, or five into 8, and then a straight line, err by about 1e-9.
    cuts, parts = (3, 32) if len(pairs) < 40 else (5, 8)
    for _ in range(cuts):
        grid = low[:, None] + (high - low)[:, None] * np.arange(parts + 1) / parts
        gap = model.curve(grid, *values[:, curve]) - levels[curve, level, None]
        after = np.maximum((gap >= 0).argmax(axis=1), 1)
        low, high = grid[pairs, after - 1], grid[pairs, after]
    below, above = gap[pairs, after - 1], gap[pairs, after]
    times = np.full(levels.shape, np.nan)
    times[curve, level] = low + (high - low) * np.nan_to_num(below / (below - above)).clip(0, 1)
    return times


def faults(model: DiffusionModel, parameters: Array, last: Array) -> dict[str, Array]:
    """Mark the curves (rows) that no cumulative release can follow up to their last time."""
    curves = model.curve(last[:, None] * SHARES, *parameters.T[:, :, None])
    tolerance = NEGLIGIBLE * abs(curves).max(axis=1)
    drop = (np.maximum.accumulate(curves, axis=1) - curves.clip(0)).max(axis=1)
    return {
        "curve falls": drop > tolerance,
        "curve goes below zero": curves.min(axis=1) < -tolerance,
    }


def notes(
    model: DiffusionModel, parameters: Array, limits: Array, missed: Array, more: dict[str, Array]
) -> list[str]:
    """Say what a reader of each fit (rows) should know. `missed` marks the levels not reached."""
    # A fixed parameter is at both of its bounds, which needs no note.
    at_bound = np.isclose(parameters[:, :, None], limits, rtol=1e-6, atol=0).sum(axis=2) == 1
    flags = {
        **{f"{name} at its bound": at_bound[:, j] for j, name in enumerate(model.parameters)},
        **more,
    }
    result = []
    for levels, raised in zip(
        missed.tolist(), np.transpose([*flags.values()]).tolist(), strict=True
    ):
        unreached = [f"{', '.join(compress(LEVELS, levels))} not reached"] if any(levels) else []
        result.append("; ".join([*unreached, *compress(flags, raised)]))
    return result


def moments(profiles: Profiles) -> dict[str, Array]:
    """Return mean dissolution time and efficiency by trapezoids, with repeated times averaged.

    `why_no_mdt` has the reason where the first is missing.
    """
    new = profiles.new_times()
    owner, t = profiles.owner[new], profiles.t[new]
    cell = new.cumsum() - 1
    y = np.bincount(cell, profiles.fraction) / np.bincount(cell)
    # Each profile starts from nothing at time zero.
    follows = np.diff(owner, prepend=-1) == 0
    t_before = np.roll(t, 1) * follows
    y_before = np.roll(y, 1) * follows
    size = len(profiles.keys)
    released = np.bincount(owner, y - y_before, size)
    moment = np.bincount(owner, (t + t_before) / 2 * (y - y_before), size)
    span = np.bincount(owner, t - t_before, size)
    area = np.bincount(owner, (y + y_before) / 2 * (t - t_before), size)
    if profiles.scale == "amount":
        area = np.full(size, np.nan)  # Efficiency is a share of the dose, which is unknown.
    # Late points weigh most, so a small loss among them can even make the moment negative.
    lost = np.bincount(owner, (t + t_before) / 2 * (y_before - y).clip(0), size)
    is_last = np.diff(owner, append=-1) != 0
    last_slope = np.bincount(owner, np.where(is_last, (y - y_before) / (t - t_before), 0), size)
    goes_on = last_slope > LEVELLED * released / span
    if profiles.scale != "amount":
        goes_on &= released < LEVELS["t80"] - NEGLIGIBLE
    reasons = {
        "no mdt: nothing is released": released <= 0,
        "no mdt: the release falls": lost > 0.25 * moment,
        "no mdt: the release is unfinished": goes_on,
    }
    why = np.select(list(reasons.values()), list(reasons), "")
    return {
        "mdt": np.where(why == "", moment / released, np.nan),
        "why_no_mdt": why,
        "dissolution_efficiency": 100 * area / np.where(span > 0, span, np.nan),
    }


def first_part(profiles: Profiles, up_to: float) -> Array:
    """Mark the points after time zero and before release first passes the fraction `up_to`.

    A profile with fewer than three such times has none marked.
    """
    owner, t = profiles.owner, profiles.t
    passed = np.full(len(profiles.keys), np.inf)
    np.minimum.at(passed, owner, np.where(profiles.fraction > up_to + 1e-12, t, np.inf))
    early = (t > 0) & (t < passed[owner])
    enough = profiles.total(early & profiles.new_times()) >= FEWEST_EARLY_TIMES
    return early & enough[owner]


def peppas(profiles: Profiles, geometry: str | None) -> dict[str, Array]:
    """Fit the power law to the first 60% of release, and name the mechanism."""
    early = first_part(profiles, KorsmeyerPeppas.valid_up_to)
    fraction = profiles.fraction
    points = profiles.total(early)
    k, exponent, error, sse = np.full((4, len(points)), np.nan)
    if early.any():
        fits = fit_curves(
            KorsmeyerPeppas, profiles.t[early], fraction[early], profiles.owner[early]
        )
        fitted = slice(len(fits.sse))  # The last profiles may have no early points.
        k[fitted], exponent[fitted] = fits.parameters.T
        error[fitted], sse[fitted] = fits.standard_errors[:, 1], fits.sse
    mean = profiles.total(early * fraction) / points
    r2 = 1 - sse / profiles.total(early * (fraction - mean[profiles.owner]) ** 2)
    rising = (mean > 0) & (exponent > 1e-3)
    words = np.where(points > 0, "no rise", "under 3 points up to 60%").astype(object)
    words[rising] = [mechanism(n, geometry) for n in exponent[rising]]
    numbers = {"n": exponent, "n_se": error, "k": k * profiles.whole, "r2": r2}
    found = {f"peppas_{name}": np.where(rising, value, np.nan) for name, value in numbers.items()}
    return found | {"mechanism": words}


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
