"""Reading and encoding tables with labels, dates and text: one row, and up to 500,000."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from benchmarks import boosters
from benchmarks.tables import mixed_holdout
from benchmarks.timing import Row, race
from cascadekit import Array, Regressor, Training
from cascadekit_plugins import ccm

ONE_ROW_TABLES = ("hotel_rates", "lego", "ames")
SIZES = (50, 5_000, 500_000)
FEW_LEVELS = 32


class EncodingOnly(Regressor):
    """Reads and encodes its table as any learner does, and learns nothing."""

    standardize = True
    uses_splits = False

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        pass


def one_row(name: str, table: pd.DataFrame) -> Row:
    X, y, _, _ = mixed_holdout(table, 0)
    ours, row = ccm().fit(X, y), X[:1]
    # LightGBM takes no text. Converting its row is left out of its time.
    labels = {name: X[name].astype("category").dtype for name in X.select_dtypes(exclude="number")}
    theirs = LGBMRegressor(n_jobs=1, verbose=-1).fit(X.astype(labels), y)
    converted = X[:1].astype(labels)
    times = race(lambda: ours.predict(row), lambda: theirs.predict(converted))
    note = f"{len(labels)} of {X.shape[1]} columns are text"
    return Row(f"ccm() predicts one DataFrame row, {name}", "LightGBM", *times, note)


def encoding(size: int) -> Row:
    X, y, _, _ = boosters.simulated_sales(size, 0)
    numbers = list(X.select_dtypes("number"))
    labels = [name for name in X if name not in numbers]
    many = [name for name in labels if X[name].nunique() > FEW_LEVELS]
    peer = make_column_transformer(
        (StandardScaler(), numbers),
        (OneHotEncoder(sparse_output=False), [name for name in labels if name not in many]),
        (TargetEncoder(target_type="continuous"), many),
    )
    times = race(lambda: EncodingOnly().fit(X, y), lambda: peer.fit_transform(X, y))
    work = f"Reading and encoding {size:,} mixed rows"
    return Row(work, "ColumnTransformer", *times, note="the peer takes the date for a label")


def rows(data: Path) -> Iterator[Row]:
    for name in ONE_ROW_TABLES:
        yield one_row(name, pd.read_csv(data / "mixed" / f"{name}.csv"))
    yield from map(encoding, SIZES)
