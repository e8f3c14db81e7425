"""From a long table to checked profiles."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cascadekit import Array, DataError, Index, ParameterError, as_frame, hint
from cascadekit_plugins.release.scale import WHOLE_DOSE, find_scale
from cascadekit_plugins.release.units import bracketed, quantity_of, time_unit_of

Names = Hashable | Sequence[Hashable]

# Where `wide_to_long` keeps the unit of its headers, with the times that it holds for.
HEADER_UNIT = "header_time_unit"


class Profiles(NamedTuple):
    """A table's complete points, sorted by profile and time.

    Attributes:
        keys: A row for each profile, in the order of the table, even one without any point.
        owner: Each point's profile.
        rows: Each point's position in the table.
        time_unit: The unit of `t`, where it is known.
        release_unit: The unit of `release`: `%`, that of an amount, or empty.
    """

    keys: pd.DataFrame
    owner: Index
    t: Array
    release: Array
    rows: Index
    scale: str
    time_unit: str | None
    release_unit: str

    @property
    def whole(self) -> Array:
        """Each profile's whole dose. For amounts it is unknown, and the highest value stands in."""
        if self.scale in WHOLE_DOSE:
            return np.full(len(self.keys), WHOLE_DOSE[self.scale])
        highest = self.highest(abs(self.release))
        return np.where(highest > 0, highest, 1.0)

    @property
    def fraction(self) -> Array:
        """Each point's share of `whole`."""
        return self.release / self.whole[self.owner]

    def total(self, per_point: Array) -> Array:
        """Return each profile's sum."""
        return np.bincount(self.owner, per_point, len(self.keys))

    def highest(self, per_point: Array) -> Array:
        """Return each profile's largest value, or 0 if that is more."""
        result = np.zeros(len(self.keys))
        np.maximum.at(result, self.owner, per_point)
        return result

    def new_times(self) -> Array:
        """Mark the points that do not repeat the time of the point before."""
        return (np.diff(self.owner, prepend=-1) != 0) | (np.diff(self.t, prepend=-1) != 0)

    def labels(self) -> list[str]:
        """Name each profile."""
        return [", ".join(map(str, key)) for key in self.keys.astype(object).to_numpy()]


def read_profiles(
    table: Any,
    time: Hashable,
    release: Hashable,
    by: Names,
    scale: str | None,
    time_unit: str | None = None,
) -> Profiles:
    """Check a long table, and leave out the points that lack a time or a release."""
    table = profile_table(table)
    names = as_names(by)
    if len({time, release, *names}) < len(names) + 2:
        raise DataError(
            f"Time, release and `by` must be different columns: got {[time, release, *names]}."
        )
    t, y = numbers(table, time), numbers(table, release)
    complete = ~np.isnan(t + y)
    if not complete.any():
        raise DataError(f"No row has both a time in {time!r} and a release in {release!r}.")
    # Reading points off a graph leaves times a little below zero.
    if (early := complete & (t < -0.02 * t[complete].max())).any():
        raise DataError(
            f"Column {time!r} has the time {t[early][0]:g} in row {table.index[early][0]}. "
            "Times count from the start of release, and cannot be negative."
        )
    keys, owner = _number_profiles(table, names, complete)
    rows = np.flatnonzero(complete)
    rows = rows[np.lexsort((y[rows], t[rows], owner[rows]))]
    scale = find_scale(y[rows], scale, release)
    amount_unit = str(quantity_of(release)) or bracketed(release)
    release_unit = {"percent": "%", "fraction": "", "amount": amount_unit}[scale]
    time_unit = time_unit_of(time, time_unit) or _unit_of_headers(table, t[rows])
    return Profiles(
        keys, owner[rows], t[rows].clip(0), y[rows], rows, scale, time_unit, release_unit
    )


def _number_profiles(
    table: pd.DataFrame, names: list[Hashable], complete: Array
) -> tuple[pd.DataFrame, Index]:
    """Return a row for each profile, and each row's profile."""
    if not names:
        return pd.DataFrame(index=[0]), np.zeros(len(table), np.intp)
    for name in names:
        if (unnamed := column(table, name).isna().to_numpy() & complete).any():
            raise DataError(
                f"Column {name!r} names the profile, but is empty in row "
                f"{table.index[unnamed.argmax()]}. Fill it in on every row."
            )
    owner = table.groupby(names, sort=False, observed=True).ngroup().fillna(-1).to_numpy(np.intp)
    codes, first = np.unique(owner, return_index=True)
    return table[names].iloc[first[codes >= 0]].reset_index(drop=True), owner


def _unit_of_headers(table: pd.DataFrame, t: Array) -> str | None:
    """Return the unit that `wide_to_long` found, unless the times were converted since."""
    unit, times = table.attrs.get(HEADER_UNIT, (None, ()))
    return unit if np.isin(t, times).all() else None


def profile_table(table: Any) -> pd.DataFrame:
    """Take a pandas, polars or Arrow table, or a dict of columns."""
    table = as_frame(table)
    if not isinstance(table, pd.DataFrame | dict):
        raise DataError(f"Expected a DataFrame of release profiles: got {type(table).__name__}.")
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)


def beside_keys(keys: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Put the columns that name the profiles before their results."""
    for name in set(results) & set(keys):
        raise DataError(f"The result has its own column {name!r}: rename the one in `by`.")
    return pd.concat([keys.reset_index(drop=True), results], axis=1)


def with_unit(by: Names, unit: Hashable) -> list[Hashable]:
    """Return the columns that name one tablet or vessel: those of its batch, and then `unit`."""
    return as_names(by) if unit is None else [*as_names(by), unit]


def first_rows(labels: Index) -> Index:
    """Return where each label first occurs, in the labels' order."""
    return np.unique(labels, return_index=True)[1]


def as_names(by: Names) -> list[Hashable]:
    """Return no name, one name or several as a list."""
    if by is None:
        return []
    return list(by) if isinstance(by, list | tuple) else [by]


def column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the one column of this name."""
    if name not in table.columns:
        raise DataError(f"The table has no column {name!r}. {hint(name, table.columns)}")
    if table[name].ndim > 1:
        raise DataError(f"The table has several columns named {name!r}. Rename all but one.")
    return table[name]


def numbers(table: pd.DataFrame, name: Hashable) -> Array:
    """Return a column as floats, with NaN for its missing cells."""
    cells = column(table, name)
    if cells.dtype.kind in "mMb":
        raise DataError(
            f"Column {name!r} holds {cells.dtype} values. Convert them to numbers, such as hours."
        )
    values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (wrong := ~np.isfinite(values) & cells.notna().to_numpy()).any():
        raise DataError(
            f"Column {name!r} has {str(cells.iloc[wrong.argmax()])!r} in row "
            f"{table.index[wrong.argmax()]}, which is not a finite number. Correct or empty it."
        )
    return values


def value_per_profile(
    table: pd.DataFrame, profiles: Profiles, option: str, given: float | str | None
) -> Array:
    """Return a positive quantity for each profile, from a number or a column. None gives NaN."""
    if given is None:
        return np.full(len(profiles.keys), np.nan)
    if not isinstance(given, str):
        if not (isinstance(given, Real) and 0 < given < np.inf):
            raise ParameterError(f"`{option}` must be a column or a number above 0: got {given!r}.")
        return np.full(len(profiles.keys), float(given))
    cells = numbers(table, given)[profiles.rows]
    values = np.ones(len(profiles.keys))
    values[profiles.owner] = cells
    if (wrong := ~(cells > 0) | ~np.isclose(cells, values[profiles.owner], atol=0)).any():
        raise DataError(
            f"Column {given!r} must hold one {option} above 0 for each profile, and does not for "
            f"profile {profiles.labels()[profiles.owner[wrong.argmax()]]!r}."
        )
    return values
