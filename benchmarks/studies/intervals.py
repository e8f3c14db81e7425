"""How often the 90% intervals of ccm() cover test rows: 70/30 splits, three seeds."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.tables import holdout, tables
from cascadekit_plugins import ccm


def coverage(table, seed: int) -> float:
    X, y, X_test, y_test = holdout(table, seed)
    lower, upper = ccm(random_state=seed).fit(X, y).predict_interval(X_test, level=0.9).T
    return 100 * np.mean((lower <= y_test) & (y_test <= upper))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    print("| Table | Covered, % |\n|---|---|")
    found = []
    for name, table in tables(parser.parse_args().data):
        found.append(np.mean([coverage(table, seed) for seed in range(3)]))
        print(f"| {name} | {found[-1]:.1f} |", flush=True)
    print(f"| mean | {np.mean(found):.1f} |")


if __name__ == "__main__":
    main()
