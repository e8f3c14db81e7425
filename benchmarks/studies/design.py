"""Suggested experiments against random ones: `python -m benchmarks.studies.design`."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Not used: the functions are analytic.")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--batch", type=int, default=1, help="Experiments asked for at a time.")
    options = parser.parse_args()
    print(
        "| Function | Minimum | 30 suggested: median (quartiles) | 100 random: median (quartiles) "
        "| Seeds won |\n" + "|---" * 5 + "|"
    )
    for name, (function, box, minimum) in FUNCTIONS.items():
        ours = np.array([suggested(function, box, s, options.batch) for s in range(options.seeds)])
        random = np.array([sampled(function, box, seed) for seed in range(options.seeds)])
        cells = [
            "{:.3f} ({:.3f} to {:.3f})".format(*np.quantile(found, [0.5, 0.25, 0.75]))
            for found in (ours, random)
        ]
        won = f"{(ours < random).sum()} of {options.seeds}"
        print(f"| {name} | {minimum:.3f} | {cells[0]} | {cells[1]} | {won} |", flush=True)


if __name__ == "__main__":
    main()
