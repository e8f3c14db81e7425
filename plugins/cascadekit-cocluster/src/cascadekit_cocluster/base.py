"""What the co-clustering estimators share: reading a matrix, and showing what was found."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, BiclusterMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from cascadekit import Array, DataError, Index, component, number, param
from cascadekit_cocluster.peeling import Found, Lines


@component
class CoClusterer(BiclusterMixin, BaseEstimator):
    """A scikit-learn bicluster estimator for binary matrices, dense or sparse.

    Args:
        threshold: The share of a co-cluster's cells that must hold the value sought.
        binarize: Cells above this count as ones.

    Attributes:
        indices_: The row positions and column positions of each co-cluster. There may be none.
        scores_: Each co-cluster's share of the value sought.
        modules_: Each co-cluster's columns, by their names in a DataFrame or a networkx graph
            and otherwise by position.
    """

    threshold: float = param(1.0, number(0, 1, above=True))
    binarize: float = param(0.0, number(0))

    def is_symmetric(self) -> bool:
        """Tell whether the input is an adjacency matrix."""
        return False

    def _search(self, ones: Any, lines: Lines) -> Sequence[Found]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find co-clusters in a matrix or, for a symmetric method, a networkx graph too."""
        symmetric = self.is_symmetric()
        names = X.columns.tolist() if hasattr(X, "iloc") else None
        if hasattr(X, "adjacency"):
            import networkx

            if not symmetric or not len(X):
                raise DataError("A graph needs nodes, and MRCoC or SCoC(symmetric=True).")
            names, X = list(X), networkx.to_scipy_sparse_array(X)
        matrix = check_array(X, accept_sparse="csr", estimator=self, input_name="X")
        # On a copy, since comparing sorts a sparse matrix in place.
        ones = sparse.csr_array(
            (matrix.copy() if sparse.issparse(matrix) else matrix) > self.binarize
        )
        if symmetric:
            ones = _links(ones)
        found = self._search(ones, Lines.of(ones, symmetric))
        validate_data(self, X, skip_check_array=True)
        self.shape_ = ones.shape
        self.indices_ = [self._sides(each.lines, ones.shape[0]) for each in found]
        self.scores_ = np.array([each.score for each in found])
        self.modules_ = [
            [j if names is None else names[j] for j in columns.tolist()]
            for _, columns in self.indices_
        ]
        return self

    def _sides(self, lines: Index, n_rows: int) -> tuple[Index, Index]:
        if self.is_symmetric():
            return lines, lines.copy()
        return lines[lines < n_rows], lines[lines >= n_rows] - n_rows

    def get_indices(self, i: int) -> tuple[Index, Index]:
        """Return the row positions and column positions of co-cluster `i`."""
        check_is_fitted(self)
        return self.indices_[i]

    # Built on request: for a large network these are far larger than the network itself.
    @property
    def rows_(self) -> Array:
        """For each co-cluster, a flag for each row."""
        return self._flags(0)

    @property
    def columns_(self) -> Array:
        """For each co-cluster, a flag for each column."""
        return self._flags(1)

    def _flags(self, axis: int) -> Array:
        check_is_fitted(self)
        flags = np.zeros((len(self.indices_), self.shape_[axis]), dtype=bool)
        for own, sides in zip(flags, self.indices_, strict=True):
            own[sides[axis]] = True
        return flags

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.pairwise = True, self.is_symmetric()
        return tags


def _links(ones: Any) -> Any:
    """Check an adjacency matrix, and leave out its diagonal."""
    if ones.shape[0] != ones.shape[1]:
        raise DataError(
            f"An adjacency matrix must be square, and this one has the shape {ones.shape}. "
            "For other matrices use SCoC() or RandomSCoC()."
        )
    rows, columns = (ones > ones.T).nonzero()
    if len(rows):
        raise DataError(
            f"The matrix is not symmetric: row {rows[0]} links to column {columns[0]}, but not "
            "the reverse. Pass X + X.T, or an undirected graph."
        )
    upper = sparse.triu(ones, k=1)
    return sparse.csr_array(upper + upper.T)
