"""The splitter that scikit-learn lacks: forward in time, with whole groups."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from cascadekit.folds.splits import Split, forward_flags


class ForwardGroups(BaseCrossValidator):
    """Tests later groups on earlier ones. The rows must be in time order.

    Args:
        n_splits: The most splits. Few groups give fewer.
        gap: The rows to leave out before each test part.
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, n_splits: int, gap: int = 0) -> None:
        self.n_splits = n_splits
        self.gap = gap

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the positions of each split's training rows and test rows."""
        units = pd.factorize(np.asarray(groups))[0]
        for train, test in zip(*forward_flags(units, self.n_splits, self.gap), strict=True):
            yield np.flatnonzero(train), np.flatnonzero(test)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits of these groups."""
        return self.n_splits if groups is None else len(list(self.split(X, y, groups)))
