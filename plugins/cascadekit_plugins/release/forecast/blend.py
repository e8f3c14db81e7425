"""A blend for data with few groups, where freely tuned weights mostly follow noise."""

import numpy as np

from cascadekit import Array, Training
from cascadekit_plugins.selectors.blends import NonNegative


class AgreedBlend(NonNegative):
    """Starts from equal weights, and tunes them only as far as the groups agree."""

    def weigh(self, losses: Array, rows: Training) -> Array:
        tuned = super().weigh(losses, rows)
        start = np.full(len(losses), 1 / len(losses))
        outputs = np.stack([rows.parent(name) for name in rows.parents], axis=-1)
        gain = (abs(outputs @ start - rows.y) - abs(outputs @ tuned - rows.y)).mean(axis=1)
        share = evidence(gain if rows.weights is None else gain * rows.weights, rows)
        # A trace of weight would keep a useless parent running.
        return tuned if share > 0.98 else start + share * (tuned - start)


def evidence(gain: Array, rows: Training) -> float:
    """Rate a gain in each row: 0 within two standard errors over groups, and up to 1 beyond."""
    if rows.groups is not None:
        gain = np.bincount(np.unique(rows.groups, return_inverse=True)[1], gain)
    if len(gain) < 2 or gain.mean() <= 0:
        return 0.0
    return float(max(0, 1 - 4 * gain.var(ddof=1) / len(gain) / gain.mean() ** 2))
