"""The default training of a short table: a network per split, under a falling weight decay.

Each step starts from the last one's weights, so trying every decay costs about one training.
The decay with the least held-out loss wins, and the networks then finish on all rows.
"""

from typing import NamedTuple

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.learners.ann.network import Network, ScaledRows, row_losses
from cascadekit_plugins.learners.ann.trainer import Blocks, Trainer
from cascadekit_plugins.learners.trials import Split

DECAYS = 16.0 / 4.0 ** np.arange(10)
UNTUNED_DECAY = 1.0
# The walk ends after this many steps without gain. One that is clearly worse counts twice.
PATIENCE = 3
CLEARLY = 1.05
STEP_EPOCHS = 30
FOLDS = 5


class Trained(NamedTuple):
    """Networks with their decay and loss curve, and the `held_out` outputs of `tested` rows."""

    network: Network
    decay: float
    curve: Array
    tested: Index
    held_out: Array


class Step(NamedTuple):
    """The state after one decay: each network's weights, and the held-out outputs and loss."""

    decay: float
    states: list[tuple[Array, Array]]
    held_out: Array
    loss: float


class Fold:
    """One split's rows, and the networks that learn from its training part."""

    def __init__(self, problem: ScaledRows, split: Split, team: list[Trainer]) -> None:
        self.problem = problem
        self.team = team
        seen, self.tested = split
        self.rows = Blocks(problem, seen, team[0].hidden)
        self.X = problem.X[self.tested]
        self.y = problem.y[self.tested]
        self.weights = problem.weights[self.tested]

    def test(self) -> tuple[Array, float]:
        """Return the team's mean output for the test part, and its summed loss."""
        output = np.mean([trainer.network()(self.X)[0] for trainer in self.team], axis=0)
        return output, float(self.weights @ row_losses(self.y, output, self.problem.classes))


def train(
    problem: ScaledRows, hidden: int, networks: int | None, decay: float | None, effort: int = 1
) -> Trained:
    """Train `networks` networks, or one a split. `effort` multiplies the epochs of each step."""
    size = len(problem.y)
    splits = few_splits(problem.splits)
    every = np.arange(size)
    if not splits:
        splits = [(every, every[:0])]
        if decay is None:
            decay = UNTUNED_DECAY
    team = [Trainer(problem, hidden, number) for number in range(max(networks or 0, len(splits)))]
    folds = [Fold(problem, split, team[k :: len(splits)]) for k, split in enumerate(splits)]
    path = DECAYS
    if decay is not None:  # A given decay is reached from above too.
        path = np.append(DECAYS[decay < DECAYS], decay)
    saw_few = min(len(seen) for seen, _ in splits) < size / 2
    epochs = _epochs(path, saw_few, effort, problem.max_epochs)

    schedule = dict(zip(path.tolist(), epochs, strict=False))
    steps, curves = _walk(problem, folds, team, schedule, tuned=decay is None)
    tested = np.concatenate([fold.tested for fold in folds])
    reached = _reached(curves[-1], problem)
    best = steps[-1]
    if decay is None and not reached:
        best = _choose(steps)
    finish = [(best.decay, count) for count in epochs[len(path) :]]
    if reached:  # The rows that were held out may keep the target just out of reach.
        finish += list(schedule.items())[len(steps) :]

    team = team[:networks]
    rows = Blocks(problem, every, hidden)
    for trainer, state in zip(team, best.states, strict=False):
        trainer.theta, trainer.relevance = state
    for chosen, count in finish:
        runs = [trainer.run(rows, chosen, count, revive=False) for trainer in team]
        curves.append(mean_curve(runs))
        if _reached(curves[-1], problem):
            break
    return Trained(together(team), chosen, np.concatenate(curves), tested, best.held_out)


def _epochs(path: Array, saw_few: bool, effort: int, most: int | None) -> list[int]:
    """Return the epochs at each decay of the path, and then those of the runs on all rows."""
    # Weaker decays leave more to learn. Networks that saw few of the rows need more epochs.
    walk = STEP_EPOCHS * path.clip(DECAYS[-1]) ** -0.13
    finish = [100, 100, 100] if saw_few else [STEP_EPOCHS]
    lengths = effort * np.append(walk, finish)
    if most is not None:
        lengths *= min(most / lengths.sum(), 1)
    # Round the running total and not each length, so that the sum stays within `most`.
    ends = (lengths.cumsum() + 0.5).astype(int)
    return np.diff(ends, prepend=0).tolist()


def _walk(
    problem: ScaledRows,
    folds: list[Fold],
    team: list[Trainer],
    epochs: dict[float, int],
    tuned: bool,
) -> tuple[list[Step], list[Array]]:
    """Train at each decay in turn. If it is `tuned`, stop once the held-out loss keeps rising."""
    steps: list[Step] = []
    curves: list[Array] = []
    least = np.inf
    misses = 0
    for decay, count in epochs.items():
        runs = [
            trainer.run(fold.rows, decay, count, revive=count > 0)
            for fold in folds
            for trainer in fold.team
        ]
        curves.append(mean_curve(runs))
        outputs, losses = zip(*(fold.test() for fold in folds), strict=True)
        states = [(trainer.theta.copy(), trainer.relevance) for trainer in team]
        loss = sum(losses)
        steps.append(Step(decay, states, np.vstack(outputs), loss))
        if loss < least:
            least = loss
            misses = 0
        elif tuned and count and decay <= 1:  # Stronger decays may all give one straight line.
            misses += 2 if loss > CLEARLY * least else 1
        if misses >= PATIENCE or _reached(curves[-1], problem):
            break
    return steps, curves


def _choose(steps: list[Step]) -> Step:
    """Take the weakest decay within 3% of the least loss: averaging makes up for some decay."""
    least = min(step.loss for step in steps)
    return [step for step in steps if step.loss <= 1.03 * least][-1]


def few_splits(splits: list[Split]) -> list[Split]:
    """Return at most five splits. Many small test parts, as in leave-one-out, are merged."""
    if len(splits) <= FOLDS:
        return splits
    times_tested = np.bincount(np.concatenate([test for _, test in splits]))
    if times_tested.max() == 1:
        merged = []
        for numbers in np.array_split(np.arange(len(splits)), FOLDS):
            times_seen = np.bincount(np.concatenate([splits[n][0] for n in numbers]))
            seen_by_all = np.flatnonzero(times_seen == len(numbers))
            tested = np.sort(np.concatenate([splits[n][1] for n in numbers]))
            if len(seen_by_all):
                merged.append((seen_by_all, tested))
        splits = merged or splits
    return splits[-FOLDS:]  # In time order, the last have the most rows to learn from.


def mean_curve(curves: list[Array]) -> Array:
    """Average the curves. A network that stopped sooner keeps its last error."""
    epochs = np.arange(max(map(len, curves)))
    moved = [curve.take(epochs, mode="clip") for curve in curves if len(curve)]
    return np.mean(moved, axis=0) if moved else np.empty(0)


def _reached(curve: Array, problem: ScaledRows) -> bool:
    return bool(len(curve) and curve[-1] <= problem.target_rms)


def together(team: list[Trainer]) -> Network:
    """Return the networks of a team as one, in double precision."""
    each = [trainer.network() for trainer in team]

    def stacked(layers: list[Array]) -> Array:
        return np.ascontiguousarray(np.concatenate(layers), dtype=float)

    return Network(
        first=stacked([network.first for network in each]),
        second=stacked([network.second for network in each]),
        direct=stacked([network.direct for network in each]),
        form=each[0].form,
    )
