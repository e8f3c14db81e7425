"""The mark of a scikit-learn estimator that a cascade gives standardised columns and targets."""

from typing import ClassVar

from cascadekit.arrays import Array
from cascadekit.table.strays import Follows


class Standardized:
    """Mix this into a scikit-learn estimator to make its results in a cascade free of units.

    Its numbers arrive with mean 0 and variance 1, and so does a regressor's target. Parameters such
    as a penalty or a margin are then in standard deviations. Predictions are in the target's units.

    The names `linear`, `ridge`, `lasso`, `logistic`, `svr`, `svc`, `naive_bayes`, `lda`, `mlp`,
    `mlp_classifier`, `pca`, `ica` and `select_k_best` stand for such classes. The first four give
    `coef_` in the table's own units, and the lasso's `alpha` is 0.01.

    Attributes:
        clips: Whether far-out cells are pulled in.
        follows: Which of them are not: see `Tags.follows`.
    """

    clips: ClassVar[bool] = True
    follows: ClassVar[Follows] = "curves"

    def absorb_scaling(self, centre: Array, scale: Array, y_centre: Array, y_scale: Array) -> bool:
        """Convert what was fitted to the table's own units, if that can be done.

        Args:
            centre: What was subtracted from each column.
            scale: What each column was then divided by.
            y_centre: What was subtracted from each target. 0 for a classifier.
            y_scale: What each target was then divided by. 1 for a classifier.

        Returns:
            Whether the estimator now takes unscaled columns and predicts unscaled targets.
        """
        return False
