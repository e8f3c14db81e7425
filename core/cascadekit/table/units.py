"""Checks that numbers to predict from are in the unit that the model was fitted on."""

import unicodedata
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table.notes import Note, announce

Largest = Callable[[str], float]
"""Gives a column's largest value in training, by its name."""


def declared_units(frame: pd.DataFrame) -> dict[str, str]:
    """Return the units in `frame.attrs["units"]`, by the names of their columns."""
    units = frame.attrs.get("units")
    if not isinstance(units, Mapping):
        return {}
    return {str(name): str(unit) for name, unit in units.items() if unit}


def check_unit(
    name: str, values: Array, unit: str, trained: str, largest: Largest | None = None
) -> None:
    """Refuse a column whose numbers are, or may well be, in another unit than the model's.

    `unit` came with the values, and `trained` with the training column. Either may be empty.
    """
    if unit and trained:
        # The micro sign and the Greek letter look the same.
        if unicodedata.normalize("NFKC", unit) != unicodedata.normalize("NFKC", trained):
            raise DataError(
                f"Column {name!r} is in {unit}, but the model was fitted on {trained}. Convert it."
            )
        return
    top = np.fmax.reduce(np.abs(values))
    may_be_fractions = trained == "%" and 0 < top <= 1
    # They are small percentages if, times 100, they would lie far above the training range.
    if may_be_fractions and largest is not None and 100 * top <= 2 * largest(name):
        raise DataError(
            f"The model was fitted on percentages, but column {name!r} looks like fractions. "
            "Write 0.45 as 45, or if it means 0.45%, with its percent sign."
        )
    if unit == "%" and (largest is None or (largest(name) <= 1 and top > largest(name))):
        raise DataError(
            f"Column {name!r} holds percentages, but the model was fitted on numbers without that "
            "sign. If those were fractions, write 45% as 0.45. If not, leave out the percent sign."
        )
    if unit:
        text = f"Column {name!r} is in {unit}, and had no unit in training. It is taken as it is."
        announce([Note(text, name, doubt=True)])
