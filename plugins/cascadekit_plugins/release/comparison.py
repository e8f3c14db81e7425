"""Every product of a long table against a reference."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Array, DataError, hint
from cascadekit_plugins.release.bootstrap import bootstrap_f2
from cascadekit_plugins.release.profiles import Profiles, read_profiles
from cascadekit_plugins.release.similarity import RULES, f1, f2


def compare_profiles(
    table: Any,
    time: Hashable = "time",
    release: Hashable = "release",
    by: Hashable = "profile",
    *,
    reference: Any,
    unit: Hashable | None = None,
    scale: str | None = None,
    rules: Sequence[str | None] = RULES,
    time_unit: str | None = None,
    resamples: int = 10_000,
    expected: bool = False,
    random_state: int | None = None,
) -> pd.DataFrame:
    """Return f1, f2 and the bootstrap's 90% interval: a row for each test product and rule.

    `by` names the products and `reference` is one of them. `unit` names the tablets or vessels
    within a product, and is needed where there are several. The rest is as in `f2` and
    `bootstrap_f2`; `resamples=0` skips the bootstrap.
    """
    profiles = read_profiles(table, time, release, by if unit is None else [by, unit], scale)
    products = _by_product(profiles, unit is not None)
    matches = [name for name in products if name == reference or str(name) == str(reference)]
    if not matches:
        raise DataError(f"Column {by!r} has no product {reference!r}. {hint(reference, products)}")
    base = products.pop(matches[0])
    if not products:
        raise DataError(f"Column {by!r} has no product to compare with {reference!r}.")
    rows = []
    for name, product in products.items():
        times = np.union1d(base.columns, product.columns)
        first, second = (side.reindex(columns=times).to_numpy() for side in (base, product))
        for rule in [rules] if rules is None or isinstance(rules, str) else rules:
            row = {"reference": matches[0], "test": name, "rule": rule or "none"}
            options: dict[str, Any] = {"rule": rule, "scale": profiles.scale}
            try:
                row |= _factors(first, second, times, time_unit=time_unit, **options)
            except DataError as error:
                row |= {"times": (), "applies": False, "problems": (str(error),), "notes": ()}
            if resamples and row["times"] and min(len(first), len(second)) >= 3:
                options |= {"resamples": resamples, "expected": expected}
                found = bootstrap_f2(first, second, times, random_state=random_state, **options)
                row |= {"lower": found.lower, "upper": found.upper}
                row["bootstrap_similar"] = found.similar
            rows.append(row)
    names = "reference test rule f1 f2 times applies similar lower upper bootstrap_similar"
    result = pd.DataFrame(rows, columns=[*names.split(), "problems", "notes"])
    result.attrs = {"scale": profiles.scale}
    return result.astype({"similar": "boolean", "bootstrap_similar": "boolean"})


def _factors(first: Array, second: Array, times: Array, **options: Any) -> dict[str, Any]:
    found = f2(first, second, times, **options)
    return {
        "f1": float(f1(first, second, times, **options)),
        "f2": float(found),
        "times": found.times,
        "applies": found.applies,
        "similar": found.similar,
        "problems": found.problems,
        "notes": found.notes,
    }


def _by_product(profiles: Profiles, has_units: bool) -> dict[Any, pd.DataFrame]:
    """Return each product's release: units by times, with a unit's repeated times averaged."""
    names = profiles.keys.iloc[:, 0].to_numpy(dtype=object)[profiles.owner]
    points = pd.DataFrame({"unit": profiles.owner, "t": profiles.t, "y": profiles.release})
    products = {}
    for name, part in points.groupby(names, sort=False):
        # Averaging units unasked would skip the rules on their number and spread.
        if not has_units and len(part) >= 2 * part["t"].nunique():
            raise DataError(
                f"Product {name!r} has several values at each time. Name the column that tells "
                "its tablets or vessels apart, with `unit` (--unit on the command line)."
            )
        products[name] = part.groupby(["unit", "t"])["y"].mean().unstack()
    return products
