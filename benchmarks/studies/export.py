"""How far `auto()` in ONNX Runtime is from Python, on each table of the corpus."""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from cascadekit_onnx import inputs_for, to_onnx

from benchmarks.timing import race
from cascadekit import DataWarning, TrainingRowsWarning, load, save
from cascadekit_plugins import auto

ROWS = 1000


def fitted(entry: Any, table: pd.DataFrame, folder: Path | None) -> Any:
    """Fit `auto()`, or open the model that an earlier run left in `folder`."""
    path = folder and folder / f"{entry.name}.cascade"
    if path and path.exists():
        return load(path)
    groups = None if pd.isna(entry.groups) else entry.groups
    model = auto(task=entry.task, groups=groups).fit(table.iloc[:, :-1], table.iloc[:, -1])
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        save(model, path, intervals=False)
    return model


def spoiled(X: pd.DataFrame, kinds: pd.Series) -> pd.DataFrame:
    """Make a tenth of the cells gaps, and another tenth new labels or far-out values."""
    rng = np.random.default_rng(0)
    columns = dict(X.items())
    for name, kind in kinds.items():
        draws = rng.random(len(X))
        cells = X[name]
        if kind == "number":
            cells = pd.to_numeric(cells, errors="coerce").astype(float)
            odd = cells + (cells.max() - cells.min()) * rng.choice([-1e4, -3, 3, 1e4], len(X))
        else:
            cells = cells.astype(object)
            odd = "never seen" if cells.map(type).eq(str).any() else 12345
        columns[name] = cells.mask(draws < 0.2, odd).mask(draws < 0.1)
    return pd.DataFrame(columns)


def difference(model: Any, session: Any, X: pd.DataFrame, usual: pd.DataFrame) -> float:
    """Return the largest difference over the standard deviation of the `usual` predictions."""
    found = session.run(None, inputs_for(model, X))
    predict = model.predict if len(found) == 1 else model.predict_proba
    if len(found) > 1 and (found[0] != model.predict(X)).any():
        return np.inf
    return float(np.abs(found[-1] - predict(X)).max() / predict(usual).std(axis=0).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--models", type=Path, help="a folder in which to keep the fitted models")
    args = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    warnings.simplefilter("ignore", TrainingRowsWarning)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    print("| Table | Inputs | MB | Own rows | Odd rows | One row, Python over ONNX |")
    print("|---|---|---|---|---|---|")
    results = []
    for entry in pd.read_csv(args.data / "corpus" / "index.csv").itertuples():
        table = pd.read_parquet(args.data / "corpus" / f"{entry.name}.parquet")
        model = fitted(entry, table, args.models)
        kinds = model.schema_.query("used")["kind"]
        if kinds.isin(["text", "date"]).any():
            continue
        exported = to_onnx(model)
        session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
        X = table.iloc[:, :-1].sample(ROWS, replace=len(table) < ROWS, random_state=0)
        X = X.reset_index(drop=True)
        own, odd = (difference(model, session, rows, X) for rows in (X, spoiled(X, kinds)))
        one_row = partial(session.run, None, inputs_for(model, X[:1]))
        ours, python = race(one_row, partial(model.predict, X[:1]), seconds=0.1)
        results.append((max(own, odd), python / ours))
        print(
            f"| {entry.name} | {len(kinds)} | {exported.ByteSize() / 1e6:.1f} "
            f"| {own:.0e} | {odd:.0e} | {python / ours:.2f}x |",
            flush=True,
        )
    differences, ratios = np.array(results).T
    print(
        f"\nOn {len(results)} tables the largest difference is {differences.max():.0e} of the "
        f"spread. One row is {np.median(ratios):.1f} times as fast as in Python (the median), "
        f"and slower on {np.sum(ratios < 1)}."
    )


if __name__ == "__main__":
    main()
