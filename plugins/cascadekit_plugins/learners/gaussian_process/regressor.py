"""Gaussian process regression with a length scale for each feature."""

from typing import Any, Self

import numpy as np

from cascadekit import (
    Array,
    Learner,
    ParameterError,
    Query,
    Regressor,
    Rule,
    SavedState,
    State,
    Training,
    Uncertainty,
    component,
    integer,
    number,
    one_of,
    param,
    weighted_moments,
)
from cascadekit_plugins.learners.gaussian_process.copies import distinct_rows
from cascadekit_plugins.learners.gaussian_process.kernels import KERNELS, Term, placed
from cascadekit_plugins.learners.gaussian_process.posterior import Posterior
from cascadekit_plugins.learners.gaussian_process.tuning import MIN_NOISE, Evidence

_MOSTLY_NOISE = 0.7
_CONVINCING = 0.02
_POSITIVE = number(0, above=True)
_POSITIVES = Rule(
    "one such number per column",
    lambda value: np.ndim(value) == 1 and all(map(_POSITIVE.test, value)),
)


class Process:
    """One fitted process. `amplitude` and `noise` are shares of the variance, `scale` squared."""

    def __init__(self, terms: list[Term], mean: Array, scale: float) -> None:
        self.terms = terms
        self.mean = mean
        self.scale = scale
        self.amplitude = self.noise = 1.0
        self.posterior: Posterior

    def predict(self, X: Array) -> Array:
        return self.mean + self.scale * self.posterior.mean(placed(self.terms, X))

    def spreads(self, X: Array) -> Array:
        """Return a row of standard deviations without the noise, and one with it."""
        variance = self.amplitude * self.posterior.variance(placed(self.terms, X))
        return self.scale * np.sqrt([variance, variance + self.noise])

    def write_state(self) -> State:
        """Return the process as plain values."""
        return {
            "terms": [term.write_state() for term in self.terms],
            "mean": self.mean,
            "scale": self.scale,
            "amplitude": self.amplitude,
            "noise": self.noise,
            "posterior": self.posterior.write_state(),
        }

    @classmethod
    def from_state(cls, state: SavedState, width: int) -> Self:
        """Check what `write_state` returned, for rows of `width` columns."""
        terms = [Term.from_state(term, width) for term in state.parts("terms")]
        process = cls(terms, state.array("mean", None), state.number("scale"))
        process.amplitude = state.number("amplitude")
        process.noise = state.number("noise")
        process.posterior = Posterior.from_state(state.part("posterior"), terms, width)
        outputs = process.posterior.alpha.shape[1]
        state.require(len(process.mean) == outputs, "mean", "does not fit the posterior")
        return process


@component
class ProcessLearner(Learner):
    """What the regressor and the classifier share. See `GaussianProcess`."""

    kernel: str = param("matern52", one_of(*KERNELS))
    length_scale: Any = param(None, _POSITIVE, _POSITIVES)
    amplitude: float = param(1.0, _POSITIVE)
    noise: float = param(0.1, number(0))
    tune: bool = param(True, one_of(True, False))
    spread: float = param(1.5, number(0))
    detail: str | None = param(None, one_of(*KERNELS))
    warp: bool = param(False, one_of(True, False))
    rotate: bool = param(False, one_of(True, False))
    steps: int = param(50, integer(2))
    tuning_rows: int = param(800, integer(10))
    max_exact: int = param(4000, integer(1))
    inducing: int = param(1000, integer(1))
    random_state: Any = None

    standardize = True
    uses_names = False
    holds_rows = True

    def tuned(self, X: Array, y: Array, weights: Array | None, seed: int) -> Process:
        """Return a process, not yet conditioned, for all the columns of `y` together."""
        mean, spreads = weighted_moments(y, weights, constant_scale=0.0)
        scale = float(np.sqrt(np.mean(spreads**2))) or 1.0
        X, y, weights = self._distinct(X, (y - mean) / scale, weights)
        logs = self._start()
        process = Process(self._terms(X, logs), mean, scale)
        process.amplitude = self.amplitude
        process.noise = self.noise
        if not self.tune or len(X) < 3:
            return process
        lowest = np.inf
        for shorter in (1, 10):
            terms = self._terms(X, logs + np.log(shorter))
            evidence = Evidence(terms, max(self.noise / self.amplitude, MIN_NOISE), self.spread)
            loss = evidence.tune(X, y, weights, self.tuning_rows, self.steps, seed)
            if loss < lowest - _CONVINCING:
                lowest = loss
                process.terms = terms
                process.amplitude = evidence.amplitude
                process.noise = evidence.ratio * evidence.amplitude
            # At long length scales, fast variation looks like noise. Retry only in that case.
            if process.noise < _MOSTLY_NOISE:
                break
        return process

    def _terms(self, X: Array, logs: Array) -> list[Term]:
        _, origin = np.unique(self.encoder_.origin, return_inverse=True)  # Among the used columns.
        trend = Term.start(self.kernel, X, origin, logs, self.warp, self.rotate)
        if self.detail is None:
            return [trend]
        detail = Term.start(self.detail, X, origin, logs + np.log(4), self.warp, rotate=False)
        detail.share = 0.1
        return [trend, detail]

    def condition(
        self, process: Process, X: Array, y: Array, weights: Array | None, seed: int
    ) -> Process:
        """Give a process from `tuned` its training rows, and return it ready to predict."""
        X, y, weights = self._distinct(X, (y - process.mean) / process.scale, weights)
        inducing = None
        if len(X) > self.max_exact:
            inducing = np.random.default_rng(seed).permutation(len(X))[: self.inducing]
        noise = np.maximum(process.noise / process.amplitude / weights, MIN_NOISE)
        process.posterior = Posterior.given(
            process.terms, placed(process.terms, X), y, noise, inducing
        )
        return process

    def _distinct(self, X: Array, y: Array, weights: Array | None) -> tuple[Array, Array, Array]:
        X, y, weights = distinct_rows(X, y, weights)
        if self.tune:  # The tuned noise is that of a typical row. A given one is for a weight of 1.
            weights = weights / np.median(weights)
        return X, y, weights

    @property
    def keeps_places(self) -> bool:
        """Whether `length_scale` has a value for each of the table's columns, used or not."""
        return np.ndim(self.length_scale) > 0

    def column_scales(self) -> Array:
        """Return the standard deviation of each column that is used, and 1 for a category."""
        _, first_encoded = np.unique(self.encoder_.origin, return_index=True)
        return self.encoder_.scale[first_encoded]

    def _start(self) -> Array:
        scales = self.column_scales()
        if self.length_scale is None:
            return np.full(len(scales), -np.log(1.5 * np.sqrt(len(scales))))
        if np.ndim(self.length_scale) and len(self.length_scale) != len(scales):
            raise ParameterError(
                f"length_scale has {len(self.length_scale)} values, and the table has "
                f"{len(scales)} columns. Give one number, or one per column."
            )
        return np.log(scales / np.asarray(self.length_scale))


@component
class GaussianProcess(ProcessLearner, Regressor):
    """A Gaussian process that learns a length scale per column, and a noise level per target.

    Args:
        kernel: `"matern52"`, `"matern32"`, `"matern12"` (the roughest) or `"rbf"` (the smoothest).
        length_scale: One number or one per column, in the columns' own units.
        amplitude: The variance of the signal, as a share of the target's.
        noise: The variance of the noise, as a share of the target's. A row's is that over its
            weight.
        tune: Whether the three above are only where tuning starts.
        spread: How far the logarithms of the length scales are expected to differ. With 0 they
            all move together.
        detail: A second kernel with length scales of its own, for local effects on top of a trend.
            It starts at a quarter of the length scales and a tenth of the amplitude.
        warp: Whether to learn a smooth bend of each column, for effects that level off.
        rotate: Whether to learn a mixing of the columns, for effects along a diagonal.
        steps: About how many times tuning may evaluate the likelihood.
        tuning_rows: Tuning cuts a larger table into blocks of this size, and reads at most four.
        max_exact: Past this many distinct rows, predictions go through inducing points.
        inducing: How many rows then serve as inducing points.
        random_state: Seeds the choice of rows for tuning, and of inducing points.

    Attributes:
        length_scale_: The fitted length scales. With several targets, a row for each.
        amplitude_: The fitted amplitude, or one per target.
        noise_: The fitted noise, or one per target.
    """

    uses_splits = False

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        self.processes_ = []
        for column in y.T:
            target = column[:, None]
            process = self.tuned(X, target, rows.weights, rows.seed)
            self.processes_.append(self.condition(process, X, target, rows.weights, rows.seed))
        self._describe_processes()

    def write_state(self) -> State:
        return {"processes": [process.write_state() for process in self.processes_]}

    def read_state(self, state: SavedState) -> None:
        width = len(self.encoder_.names)
        self.processes_ = [Process.from_state(part, width) for part in state.parts("processes")]
        self._describe_processes()

    def _describe_processes(self) -> None:
        scales = self.column_scales()
        shown = 0 if len(self.processes_) == 1 else slice(None)
        self.length_scale_ = (scales / np.exp([p.terms[0].logs for p in self.processes_]))[shown]
        self.amplitude_ = np.array([p.amplitude for p in self.processes_])[shown]
        self.noise_ = np.array([p.noise for p in self.processes_])[shown]

    def infer(self, X: Array) -> Array:
        return np.concatenate([process.predict(X) for process in self.processes_], axis=1)

    def predict(self, X: Any, return_std: bool = False, *, include_noise: bool = True) -> Any:
        """Predict each row, and on request say how surely.

        Args:
            X: The rows.
            return_std: Whether to return each prediction's standard deviation too.
            include_noise: Whether that is the deviation of a new measurement, or of its mean.

        Returns:
            The predictions or, with `return_std`, those and their standard deviations.
        """
        query = self.query(X)
        matrix = self.encoder_(query.X)
        mean = self.target_.decode(self.infer(matrix))
        if not return_std:
            return mean
        of_mean, of_measurement = self._spreads(matrix)
        return mean, self.target_.decode(of_measurement if include_noise else of_mean)

    def uncertainty(self, query: Query) -> Uncertainty:
        """Return the posterior's standard deviations, without the noise and with it."""
        return Uncertainty(*self._spreads(self.encoder_(query.X)))

    def _spreads(self, X: Array) -> Array:
        return np.stack([process.spreads(X) for process in self.processes_], axis=-1)
