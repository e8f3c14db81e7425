"""The default training: a network per split, under a weight decay that falls step by step.

Each step starts from the last one's weights, so trying every decay costs about one training.
The decay with the least held-out loss wins, and the networks then finish on all rows.
"""

from typing import NamedTuple

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.learners.ann_network import Network, Problem, mean_loss
from cascadekit_plugins.learners.ann_trainer import Blocks, Trainer

DECAYS = 16.0 / 4.0 ** np.arange(10)
UNTUNED_DECAY = 1.0
PATIENCE = 3
STEP_EPOCHS = 30
GROW = 0.13
FOLDS = 5
TUNING_ROWS = 20_000
OUTLYING = 3.0


class Trained(NamedTuple):
    """Networks with their decay and loss curve, and the `held_out` outputs and `loss` of `tested` rows."""

    network: Network
    decay: float
    curve: Array
    tested: Index
    held_out: Array
    loss: float


def train(
    problem: Problem, hidden: int, networks: int | None, decay: float | None, effort: int = 1
) -> Trained:
    """Train `networks` networks, or one a split. `effort` multiplies the epochs of each step."""
    size = len(problem.y)
    splits = _few(problem.splits, FOLDS if size <= 10_000 else 3 if size <= 50_000 else 2)
    every = np.arange(size)
    if not splits:
        splits, decay = [(every, every[:0])], UNTUNED_DECAY if decay is None else decay
    parts = [(Blocks(problem, _thin(seen)), _thin(unseen)) for seen, unseen in splits]
    parts = [parts[number % len(parts)] for number in range(max(networks or 0, len(parts)))]
    team = [Trainer(problem, hidden, number) for number in range(len(parts))]
    tested = np.concatenate([unseen for _, unseen in parts])
    queries = [problem.X[unseen].astype(np.float32) for _, unseen in parts]
    y, weights = problem.y[tested], problem.weights[tested]
    limit = problem.max_epochs or np.inf
    path = DECAYS if decay is None else np.append(DECAYS[decay < DECAYS], decay)
    lengths = np.append(STEP_EPOCHS * path.clip(DECAYS[-1]) ** -GROW, STEP_EPOCHS) * effort
    lengths *= min(limit / lengths.sum(), 1)  # A tight limit shortens every step alike.
    *steps, closing = np.diff(np.append(0, lengths.cumsum() + 0.5).astype(int))

    curves: list[Array] = []
    least, misses, cap, reached = np.inf, 0, 1e6, False
    for trying, epochs in zip(path, steps, strict=True):
        runs = [
            trainer.run(rows, trying, epochs, cap, revive=bool(epochs))
            for trainer, (rows, _) in zip(team, parts, strict=True)
        ]
        curves.append(_mean_curve(runs))
        outputs = np.vstack([t.network()(X)[0] for t, X in zip(team, queries, strict=True)])
        loss = mean_loss(y, outputs, weights, problem.classes) if len(tested) else 1.0
        cap = OUTLYING * np.sqrt(loss * y.shape[1]) + 1e-3
        reached = _reached(curves[-1], problem)
        if loss < least or decay is not None or reached:
            least, misses = loss, 0
            best = float(trying), [trainer.theta.copy() for trainer in team], outputs, cap
        elif trying <= 1 and epochs:  # Stronger decays may all give the same straight line.
            misses += 1
        if misses == PATIENCE or reached:
            break

    chosen, thetas, outputs, cap = best
    team, rows = team[:networks], Blocks(problem, every)
    for trainer, theta in zip(team, thetas, strict=False):
        trainer.theta = theta
    # Networks that have met only a part of the rows have far more left to learn.
    unmet = min(len(seen) for seen, _ in splits) < size / 2 or size > 1.5 * TUNING_ROWS
    for epochs in [100 * effort] * 3 if unmet else [closing]:
        epochs = int(min(epochs, limit - sum(map(len, curves))))
        curves.append(
            _mean_curve(
                [
                    t.run(
                        rows,
                        chosen,
                        epochs,
                        cap,
                        revive=unmet and epochs == 100 * effort and REVIVE,
                    )
                    for t in team
                ]
            )
        )
        if _reached(curves[-1], problem):
            break
    return Trained(_together(team), chosen, np.concatenate(curves), tested, outputs, least)


REVIVE = False


def _few(splits: list[tuple[Index, Index]], count: int) -> list[tuple[Index, Index]]:
    """Return at most `count` splits. Many small test parts, as in leave-one-out, are merged."""
    if len(splits) > FOLDS and np.bincount(np.concatenate([b for _, b in splits])).max() == 1:
        merged = []
        for numbers in np.array_split(np.arange(len(splits)), FOLDS):
            seen, unseen = map(np.concatenate, zip(*(splits[n] for n in numbers), strict=True))
            merged.append((np.flatnonzero(np.bincount(seen) == len(numbers)), np.sort(unseen)))
        splits = [split for split in merged if len(split[0])] or splits
    return splits[-count:]  # In time order, the last have the most rows to learn from.


def _thin(rows: Index) -> Index:
    if len(rows) <= TUNING_ROWS:
        return rows
    # At random, since every n-th row of a designed table may miss whole levels.
    return np.sort(np.random.default_rng(0).choice(rows, TUNING_ROWS, replace=False))


def _mean_curve(curves: list[Array]) -> Array:
    """Average the curves. A network that stopped sooner keeps its last error."""
    epochs = np.arange(max(map(len, curves)))
    moved = [curve.take(epochs, mode="clip") for curve in curves if len(curve)]
    return np.mean(moved, axis=0) if moved else np.empty(0)


def _reached(curve: Array, problem: Problem) -> bool:
    return bool(len(curve) and curve[-1] <= problem.target_rms)


def _together(team: list[Trainer]) -> Network:
    each = [trainer.network() for trainer in team]
    first, second, direct = (
        np.ascontiguousarray(np.concatenate([getattr(one, layer) for one in each]), dtype=float)
        for layer in ("first", "second", "direct")
    )
    return Network(first, second, direct, each[0].form)
