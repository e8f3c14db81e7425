"""Bases for stages that work on plain arrays, in a cascade and on their own."""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Protocol, Self, get_args, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from cascadekit.arrays import Array
from cascadekit.encoding.block import Form
from cascadekit.encoding.bounds import Explained
from cascadekit.encoding.encoder import Encoder
from cascadekit.encoding.statistics import Supervision
from cascadekit.errors import ParameterError, StageError
from cascadekit.folds.splits import FRESH_FOLDS, split_plan, unsplit
from cascadekit.metrics.default_score import default_score
from cascadekit.stages.context import Query, Training, Wiring
from cascadekit.stages.guards import as_matrix, learn_with_weights, require_probabilities
from cascadekit.stages.stage import Stage, require_declared
from cascadekit.table.dataset import Dataset
from cascadekit.table.features import left_out_notes
from cascadekit.table.frames import count_rows
from cascadekit.table.notes import Note
from cascadekit.table.queries import query_table
from cascadekit.table.strays import Follows, far_rows
from cascadekit.table.table import Columns
from cascadekit.table.targets import Target, Task, guess_task
from cascadekit.table.validation import ColumnsRead
from cascadekit.threads import one_blas_thread

_FORMS = get_args(Form)


def seed_of(random_state: Any, default: int = 0) -> int:
    """Turn a `random_state` into a 32-bit seed. None gives `default`, so runs repeat.

    Raises:
        ParameterError: Unless it is a whole number, a numpy generator or None.
    """
    if random_state is None:
        return default
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**32:
        raise ParameterError(
            "random_state must be None, a whole number from 0 to 2**32 - 1 or a numpy generator: "
            f"got {random_state!r}."
        )
    return int(random_state)


def describe_inputs(estimator: Any, columns: Columns, target: Target) -> None:
    """Set the attributes in which a fitted estimator describes its training table."""
    estimator.columns_ = columns
    estimator.target_ = target
    estimator.n_features_in_ = len(columns.names)
    vars(estimator).pop("feature_names_in_", None)
    if columns.named:
        estimator.feature_names_in_ = np.array(columns.names, dtype=object)
    if target.classes is not None:
        estimator.classes_ = target.classes


def not_fitted(estimator: object) -> NotFittedError:
    """Return the error for an estimator that is used before `fit`."""
    return NotFittedError(f"This {type(estimator).__name__} is not fitted yet: call fit first.")


def supervision_for(stage: Stage, rows: Training) -> Supervision | None:
    """Return what a stage's encoder may learn target statistics from.

    A stage that is not cross-fitted gets None. It feeds its output for its own training rows, so a
    target statistic among its inputs would leak those rows' targets.
    """
    if stage.kind == "transformer" or not stage.cross_fitted or not rows.X.columns.has_statistics:
        return None
    return Supervision(rows.y, rows.target, rows.rows)


def explained_for(stage: Stage, rows: Training, follows: Follows) -> Explained | None:
    """Return what finds a regressor's far-out rows that are data. Only a learner may see `y`."""
    if stage.kind == "transformer" or not stage.cross_fitted or rows.target.classes is not None:
        return None

    def explained() -> Array:
        by_target = [far_rows(rows.X, y, rows.weights, follows).explained for y in rows.y.T]
        marked = np.any(by_target, axis=0)
        return marked if rows.weights is None else marked[rows.weights > 0]

    return explained


@runtime_checkable
class ReadsColumns(Protocol):
    """A stage or an estimator that can say which columns it reads. Any other may read all."""

    def reading(self, columns: Columns) -> ColumnsRead:
        """Say which of these columns it reads, and how. Only their names are known yet."""


class ArrayStage(Stage):
    """A stage that gets its table encoded as a float matrix. Write `learn` and `infer`.

    Derive from `Regressor`, `Classifier` or `Transformer`. A parameter `random_state` overrides
    `Training.seed`. A parameter `cv` gives the splits of a fit outside a cascade.

    Attributes:
        form: What the matrix is for. `"dense"` suits linear models, kernels and networks, and
            `"trees"` suits trees. `"native"` is for trees that take missing values as NaN and, in
            the columns of `encoder_.is_code`, categories as codes from 0 to 63. `"sparse"` is a
            CSR matrix for linear models.
        standardize: Whether numeric columns arrive with mean 0 and variance 1.
        clips: Whether far-out cells that the other rows do not explain are clipped, in the dense
            and the sparse form. Turn it off in a stage that must extrapolate without a limit.
        encoder_: The fitted `Encoder`. Its `names` name the matrix's columns, and its `origin`
            gives each one's column in the table.
    """

    takes_feeder = True
    form: ClassVar[Form] = "dense"
    standardize = False
    clips = True

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        """Learn from the training rows, of which there may be as few as one.

        Args:
            X: The encoded table. Its target statistics are held out.
            y: A column per target or class.
            rows: The weights, splits and seed. A learner that never reads `rows.weights` is
                refused a fit with uneven weights.
        """
        raise NotImplementedError

    def infer(self, X: Array) -> Array:
        """Return a matrix like `y` for encoded rows: predictions, or every class's probability."""
        raise NotImplementedError

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        require_declared(self, "form", _FORMS)

    def train(self, rows: Training) -> None:
        rows.seed = seed_of(getattr(self, "random_state", None), rows.seed)
        self.encoder_, X = self.learn_encoder(rows)
        if self.kind == "transformer":
            self.learn(X, rows.y, rows)
        else:
            learn_with_weights(self, partial(self.learn, X, rows.y), rows)
        self.describe(rows)

    def learn_encoder(self, rows: Training) -> tuple[Encoder, Any]:
        """Learn the encoding in this stage's form: for a `train` of one's own to call.

        Returns:
            The encoder, and the matrix to learn from, in which target statistics are held out.
        """
        tags = self.tags
        return Encoder.learn(
            rows.X,
            rows.weights,
            supervision_for(self, rows),
            form=self.form,
            standardize=self.standardize,
            clip=self.clips and self.form in ("dense", "sparse"),
            explained=explained_for(self, rows, tags.follows),
            keep_places=tags.keeps_places,
        )

    def describe(self, rows: Training) -> None:
        """Record the training table's columns and target: for a `train` of one's own to call."""
        describe_inputs(self, rows.X.columns, rows.target)

    def output(self, query: Query) -> Array:
        output = as_matrix(self.infer(self.encoder_(query.X)), len(query))
        if self.task == "classification" and self.kind != "transformer":
            require_probabilities(output, self)
        return output

    def reading(self, columns: Columns) -> ColumnsRead:
        """Say how the stage reads its columns: through its encoder, unless it takes over."""
        own = type(self)
        if own.train is ArrayStage.train and own.output is ArrayStage.output:
            return ColumnsRead(
                columns.names, placed=columns.names if self.tags.keeps_places else ()
            )
        return ColumnsRead(untouched=columns.names)

    @property
    def schema_(self) -> pd.DataFrame:
        """A row per column of the training table: its kind, whether it is used, and if not why."""
        return self.columns_.describe()

    @property
    def notes_(self) -> list[Note]:
        """What `fit` left out, converted or doubts: see `Cascade.notes_`."""
        return list(self.columns_.notes or left_out_notes(self.columns_))

    def _fit_alone(
        self, X: Any, y: Any, task: Task, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        self.check(Wiring({}, self.task, sample_weight is not None))
        data = Dataset.read(X, y, task, sample_weight, groups, reader=self.reading)
        seed = seed_of(getattr(self, "random_state", None))
        cv = getattr(self, "cv", None)
        if self.tags.uses_splits or data.X.columns.has_statistics:
            rows = split_plan(data, FRESH_FOLDS if cv is None else cv, seed)
        else:
            rows = unsplit(data)
        # Train a copy, so that a failure leaves this stage as it was.
        trained = self.unfitted()
        params = dict(vars(trained))
        with one_blas_thread():
            trained.train(Training.of(data, rows, seed))
        # Take over the copy's fitted state, but keep the parameter objects that the user gave.
        own = {name: vars(self)[name] for name in params if name in vars(self)}
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = {**kept, **vars(trained), **own}
        return self

    def query(self, X: Any) -> Query:
        """Check a caller's table against the one that the stage was fitted on.

        Raises:
            NotFittedError: If the stage is not fitted.
            DataError: If a column is missing, or a cell does not fit its column.
        """
        if "columns_" not in self.__dict__:
            raise not_fitted(self)
        return Query(query_table(X, self.columns_, type(self).__name__))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self.task == "regression"
        return tags


class Learner(ArrayStage):
    """What `Regressor` and `Classifier` have in common."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit outside a cascade.

        Args:
            X: A DataFrame, an array or a sparse matrix, with a row per observation.
            y: One or several columns of quantities, or one of classes.
            sample_weight: A weight per row.
            groups: A label per row. A group stays whole in the learner's own tuning.

        Raises:
            DataError: If the table, the target, the weights or the groups cannot be used.
        """
        return self._fit_alone(X, y, self.task or "regression", sample_weight, groups)

    def predict(self, X: Any) -> Array:
        """Predict the target, or the class, of each row."""
        output = self.output(self.query(X))
        if output.shape[1:] != (len(self.target_.names),):
            raise StageError(
                f"{type(self).__name__} must give a column for each of {list(self.target_.names)}: "
                f"its output has the shape {output.shape}."
            )
        return self.target_.decode(output)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return r2 or, for a classifier, accuracy, over the rows that have a target."""
        return default_score(X, y, self.predict(X), self.target_, sample_weight)


class Regressor(RegressorMixin, Learner):
    """A learner of one or several numeric targets."""

    task = "regression"
    score = Learner.score  # scikit-learn's mixin comes first, and its own refuses gaps.


class Classifier(ClassifierMixin, Learner):
    """A learner of class probabilities. Its `y` has a 0/1 column for each class."""

    task = "classification"
    score = Learner.score

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each of `classes_`."""
        return self.output(self.query(X))


class Transformer(TransformerMixin, ArrayStage):
    """Makes new features: `infer` returns any number of columns."""

    kind = "transformer"
    cross_fitted = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit outside a cascade.

        Args:
            X: A DataFrame, an array or a sparse matrix, with a row per observation.
            y: The target: numbers are quantities, and anything else classes. Without one, `learn`
                gets zeros.
        """
        if y is None:
            return self._fit_alone(X, np.zeros(count_rows(X)), "regression")
        return self._fit_alone(X, y, self.task or guess_task(y))

    def transform(self, X: Any) -> Array:
        """Make the new features."""
        return self.output(self.query(X))
