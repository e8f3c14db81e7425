"""Every product of a long table against a reference."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Array, DataError, hint
from cascadekit_plugins.release.bootstrap import FEWEST_UNITS, bootstrap_f2
from cascadekit_plugins.release.profiles import Profiles, read_profiles, with_unit
from cascadekit_plugins.release.rules import RULES, VARIES, Spread
from cascadekit_plugins.release.scale import require_share
from cascadekit_plugins.release.similarity import f1, f2

COLUMNS = (
    *("reference", "test", "rule", "f1", "f2", "times", "applies", "similar"),
    *("lower", "upper", "bootstrap_times", "bootstrap_similar", "problems", "notes"),
    *("governs", "verdict"),
)


def compare_profiles(
    table: Any,
    time: Hashable = "time",
    release: Hashable = "release",
    by: Hashable = "profile",
    *,
    reference: Any,
    unit: Hashable | None = None,
    scale: str | None = None,
    rules: Sequence[str | None] | str | None = RULES,
    time_unit: str | None = None,
    resamples: int = 10_000,
    expected: bool = True,
    random_state: int | None = None,
) -> pd.DataFrame:
    """Compare each product with the reference by f1, f2 and the bootstrap's 90% interval.

    Args:
        table: A row for each unit and time.
        time: The column of times.
        release: The column of cumulative release.
        by: The column that names the products.
        reference: One of them.
        unit: The column that names the tablets or vessels of a product, if it has several.
        scale: `"percent"` or `"fraction"`. Needed unless the values are clearly in percent.
        rules: Any of `"fda"`, `"ema"` and None: see `f2`.
        time_unit: For the rules that speak of 15 minutes. By default, the unit in the header.
        resamples: Of the bootstrap. 0 skips it.
        expected: As in `bootstrap_f2`.
        random_state: The bootstrap's seed. None is 0.

    Returns:
        A row for each test product and rule. `similar` and `bootstrap_similar` are missing where
        the rule's conditions fail, and `problems` says why. `verdict` is the one that counts, and
        `governs` names it: `"f2"`, `"very rapid release"`, `"bootstrap"` where the units vary too
        much for f2, or nothing.

    Raises:
        DataError: If a column or the reference is missing, or units cannot be told apart.
    """
    profiles = read_profiles(table, time, release, with_unit(by, unit), scale, time_unit)
    require_share(profiles.scale)
    products = _by_product(profiles, unit)
    matches = [name for name in products if name == reference or str(name) == str(reference)]
    if not matches:
        raise DataError(f"Column {by!r} has no product {reference!r}. {hint(reference, products)}")
    base = products.pop(matches[0])
    if not products:
        raise DataError(f"Column {by!r} has no product to compare with {reference!r}.")
    resampling = {"resamples": resamples, "expected": expected, "random_state": random_state or 0}
    rows = []
    for name, product in products.items():
        times = np.union1d(base.columns, product.columns)
        first, second = (side.reindex(columns=times).to_numpy() for side in (base, product))
        for rule in [rules] if rules is None or isinstance(rules, str) else rules:
            names = {"reference": matches[0], "test": name, "rule": rule or "none"}
            rows.append(names | _compare(first, second, times, rule, profiles, resampling))
    result = pd.DataFrame(rows, columns=list(COLUMNS))
    result.attrs = {"scale": profiles.scale, "time_unit": profiles.time_unit, **resampling}
    return result.astype(dict.fromkeys(["similar", "bootstrap_similar", "verdict"], "boolean"))


def describe_profiles(
    table: Any,
    time: Hashable = "time",
    release: Hashable = "release",
    by: Hashable = "profile",
    *,
    unit: Hashable | None = None,
    scale: str | None = None,
) -> pd.DataFrame:
    """Return each `product`'s `units`, `mean`, `sd` and `cv` (in percent) at each `time`.

    The arguments are those of `compare_profiles`.
    """
    profiles = read_profiles(table, time, release, with_unit(by, unit), scale)
    parts = []
    for name, units in _by_product(profiles, unit).items():
        spread = Spread.of(units.to_numpy())
        parts.append(pd.DataFrame({"product": name, "time": units.columns, **spread._asdict()}))
    return pd.concat(parts, ignore_index=True)


def _compare(
    reference: Array,
    test: Array,
    times: Array,
    rule: str | None,
    profiles: Profiles,
    resampling: dict[str, Any],
) -> dict[str, Any]:
    """Return one row of the result."""
    options: dict[str, Any] = {"rule": rule, "scale": profiles.scale}
    row: dict[str, Any] = {"times": (), "bootstrap_times": (), "applies": False, "notes": ()}
    row["governs"] = ""
    try:
        found = f2(reference, test, times, time_unit=profiles.time_unit, **options)
    except DataError as error:
        return row | {"problems": (str(error),)}
    row |= {
        "f1": float(f1(reference, test, times, **options)),
        "f2": float(found),
        "times": found.times,
        "applies": found.applies,
        "similar": found.similar,
        "problems": found.problems,
        "notes": found.notes,
    }
    if found.similar is not None:
        row |= {
            "governs": "f2" if found.applies else "very rapid release",
            "verdict": found.similar,
        }
    if resampling["resamples"] and min(len(reference), len(test)) >= FEWEST_UNITS:
        interval = bootstrap_f2(reference, test, times, **options, **resampling)
        more = [f"Bootstrap: {why}" for why in interval.problems if why not in found.problems]
        row |= {
            "lower": interval.lower,
            "upper": interval.upper,
            "bootstrap_times": interval.times,
            "bootstrap_similar": interval.similar,
            "notes": (*found.notes, *more),
        }
        # The bootstrap stands in for f2 under a rule's limits on variation, and mends nothing else.
        if (
            found.similar is None
            and interval.similar is not None
            and all(VARIES in why for why in found.problems)
        ):
            row |= {"governs": "bootstrap", "verdict": interval.similar}
    return row


def _by_product(profiles: Profiles, unit: Hashable | None) -> dict[Any, pd.DataFrame]:
    """Return each product's release: units by times, with a stray repeated time averaged."""
    # Silently averaging the profiles would bypass the rules on the number of units and their CV.
    counts = np.bincount(profiles.owner, minlength=len(profiles.keys))
    pooled = (counts > 0) & (counts >= 2 * profiles.total(profiles.new_times()))
    if pooled.any():
        raise DataError(
            f"{'Product' if unit is None else 'Unit'} {profiles.labels()[pooled.argmax()]!r} has "
            "several values at each time. Name a column that tells all tablets or vessels of a "
            "product apart, with `unit` (--unit on the command line)."
        )
    names = profiles.keys.iloc[:, 0].to_numpy(dtype=object)[profiles.owner]
    points = pd.DataFrame({"unit": profiles.owner, "t": profiles.t, "y": profiles.release})
    return {
        name: part.groupby(["unit", "t"])["y"].mean().unstack()
        for name, part in points.groupby(names, sort=False)
    }
