"""Takes in the long table of `ReleaseCascade`, and refuses one that holds no whole profiles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import DataError, Index, as_frame
from cascadekit_plugins.release.forecast.formulations import same_rows


def formulation_table(X: Any) -> pd.DataFrame:
    """Take a table, or one formulation as a dict or a row."""
    if isinstance(X, pd.Series) or (isinstance(X, Mapping) and not any(map(np.ndim, X.values()))):
        X = [dict(X)]
    X = as_frame(X)
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)


def per_row(values: Any, name: str, frame: pd.DataFrame) -> pd.Series:
    """Take one value for each row of `frame`."""
    table = pd.DataFrame(values if isinstance(values, pd.Series) else np.atleast_1d(values))
    if table.shape != (len(frame), 1):
        raise DataError(
            f"X has {len(frame)} rows, so {name} needs as many single values: got the shape "
            f"{np.shape(values)}. For a wide table, use wide_to_long first."
        )
    return table.iloc[:, 0].infer_objects().rename(getattr(values, "name", None))


def refuse_changing(formulations: pd.DataFrame, profile: Index) -> None:
    """A column that changes along most profiles, such as a standard deviation, is an outcome."""
    several = np.count_nonzero(np.bincount(profile) > 1)
    for name in formulations:
        known = formulations[name].notna().to_numpy()
        cells = pd.Series(same_rows(formulations[[name]])).where(known)
        if (changing := (cells.groupby(profile).nunique() > 1).sum()) > several / 2:
            raise DataError(
                f"Column {name!r} changes within {changing} of {profile.max() + 1} profiles, so it "
                "does not describe their formulations. Leave it out, or correct `by`."
            )


def refuse_lone_rows(formulations: pd.DataFrame, alike: Index) -> None:
    """Without `by`, rows must be alike for their profiles to be found."""
    if len(alike) > 2 and np.count_nonzero(np.bincount(alike) == 1) > 0.75 * len(alike):
        raise DataError(
            "Most rows differ from all others in more than time, so the profiles cannot be found. "
            f"Leave out columns that change along a profile ({formulations.nunique().idxmax()!r} "
            "changes most), or name the column of profiles with by=."
        )


def refuse_cut_profiles(profile: Index, times: pd.Series, groups: pd.Series) -> None:
    """Groups that cut through curves would let the folds learn from the curves that they test.

    A formulation that was measured again in another group repeats its times, and is not cut.
    """
    rows = pd.DataFrame({"time": times.to_numpy(), "group": groups.to_numpy()}).groupby(profile)
    distinct, sizes = rows.nunique(), rows.size()
    cut = ((distinct["group"] > 1) & (distinct["time"] == sizes)).sum()
    if cut > (sizes > 1).sum() / 2:
        raise DataError(
            f"The groups change within {cut} of {len(sizes)} profiles. A group holds whole "
            "profiles: check that the groups are in the order of the rows, or correct `by`."
        )


def refuse_clock_times(frame: pd.DataFrame, time: Any) -> None:
    """Dates have no zero, and durations would be read as seconds beside plain numbers."""
    if time in frame and frame[time].dtype.kind in "mM":
        raise DataError(
            f"Column {time!r} holds dates or durations. Give the time since the start as plain "
            'numbers, such as durations / pd.Timedelta("1h").'
        )
