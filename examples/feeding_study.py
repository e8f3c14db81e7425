"""When does feeding help? No feeding, teacher, flat and nested, by depth and table size.

Each chain ends in the same learner, and is scored on 1,000 fresh rows of Friedman #1. The result
is its RMSE over that of the last learner alone, as a geometric mean over draws.
"""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor

from cascadekit import Cache, Cascade
from cascadekit_plugins import KNN, MRM

UPSTREAM = [MRM(degree=2, ridge=1.0), KNN(), MRM()]
LAST = {"extra trees": ExtraTreesRegressor(30), "KNN": KNN(), "linear": MRM()}
MODES = {
    "teacher": ("teacher", "nested"),
    "flat": ("append", "flat"),
    "nested": ("append", "nested"),
}


def chain(last, depth, feeder="append", **settings):
    model, previous = Cascade(**settings), None
    for level, stage in enumerate([*UPSTREAM[: depth - 1], last]):
        model = model.add(f"s{level}", stage, previous, previous and feeder)
        previous = f"s{level}"
    return model


def scores(rows, draw):
    X, y = make_friedman1(rows + 1000, noise=1, random_state=draw)
    cache = Cache()

    def rmse(model):
        model.set_params(memory=cache, random_state=draw).fit(X[:rows], y[:rows])
        return np.sqrt(np.mean((model.predict(X[rows:]) - y[rows:]) ** 2))

    for name, last in LAST.items():
        alone = rmse(chain(last, 1))
        for depth in (2, 3, 4):
            for mode, (feeder, feeding) in MODES.items():
                error = rmse(chain(last, depth, feeder, feeding=feeding))
                yield name, rows, depth, mode, np.log(error / alone)


def plot(ratios):
    sizes = ratios.index.unique("rows")
    figure = Figure(figsize=(1 + 3 * len(sizes), 7), layout="constrained")
    grid = figure.subplots(len(LAST), len(sizes), sharex=True, sharey="row", squeeze=False)
    for axes, name in zip(grid, LAST, strict=True):
        for ax, rows in zip(axes, sizes, strict=True):
            ax.axhline(1, color="grey", linestyle=":", label="no feeding")
            for mode, style in zip(MODES, ("^-", "s--", "o-"), strict=True):
                ax.plot(ratios.loc[(name, rows), mode], style, label=mode)
            ax.set(title=f"{name} last, {rows} rows", xticks=[2, 3, 4])
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("stages in the chain")
    figure.supylabel("RMSE over that of the last learner alone")
    return figure


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--draws", type=int, default=10)
parser.add_argument("--rows", type=int, nargs="+", default=[50, 200, 800])
parser.add_argument("--output", default="feeding_study.png")
args = parser.parse_args()
found = pd.DataFrame(
    (row for rows in args.rows for draw in range(args.draws) for row in scores(rows, draw)),
    columns=["last", "rows", "depth", "mode", "log_ratio"],
)
ratios = np.exp(found.pivot_table("log_ratio", ["last", "rows", "depth"], "mode"))
print(ratios.round(2).to_string())
plot(ratios).savefig(args.output, dpi=90)
