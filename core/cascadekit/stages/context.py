"""What a stage is given: `Training` while it is fitted, and `Query` while it predicts."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from attrs import define, evolve, field

from cascadekit.arrays import Array, Index
from cascadekit.encoding.statistics import covering_splits
from cascadekit.errors import GraphError
from cascadekit.folds.splits import Rows, Split, unsplit
from cascadekit.table.dataset import Dataset
from cascadekit.table.table import Table
from cascadekit.table.targets import Target, Task


@define
class Wiring:
    """A stage's place in its cascade.

    Attributes:
        parents: Each parent's kind, by name.
        task: The task of what the stage learns. None while the graph is still being built.
        weighted: Whether the rows have weights.
        other_targets: The parents that predict something other than this stage's target.
        measurements: Those of them that predict a measured quantity, which may be a cheap
            measurement of this stage's target.
    """

    parents: dict[str, str]
    task: Task | None = None
    weighted: bool = False
    other_targets: frozenset[str] = frozenset()
    measurements: frozenset[str] = frozenset()

    def require_predictions(self, who: str, remedy: str) -> None:
        """Raise a `GraphError` unless every parent predicts this stage's own target.

        Args:
            who: What needs that, to begin the message with.
            remedy: What the user can do instead, to end it with.
        """
        for name, kind in self.parents.items():
            if kind == "transformer":
                raise GraphError(f"{who}, and {name!r} is a transformer. {remedy}")
            if name in self.other_targets:
                raise GraphError(f"{who}, and {name!r} learns another target. {remedy}")


@define(eq=False)
class Training:
    """One set of training rows. Read it, and never write to its arrays.

    Attributes:
        X: The features.
        y: A matrix with a column per target or, in classification, a 0/1 column per class.
            A class may have no row here.
        target: The names and classes behind `y`.
        weights: A weight per row, at least one of them positive, or None.
        groups: A whole number per row, or None.
        rows: The split plan of these rows. Read it through `splits`.
        seed: The seed for this fit, unless the stage has a `random_state` of its own.
        parents: The names of the upstream stages, in `after` order.
        fed: The parents' held-out outputs. Read them through `parent`.
        shares_cores: True while other fits run beside this one: start no threads then.
        fed_probabilities: False if a parent classifier has scores but no probabilities.
        other_targets: What each parent predicts, for those that learn another target than `y`.
        measured: These rows' measured columns, or None: for a stage that declares them in its
            `Roles` to learn from. They are never features.
        may_ignore_weights: True if the weights only refine the fit, so that a learner which does
            not read them is not refused.
    """

    X: Table
    y: Array
    target: Target
    weights: Array | None
    groups: Index | None
    rows: Rows
    seed: int
    parents: tuple[str, ...] = ()
    fed: dict[str, Array] = field(factory=dict)
    shares_cores: bool = False
    fed_probabilities: bool = True
    other_targets: dict[str, Target] = field(factory=dict)
    measured: pd.DataFrame | None = None
    may_ignore_weights: bool = False

    def __attrs_post_init__(self) -> None:
        # If every row of a fold has weight 0, train on them unweighted rather than on nothing.
        if self.weights is not None and not self.weights.any():
            self.weights = None

    @classmethod
    def of(cls, data: Dataset, rows: Rows, seed: int) -> "Training":
        """Return the training set of a stage without parents."""
        part = data if len(rows) == len(data) else data.take(rows.index)
        return cls(
            part.X,
            part.y,
            part.target,
            part.weights,
            part.groups,
            rows,
            seed,
            measured=part.measured,
        )

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        task: Task,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        measured: Collection[str] = (),
        kinds: Any = None,
    ) -> "Training":
        """Read the arguments of `fit` as a cascade would: for a `CascadeBuilder` to choose by.

        Returns:
            The rows, without splits. `y` has NaN where a row lacks a target.
        """
        data = Dataset.read(
            X, y, task, sample_weight, groups, measured=measured, gaps=True, kinds=kinds
        )
        return cls.of(data, unsplit(data), seed=0)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def forward(self) -> bool:
        """True if the rows are in time order, and a fit may learn from earlier rows only."""
        return self.rows.rules.forward

    def parent(self, name: str) -> Array:
        """Return a parent's held-out output for these rows, as a matrix."""
        if name not in self.fed:
            raise GraphError(f"{name!r} is not among the parents that this stage trains on.")
        return self.fed[name]

    def splits(self) -> list[Split]:
        """Return (train, test) positions for the stage's own tuning, safe for groups and time.

        The list is empty where the rows cannot be split. Test parts may overlap, and need not
        cover every row.
        """
        return self.rows.splits()

    def covering_splits(self) -> list[Split]:
        """Return splits by which to hold out a statistic of the target, as the encoder does.

        They are as safe as `splits`, test no row twice, and leave few rows untested.
        """
        return covering_splits(self.rows)

    def tuning_splits(self, enough: float = math.inf) -> list[Split]:
        """Return as many of `splits` as it takes to test `enough` rows, less the rows of weight 0.

        The last split comes first, since with forward splits it has the most training rows.
        """
        chosen: list[Split] = []
        tested = 0
        for train, test in reversed(self.splits()):
            if self.weights is not None:
                train = train[self.weights[train] > 0]
                test = test[self.weights[test] > 0]
            if len(train) and len(test) and tested < enough:
                chosen.append((train, test))
                tested += len(test)
        return chosen

    def cross_predict(
        self, predict: Callable[[Index, Index], Array], enough: float = math.inf
    ) -> tuple[Index, Array]:
        """Gather held-out results, for a stage to tune or calibrate itself by.

        Args:
            predict: Takes the positions of a split's training and test rows. Returns an array
                with an entry for each test row, such as its prediction or its loss by setting.
            enough: No further split is used once this many rows have been tested. A test part
                that is larger by itself is sampled.

        Returns:
            The positions of the tested rows, and their entries. Both are empty if the rows cannot
            be split.
        """
        tested = []
        results = []
        for train, test in self.tuning_splits(enough):
            if len(test) > enough:
                random = np.random.default_rng(self.seed)
                test = np.sort(random.choice(test, int(enough), replace=False))
            tested.append(test)
            results.append(predict(train, test))
        if not tested:
            return np.arange(0), np.empty(0)
        return np.concatenate(tested), np.concatenate(results)

    def data(self) -> Dataset:
        """Return these rows without their splits and parents."""
        return Dataset(self.X, self.y, self.target, self.weights, self.groups, self.measured)

    def take(self, positions: Array) -> "Training":
        """Return some of the rows, with splits of their own.

        Args:
            positions: Which rows: their positions, or a flag for each row. Positions may repeat, as
                in a bootstrap sample, and the copies of a row then share their folds.
        """
        positions = np.arange(len(self))[positions]
        is_subset = (positions[1:] > positions[:-1]).all()
        part = self.data().take(positions)
        return evolve(
            self,
            X=part.X,
            y=part.y,
            weights=part.weights,
            groups=part.groups,
            measured=part.measured,
            rows=self.rows.take(positions) if is_subset else self.rows.resample(positions),
            fed={name: output[positions] for name, output in self.fed.items()},
        )


Ask = Callable[[str, Index | None], Array]


class Query:
    """Rows to predict: features, no target, and the parents' outputs on request.

    Args:
        X: The features.
        parents: The names of the upstream stages, in `after` order.
        ask: What `parent` calls.
        own_rows: True where a stage that is not cross-fitted is asked for its training rows.
    """

    __slots__ = ("X", "_ask", "own_rows", "parents")

    def __init__(
        self,
        X: Table,
        parents: tuple[str, ...] = (),
        ask: Ask | None = None,
        own_rows: bool = False,
    ) -> None:
        self.X = X
        self.parents = parents
        self._ask = ask
        self.own_rows = own_rows

    def __len__(self) -> int:
        return len(self.X)

    def parent(self, name: str, rows: Index | None = None) -> Array:
        """Return a parent's output. The parent runs only on the rows that it is asked for.

        `rows` are positions in this query. By default it is asked for all.
        """
        if self._ask is None or name not in self.parents:
            raise GraphError(f"{name!r} is not a parent of this stage.")
        return self._ask(name, rows)
