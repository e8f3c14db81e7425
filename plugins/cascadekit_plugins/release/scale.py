"""Whether release is in percent or a fraction."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from cascadekit import DataError, ParameterError

WHOLE_DOSE = {"percent": 100.0, "fraction": 1.0}

# Assay error takes a fraction a little past 1, never past this.
HIGHEST_FRACTION = 2.0


def find_scale(values: ArrayLike, scale: str | None, what: str = "The release") -> str:
    """Return `"percent"` or `"fraction"`, and ask for `scale` where the values leave it open.

    Small values always leave it open, since a slow formulation may release under 1%.
    """
    if scale not in (None, *WHOLE_DOSE):
        raise ParameterError(f"`scale` must be 'percent' or 'fraction': got {scale!r}.")
    numbers = np.asarray(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)]
    if not numbers.size:
        raise DataError(f"{what} has no values.")
    highest = numbers.max()
    if scale is None:
        # One mistyped cell must not turn a table of fractions into percent.
        large = np.count_nonzero(numbers > HIGHEST_FRACTION)
        if large >= max(min(2, numbers.size), 0.1 * numbers.size):
            return "percent"
        raise DataError(
            f"{what} could be in percent or a fraction (median {np.median(numbers):.3g}, highest "
            f"{highest:.3g}). Say which with scale='percent' or scale='fraction' "
            "(--scale on the command line)."
        )
    if scale == "fraction" and highest > HIGHEST_FRACTION:
        message = (
            f"{what} reaches {highest:.4g}, which as a fraction is {highest:.0%} of the dose. "
            "Correct that value, or use scale='percent'."
        )
        if highest > 5 * HIGHEST_FRACTION:
            raise DataError(message)
        warnings.warn(message, stacklevel=3)
    return scale
