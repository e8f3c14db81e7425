"""Reads a sheet as a fitted model's table was read."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from cascadekit.cli.support.terminal import note
from cascadekit.errors import DataError
from cascadekit.io.names import label_key
from cascadekit.text import listed

if TYPE_CHECKING:
    import pandas as pd

    from cascadekit.io.sheet import Sheet
    from cascadekit.table.columns import Columns


def features_for(model: Any, sheet: Sheet) -> pd.DataFrame:
    """Read the columns that a model predicts from, each as the kind that it was in training.

    Args:
        model: A fitted cascade, search or recipe.
        sheet: The new rows.

    Returns:
        A table for `predict`, under the model's own names.

    Raises:
        DataError: If a column is absent, or is in another unit: 2 g where it learned from 2 mg.
    """
    from cascadekit import fitted_cascade

    cascade = fitted_cascade(model)
    columns = cascade.columns_
    X = read_columns(columns, sheet)
    # pandas, and version 0.1, read a workbook's 45% as 0.45.
    for name in filter(sheet.has, X.columns.difference(list(columns.units))):
        if sheet.units.get(sheet.find(name)) == "%" and X[name].dtype.kind in "iuf":
            highest = cascade.folded_.domain.high[columns.position(name)]
            if highest <= 1 and X[name].max() > highest:
                raise DataError(
                    f"Column {name!r} holds percentages, but the model was fitted on numbers up to "
                    f"{highest:g}. If those were fractions, write 45% as 0.45. If not, leave out "
                    "the percent sign."
                )
    return X


def read_columns(columns: Columns, sheet: Sheet) -> pd.DataFrame:
    """Read the columns of a schema.

    Args:
        columns: A fitted model's `columns_`, or part of them.
        sheet: The new rows.

    Returns:
        The columns that prediction reads, under the schema's names.

    Raises:
        DataError: If a column is absent, or a cell does not fit its kind or unit.
    """
    import pandas as pd

    own = _names_in_sheet(columns, sheet)
    quantities = [
        name for name in own if columns.kind(name) == "number" and not columns.is_duration(name)
    ]
    sheet.frame(own[name] for name in quantities)  # Converts several at a time.
    table = {name: sheet.numbers(own[name]) for name in quantities}
    for name in quantities:
        if name in columns.units:
            check_unit(sheet, own[name], columns.units[name])
    for name in own.keys() - table.keys():
        if name in columns.levels:
            table[name] = _levels(sheet, own[name], columns.levels[name])
        else:  # The model reads dates and durations from their text, as it did in training.
            table[name] = sheet.labels(own[name])
    return pd.DataFrame({name: table[name] for name in own}, sheet.rows, copy=False)


def _names_in_sheet(columns: Columns, sheet: Sheet) -> dict[str, str]:
    """Find the columns that a model reads: by position, if it was fitted on an array."""
    needed = columns.used if columns.named else columns.names
    if lacking := [repr(name) for name in needed if not sheet.has(name)]:
        if not columns.named and len(needed) == len(sheet.names):
            return dict(zip(needed, sheet.names, strict=True))
        raise DataError(
            f"The table lacks {listed(lacking)}, which the model was fitted on. "
            f"It has: {listed(sheet.names)}."
        )
    wanted = columns.readable if columns.named else needed
    return {name: sheet.find(name) for name in wanted if sheet.has(name)}


def check_unit(sheet: Sheet, name: str, unit: str) -> None:
    """Refuse a column whose numbers are, or may well be, in another unit than the model's.

    Args:
        sheet: The new rows.
        name: The column.
        unit: Its unit in training.

    Raises:
        DataError: If the sheet gives another unit, or has fractions for percentages.
    """
    name = sheet.find(name)
    largest = sheet.numbers(name).abs().max()
    if (own := sheet.units.get(name, unit)) != unit:
        raise DataError(
            f"Column {name!r} is in {own}, but the model was fitted on {unit}. Convert it."
        )
    if unit == "%" and name not in sheet.units and 0 < largest <= 1:
        raise DataError(
            f"The model was fitted on percentages, but column {name!r} looks like fractions. "
            "Write 0.45 as 45, or if it means 0.45%, with its percent sign."
        )


def outside_range(model: Any, X: pd.DataFrame) -> pd.Series:
    """Find the rows on which a model extrapolates.

    Args:
        model: A fitted cascade, search or recipe.
        X: New rows, as `features_for` returns them.

    Returns:
        For each row, the columns whose value no training row supports, or an empty text: a number
        beyond the range, a new label, or the parts of a mixture that do not add up.
    """
    import pandas as pd

    from cascadekit import fitted_cascade

    cascade = fitted_cascade(model)
    return pd.Series(cascade.folded_.domain.outside_names(cascade.table(X)), X.index, dtype=str)


def _levels(sheet: Sheet, name: str, levels: tuple[Any, ...]) -> pd.Series:
    """Return labels, those spelt otherwise than in training as they were spelt there."""
    if not all(isinstance(level, str) for level in levels):
        return sheet.column(name)
    labels = sheet.labels(name, known=levels)
    new = labels[~labels.isin(levels)].dropna().unique()
    if not len(new):
        return labels
    keys = {level: label_key(level) for level in levels}
    counts = Counter(keys.values())
    known = {key: level for level, key in keys.items() if counts[key] == 1}
    respelt = {label: known[label_key(label)] for label in new if label_key(label) in known}
    if not respelt:
        return labels
    pairs = listed((f"{label!r} as {level!r}" for label, level in respelt.items()), 3)
    note(f"In column {name!r}, took {pairs}.")
    return labels.replace(respelt)
