"""The base of stages that wrap a learner, and decide what it is trained on."""

from typing import Any

from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from cascadekit.adapters.adapter import as_stage
from cascadekit.arrays import Array
from cascadekit.errors import GraphError
from cascadekit.stages.context import Query, Training, Wiring
from cascadekit.stages.learner import Learner, ReadsColumns
from cascadekit.stages.stage import Stage
from cascadekit.table.table import Columns
from cascadekit.table.validation import ColumnsRead
from cascadekit_registry import active_registry


class Controller(Learner):
    """A learner around another, which decides what that one is trained on, or for how long.

    Declare a parameter `learner`, and write a `train` that ends with `adopt`. The controller then
    has its learner's task, and predicts what that predicts:

        @component
        class RecentRows(Controller):
            learner: Any = None
            rows: int = 100

            def train(self, rows):
                self.adopt(self.inner(), rows.take(np.arange(len(rows))[-self.rows :]))

    Attributes:
        default: The registered name of the learner to use where none is given.
        learner_: The fitted learner.
    """

    default = "mrm"

    def given(self) -> Any:
        """Return the learner, which may have been left out or given by its registered name."""
        if "learner" not in vars(self):
            raise GraphError(
                f"{type(self).__name__} needs a parameter for its learner: "
                "declare `learner: Any = None` under @component."
            )
        learner = vars(self)["learner"]
        if learner is None:
            learner = self.default
        if isinstance(learner, str):
            return active_registry().load("stage", learner)()
        return learner

    def inner(self) -> Stage:
        """Return the stage to train a copy of."""
        return as_stage(self.given())

    @property
    def task(self) -> Any:  # type: ignore[override]
        return self.inner().task

    @property
    def has_probabilities(self) -> bool:
        return self.inner().tags.has_probabilities

    @property
    def cv(self) -> Any:
        """The splits that the learner asks for outside a cascade."""
        return getattr(self.inner(), "cv", None)

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        learner = self.given()
        if isinstance(learner, type) or not hasattr(learner, "predict"):
            raise GraphError(
                f"{type(self).__name__} wraps an instance of a regressor or a classifier: "
                f"got {learner!r}."
            )
        self.inner().check(wiring)

    def adopt(self, stage: Stage, rows: Training) -> None:
        """Train a copy of a stage, and make it the learner that this controller predicts with.

        Args:
            stage: Usually `self.inner()`.
            rows: What to train it on: some of this fit's rows, or a changed copy of them.
        """
        self.stage_ = stage.unfitted()
        self.stage_.train(rows)
        self.describe(rows)

    @property
    def learner_(self) -> Any:
        return self.stage_.exposed()

    def output(self, query: Query) -> Array:
        return self.stage_.output(query)

    def reading(self, columns: Columns) -> ColumnsRead:
        inner = self.inner()
        hands_on = type(self).output is Controller.output and isinstance(inner, ReadsColumns)
        if hands_on and not inner.reading(columns).untouched:
            return ColumnsRead(encoded=columns.names)
        return ColumnsRead(untouched=columns.names)

    def decide(self, query: Query) -> Array:
        return self.stage_.decide(query)

    def predict(self, X: Any) -> Array:
        """Predict the target, or the class, of each row.

        Args:
            X: The rows to predict, with the training table's columns.

        Returns:
            A value or class per row, or a row of values if there are several targets.
        """
        query = self.query(X)
        if self.target_.classes is None:
            return self.target_.decode(self.output(query))
        return self.target_.classes[self.decide(query)]

    def _gives_probabilities(self) -> bool:
        return self.task == "classification" and self.has_probabilities

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each of `classes_`.

        Args:
            X: The rows to predict, with the training table's columns.

        Returns:
            A row per row of `X`, and a column per class.
        """
        return self.output(self.query(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self.task == "classification":
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        else:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags
