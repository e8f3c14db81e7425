"""`ReleaseCascade`: from a formulation to its release curve."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cascadekit import (
    Array,
    Cascade,
    CascadeBuilder,
    CurveLayout,
    DataError,
    DataWarning,
    Index,
    ParameterError,
    PlanError,
    Roles,
    SavedState,
    State,
    as_frame,
    component,
    fitted_cascade,
    hint,
    one_of,
    param,
    seed_of,
)
from cascadekit_plugins.release.forecast import grid, held_out, recipe
from cascadekit_plugins.release.forecast.bands import Bands
from cascadekit_plugins.release.forecast.checks import (
    formulation_table,
    per_row,
    refuse_clock_times,
)
from cascadekit_plugins.release.forecast.curves import EARLY
from cascadekit_plugins.release.forecast.formulations import distinct, split_time, time_column
from cascadekit_plugins.release.forecast.grouping import find_grouping
from cascadekit_plugins.release.forecast.measured import once_per_profile
from cascadekit_plugins.release.forecast.study import Study
from cascadekit_plugins.release.profiles import as_names, first_rows
from cascadekit_plugins.release.scale import WHOLE_DOSE, refuse_fractions, share_scale
from cascadekit_plugins.release.similarity import f2

# Past this multiple of the last measured time, a level curve is a guess.
LATE = 1.05


@component
class ReleaseCascade(CascadeBuilder):
    """Predicts release curves that start at zero, never fall and stay within the whole dose.

    It learns from a long table, with a row per formulation and time. A curve stays level after
    the last time in that table, and a prediction there warns of it.

    Args:
        time: The column of times, in any unit. By default, the one that is called time.
        scale: `"percent"` or `"fraction"`: that of the release, and of the predictions.
        by: The column that names each row's profile. It is no feature. Without it, rows that are
            equal in all but time are one profile.
        groups: The column of groups to hold out together, such as the drug. It is no feature.
        early: The columns that hold early measurements, with their times. By default they are
            recognised by their values. Curves pass through them.
        learners: More regressors by name, to blend with the four built-in curve learners.
        cv: A number of folds, a splitter or a list of splits. Profiles stay whole.
        n_jobs: How many fits run at a time.
        memory: A folder or a `Cache` that keeps fits for later calls.
        random_state: Seeds the folds and the stages. None is 0.
        measured: Columns that are known only once a batch is made, such as its particle size.
            They are learned from, may have gaps, and are not asked for at prediction.
        kinds: The kinds of columns, as in `Cascade`.

    Attributes:
        time_: The column of times.
        scale_: The scale of the release.
        early_: The early measurements that were found, with their times.
        last_time_: The last time at which a release was measured.
        study_: The size and the range of what was learned from.
    """

    time: Any = None
    scale: str | None = param(None, one_of(*WHOLE_DOSE))
    by: str | None = None
    groups: str | None = None
    early: Mapping[str, float] | None = param(None, EARLY)
    learners: Mapping[str, Any] | None = None
    cv: Any = 5
    n_jobs: int | None = None
    memory: Any = None
    random_state: Any = None
    measured: str | Sequence[str] | None = None
    kinds: Mapping[str, str] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the curves.

        Args:
            X: A row per formulation and time. One without a time or a release is left out, unless
                it has a `measured` value.
            y: The cumulative release.
            sample_weight: A weight per row.
            groups: A label per row, or the name of a column. A group is held out together.

        Raises:
            DataError: If the scale is open, or the table holds no whole profiles.
            ParameterError: If a parameter is wrong.
        """
        frame = formulation_table(X)
        time = time_column(frame.columns, self.time)
        refuse_clock_times(frame, time)
        release = per_row(y, "y", frame)
        if release.dtype.kind not in "fiu":
            raise DataError(f"The release must hold numbers, and it holds {release.dtype}.")
        measured = self._measured_in(frame)
        has_release = release.notna().to_numpy() & frame[time].notna().to_numpy()
        scale = share_scale(release[has_release].to_numpy(float), self.scale, release.name)
        kept = np.flatnonzero(has_release | frame[measured].notna().any(axis=1).to_numpy())
        if sample_weight is not None:
            sample_weight = per_row(sample_weight, "sample_weight", frame).iloc[kept]
        group_column = self.groups
        if isinstance(groups, str):
            group_column, groups = groups, None
        elif groups is not None:
            groups = per_row(groups, "groups", frame).iloc[kept]
        cv = _splits_of_rows(self.cv, kept, len(frame))
        release = release.where(has_release).iloc[kept]
        frame = frame.iloc[kept].copy()
        frame[time] = frame[time].where(has_release[kept], 0)

        grouping = find_grouping(frame, time, self.by, group_column, groups, measured)
        if len(pd.unique(np.asarray(grouping.held_out_with)[has_release[kept]])) < 2:
            raise DataError(
                "The table holds one profile or group, and learning needs at least 2. "
                "To describe a single profile, use fit_profiles."
            )
        if self.scale is None:
            profile, names = pd.factorize(frame[self.by] if self.by else grouping.profile)
            refuse_fractions(release.to_numpy(float), profile, list(names))
        labels = {self.by, self.groups, group_column} - {None}
        frame = frame.drop(columns=list(labels))
        for name in measured:
            frame[name] = once_per_profile(frame[name], grouping.profile)
        cascade = self._cascade(frame, time, scale, cv)
        self.adopt(cascade.fit(frame, release, sample_weight, grouping.held_out_with))
        self._describe(str(time), scale, Study.of(cascade, str(time)))
        return self

    def _measured_in(self, frame: pd.DataFrame) -> list[Any]:
        names = as_names(self.measured)
        for name in names:
            if name not in frame:
                known = hint(name, frame.columns)
                raise DataError(f"The table has no measured column {name!r}. {known}")
        return names

    def _cascade(self, frame: pd.DataFrame, time: Any, scale: str, cv: Any) -> Cascade:
        """Return the unfitted cascade for this table."""
        # A cascade draws a stage's seed from its parameters. With a seed of their own, the stages
        # learn the same from percent as from fractions.
        seed = seed_of(self.random_state)
        stages = recipe.curve_stages(
            self.learners, time=str(time), scale=scale, early=self.early, random_state=seed
        )
        empty = Cascade(
            cv=cv, kinds=self.kinds, n_jobs=self.n_jobs, memory=self.memory, random_state=seed
        )
        measured = as_names(self.measured)
        formulation = [str(name) for name in frame if name != time and name not in measured]
        return recipe.build(empty, stages, frame[measured], formulation)

    def _describe(self, time: str, scale: str, study: Study) -> None:
        self.time_ = time
        self.scale_ = scale
        self.study_ = study
        self.early_, self.last_time_ = study.early, float(study.times[-1])
        self.bands_: Bands | None = None
        self.scores_: dict[str, dict[str, float]] | None = None

    def declared_roles(self) -> Roles:
        return super().declared_roles() | Roles(id_columns=self.by, find_groups=self.groups_of)

    def groups_of(self, X: Any) -> Index:
        """Tell which rows must be held out together: those of a group, or else of a formulation."""
        frame = formulation_table(X)
        time, measured = time_column(frame.columns, self.time), self._measured_in(frame)
        return find_grouping(frame, time, self.by, self.groups, None, measured).held_out_with

    def predict(self, X: Any) -> Array:
        """Predict each row's release, whatever other rows are asked for.

        Args:
            X: A row per formulation and time.

        Returns:
            The release, in the scale of training.
        """
        fitted_cascade(self)
        times = None
        if isinstance(frame := as_frame(X), pd.DataFrame):
            refuse_clock_times(frame, self.time_)
            times = frame.get(self.time_)
        # The blend's weights may sum to 1 + 1e-16.
        predicted = super().predict(X).clip(0, WHOLE_DOSE[self.scale_])
        if times is None or times.dtype.kind not in "fiu":
            times = pd.Series(split_time(fitted_cascade(self).table(X), self.time_)[1])
        if (times > LATE * self.last_time_).any():
            warnings.warn(
                f"The model learned nothing after the time {self.last_time_:g}, so its curves stay "
                "level from there on. The real release may go on.",
                DataWarning,
                stacklevel=2,
            )
        return predicted

    def predict_curves(self, formulations: Any, times: ArrayLike) -> Array:
        """Predict whole curves.

        Args:
            formulations: A table, or one formulation as a dict. A column of times is ignored.
            times: When to predict.

        Returns:
            A row per formulation and a column per time.
        """
        rows, shape = self._crossed(formulations, times)
        return self.predict(rows).reshape(shape)

    def predict_bands(self, formulations: Any, times: ArrayLike, level: float = 0.9) -> Array:
        """Return `predict_interval` for whole curves, in the shape (formulations, times, 2)."""
        rows, shape = self._crossed(formulations, times)
        return self.predict_interval(rows, level).reshape(*shape, 2)

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Return bounds whose edges are possible curves. The first call fits once per fold.

        Args:
            X: A row per formulation and time.
            level: The share of a new group's points that the bounds hold.

        Returns:
            Each row's lower and upper bound.

        Raises:
            ParameterError: If there were too few groups for this level.
        """
        predicted = self.predict(X)
        bands = self._bands()
        whole = WHOLE_DOSE[self.scale_]
        table = fitted_cascade(self).table(X)
        formulations, times = split_time(table, self.time_)
        which = distinct(formulations)[1]
        curves = self.predict_curves(table.take(first_rows(which)).frame(), bands.knots) / whole
        edges = bands.around(curves, level)
        lower, upper = (whole * grid.read(edge, bands.knots, which, times) for edge in edges)
        return np.column_stack([np.minimum(lower, predicted), np.maximum(upper, predicted)])

    def draw_curves(self, formulations: Any, times: ArrayLike) -> Array:
        """Return equally likely outcomes of a new run: the prediction plus held-out errors.

        Args:
            formulations: As in `predict_curves`.
            times: When the run is sampled.

        Returns:
            An array of the shape (formulations, draws, times). Every call uses the same errors.
        """
        whole = WHOLE_DOSE[self.scale_]
        curves = self.predict_curves(formulations, times) / whole
        return whole * self._bands().outcomes(curves, np.atleast_1d(times).clip(0))

    def curve_layout(self) -> CurveLayout:
        """Describe the fitted model's curves, for `optimize` and `suggest`."""
        fitted_cascade(self)
        limits = 0.0, WHOLE_DOSE[self.scale_]
        return CurveLayout(self.time_, self.study_.quartiles(), tuple(self.early_), limits)

    def check_level(self, level: float) -> None:
        """Refuse a level of bands for which the model saw too few groups."""
        self._bands().margins(level)

    def _bands(self) -> Bands:
        if self.bands_ is None:
            whole = WHOLE_DOSE[self.scale_]
            points = held_out.held_out_points(fitted_cascade(self), self.time_, whole)
            self.bands_ = Bands.of(points)
        return self.bands_

    def fitted_folds(self) -> Any:
        """Fit the model once per fold, unless that is done: see `Cascade.fitted_folds`."""
        return held_out.record_of(self).cascade.fitted_folds()

    def held_out_scores(self) -> pd.DataFrame:
        """Score the model on held-out groups, beside one curve for all formulations.

        Returns:
            The columns `model`, `mae`, `rmse` and `r2`. The first call fits once per fold.
        """
        cascade = fitted_cascade(self)
        if self.scores_ is None:
            self.scores_ = held_out.held_out_scores(cascade, self.time_)
        return pd.DataFrame([{"model": name, **scores} for name, scores in self.scores_.items()])

    def similarity(self, reference: ArrayLike, curve: ArrayLike) -> float:
        """Return the f2 of two curves in this model's scale, on all their points."""
        return float(f2(reference, curve, scale=self.scale_))

    def check_curve(self, times: Array, release: Array) -> None:
        """Refuse a target curve in another scale, or at times that the model knows nothing of."""
        whole = WHOLE_DOSE[self.scale_]
        like_fractions = whole == 100 and 0 < release.max() <= 1 and self.study_.highest > 10
        if like_fractions or release.max() > 1.2 * whole or release.min() < 0:
            raise ParameterError(
                f"The model's scale is {self.scale_}, from 0 to {whole:g}, and the target curve "
                f"runs from {release.min():g} to {release.max():g}. Give it in the model's scale."
            )
        if times.max() > LATE * self.last_time_:
            raise ParameterError(
                f"The target curve has the time {times.max():g}, and the model learned nothing "
                f"after {self.last_time_:g}. Check the unit of time."
            )

    def write_state(self) -> State:
        with suppress(DataError, PlanError):  # A model with too few groups for these still saves.
            self._bands()
            self.held_out_scores()
        return {
            "time": self.time_,
            "scale": self.scale_,
            "study": self.study_._asdict(),
            "bands": None if self.bands_ is None else self.bands_.write_state(),
            "scores": self.scores_,
        }

    def read_state(self, state: SavedState) -> None:
        time, scale = state.instance("time", str), state.instance("scale", str)
        state.require(time in self.columns_.names, "time", "is no column")
        state.require(scale in WHOLE_DOSE, "scale", "is unknown")
        if state.value("study") is None:
            self._describe(time, scale, Study.of(self.best_cascade_, time))
        else:
            self._describe(time, scale, Study.from_state(state.part("study")))
        if state.value("bands") is not None:
            self.bands_ = Bands.from_state(state.part("bands"))
        if state.value("scores") is not None:
            scores = state.part("scores")
            self.scores_ = {
                name: {metric: scores.part(name).number(metric) for metric in held_out.METRICS}
                for name in scores.values
            }

    def _crossed(self, formulations: Any, times: ArrayLike) -> tuple[pd.DataFrame, tuple[int, int]]:
        """Return a row for each formulation and time, and how many there are of each."""
        names = [name for name in fitted_cascade(self).columns_.names if name != self.time_]
        frame = formulation_table(formulations).rename(columns=str)
        times = np.atleast_1d(times)
        if isinstance(formulations, np.ndarray) and frame.shape[1] == len(names):
            frame = frame.set_axis(names, axis=1).infer_objects()
        if times.ndim != 1 or not times.size or times.dtype.kind not in "fiu":
            raise DataError(f"times must be a list of numbers: got {times!r}.")
        rows = frame.take(np.repeat(np.arange(len(frame)), len(times)))
        return rows.assign(**{self.time_: np.tile(times, len(frame))}), (len(frame), len(times))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.sparse = False
        return tags


def _splits_of_rows(cv: Any, kept: Index, rows: int) -> Any:
    """Renumber a list of splits, which counts the rows that were given, for those that are kept."""
    if not isinstance(cv, list | tuple) or len(kept) == rows:
        return cv
    given = np.arange(rows)
    return [tuple(np.flatnonzero(np.isin(kept, given[part])) for part in split) for split in cv]
