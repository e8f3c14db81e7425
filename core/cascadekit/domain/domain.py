"""What a model knows of its training table once the rows are gone."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.domain.bands import bands
from cascadekit.domain.ellipsoid import Ellipsoid
from cascadekit.domain.ratios import RatioRule, ratios
from cascadekit.domain.rules import ConstantSum, Tie, constant_sums, ties
from cascadekit.state import Saveable, SavedState, State
from cascadekit.table.columns import read_names
from cascadekit.table.dataset import Dataset
from cascadekit.table.table import UNSEEN, Table

# Rules and distances are for designs, which have at most this many inputs.
MAX_INPUTS = 500
# Rules are found in a sample of this many rows, and then checked on all.
SAMPLE_ROWS = 2000


class Domain(Saveable):
    """The ranges of a training table, the rules that all its rows obey, and their joint spread.

    Cells are as in `Table.values`, and columns are named by their position there.

    Attributes:
        low: Each column's least value, or NaN if it is empty or no stage reads it. A text has no
            order, and its range is infinite.
        high: Each column's greatest value, likewise.
        step: For a column of whole numbers, their greatest common divisor. Otherwise 0.
        sums: The sums of columns that are the same in every row.
        bands: The weighted sums that every row keeps within narrow limits.
        ratios: The columns that are computed from others.
        ties: The columns that decide others. A file keeps which they are, and not their cells.
        texts: The texts in the ties, by column, if they came from a file of format 2.
        ellipsoid: What `distance` measures with, or None past 500 columns.
        targets: Three rows: each target's least value, its greatest and its standard deviation.
        measured: The same three numbers for each measured quantity, by name.
    """

    low: Array
    high: Array
    step: Array
    sums: list[ConstantSum]
    bands: list[ConstantSum]
    ratios: list[RatioRule]
    ties: list[Tie]
    texts: dict[str, tuple[str, ...]]
    ellipsoid: Ellipsoid | None
    targets: Array
    measured: dict[str, Array]

    @classmethod
    def of(cls, data: Dataset, read: Collection[str] | None = None) -> Self:
        """Summarise the columns that some stage has `read` or learned. By default, all."""
        domain = cls()
        names = data.X.columns.names
        measured = pd.DataFrame(data.measured).select_dtypes("number")
        wanted = {*names, *measured} if read is None else set(read)
        domain.targets = _range_and_spread(pd.DataFrame(data.y))
        domain.measured = {
            name: _range_and_spread(measured[[name]])[:, 0] for name in measured if name in wanted
        }

        asked = wanted & set(data.X.columns.readable)
        kept = np.array([name in asked for name in names])
        kinds = np.array([data.X.columns.kind(name) for name in names])
        values = _without_rare_labels(data.trusted_values, kinds == "category")
        low, high = _ranges(values)
        is_text = (kinds == "text") & ~np.isnan(low)
        low[is_text] = -np.inf
        high[is_text] = np.inf
        domain.low = np.where(kept, low, np.nan)
        domain.high = np.where(kept, high, np.nan)
        domain.step = np.zeros(len(names))
        domain.sums = []
        domain.bands = []
        domain.ratios = []
        domain.ties = []
        domain.texts = {}
        domain.ellipsoid = None
        inputs = np.flatnonzero(~np.isnan(domain.low))
        if 0 < len(inputs) <= MAX_INPUTS:
            if len(inputs) < len(names):
                values = values[:, inputs]
            domain._find_rules(values, inputs, kinds[inputs], data.groups is not None)
        return domain

    def _find_rules(self, values: Any, inputs: Index, kinds: Array, has_groups: bool) -> None:
        """Search the `values` of the columns at `inputs`, which have these `kinds`."""
        if sparse.issparse(values):
            values = _sampled(values, 10 * SAMPLE_ROWS).toarray()
        sample = pd.DataFrame(_sampled(values, SAMPLE_ROWS)).drop_duplicates().to_numpy()
        is_label = np.isin(kinds, ["category", "text"])

        # The sample rules most columns out, and only the rest are checked in all rows.
        for j in np.flatnonzero(~is_label & _holds_whole_numbers(sample)):
            if _holds_whole_numbers(values[:, j]):
                self.step[inputs[j]] = np.gcd.reduce(np.nan_to_num(sample[:, j]).astype(np.int64))

        numeric = np.flatnonzero(kinds == "number")
        sums = constant_sums(sample, values, numeric)
        self.sums = [rule._replace(columns=inputs[rule.columns]) for rule in sums]

        # One part of a mixture may decide another, and can still take values between those tried.
        summed = [j for rule in sums for j in rule.columns]
        keys = np.setdiff1d(np.arange(len(inputs)), summed)
        found = ties(sample, values, is_label, keys, has_groups)
        self.ties = [tie._replace(columns=inputs[tie.columns]) for tie in found]

        tied = [j for tie in found for j in tie.columns]
        computed = ratios(sample, values, numeric, np.array(summed + tied, dtype=np.intp))
        self.ratios = [ratio.renumbered(inputs) for ratio in computed]

        # Leave out columns that the rules above determine, or those rules would be found again.
        widest = [
            rule.columns[np.nanstd(sample[:, rule.columns], axis=0).argmax()] for rule in sums
        ]
        decided = [*tied, *widest, *(ratio.column for ratio in computed)]
        narrow = bands(sample, values, np.setdiff1d(numeric, decided))
        self.bands = [rule._replace(columns=inputs[rule.columns]) for rule in narrow]

        # The covariance of a key's label with a column that it decides would give that cell away.
        is_key = np.isin(np.arange(len(inputs)), [tie.columns[0] for tie in found])
        spanning = np.flatnonzero(~(is_key & is_label))
        ellipsoid = Ellipsoid.around(sample[:, spanning], is_label[spanning])
        self.ellipsoid = ellipsoid._replace(origin=inputs[spanning][ellipsoid.origin])

    def outside(self, X: Table) -> Array:
        """Mark, in a matrix like `X`, the cells that no training row supports.

        Those are the numbers beyond their range, the labels that training never saw, the parts of
        a sum that is off, a ratio that is off and, where the ties have their cells, the cells that
        do not go with their label. A gap is not marked.
        """
        values = X.dense()
        # A spreadsheet keeps 15 digits. An unseen label has a code below all others.
        slack = 1e-12 * np.maximum(np.abs(self.low), np.abs(self.high))
        outside = (values < self.low - slack) | (values > self.high + slack)
        for rule in self.sums + self.bands:
            outside[:, rule.columns] |= rule.broken(values)[:, None]
        for ratio in self.ratios:
            outside[:, ratio.column] |= ratio.broken(values)
        for tie in self.ties:
            outside[:, tie.columns[1:]] |= tie.broken(values)
        return outside

    def outside_names(self, X: Table) -> list[str]:
        """For each row, list the columns that `outside` marks, as `"pH, drug"` or as `""`."""
        outside = self.outside(X)
        names = np.array(X.columns.names, dtype=object)
        listed = [""] * len(X)
        for row in np.flatnonzero(outside.any(axis=1)):
            listed[row] = ", ".join(names[outside[row]])
        return listed

    def distance(self, X: Table) -> Array:
        """Return how far each row lies from the centre of the runs: 1 is as far as the farthest."""
        if self.ellipsoid is None:
            return np.full(len(X), np.nan)
        return self.ellipsoid.distance(X.dense())

    def write_state(self) -> State:
        ellipsoid = self.ellipsoid
        if ellipsoid is not None:  # One from a file of format 2 still has the labels of the keys.
            ellipsoid = ellipsoid.without_labels([tie.columns[0] for tie in self.ties])
        return {
            "low": self.low,
            "high": self.high,
            "step": self.step,
            "sums": [rule._asdict() for rule in self.sums],
            "bands": [rule._asdict() for rule in self.bands],
            "ratios": [ratio._asdict() for ratio in self.ratios],
            "ties": [{"columns": tie.columns} for tie in self.ties],
            "ellipsoid": None if ellipsoid is None else ellipsoid.write_state(),
            "targets": self.targets,
            "measured": self.measured,
        }

    def read_state(self, state: SavedState) -> None:
        self.low = state.array("low", None)
        width = len(self.low)
        self.high = state.array("high", width)
        self.step = state.array("step", width)
        self.sums = [_read_sum(part, width) for part in state.parts("sums")]
        self.bands = [_read_sum(part, width) for part in state.parts("bands")]
        self.ratios = [_read_ratio(part, width) for part in state.parts("ratios")]
        self.ties = [_read_tie(part, width) for part in state.parts("ties")]
        self.texts = {}
        if "texts" in state.values:
            texts = state.part("texts")
            self.texts = {name: read_names(texts, name) for name in texts.values}
        self.ellipsoid = None
        if state.value("ellipsoid") is not None:
            self.ellipsoid = Ellipsoid.read_state(state.part("ellipsoid"), width)
        self.targets = state.array("targets", 3, None)
        measured = state.part("measured")
        self.measured = {name: measured.array(name, 3) for name in measured.values}


def _read_sum(state: SavedState, width: int) -> ConstantSum:
    columns = state.indices("columns", None, below=width)
    weights = state.array("weights", len(columns))
    return ConstantSum(columns, weights, state.number("total"), state.number("slack"))


def _read_ratio(state: SavedState, width: int) -> RatioRule:
    column = int(state.number("column"))
    numerator = int(state.number("numerator"))
    state.require(0 <= column < width, "column", "is out of range")
    state.require(0 <= numerator < width, "numerator", "is out of range")
    denominator = state.indices("denominator", None, below=width)
    numbers = {name: state.number(name) for name in ("offset", "factor", "slack")}
    return RatioRule(column, numerator, denominator, **numbers)


def _read_tie(state: SavedState, width: int) -> Tie:
    columns = state.indices("columns", None, below=width)
    state.require(len(columns) > 1, "columns", "names fewer than two")
    if "values" not in state.values:
        return Tie(columns, None)
    values = state.array("values", None, len(columns))
    state.require(values.size, "values", "is empty")
    return Tie(columns, values)


def _without_rare_labels(values: Array, is_category: Array) -> Array:
    """Blank the labels that the schema does not list. They share a code, and nothing else."""
    if not is_category.any() or not (values[:, is_category] == UNSEEN).any():
        return values
    return np.where(is_category & (values == UNSEEN), np.nan, values)


def _ranges(values: Array | sparse.csr_matrix) -> tuple[Array, Array]:
    if isinstance(values, np.ndarray):
        return np.fmin.reduce(values), np.fmax.reduce(values)
    return values.nanmin(axis=0).toarray().ravel(), values.nanmax(axis=0).toarray().ravel()


def _range_and_spread(outcomes: pd.DataFrame) -> Array:
    outcomes = outcomes.astype(float)
    return np.array([outcomes.min(), outcomes.max(), outcomes.std(ddof=0)])


def _sampled(values: Any, count: int) -> Any:
    rows = values.shape[0]
    if rows <= count:
        return values
    return values[np.sort(np.random.default_rng(0).choice(rows, count, replace=False))]


def _holds_whole_numbers(values: Array) -> Array:
    """Tell it for each column. Past 2**53 every float is whole."""
    fractional = np.abs(values - np.round(values)) > 0
    return np.asarray(~(fractional | (np.abs(values) > 2**53)).any(axis=0))
