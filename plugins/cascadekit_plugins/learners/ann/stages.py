"""Networks with one hidden layer, trained by back-propagation."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import asdict, evolve

from cascadekit import (
    Array,
    Classifier,
    Index,
    Learner,
    ParameterError,
    Query,
    Regressor,
    SavedState,
    State,
    Training,
    Wiring,
    component,
    integer,
    number,
    one_of,
    param,
)
from cascadekit_plugins.learners.ann.fallback import Fallback, upstream, worth_reading
from cascadekit_plugins.learners.ann.network import Network, ScaledRows, row_losses
from cascadekit_plugins.learners.ann.scaling import Affine, Tamed

if TYPE_CHECKING:  # Training imports numba, which a loaded model does not need.
    from cascadekit_plugins.learners.ann.path import Trained

PAPER_BETA = 1.5
PAPER_BETAS = (0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.25, 2.75)
PAPER_EPOCHS = 200_000
MAX_RULE_UNITS = 256


def hidden_units(rows: int, inputs: int, outputs: int = 1, beta: float = PAPER_BETA) -> int:
    """The paper's rule: as many units as leave `beta` rows for each weight, from 1 to 256."""
    units = (rows / beta - outputs) / (inputs + outputs + 1)
    return math.floor(min(max(units, 1), MAX_RULE_UNITS))


class _Attempt(NamedTuple):
    """Networks that were trained on some of the columns, and their held-out loss."""

    inputs: Tamed
    trained: "Trained"
    fallback: Fallback | None
    loss: float


@component
class NetworkLearner(Learner):
    """What `BackpropANN`, `ANNClassifier` and `ANNEnsemble` share. See `BackpropANN`."""

    hidden: int | None = param(None, integer(1, 10_000), one_of(None))
    beta: float | str | None = param(None, number(0, above=True), one_of("sweep", None))
    solver: str = param("lbfgs", one_of("lbfgs", "paper"))
    decay: float | None = param(None, number(0, 1e12), one_of(None))
    networks: int | None = param(None, integer(1, 1000), one_of(None))
    learning_rate: float = param(0.5, number(0, 1000, above=True))
    max_epochs: int | None = param(None, integer(1), one_of(None))
    target_rms: float = param(0.0, number(0, 1e150))
    cv: Any = None
    random_state: Any = None

    standardize = True
    uses_names = False
    effort = 1

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        if self.hidden is not None and self.beta is not None:
            raise ParameterError(
                f"hidden={self.hidden} and beta={self.beta!r} both set the number of hidden "
                "units. Give one of them."
            )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        if rows.weights is not None and 0 < np.count_nonzero(rows.weights) < len(y):
            counted = np.flatnonzero(rows.weights)
            X, y, rows = X[counted], y[counted], rows.take(counted)
        weights = np.ones(len(y))
        if rows.weights is not None:
            weights = rows.weights / rows.weights.mean()
        self._choose_size(X.shape[1], rows, weights)
        classes = self.task == "classification"
        if self.solver == "paper":
            # A sigmoid never reaches 0 or 1, so the targets stay short of them.
            span = np.array([[0.0], [1.0]]) if classes else y
            self.targets_ = Affine.between(span, 0.1, 0.9)
        elif classes:
            self.targets_ = Affine(np.zeros(1), np.ones(1))
        else:
            self.targets_ = Affine.standard(y, weights)
        unit = np.broadcast_to(self.targets_.unit, y.shape[1])
        problem = ScaledRows(
            X=X,
            y=self.targets_(y),
            weights=weights,
            unit=unit,
            classes=classes,
            splits=[],
            seed=rows.seed,
            target_rms=self.target_rms,
            max_epochs=self.max_epochs,
        )
        if self.solver == "paper":
            self._learn_per_row(problem)
        else:
            problem = evolve(problem, splits=rows.splits(), forward=rows.forward)
            self._learn_decayed(problem, rows.X.fed)
        self.epochs_ = len(self.loss_curve_)

    def _choose_size(self, inputs: int, rows: Training, weights: Array) -> None:
        def units(beta: float) -> int:
            return hidden_units(len(rows), inputs, rows.y.shape[1], beta)

        self.sweep_: dict[float, float] = {}
        self.beta_: float | None
        if self.beta == "sweep" and rows.splits():
            sizes = set(map(units, PAPER_BETAS))
            errors = {size: self._held_out_error(size, rows, weights) for size in sizes}
            self.sweep_ = {beta: errors[units(beta)] for beta in PAPER_BETAS}
            self.beta_ = min(reversed(PAPER_BETAS), key=self.sweep_.__getitem__)
        elif self.beta == "sweep" or (self.solver == "paper" and not (self.hidden or self.beta)):
            self.beta_ = PAPER_BETA
        else:
            self.beta_ = None if self.beta is None else float(self.beta)
        if self.hidden is not None:
            self.hidden_ = int(self.hidden)
        elif self.beta_ is not None:
            self.hidden_ = units(self.beta_)
        else:
            pairs = round(1.3 * len(rows) ** (1 / 3))  # Each of a step and a bowl.
            self.hidden_ = min(max(2 * pairs, 24), 64)

    def _held_out_error(self, hidden: int, rows: Training, weights: Array) -> float:
        def predict(train: Index, test: Index) -> Array:
            trial = self.unfitted().set_params(hidden=hidden, beta=None, random_state=None)
            trial.train(rows.take(train))
            return trial.output(Query(rows.X.take(test)))

        classes = self.task != "regression"
        tested, outputs = rows.cross_predict(predict)
        losses = row_losses(rows.y[tested], outputs, classes)
        loss = float(np.average(losses, weights=weights[tested]))
        return loss if classes else math.sqrt(loss)

    def _learn_per_row(self, problem: ScaledRows) -> None:
        from cascadekit_plugins.learners.ann.per_row import train

        self.inputs_: Affine | Tamed = Affine.between(problem.X, 0, 1)
        problem = evolve(problem, X=self.inputs_(problem.X))
        problem.max_epochs = self.max_epochs or PAPER_EPOCHS
        self.network_, self.loss_curve_ = train(problem, self.hidden_, self.learning_rate)
        self.decay_ = 0.0
        self.fed_ = 0
        self.reads_fed_ = True
        self.fallback_: Fallback | None = None

    def _learn_decayed(self, problem: ScaledRows, fed: int) -> None:
        X = problem.X
        own = X.shape[1] - fed
        self.fed_ = fed
        # Given a parent's prediction as an input, a network tends to copy it and miss a better
        # function. So use it as an input only if it adds what the network could not learn.
        can_compare = bool(own and problem.splits)
        self.reads_fed_ = bool(fed) and not can_compare
        best = self._attempt(problem, X if self.reads_fed_ else X[:, :own])
        if fed and can_compare:
            rows = best.trained.tested
            output = best.trained.held_out
            if worth_reading(X[rows, own:], output, problem.y[rows], problem.weights[rows]):
                with_fed = self._attempt(problem, X)
                if with_fed.loss < best.loss:
                    best = with_fed
                    self.reads_fed_ = True
        self.inputs_ = best.inputs
        self.fallback_ = best.fallback
        self.network_ = best.trained.network
        self.decay_ = best.trained.decay
        self.loss_curve_ = best.trained.curve

    def _attempt(self, problem: ScaledRows, columns: Array) -> _Attempt:
        from cascadekit_plugins.learners.ann import batches, path

        train = path.train if len(problem.y) < batches.MIN_ROWS else batches.train
        inputs = Tamed.of(columns)
        tamed = evolve(problem, X=inputs(columns, np.float32))
        trained = train(tamed, self.hidden_, self.networks, self.decay, self.effort)
        y = problem.y[trained.tested]
        weights = problem.weights[trained.tested]
        output = trained.held_out
        fallback = None
        if self.fed_:
            parents = self._upstream(problem.X[trained.tested], y.shape[1])
            fallback = Fallback.of(output, parents, y, weights, problem.classes)
            output = fallback(output, parents)
        loss = float(weights @ row_losses(y, output, problem.classes))
        return _Attempt(inputs, trained, fallback, loss)

    def _upstream(self, X: Array, outputs: int) -> Array:
        """Return the upstream predictions, scaled as the network's outputs are."""
        fed = slice(-self.fed_, None)
        values = X[:, fed] * self.encoder_.scale[fed] + self.encoder_.mean[fed]
        return self.targets_(upstream(values, outputs, self.task == "classification"))

    def _each_output(self, X: Array) -> Array:
        """Return every network's output, of shape (networks, rows, outputs)."""
        read = X if self.reads_fed_ else X[:, : X.shape[1] - self.fed_]
        return self.network_(self.inputs_(read))

    def infer(self, X: Array) -> Array:
        output = self._each_output(X).mean(axis=0)
        if self.fallback_ is not None:
            output = self.fallback_(output, self._upstream(X, output.shape[1]))
        output = self.targets_.restore(output)
        if self.task == "regression":
            return output
        # The paper's outputs aim at 0.1 and 0.9, and may pass them.
        output = output.clip(1e-3 if self.network_.form == "sigmoid" else 0)
        return output / output.sum(axis=1, keepdims=True)

    def write_state(self) -> State:
        return {
            "network": asdict(self.network_),
            "inputs": asdict(self.inputs_),
            "targets": asdict(self.targets_),
            "fallback": None if self.fallback_ is None else asdict(self.fallback_),
            "fed": self.fed_,
            "reads_fed": self.reads_fed_,
            "beta": self.beta_,
            "sweep": self.sweep_,
            "decay": self.decay_,
            "loss_curve": self.loss_curve_,
        }

    def read_state(self, state: SavedState) -> None:
        self.fed_ = int(state.number("fed"))
        self.reads_fed_ = bool(state.value("reads_fed"))
        width = len(self.encoder_.names) - (0 if self.reads_fed_ else self.fed_)
        if self.solver == "paper":
            self.inputs_ = Affine.from_state(state.part("inputs"), width)
        else:
            self.inputs_ = Tamed.from_state(state.part("inputs"), width)
            width += len(self.inputs_.skewed)
        self.network_ = Network.from_state(state.part("network"), width)
        _, self.hidden_, outputs = self.network_.second.shape
        scales = outputs if self.task == "regression" else 1  # All classes share one.
        self.targets_ = Affine.from_state(state.part("targets"), scales)
        self.fallback_ = None
        if state.value("fallback") is not None:
            self.fallback_ = Fallback.from_state(state.part("fallback"), outputs)
        self.beta_ = state.value("beta")
        self.sweep_ = dict(state.value("sweep"))
        self.decay_ = state.number("decay")
        self.loss_curve_ = state.array("loss_curve", None)
        self.epochs_ = len(self.loss_curve_)


@component
class BackpropANN(NetworkLearner, Regressor):
    """A neural network with one hidden layer, for regression.

    Args:
        hidden: The hidden units of each network. By default from `beta`, or else from the rows.
        beta: The rows per weight in the paper's rule for `hidden`, or `"sweep"` to try its nine
            values on held-out rows.
        solver: `"lbfgs"` averages several weight-decayed networks, and falls back towards
            upstream predictions where they do better. From 8,000 rows on, it trains them on
            mini-batches with Adam. `"paper"` trains one sigmoid network row by row.
        decay: The weight decay of `"lbfgs"`. By default the best on held-out rows.
        networks: How many networks `"lbfgs"` averages. By default one a split, up to five, or
            three on mini-batches.
        learning_rate: The step size of `"paper"`.
        max_epochs: The most passes over the rows. By default `"paper"` makes 200,000, and
            `"lbfgs"` stops when the held-out error no longer falls.
        target_rms: Stop at this RMS error on the training rows, in the target's units.
        cv: The splits for tuning outside a cascade. By default five shuffled folds.
        random_state: Seeds the starting weights.

    Attributes:
        hidden_: The hidden units used.
        beta_: The beta used, or None.
        sweep_: After a sweep, the held-out RMS error, or log loss, of each beta.
        decay_: The weight decay used.
        loss_curve_: The RMS error on the training rows in each epoch.
        epochs_: How many epochs ran.
        network_: The weights.
        fallback_: Its `shares` are those of the upstream predictions in the output, if any.
        reads_fed_: Whether the hidden units read the upstream predictions.
    """


@component
class ANNClassifier(NetworkLearner, Classifier):
    """A neural network that predicts class probabilities.

    Once fitted, it has the attributes of `BackpropANN`.

    Args:
        hidden: The hidden units of each network. By default from `beta`, or else from the rows.
        beta: The rows per weight in the paper's rule for `hidden`, or `"sweep"` to try its nine
            values on held-out rows.
        solver: `"lbfgs"` averages several weight-decayed networks, and falls back towards
            upstream predictions where they do better. From 8,000 rows on, it trains them on
            mini-batches with Adam. `"paper"` trains one sigmoid network row by row.
        decay: The weight decay of `"lbfgs"`. By default the best on held-out rows.
        networks: How many networks `"lbfgs"` averages. By default one a split, up to five, or
            three on mini-batches.
        learning_rate: The step size of `"paper"`.
        max_epochs: The most passes over the rows. By default `"paper"` makes 200,000, and
            `"lbfgs"` stops when the held-out error no longer falls.
        target_rms: Stop at this RMS error on the training rows, in the target's units.
        cv: The splits for tuning outside a cascade. By default five shuffled folds.
        random_state: Seeds the starting weights.
    """
