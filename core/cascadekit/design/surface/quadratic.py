"""The second-order response surface, as in designed experiments and in QPOP."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cascadekit import (
    Array,
    Cascade,
    CascadeBuilder,
    DataError,
    ParameterError,
    Query,
    Roles,
    SavedState,
    State,
    Table,
    Training,
    TrainingRecord,
    Uncertainty,
    component,
    fitted_cascade,
    hint,
    listed,
)
from cascadekit.design.cells import shown
from cascadekit.design.goals import is_number
from cascadekit.design.optimize import optimize
from cascadekit.design.options import SpaceOptions
from cascadekit.design.roles import has_levels, run_numbers
from cascadekit.design.surface.anova import SurfaceSummary, summarise
from cascadekit.design.surface.stage import SurfaceStage, refuse_gaps
from cascadekit.domain import Domain

# A column with at most this many values was tested at set doses.
MAX_DOSES = 7
MAX_INPUTS = 60
SCALES = ("auto", "linear", "log")
# The share by which rounding moves a sum: thirds, as whole percentages, add up to 99.
ROUNDING = 0.011


@component
class QuadraticSurface(CascadeBuilder):
    """Fits responses to the inputs, their squares and their products, by least squares.

    Args:
        cv: The folds behind held-out scores.
        random_state: Seeds those folds.
        mixture: The inputs that make up a mixture, for Scheffe's form. By default, those whose sum
            is the same in every run. An empty list asks for the ordinary polynomial.
        terms: `"full"`, a list such as `["a", "b", "a b", "a^2"]`, or `"reduced"`. That drops each
            response's effects with a p-value above 0.1, apart from those that another contains.
        scale: `"linear"`, `"log"`, or `"auto"` for the logarithm of each positive, skewed response
            that it fits clearly better.
        blocks: The column that says in which block, such as a day, each run was made. Its effect
            is taken out, and it is no input.
        kinds: The kinds of some columns, as in `Cascade`.

    Attributes:
        coefficients_: Each term's coefficient, in a column per response. Every input is coded from
            -1 to 1, and a mixture's component as its share. `a b` is the interaction of two inputs.
            A term that a response does not have is 0.
        doses_: The tested values of each input that has at most seven, apart from a mixture's.
    """

    cv: Any = 5
    random_state: Any = None
    mixture: Sequence[str] | None = None
    terms: str | Sequence[str] = "full"
    scale: str = "auto"
    blocks: str | None = None
    kinds: Any = None

    def declared_roles(self) -> Roles:
        return super().declared_roles() | SurfaceStage(blocks=self.blocks).declared_roles()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit a surface to each response.

        Args:
            X: The runs' inputs: numbers, or labels.
            y: One or several responses. Each may have gaps.
            sample_weight: A weight per run, for weighted least squares.
            groups: A label per run. Those of a group are held out together for scores.

        Returns:
            This surface.

        Raises:
            DataError: If an input has a gap or only numbers the runs, or the runs are too few.
            ParameterError: If `terms` or `scale` is none of the above.
        """
        if isinstance(self.terms, str) and self.terms not in ("full", "reduced"):
            raise ParameterError(
                f'terms must be "full", "reduced" or a list of terms: got {self.terms!r}.'
            )
        if self.scale not in SCALES:
            raise ParameterError(f"scale must be one of {listed(SCALES)}: got {self.scale!r}.")
        measured = [] if self.blocks is None else [self.blocks]
        runs = Training.read(
            X, y, "regression", sample_weight, groups, measured=measured, kinds=self.kinds
        )
        _check_inputs(runs.X)
        for name, least in zip(runs.target.names, np.nanmin(runs.y, axis=0), strict=True):
            if self.scale == "log" and least <= 0:
                raise DataError(f"A log scale needs positive values, and {name!r} has {least:g}.")
        terms = self.terms if isinstance(self.terms, str) else tuple(self.terms)
        stage = self._stage(runs).set_params(terms=terms, scale=self.scale, blocks=self.blocks)
        cascade = Cascade(cv=self.cv, random_state=self.random_state, kinds=self.kinds)
        cascade = cascade.add("surface", stage).fit(X, y, sample_weight, groups)
        _require_enough_runs(runs, cascade.stages_["surface"])
        self.adopt(cascade)
        self.surface_: SurfaceStage = cascade.stages_["surface"]
        self.doses_ = _tested_doses(runs, self.surface_)
        return self

    def _stage(self, runs: Training) -> SurfaceStage:
        names = runs.X.columns.names
        mixtures = [
            SurfaceStage(tuple(names[j] for j in rule.columns), rule.total)
            for rule in Domain.of(runs.data()).sums
            if (rule.weights > 0).all()
            and rule.total > 0
            and runs.X.dense()[:, rule.columns].min() >= 0
        ]
        if self.mixture is None:
            return max(mixtures, key=lambda stage: len(stage.components), default=SurfaceStage())
        if not self.mixture:
            return SurfaceStage()
        parts = runs.X.select(list(self.mixture))
        sums = parts.dense().sum(axis=1)
        total = float(np.median(sums))
        if total <= 0 or abs(sums - total).max() > ROUNDING * total:
            raise DataError(
                f"The components {listed(self.mixture)} must have the same sum in every run, and "
                f"theirs goes from {sums.min():g} to {sums.max():g}."
            )
        return SurfaceStage(parts.columns.names, total)

    @property
    def coefficients_(self) -> pd.DataFrame:
        cascade = fitted_cascade(self)
        index = pd.Index(self.surface_.terms_.names(cascade.columns_), name="term")
        fits = [response.fit for response in self.surface_.responses_]
        values = np.zeros((len(fits[0].kept), len(fits)))
        for j, fit in enumerate(fits):
            values[fit.kept, j] = fit.coefficients
        return pd.DataFrame(values[: len(index)], index, list(cascade.target_.names))

    def held_out_r2(self) -> Array:
        """Return each response's R2 for runs that had no part in its fit or its reduction."""
        return np.array([response.held_out_r2 for response in self.surface_.responses_])

    def summary(self, target: str | None = None, level: float = 0.95) -> SurfaceSummary:
        """Describe one response's surface.

        Args:
            target: The response, if there are several.
            level: That of the coefficients' confidence intervals.

        Returns:
            The ANOVA with lack of fit, the coefficients, the three kinds of R2 and the equation.

        Raises:
            ParameterError: If the response is unknown, or one of several is not named.
        """
        _check_level(level)
        cascade = fitted_cascade(self)
        names = cascade.target_.names
        if target is None and len(names) > 1:
            raise ParameterError(f"Say which response to describe: {listed(names)}.")
        name = names[0] if target is None else str(target)
        if name not in names:
            raise ParameterError(f"The surface has no response {name!r}. {hint(name, names)}")
        response = self.surface_.responses_[names.index(name)]
        return summarise(response, self.surface_.terms_, cascade.columns_, name, level)

    def uncertainty(self, query: Query) -> Uncertainty:
        """Give the standard errors of least squares, as an `UncertainStage` does.

        Args:
            query: The rows to predict.

        Returns:
            Each row's standard errors for each response.
        """
        return self.surface_.uncertainty(query)

    def predict_interval(self, X: Any, level: float = 0.9, *, of_mean: bool = False) -> Array:
        """Return least-squares intervals. After a reduction, they are as wide as before it.

        Args:
            X: The rows to predict.
            level: The share of new runs that are to fall within them.
            of_mean: Whether to bound the mean of many runs instead: a confidence interval.

        Returns:
            The shape (rows, 2), or (rows, responses, 2). NaN if there are as many terms as runs.

        Raises:
            ParameterError: If `level` is not between 0 and 1.
        """
        _check_level(level)
        cascade = fitted_cascade(self)
        if TrainingRecord(self).uses_cv_plus and not of_mean:
            # A file of format 1 answers as it did when it was saved.
            return cascade.predict_interval(X, level)
        query = Query(cascade.table(X))
        predicted = self.surface_.output(query)
        own = self.uncertainty(query)
        std = own.mean_std if of_mean else own.total_std
        margin = stdtrit(own.degrees_of_freedom, (1 + level) / 2) * std
        bounds = np.stack([predicted - margin, predicted + margin], axis=2)
        for j, response in enumerate(self.surface_.responses_):
            if response.logged:
                median = predicted[:, [j]]
                bounds[:, j] = median * np.exp(margin[:, [j]] / median * [-1, 1])
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def optima(self, target: Any = None, n: int = 10, **options: Any) -> pd.DataFrame:
        """Rank the combinations of the tested doses, those never run included.

        An input varies freely if it has bounds, is `free`, is part of a mixture, or has more than
        seven tested values. With `specs` all do, since the region that meets them may hold no dose.

        Args:
            target: The goals, as in `optimize`.
            n: How many results.
            options: Those of `optimize`.

        Returns:
            The table of `optimize`.

        Raises:
            ParameterError: As `optimize` does.
        """
        cascade = fitted_cascade(self)
        columns = cascade.columns_
        computed = [columns.names[ratio.column] for ratio in TrainingRecord(self).domain.ratios]
        where = SpaceOptions(**{key: options[key] for key in options.keys() & SpaceOptions._fields})
        bounds, levels = where.by_input()
        doses = {
            name: shown(columns, pd.DataFrame({name: values}))[name].tolist()
            for name, values in self.doses_.items()
            if name not in {*bounds, *levels, *where.free_inputs, *computed}
        }
        if options.get("specs") or not where.infer:
            doses = {}
        options |= {"levels": levels | doses, "fixed": None}
        ranked = optimize(self, target, n=n, **options)
        if doses:
            ranked.attrs["inferred"].append(f"Kept to their tested values: {listed(doses)}.")
        return ranked

    def write_state(self) -> State:
        return {"surface": self.surface_, "doses": self.doses_}

    def read_state(self, state: SavedState) -> None:
        if state.value("surface") is None:
            # A file of format 1 has its runs in place of the sums of squares.
            runs = TrainingRecord(self).rows
            self.surface_ = self._stage(runs)
            self.surface_.train(runs)
            self.doses_ = _tested_doses(runs, self.surface_)
            return
        self.surface_ = state.instance("surface", SurfaceStage)
        doses = state.part("doses")
        self.doses_ = {name: doses.array(name, None) for name in doses.values}


def _check_level(level: float) -> None:
    if not (is_number(level) and 0 < level < 1):
        raise ParameterError(f"level must lie between 0 and 1, such as 0.9: got {level!r}.")


def _tested_doses(runs: Training, stage: SurfaceStage) -> dict[str, Array]:
    tested = dict(zip(runs.X.columns.names, map(np.unique, runs.X.dense().T), strict=True))
    return {
        name: values
        for name, values in tested.items()
        if len(values) <= MAX_DOSES and name not in (*stage.components, *runs.X.columns.levels)
    }


def _check_inputs(X: Table) -> None:
    refuse_gaps(X)
    names = list(X.columns.names)
    if len(names) > MAX_INPUTS:
        raise DataError(f"A quadratic surface takes up to {MAX_INPUTS} inputs: got {len(names)}.")
    cells = pd.DataFrame(X.dense(), columns=names)
    counters = run_numbers(cells, X.columns, declared=())
    others = [name for name in names if name not in counters]
    if counters and others and all(has_levels(cells[name]) for name in others):
        raise DataError(
            f"Column {counters[0]!r} numbers the runs of a design. Drop it or, if it is a factor, "
            f'declare kinds={{{counters[0]!r}: "number"}}.'
        )


def _require_enough_runs(runs: Training, stage: SurfaceStage) -> None:
    """Refuse a fit in which the runs are too few to give every term a value of its own."""
    X = runs.X.dense()
    # A ratio or a sum of other inputs, or a mixture that is not taken as one, repeats some terms.
    spans = np.ptp(X, axis=0)
    free = np.linalg.matrix_rank((X - X.mean(axis=0)) / np.where(spans, spans, 1), rtol=ROUNDING)
    for name, response in zip(runs.target.names, stage.responses_, strict=True):
        fit = response.full
        terms = stage.terms_.only(fit.kept[: stage.terms_.pairs.shape[1]])
        needed = terms.pairs.shape[1]
        if free < np.count_nonzero(spans) and not runs.X.columns.levels:
            needed = min(needed, (free + 1) * (free + 2) // 2)
        squares = np.flatnonzero(terms.is_square)
        if len(squares) > 1 and fit.partial(squares)[1] == 1:
            needed -= len(squares) - 1  # A factorial's centre points have one curvature.
        if stage.terms == "reduced":  # It starts from as many terms as the runs allow.
            needed = np.count_nonzero(terms.pairs[0] == 0)
        if fit.distinct_runs < needed:
            which = f" with {name!r}" if np.isnan(runs.y).any() else ""
            fewer = "" if stage.terms == "reduced" else ' Or pass terms="reduced" (--terms).'
            raise DataError(
                f"A quadratic surface in these inputs has {needed} terms, and the table has only "
                f"{fit.distinct_runs} different runs{which}. Add runs, or leave inputs out.{fewer}"
            )
