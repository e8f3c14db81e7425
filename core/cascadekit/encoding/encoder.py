"""Turns a table into the numeric matrix that a stage reads, learning from training rows only."""

from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.encoding import bounds
from cascadekit.encoding.block import FORMS, ROLES, Feature, Form
from cascadekit.encoding.bounds import Explained
from cascadekit.encoding.choice import NATIVE_CODES, expand
from cascadekit.encoding.expansion import Expansion
from cascadekit.encoding.moments import weighted_moments
from cascadekit.encoding.statistics import Supervision
from cascadekit.errors import ParameterError, hint
from cascadekit.state import Saveable, Saved, SavedState, State
from cascadekit.table.columns import Columns, read_names
from cascadekit.table.table import Table

MIN_GAPS = 3
"""A column with fewer gaps than this gets no flag for them."""
SAFE_SPREAD = (1e-4, 1e15)
SAFE_OFFSET = 1e4
"""Past these, single precision or a tree's absolute thresholds blur a column."""

_BLOCK_ROWS = 1024
"""This many rows are assembled at a time, so that they stay in the processor's cache."""
_NONE = np.empty(0, dtype=np.intp)
_NUMBER, _DERIVED, _INDICATOR, _CODE, _SPARSE = range(len(ROLES))


def is_extreme(mean: Array, spread: Array) -> Array:
    """Tell for each column whether its unit or offset would trouble a tree."""
    too_far = np.abs(mean) > SAFE_OFFSET * spread
    return (spread > 0) & ((spread < SAFE_SPREAD[0]) | (spread > SAFE_SPREAD[1]) | too_far)


class Encoder(Saveable):
    """Makes a numeric matrix of a table. docs/tables.md lists what each kind of column gives.

    Columns keep their order, and each expands in place: see `origin`. One that the schema does not
    use gives nothing, and one that never varied in these rows has no effect. One-hot columns are
    never scaled: a rare level would then outweigh every measurement. Made directly, an encoder
    knows no targets, and a category of many levels is one-hot for its most frequent: see
    `ArrayStage.learn_encoder` for target statistics.

    A target statistic is a level's mean target, shrunk toward the overall mean, or the prediction
    of a ridge regression on a text's terms. There is one for each of up to four targets or classes.
    Transformers and selectors get none. Past 32 levels, the labels of a single row count as one.

    An ordered category is its rank or, in the dense and sparse forms and up to 12 levels, a 0/1
    column per step. Calendar parts are made only where the training dates cover them. A text that
    predicts nothing on held-out rows gives only its length, except in the sparse form. A missing
    label is a level of its own.

    Args:
        table: The training rows.
        weights: A weight per row, or None.
        standardize: Whether to give each quantity mean 0 and variance 1. `"extreme"` does so only
            for those whose unit or offset would trouble a tree.
        fill: Whether a gap gets the mean, and a flag where training had several. If not it is NaN.
        form: `"dense"`, `"trees"`, `"native"` or `"sparse"`: see `ArrayStage.form`.
        clip: Whether far-out cells are pulled in, and codes such as -999 count as gaps.
        keep_places: Whether an unused column gives a feature all the same, which has no effect, for
            a stage that goes by the positions of columns.

    Attributes:
        names: The name of each column of the result.
        origin: For each column of the result, its column in the table.
        one_hot: For each column of the result, whether it is a 0/1 flag, such as that of a level.
        is_number: For each column of the result, whether it is one of the table's own numbers.
        is_code: For each column of the result, whether it holds the codes of a category.
        mean: The mean of each column of the result, and 0 for a one-hot column or in the
            native form.
        centre: What is subtracted from each column of the result, if it is standardised.
        scale: The divisor of each column of the result.
    """

    saved_fields = Saved(
        form=Saved.instance(str),
        fill=Saved.flag(),
        standardize=Saved.flag(),
        keeps_sparse=Saved.flag(),
        width=Saved.integer(),
        origin=Saved.indices("count", below="width"),
        roles=Saved.indices("count", below=len(ROLES)),
        numbers=Saved.indices(None, below="width"),
        flagged=Saved.indices(None, below="width"),
        expansion=Saved.optional(Saved.part(Expansion, "width")),
        order=Saved.optional(Saved.indices("count", below="count")),
        mean=Saved.array("count"),
        centre=Saved.array("count"),
        scale=Saved.array("count"),
    )

    def __init__(
        self,
        table: Table,
        weights: Array | None = None,
        *,
        standardize: bool | Literal["extreme"] = False,
        fill: bool = True,
        form: Form = "dense",
        clip: bool = False,
        keep_places: bool = False,
    ) -> None:
        self._learn(
            table,
            weights,
            None,
            standardize=standardize,
            fill=fill,
            form=form,
            clip=clip,
            keep_places=keep_places,
        )

    @classmethod
    def learn(
        cls, table: Table, weights: Array | None, supervision: Supervision | None, **options: Any
    ) -> tuple[Self, Any]:
        """Learn an encoder that may hold target statistics.

        Args:
            table: The training rows.
            weights: A weight per row, or None.
            supervision: Their targets and splits, or None.
            options: The keywords of the constructor, and `explained`: see `bounds.usual_range`.

        Returns:
            The encoder, and the matrix to train on, in which the statistics are held out.
        """
        encoder = object.__new__(cls)
        matrix, table = encoder._learn(table, weights, supervision, **options)
        return encoder, encoder._finish(matrix, table)

    def _learn(
        self,
        table: Table,
        weights: Array | None,
        supervision: Supervision | None,
        *,
        standardize: bool | Literal["extreme"] = False,
        fill: bool = True,
        form: Form = "dense",
        clip: bool = False,
        explained: Explained | None = None,
        keep_places: bool = False,
    ) -> tuple[Any, Table]:
        """Set every attribute. Return the unfilled dense features, and the table without codes."""
        if form not in FORMS:
            raise ParameterError(f"Unknown form {form!r}. {hint(form, FORMS)}")
        self.form = form
        self.fill = fill and form != "native"
        self.standardize = bool(standardize)
        self.low: Array | None = None
        self.high: Array | None = None
        self.empty = _NONE
        self.keeps_sparse = self.form == "sparse" and sparse.issparse(table.values)
        left_out = _NONE if keep_places else _idle_columns(table.columns)
        self.codes: Array | None = None
        if clip and self.fill and not keep_places and not sparse.issparse(table.values):
            # As a gap, a code gets a flag. So nothing is lost if it was an honest value.
            self.codes = bounds.unexplained_codes(table, weights, explained)
            table = bounds.without_codes(table, self.codes)
        matrix = self._learn_features(table, weights, supervision, left_out)
        if self.keeps_sparse:
            self._learn_sparse_scale(matrix)
        else:
            matrix = self._learn_bounds(matrix, weights, clip, table.fed, explained)
            self._learn_moments(matrix, weights, table, only_extreme=standardize == "extreme")
        self._settle()
        return matrix, table

    def _learn_features(
        self, table: Table, weights: Array | None, supervision: Supervision | None, left_out: Index
    ) -> Any:
        columns = table.columns
        self.width = len(columns.names)
        self.numbers = np.arange(self.width)
        self.flagged = _NONE
        self.expansion: Expansion | None = None
        self.order: Index | None = None
        self.names, self.origin = columns.names, self.numbers
        self.roles = np.zeros(self.width, dtype=np.intp)
        if self.keeps_sparse:
            return table.values
        values = table.dense()
        if self.fill and not table.complete:
            self.flagged = _flagged_columns(table, values, weights)
        if columns.all_numbers and not len(self.flagged) and not len(left_out):
            return values
        derived: list[Feature] = []
        matrices: list[Array] = []
        if not columns.all_numbers:
            supervision = supervision if columns.has_statistics else None
            self.expansion, derived, matrices = expand(
                table, weights, self.form, supervision, left_out
            )
            self.numbers = np.delete(self.numbers, self.expansion.columns)
        self.numbers = np.setdiff1d(self.numbers, left_out)
        features = [Feature(columns.names[j], j, "number") for j in self.numbers.tolist()]
        last = len(derived) + 1
        for j in self.flagged.tolist():
            features.append(Feature(f"{columns.names[j]}_missing", j, "indicator", last))
        features += derived
        places = sorted(range(len(features)), key=lambda k: (features[k].origin, features[k].rank))
        self.order = np.array(places, dtype=np.intp)
        self.names = tuple(features[k].name for k in places)
        self.origin = np.array([features[k].origin for k in places], dtype=np.intp)
        self.roles = np.array([ROLES.index(features[k].role) for k in places], dtype=np.intp)
        self._settle_order()
        return self._assemble(values, matrices)

    def _learn_bounds(
        self,
        matrix: Array,
        weights: Array | None,
        clip: bool,
        fed: int,
        explained: Explained | None,
    ) -> Array:
        counted = matrix if weights is None or weights.all() else matrix[weights > 0]
        constant, values = bounds.constant_columns(counted)
        if not clip and not len(constant):
            return matrix
        self.low, self.high, any_beyond = self._usual_range(counted, clip, explained)
        any_beyond |= counted is not matrix
        if fed:  # Never clip a parent's predictions: it may be extrapolating a trend.
            is_fed = self._dense(self.origin) >= self.width - fed
            self.low[is_fed], self.high[is_fed] = -np.inf, np.inf
        if len(constant):
            self.low[constant] = self.high[constant] = np.nan_to_num(values)
            self.empty = constant[np.isnan(values)]
        return self._pull_in(matrix) if any_beyond or len(constant) else matrix

    def _usual_range(self, matrix: Array, clip: bool, explained: Explained | None) -> bounds.Bounds:
        """Return the bounds of the quantities if they are clipped, and no bounds for the rest."""
        if clip and self.order is None:
            return bounds.usual_range(matrix, explained)
        low, high = np.full(matrix.shape[1], -np.inf), np.full(matrix.shape[1], np.inf)
        any_beyond = False
        if clip:
            quantities = self._quantities()
            found = bounds.usual_range(matrix, explained, quantities)
            low[quantities], high[quantities], any_beyond = found
        return bounds.Bounds(low, high, any_beyond)

    def _quantities(self) -> Index:
        """Return the positions of the dense features that are no flags or codes."""
        return np.flatnonzero(self._dense(self.roles) <= _DERIVED)

    def _learn_moments(
        self, matrix: Array, weights: Array | None, table: Table, only_extreme: bool
    ) -> None:
        count = len(self.roles)
        self.mean = self.centre = np.zeros(count)
        self.scale = np.ones(count)
        if self.form == "native" and not self.standardize:
            return
        complete = table.complete
        quantities = None
        if self.order is not None:
            quantities = self._quantities()
            complete = complete and not np.isnan(matrix).any()
        mean, spread = weighted_moments(
            matrix,
            weights,
            complete=complete,
            with_scale=self.standardize,
            constant_scale=0.0,
            columns=quantities,
        )
        if self.order is not None:
            of_all = np.zeros((2, count))
            of_all[:, self.roles <= _DERIVED] = mean, spread
            mean, spread = of_all
        self.mean = mean
        if only_extreme:
            extreme = is_extreme(mean, spread)
            self.standardize = bool(extreme.any())
            mean, spread = mean * extreme, spread * extreme
        if self.standardize:
            self.centre = mean
            np.copyto(self.scale, spread, where=spread > 0)

    def _learn_sparse_scale(self, matrix: sparse.csr_matrix) -> None:
        self.mean = self.centre = np.zeros(self.width)
        largest = np.zeros(self.width)
        if self.standardize:
            np.fmax.at(largest, matrix.indices, np.abs(matrix.data))
        self.scale = np.where(largest > 0, largest, 1.0)

    def _settle_order(self) -> None:
        """Work out from `order` where the dense features go, and where the sparse ones."""
        self._dense_order = self._final_order = _NONE
        if self.order is None:
            return
        is_sparse = self.roles == _SPARSE
        # `_assemble` starts with all of the table's columns, and not with its numbers alone.
        others = self.width + np.arange(len(self.order) - len(self.numbers))
        self._dense_order = np.append(self.numbers, others)[self.order[~is_sparse]]
        if is_sparse.any():
            self._final_order = self.order.copy()
            self._final_order[~is_sparse] = np.arange(np.sum(~is_sparse))

    def _settle(self) -> None:
        """Set the attributes that follow from the saved ones."""
        self._settle_order()
        self.one_hot = self.roles == _INDICATOR
        self.is_number, self.is_code = self.roles == _NUMBER, self.roles == _CODE
        self._mean = self._dense(self.mean)
        self._centre = self._dense(self.centre)
        self._scale = self._dense(self.scale)

    def stop_scaling(self) -> None:
        """Give unscaled columns from now on, to a stage that has absorbed the scaling."""
        self.standardize = False
        self.centre, self.scale = np.zeros(len(self.names)), np.ones(len(self.names))
        self._settle()

    def _dense(self, by_feature: Array) -> Array:
        return by_feature[self.roles != _SPARSE] if self.form == "sparse" else by_feature

    def __call__(self, table: Table) -> Any:
        """Encode rows.

        Args:
            table: Rows with the training table's columns.

        Returns:
            An array in C order or, in the sparse form, a CSR matrix. It may be the table's own: do
            not write to it.
        """
        if self.keeps_sparse:
            return self._finish(sparse.csr_matrix(table.values), table)
        table = bounds.without_codes(table, self.codes)
        matrix = table.dense()
        if self.order is not None:
            derived = [] if self.expansion is None else self.expansion.dense_features(table)
            matrix = self._assemble(matrix, derived)
        return self._finish(matrix if self.low is None else self._pull_in(matrix), table)

    def _assemble(self, values: Array, derived: list[Array]) -> Array:
        """Put the numbers, the flags for their gaps and the derived features in their order."""
        flags = [np.isnan(values.take(self.flagged, axis=1))] if len(self.flagged) else []
        parts = [values, *flags, *derived]
        if len(values) <= _BLOCK_ROWS:
            return np.concatenate(parts, axis=1).take(self._dense_order, axis=1)
        matrix = np.empty((len(values), len(self._dense_order)))
        for start in range(0, len(values), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = np.concatenate([part[rows] for part in parts], axis=1)
            block.take(self._dense_order, axis=1, out=matrix[rows], mode="clip")
        return matrix

    def _pull_in(self, matrix: Array) -> Array:
        assert self.low is not None
        matrix = matrix.clip(self.low, self.high)
        if len(self.empty):
            matrix[:, self.empty] = 0.0
        return matrix

    def _finish(self, matrix: Any, table: Table) -> Any:
        """Fill and scale the dense features, and add the sparse ones."""
        if self.keeps_sparse:
            cells = np.nan_to_num(matrix.data) / self.scale[matrix.indices]
            return sparse.csr_matrix((cells, matrix.indices, matrix.indptr), shape=matrix.shape)
        is_own_copy = matrix.flags.owndata and matrix is not table.values
        # An ordered label that training never saw has no rank, and is a gap too.
        if self.fill and (not table.complete or table.columns.ordered):
            if not is_own_copy:
                matrix = matrix.copy()
                is_own_copy = True
            np.copyto(matrix, self._mean, where=np.isnan(matrix))
        if self.standardize:
            matrix = np.subtract(matrix, self._centre, out=matrix if is_own_copy else None)
            matrix /= self._scale
        if self.form != "sparse":
            return matrix
        if self.expansion is None or not self.expansion.sparse:
            return sparse.csr_matrix(matrix)
        parts = [sparse.csr_matrix(matrix), *(block(table) for block in self.expansion.sparse)]
        return sparse.hstack(parts, format="csr")[:, self._final_order].sorted_indices()

    def write_state(self) -> State:
        own = {"names": list(self.names), "low": self.low, "high": self.high, "empty": self.empty}
        return super().write_state() | own | {"codes": self.codes}

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        state.require(self.form in FORMS, "form", "is unknown")
        self.names = read_names(state, "names")
        count = len(self.names)
        dense = int(np.sum(self.roles != _SPARSE))
        made = len(self.numbers) + len(self.flagged)
        if self.expansion is not None:
            made += sum(block.width for block in (*self.expansion.dense, *self.expansion.sparse))
        state.require(made == count == len(self.roles), "names", "does not fit the features")
        is_ordered = self.order is not None or dense == count == self.width
        state.require(is_ordered, "names", "does not fit the table")
        state.require(dense == count or self.form == "sparse", "names", "does not fit the form")
        self.codes = self.low = self.high = None
        if state.value("codes", None) is not None:
            self.codes = state.array("codes", 2, self.width)
        if state.value("low") is not None:
            self.low, self.high = state.array("low", dense), state.array("high", dense)
        self.empty = state.indices("empty", None, below=dense)
        self._settle()
        if self.is_code.any():  # A tree may index by these, so they are bounded whatever is saved.
            self._bound_codes(dense)

    def _bound_codes(self, dense: int) -> None:
        low, high = np.full(dense, -np.inf), np.full(dense, np.inf)
        is_code = self._dense(self.is_code)
        low[is_code], high[is_code] = 0, NATIVE_CODES - 1
        self.low = low if self.low is None else self.low.clip(low, high)
        self.high = high if self.high is None else self.high.clip(low, high)


def _flagged_columns(table: Table, values: Array, weights: Array | None) -> Index:
    """Choose the columns whose gaps get a flag. Of those with the same gaps, the first does."""
    columns = table.columns
    gaps = np.isnan(values if weights is None else values[weights > 0])
    counts = gaps.sum(axis=0)
    first_with: dict[bytes, int] = {}
    for j in np.flatnonzero((counts >= MIN_GAPS) & (counts < len(gaps))).tolist():
        name = columns.names[j]
        has_level_for_gaps = name in columns.levels and name not in columns.ordered
        if not has_level_for_gaps and name not in columns.text:
            first_with.setdefault(np.packbits(gaps[:, j]).tobytes(), j)
    return np.array(list(first_with.values()), dtype=np.intp)


def _idle_columns(columns: Columns) -> Index:
    """Return the positions of the columns that can have no effect, unless there is no other.

    Even a column of zeros would change which columns a tree draws, and how a network starts.
    """
    idle = {*columns.unused, *(name for name in columns.text if columns.text[name] == "identifier")}
    if not idle or len(idle) == len(columns.names):
        return _NONE
    return np.array(sorted(map(columns.position, idle)), dtype=np.intp)
