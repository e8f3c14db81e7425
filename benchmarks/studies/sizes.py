"""Seconds for each step of a model's life, in Python and on the command line, by table size."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_friedman1

from cascadekit import load, potency, read_table, save
from cascadekit_plugins import ccm

SIZES = ["50x5", "50x200", "2000x5", "2000x200", "50000x5", "50000x200", "500000x5", "500000x200"]


def steps(rows: int, columns: int, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    cells, y = make_friedman1(rows, columns, noise=1, random_state=0)
    X = pd.DataFrame(cells.round(5)).add_prefix("x")
    table, file = folder / "table.csv", folder / "model.cascade"
    X.assign(y=y).to_csv(table, index=False)
    model = ccm()

    def command(*arguments: object) -> None:
        line = [sys.executable, "-m", "cascadekit", *map(str, arguments)]
        subprocess.run(line, check=True, capture_output=True)

    yield "read_table", lambda: read_table(table)
    yield "fit", lambda: model.fit(X, y)
    yield "predict", lambda: model.predict(X)
    yield "save, load", lambda: (save(model, file), load(file))
    if rows <= 50_000:  # Five more fits.
        yield "first interval", lambda: model.predict_interval(X)
        yield "potency", lambda: potency(model)
    yield "CLI fit", lambda: command("fit", table, "--target", "y", "--output", file)
    yield "CLI predict", lambda: command("predict", file, table, "--output", folder / "out.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, help="rows x columns")
    ccm().fit(*make_friedman1(100, random_state=0))  # Imports and compiles.
    for number, size in enumerate(parser.parse_args().sizes):
        seconds = {"Rows x columns": size}
        with tempfile.TemporaryDirectory() as folder:
            for name, step in steps(*map(int, size.split("x")), Path(folder)):
                start = time.perf_counter()
                step()
                seconds[name] = f"{time.perf_counter() - start:.3g}"
        if not number:
            header = list(seconds)
            print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
        print(f"| {' | '.join(seconds.get(name, '') for name in header)} |", flush=True)


if __name__ == "__main__":
    main()
