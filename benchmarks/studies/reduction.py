"""Intervals and `p_pass` of a reduced surface: `python -m benchmarks.studies.reduction`.

Each response is a random quadratic with normal noise of 1. Its effects are absent, or of the size
that a test may miss, which is where a reduction does most harm. The true rates are exact.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit
from sklearn.preprocessing import PolynomialFeatures

from cascadekit import optimize
from cascadekit.design import QuadraticSurface

INPUTS = ["a", "b", "c"]
GRID = pd.DataFrame(itertools.product([-1, 0, 1], repeat=3), columns=INPUTS)
DISTANCE = GRID.abs().sum(axis=1)
DESIGNS = {
    "Box-Behnken, 15 runs": pd.concat([GRID[DISTANCE == 2], *[GRID[DISTANCE == 0]] * 3]),
    "Composite, 20 runs": pd.concat([GRID[DISTANCE % 2 == 1], *[GRID[DISTANCE == 0]] * 6]),
}
LEVEL = 0.9


def trial(runs: pd.DataFrame, terms: str, size: float, seed: int) -> dict[str, float]:
    """Return the rates for one response."""
    rng = np.random.default_rng(seed)
    polynomial = PolynomialFeatures(2).fit(GRID)
    effects = rng.normal(0, size, 10) * (rng.random(10) < 0.5)
    y = polynomial.transform(runs) @ effects + rng.normal(size=len(runs))
    surface = QuadraticSurface(terms=terms).fit(runs, pd.Series(y, name="y"))
    truth = polynomial.transform(GRID) @ effects
    predicted = surface.predict(GRID)
    low, high = surface.predict_interval(GRID, LEVEL).T
    covered = ndtr(high - truth) - ndtr(low - truth)
    best = predicted.argmax()

    # What the intervals would cover if the kept terms had been named in advance.
    kept = surface.summary().coefficients.index.tolist()
    naive = QuadraticSurface(terms=kept).fit(runs, y).predict_interval(GRID, LEVEL)
    naively = ndtr(naive[:, 1] - truth) - ndtr(naive[:, 0] - truth)

    limit = truth[best] - rng.uniform(0, 2.5)
    fixed = GRID.loc[best].to_dict()
    found = optimize(surface, specs={"y": (limit, None)}, fixed=fixed, level=None)
    promised = predicted[best] - (high - predicted)[best] * ratio_of_quantiles(surface)
    return {
        "Error": float(np.sqrt(np.mean((predicted - truth) ** 2))),
        "Covered": covered.mean(),
        "At the optimum": covered[best],
        "With its own errors": naively[best],
        "`p_pass`": found["p_pass"].item(),
        "True rate": ndtr(truth[best] - limit),
        "True rate at a `p_pass` of 0.9": ndtr(truth[best] - promised),
    }


def ratio_of_quantiles(surface: QuadraticSurface) -> float:
    """Return the one-sided margin at `LEVEL`, as a share of the two-sided one."""
    freedom = surface.surface_.responses_[0].full.residual_df
    return stdtrit(freedom, LEVEL) / stdtrit(freedom, (1 + LEVEL) / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Not used: the responses are simulated.")
    parser.add_argument("--seeds", type=int, default=100)
    seeds = range(parser.parse_args().seeds)
    cases = itertools.product(DESIGNS, (0.7, 2.0), ("full", "reduced"))
    for row, (design, size, terms) in enumerate(cases):
        means = pd.DataFrame(trial(DESIGNS[design], terms, size, seed) for seed in seeds).mean()
        if row == 0:
            print(f"| Design | Effects | Terms | {' | '.join(means.index)} |")
            print("|---" * (len(means) + 3) + "|")
        cells = " | ".join(f"{mean:.2f}" for mean in means)
        print(f"| {design} | {size:g} | {terms} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
