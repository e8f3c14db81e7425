"""Suggested experiments against unguided ones: `python -m benchmarks.studies.design`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

from cascadekit.design import FeedbackLoop

HARTMANN_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
HARTMANN_SLOPES = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def branin(X: np.ndarray) -> np.ndarray:
    a, b = X.T
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def hartmann6(X: np.ndarray) -> np.ndarray:
    distances = (HARTMANN_SLOPES * (X[:, None] - HARTMANN_CENTRES) ** 2).sum(axis=2)
    return -np.exp(-distances) @ HARTMANN_DEPTHS


FUNCTIONS = {
    "Branin": (branin, [(-5, 10), (0, 15)], 0.397887),
    "Hartmann-6": (hartmann6, [(0, 1)] * 6, -3.32237),
}


def suggested(function: Callable, box: list, seed: int, batch: int, budget: int = 30) -> float:
    """Return the least value found. The first, evenly spread experiments count too."""
    bounds = {f"x{j}": pair for j, pair in enumerate(box)}
    loop = FeedbackLoop("gaussian_process", "min", bounds=bounds, random_state=seed)
    while (left := budget - len(loop.history)) > 0:
        experiments = loop.ask(min(batch, left))
        loop.tell(experiments, function(experiments.to_numpy()))
    return loop.best["response"]


def sampled(function: Callable, box: list, seed: int, budget: int = 100) -> float:
    low, high = np.transpose(box)
    return function(np.random.default_rng(seed).uniform(low, high, (budget, len(box)))).min()


class Response(NamedTuple):
    """A simulated result in a laboratory, whose greatest value is 100."""

    truth: Callable[[pd.DataFrame], pd.Series]
    bounds: dict[str, tuple[float, float]]
    log: tuple[str, ...] = ()


def peak(runs: pd.DataFrame) -> pd.Series:
    distance = ((runs["heat"] - 62) / 25) ** 2 + (np.log10(runs["salt"]) + 2.7) ** 2 / 1.5
    return 100 * np.exp(-distance)


def ridge(runs: pd.DataFrame) -> pd.Series:
    """More heat needs less time."""
    severity = (runs["heat"] - 60) / 20 + (runs["hours"] - 4) / 3
    return 100 - 15 * severity**2 - 3 * (runs["hours"] - 3) ** 2 / 4 - 6 * (runs["pH"] - 6.2) ** 2


def saturation(runs: pd.DataFrame) -> pd.Series:
    """An enzyme that its substrate inhibits, whose best pH is at a bound. Stirring does nothing."""
    amount = runs["substrate"] / 0.02
    rate = 3 * amount / (1 + amount + amount**2)
    return 100 * rate * np.exp(-(((runs["heat"] - 37) / 18) ** 2)) * (0.6 + 0.1 * (runs["pH"] - 4))


def two_peaks(runs: pd.DataFrame) -> pd.Series:
    higher = 100 * np.exp(-((runs["a"] - 0.75) ** 2 + (runs["b"] - 0.3) ** 2) / 0.08)
    lower = 75 * np.exp(-((runs["a"] - 0.2) ** 2 + (runs["b"] - 0.75) ** 2) / 0.12)
    return np.maximum(higher, lower)


RESPONSES = {
    "One peak, 2 inputs": Response(peak, {"heat": (20, 90), "salt": (1e-4, 1)}, ("salt",)),
    "Two peaks, 2 inputs": Response(two_peaks, {"a": (0, 1), "b": (0, 1)}),
    "A ridge, 3 inputs": Response(ridge, {"heat": (30, 90), "hours": (1, 8), "pH": (4, 8)}),
    "An enzyme, 4 inputs": Response(
        saturation,
        {"substrate": (1e-4, 1), "heat": (20, 60), "pH": (4, 8), "rpm": (100, 900)},
        ("substrate",),
    ),
}
NOISE = 1.0


def from_nothing(response: Response, seed: int, rounds: tuple[int, ...] = (10, 4, 4)) -> float:
    """Return how far the truth of the run that measured best falls short of the optimum."""
    rng = np.random.default_rng(seed)
    loop = FeedbackLoop(
        "gaussian_process", "max", bounds=response.bounds, log=response.log, random_state=seed
    )
    for size in rounds:
        runs = loop.ask(size)
        loop.tell(runs, rng.normal(response.truth(runs), NOISE))
    return 100 - response.truth(loop.best)


def latin_hypercube(response: Response, seed: int, size: int = 36) -> float:
    """Return the same for a Latin hypercube, which has the log scales too."""
    rng = np.random.default_rng(seed)
    shares = qmc.LatinHypercube(len(response.bounds), seed=rng).random(size)
    runs = pd.DataFrame(shares, columns=list(response.bounds))
    for name, (low, high) in response.bounds.items():
        if name in response.log:
            runs[name] = low * (high / low) ** runs[name]
        else:
            runs[name] = low + (high - low) * runs[name]
    truth = response.truth(runs)
    return 100 - truth[rng.normal(truth, NOISE).argmax()]


def print_heading(*cells: str) -> None:
    print("\n| " + " | ".join([*cells, "Seeds won"]) + " |\n" + "|---" * (len(cells) + 1) + "|")


def print_row(name: str, ours: list[float], theirs: list[float]) -> None:
    cells = [
        "{:.3f} ({:.3f} to {:.3f})".format(*np.quantile(found, [0.5, 0.25, 0.75]))
        for found in (ours, theirs)
    ]
    won = f"{np.less(ours, theirs).sum()} of {len(ours)}"
    print(f"| {name} | {cells[0]} | {cells[1]} | {won} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Not used: the functions are analytic.")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--batch", type=int, default=1, help="Experiments asked for at a time.")
    parser.add_argument("--only", choices=["laboratory", "functions"])
    options = parser.parse_args()
    seeds = range(options.seeds)
    print("How far the best run falls short of the optimum: the median, and the quartiles.")
    if options.only != "functions":
        print_heading("Response", "18 suggested", "36 of a Latin hypercube")
        for name, response in RESPONSES.items():
            ours = [from_nothing(response, seed) for seed in seeds]
            print_row(name, ours, [latin_hypercube(response, seed) for seed in seeds])
    if options.only != "laboratory":
        print_heading("Function", "30 suggested", "100 random")
        for name, (function, box, least) in FUNCTIONS.items():
            ours = [suggested(function, box, seed, options.batch) - least for seed in seeds]
            print_row(name, ours, [sampled(function, box, seed) - least for seed in seeds])


if __name__ == "__main__":
    main()
