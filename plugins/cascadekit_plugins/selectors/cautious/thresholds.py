"""Chooses where calibrated probabilities are cut into classes, for a metric of labels."""

import numpy as np

from cascadekit import Array, Index, Metric

# A move must lower the metric's loss by this share, or it is taken for luck.
_LEAST_GAIN = 0.01
_LEAST_DRAWS = 4000
# In log-odds: the moves that are tried first, the smallest first, and then the steps from the best.
_MOVES = (0, 2, -2, 4, -4, 6, -6, 8, -8)
_STEPS = (1, 0.5, 0.25)


def thresholds_for(metric: Metric, chances: Array, y: Array, weights: Array) -> Array | None:
    """Return what each class's probability is to be divided by, or None to leave them alone.

    Only one number is chosen: of two classes the threshold, and of more how far the rare ones are
    favoured.
    """
    direction = _direction(weights @ y)
    rows, classes = _expected_labels(chances, y, weights)
    truth = np.eye(y.shape[1])[classes]
    drawn = chances[rows]

    def loss_of(move: float) -> float:
        return metric.loss(metric(truth, drawn * np.exp(move * direction)))

    losses: dict[float, float] = {move: loss_of(move) for move in _MOVES}
    best = min(losses, key=losses.__getitem__)
    for step in _STEPS:
        losses |= {move: loss_of(move) for move in (best - step, best + step)}
        best = min(losses, key=losses.__getitem__)
    if best == 0 or losses[0] - losses[best] < _LEAST_GAIN * abs(losses[best]):
        return None
    thresholds = np.exp(-best * direction)
    return thresholds / thresholds.sum()


def _direction(counts: Array) -> Array:
    """Return how much a move of 1 adds to each class's log-probability."""
    if len(counts) == 2:
        return np.array([0.0, 1.0])
    log_rarity = np.where(counts > 0, np.log((counts.max() + 1) / (counts + 1)), 0.0)
    return log_rarity / (log_rarity.max() or 1.0)


def _expected_labels(chances: Array, y: Array, weights: Array) -> tuple[Index, Index]:
    """Return many rows, each with a class, in the proportions that the probabilities predict.

    A threshold that suits the few actual labels near it is mostly noise.
    """
    counts = weights @ y
    for _ in range(20):  # Parents that weigh their classes would predict too many of some.
        chances = chances * counts / (weights @ chances).clip(1e-300)
        chances /= chances.sum(axis=1, keepdims=True)
    # Evenly spaced draws through sorted rows leave almost nothing to chance.
    order = np.lexsort((chances.max(axis=1), chances.argmax(axis=1)))
    mass = np.cumsum((chances * weights[:, None])[order].T)
    draws = max(_LEAST_DRAWS, len(y))
    places = np.searchsorted(mass, (np.arange(draws) + 0.5) / draws * mass[-1])
    classes, ranks = np.divmod(places, len(y))
    return order[ranks], classes
