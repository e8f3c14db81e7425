"""What cascadekit-molecules gains: the search for a rate constant, with and without the plugin."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from cascadekit import CascadeSearch
from cascadekit_registry import active_registry

FEATURES = ["smiles", "weight", "type"]


def held_out(table: pd.DataFrame, stages: Any, args: argparse.Namespace) -> tuple[float, float]:
    """Return the RMSE over five folds, and the mean seconds of a search."""
    errors, seconds = [], []
    for train, test in KFold(5, shuffle=True, random_state=args.seed).split(table):
        budget = None if args.candidates else args.seconds
        search = CascadeSearch(budget, args.candidates, stages=stages, progress=False)
        start = time.perf_counter()
        search.fit(table[FEATURES].iloc[train], table["OH"].iloc[train])
        seconds.append(time.perf_counter() - start)
        errors.append(search.predict(table[FEATURES].iloc[test]) - table["OH"].iloc[test])
    return float(np.sqrt((pd.concat(errors) ** 2).mean())), float(np.mean(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seconds", type=float, default=10, help="the budget of each search")
    parser.add_argument("--candidates", type=int, help="in place of a time budget")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    table = pd.read_csv(args.data / "measured" / "reactions.csv").dropna(subset="OH")
    registry = active_registry()
    built_in = [registry.load("candidate", "built_in")]
    with_plugin = [*built_in, registry.load("candidate", "molecules")]
    # Neither side is to pay for importing and compiling.
    CascadeSearch(None, 10, stages=with_plugin, progress=False).fit(
        table[FEATURES][:200], table["OH"][:200]
    )

    print("| SMILES as | RMSE | Ratio | Seconds a search |\n|---|---|---|---|")
    as_text = None
    for name, stages in {"text": built_in, "molecules": with_plugin}.items():
        rmse, seconds = held_out(table, stages, args)
        as_text = as_text or rmse
        print(f"| {name} | {rmse:.3f} | {rmse / as_text:.3f} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
