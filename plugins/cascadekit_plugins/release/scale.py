"""Whether release is in percent, a fraction of the dose, or an amount."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cascadekit import Array, DataError, Index, ParameterError
from cascadekit_plugins.release.units import quantity_of

WHOLE_DOSE = {"percent": 100.0, "fraction": 1.0}
SCALES = (*WHOLE_DOSE, "amount")

# Assay error takes a fraction a little past 1, never past this.
HIGHEST_FRACTION = 2.0
# Percent is assumed only if few values exceed the first of these, and none exceeds the second.
HIGH_PERCENT, HIGHEST_PERCENT = 130.0, 160.0


def find_scale(values: ArrayLike, scale: str | None, header: Hashable = None) -> str:
    """Return `"percent"`, `"fraction"` or `"amount"`, or ask for `scale` where that is open.

    Small values always leave it open, since a slow formulation may release under 1%.
    """
    if scale not in (None, *SCALES):
        raise ParameterError(f"`scale` must be 'percent', 'fraction' or 'amount': got {scale!r}.")
    what = "The release" if header is None else f"Column {header!r}"
    numbers = np.asarray(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)]
    if not numbers.size:
        raise DataError(f"{what} has no values.")
    # A unit such as µg in the header declares amounts.
    if unit := str(quantity_of(header)):
        if scale in WHOLE_DOSE:
            raise DataError(
                f"{what} is in {unit}, so its scale is 'amount', not {scale!r}. If you have "
                "divided it by the dose, rename it."
            )
        return "amount"
    if scale is None:
        _require_clear_percent(numbers, what)
        return "percent"
    if scale in WHOLE_DOSE:
        _check_against_dose(numbers, scale, what)
    return scale


def share_scale(values: ArrayLike, scale: str | None, header: Hashable = None) -> str:
    """Return `"percent"` or `"fraction"` as `find_scale` does, and refuse amounts."""
    found = find_scale(values, scale, header)
    require_share(found)
    return found


def require_share(scale: str) -> None:
    """Refuse amounts, for what is defined only on a share of the dose."""
    if scale == "amount":
        raise DataError(
            "This needs release as a share of the dose, with scale='percent' or 'fraction', and "
            "not as an amount. Divide the amounts by the dose."
        )


def refuse_fractions(release: Array, profile: Index, names: Sequence[Hashable]) -> None:
    """Refuse a profile that may be in fractions, in a table that was only assumed to be percent."""
    highest = np.zeros(len(names))
    np.fmax.at(highest, profile, release)
    # A blank or a failed batch stays near zero in either scale.
    doubtful = (highest > 0.1) & (highest <= 1.2)
    if doubtful.any():
        first = names[int(doubtful.argmax())]
        raise DataError(
            f"The table seems to be in percent, but {doubtful.sum()} of its profiles stay under "
            f"1.2, as fractions would (first: {first}). Convert them or, if "
            "they are in percent too, say so with scale='percent' (--scale on the command line)."
        )


def _require_clear_percent(numbers: Array, what: str) -> None:
    highest = numbers.max()
    if highest > HIGHEST_PERCENT or np.mean(numbers > HIGH_PERCENT) > 0.1:
        raise DataError(
            f"{what} reaches {highest:.4g}, which is too much for percent of the dose. For amounts "
            "such as µg, use scale='amount' (--scale on the command line). Otherwise correct that "
            "value, or confirm it with scale='percent'."
        )
    # One mistyped cell must not turn a table of fractions into percent.
    large = np.count_nonzero(numbers > HIGHEST_FRACTION)
    if large < max(min(2, numbers.size), 0.1 * numbers.size):
        raise DataError(
            f"{what} could be in percent or a fraction (median {np.median(numbers):.3g}, highest "
            f"{highest:.3g}). Say which with scale='percent' or scale='fraction' "
            "(--scale on the command line)."
        )


def _check_against_dose(numbers: Array, scale: str, what: str) -> None:
    """Warn of a stray value above twice the dose, and refuse a table that is well above it."""
    doses = numbers / WHOLE_DOSE[scale]
    if doses.max() <= HIGHEST_FRACTION:
        return
    other = "percent" if scale == "fraction" else "amount"
    message = (
        f"{what} reaches {numbers.max():.4g}, which with scale={scale!r} is {doses.max():.0%} of "
        f"the dose. Correct that value, or use scale={other!r}."
    )
    if doses.max() > 10 or np.count_nonzero(doses > 2.5) > max(1, 0.1 * doses.size):
        raise DataError(message)
    warnings.warn(message, stacklevel=4)
