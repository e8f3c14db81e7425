"""The default training of a long table: mini-batches and Adam, in place of L-BFGS.

A step of L-BFGS reads every row, and a network needs hundreds of them. From some thousands of
rows on, small batches reach the same error in a fraction of the passes.
"""

import math

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.learners.ann.network import ScaledRows, row_losses
from cascadekit_plugins.learners.ann.path import (
    UNTUNED_DECAY,
    Trained,
    few_splits,
    mean_curve,
    together,
)
from cascadekit_plugins.learners.ann.trainer import Blocks, Trainer

MIN_ROWS = 8000
"""Shorter tables are trained by L-BFGS."""
BATCH = 128
NETWORKS = 3
DECAYS = (4.0, 0.25, 0.01)
# A weaker decay is taken unless it is worse by this factor: averaging makes up for some decay.
CLEARLY = 1.02
# The number of steps grows with the square root of the number of rows.
STEPS_PER_ROOT = 60


def train(
    problem: ScaledRows, hidden: int, networks: int | None, decay: float | None, effort: int = 1
) -> Trained:
    """Choose the decay on one split, and then train the other networks on all rows.

    `effort` multiplies the steps. The held-out outputs are those of the network that chose.
    """
    size = len(problem.y)
    networks = networks or NETWORKS
    steps = effort * STEPS_PER_ROOT * math.sqrt(size)
    team: list[Trainer] = []
    tested = np.arange(0)
    held_out = problem.y[:0]
    if problem.splits:
        # In time order, the last split has the most rows to learn from.
        seen, tested = few_splits(problem.splits)[-1]
        decays = DECAYS if decay is None else (decay,)
        scout, decay, held_out = _tune(problem, hidden, seen, tested, decays, steps)
        # Under forward splits it has not been trained on the latest rows, which matter most.
        if networks > 1 and not problem.forward:
            team.append(scout)
    elif decay is None:
        decay = UNTUNED_DECAY
    rows = _shuffled(problem, np.arange(size), hidden)
    curves = []
    while len(team) < networks:
        trainer = Trainer(problem, hidden, len(team))
        curves.append(trainer.descend(rows, decay, steps))
        team.append(trainer)
    return Trained(together(team), decay, mean_curve(curves), tested, held_out)


def _tune(
    problem: ScaledRows,
    hidden: int,
    seen: Index,
    tested: Index,
    decays: tuple[float, ...],
    steps: float,
) -> tuple[Trainer, float, Array]:
    """Train a network at each decay, from the strongest to the weakest.

    Return the last that is not clearly worse than another, its decay, and its `tested` outputs.
    """
    rows = _shuffled(problem, seen, hidden)
    X, y, weights = problem.X[tested], problem.y[tested], problem.weights[tested]
    least = np.inf
    for decay in decays:
        trainer = Trainer(problem, hidden, 0)
        trainer.descend(rows, decay, steps)
        output = trainer.network()(X)[0]
        loss = float(weights @ row_losses(y, output, problem.classes))
        least = min(least, loss)
        if loss <= CLEARLY * least:
            best = trainer, decay, output
    return best


def _shuffled(problem: ScaledRows, rows: Index, hidden: int) -> Blocks:
    """Deal rows into batches at random, since a table is often sorted."""
    order = np.random.default_rng(problem.seed).permutation(rows)
    return Blocks(problem, order, hidden, block=BATCH)
