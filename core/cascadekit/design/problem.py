"""A fitted model, with what is wanted of it."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import (
    Array,
    CurveModel,
    DataError,
    ParameterError,
    Table,
    TrainingRecord,
    UncertainStage,
    as_frame,
    hint,
    listed,
)
from cascadekit.design import cells
from cascadekit.design.goals import Goals, Specs, is_direction, is_number, read_limits
from cascadekit.design.inputs import SpaceBuilder
from cascadekit.design.options import SpaceOptions
from cascadekit.design.space import RecipeSpace

MAX_RESULTS = 1000
# How many training rows join a search as starting points.
MAX_KNOWN = 2000


class DesignProblem:
    """A model with goals and specs. Its responses are a matrix, with a column for each.

    Attributes:
        layout: That of a model of curves, or None.
        measured: The stage that predicts each measured quantity, by the quantity's name.
        keys: What the caller calls each response: a time, or a name. The times come first.
        times: Those at which a model of curves is asked, or None.
        on_curve: Whether each response is a point of a curve.
        outputs: Each response's place among the targets and the measured quantities.
        aims: The goals as the caller gave them, by key.
        goals: What is wanted of the responses.
        uncertain_stage: What gives the model's own uncertainty, or None.
    """

    def __init__(self, model: Any, target: Any, specs: Specs | None = None) -> None:
        self.model = model
        self.record = TrainingRecord(model)
        self.cascade = self.record.cascade
        self.columns = self.cascade.columns_
        self.domain = self.record.domain
        self.layout = model.curve_layout() if isinstance(model, CurveModel) else None
        self.time = None if self.layout is None else self.layout.time
        self.measured = {
            name: stage
            for name, (stage, learned) in self.record.measured.items()
            if name in self.domain.measured and learned.classes is None
        }
        self.uncertain_stage = _uncertain_stage(model, self.record)
        self.times: Array | None = None

        limits = read_limits(specs)
        goals = dict(target.items()) if isinstance(target, Mapping | pd.Series) else target
        if self.layout is not None and (limits or isinstance(goals, dict | None)):
            self._want_curve(goals, limits)
        else:
            self._want_values(goals, {str(name): pair for name, pair in limits.items()})

    def _want_curve(self, goals: Any, limits: dict[Any, tuple[float, float]]) -> None:
        assert self.layout is not None
        named = goals if isinstance(goals, dict) else {}
        quantities = [name for name in self.measured if name in named or name in limits]
        times = [key for key in [*named, *limits] if key not in quantities]
        is_readable = all(map(is_number, times)) and all(map(_is_goal, named.values()))
        # Every curve starts at zero, so a goal for that time asks for nothing.
        has_aim = any(key in quantities or (is_number(key) and key > 0) for key in named)
        if not is_readable or (goals is not None and not has_aim):
            by_name = f", or for {listed(self.measured)}" if self.measured else ""
            raise ParameterError(
                "A model of release takes its goals and specs by times after zero, as {1: 20} and "
                f"{{7: (40, 60)}}{by_name}: got {goals!r} and {limits or None}."
            )
        for time in times:
            if time <= 0 and time in limits:
                raise ParameterError(f"Release windows are for times after zero: got {time}.")
        times = sorted({time for time in times if time > 0})
        typical = sorted(set(self.layout.typical_times))
        self.times = np.array(times or typical, dtype=float)
        self._set_goals([*times, *quantities] or typical, named, limits)

        # The model refuses values that no curve of its own could have, as in another scale.
        time_of_key = self.times[self._row_of_key]
        goal_values = self.goals.wanted[None]
        limit_values = np.array([self.goals.low, self.goals.high])
        for values in (goal_values, limit_values):
            given = np.isfinite(values) & self.on_curve
            if given.any():
                asked = np.broadcast_to(time_of_key, values.shape)
                self.model.check_curve(asked[given], values[given])

    def _want_values(self, target: Any, limits: dict[str, tuple[float, float]]) -> None:
        names = self._output_names
        goals = self._goals_by_name(target)
        for name in [*goals, *limits]:
            if name in names:
                continue
            if name in self.columns.names:
                raise ParameterError(f"{name!r} is an input, not a response. Give it bounds.")
            raise ParameterError(f"The model has no target or class {name!r}. {hint(name, names)}")
        if limits and self.cascade.task == "classification":
            raise ParameterError(
                "specs are for a regression. A classifier's goal is a class, and its `predicted` "
                "is the chance of that class."
            )
        keys = list(dict.fromkeys([*goals, *limits])) or list(self.cascade.target_.names)
        self._set_goals(keys, goals, limits)

    def _goals_by_name(self, target: Any) -> dict[str, Any]:
        names = self.cascade.target_.names
        if target is None:
            return {}
        if isinstance(target, dict):
            goals = {str(name): goal for name, goal in target.items()}
        elif self.cascade.task == "classification":
            goals = {str(target): "max"}
        elif len(names) > 1:
            raise ParameterError(
                f"The model predicts {', '.join(names)}. Say which: target={{{names[0]!r}: 'max'}} "
                "(--goal NAME=max on the command line)."
            )
        else:
            goals = {names[0]: target}
        if not goals or not all(map(_is_goal, goals.values())):
            raise ParameterError(
                'target must be "max", "min", a number, a dict of those by name or, for a model of '
                f"release, a curve {{time: release}}: got {target!r}."
            )
        return goals

    def _set_goals(self, keys: list[Any], goals: dict[Any, Any], limits: dict[Any, Any]) -> None:
        self.keys = keys
        self.aims = goals
        self.on_curve = np.array([not isinstance(key, str) for key in keys])
        names = self._output_names
        self.outputs = np.array([names.index(key) if isinstance(key, str) else 0 for key in keys])
        # A curve takes a row per time. Any of those rows has the measured quantities.
        self._row_of_key = np.where(self.on_curve, np.arange(len(keys)), 0)
        seen = [self.domain.targets, *(self.domain.measured[name] for name in self.measured)]
        self.goals = Goals(
            [goals.get(key) for key in keys],
            [limits.get(key) for key in keys],
            np.column_stack(seen)[:, self.outputs],
        )

    @property
    def _output_names(self) -> list[str]:
        return [*self.cascade.target_.names, *self.measured]

    @property
    def has_measured(self) -> bool:
        """Whether a measured quantity is among the responses."""
        return any(key in self.measured for key in self.keys)

    @property
    def inputs(self) -> list[str]:
        """The columns that some stage reads."""
        return [self.columns.names[j] for j in np.flatnonzero(~np.isnan(self.domain.low))]

    def space(self, options: SpaceOptions) -> RecipeSpace:
        """Return the recipes that the caller allows, and that can be made."""
        options = options.settled()
        choosable = list(self.columns.names)
        if self.times is not None:
            choosable = [name for name in choosable if name != self.time]
        self._check_choices(options)
        texts = dict(self.domain.texts)
        if self.record.has_rows:
            corpora = self.record.rows.X.texts
            texts |= {name: tuple(corpus.texts) for name, corpus in corpora.items()}
        return SpaceBuilder(self.columns, self.domain, choosable, options, self.time, texts).build()

    def _check_choices(self, options: SpaceOptions) -> None:
        """Refuse to choose what is measured, or the time at which release is wanted."""
        if self.layout is not None:
            _, levels = options.by_input()
            if self.times is None and self.time not in levels:
                raise ParameterError(
                    f"Say at what time the release is wanted, with fixed={{{self.time!r}: ...}} "
                    "(--fix on the command line), or give a target curve."
                )
            for name in self.layout.early:
                if name not in levels:
                    raise ParameterError(
                        f"Column {name!r} is a measured release, which nobody can choose. Fit the "
                        "model with it among the measured columns (measured=, or --measured)."
                    )
        for name in options.named_inputs:
            if name in self.cascade.measured_columns or name in self.measured:
                raise ParameterError(
                    f"{name!r} is measured after a run, so nobody can choose it. To keep its "
                    "prediction within limits, give it a spec (--limit on the command line)."
                )

    def known(self, limit: int | None = None) -> pd.DataFrame:
        """Return the training rows, or `limit` evenly spaced ones, as a search sees them."""
        X = self.record.rows.X
        if limit is not None and len(X) > limit:
            X = X.take(np.linspace(0, len(X) - 1, limit).astype(np.intp))
        return cells.from_table(X)

    def pending(self, experiments: Any, space: RecipeSpace) -> pd.DataFrame:
        """Return a caller's experiments, as a search sees them."""
        frame = pd.DataFrame(as_frame(experiments)).rename(columns=str)
        for name in space.names:
            if name not in frame:
                raise DataError(f"The pending experiments lack the input {name!r}.")
        if frame.empty:
            return self.known(1)[:0]
        return cells.from_table(self.cascade.table(self._complete(frame[space.names])))

    def shown(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """Return a search's inputs as the model takes them, with every column that it has."""
        return self._complete(cells.shown(self.columns, inputs))

    def _complete(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = list(self.columns.names)
        return frame if frame.columns.tolist() == names else frame.reindex(columns=names)

    def rows(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that the model is asked for: for a curve, one per recipe and time."""
        rows = self.shown(inputs)
        if self.times is None:
            return rows
        rows = rows.take(np.repeat(np.arange(len(rows)), len(self.times)))
        return rows.assign(**{str(self.time): np.tile(self.times, len(inputs))})

    def table(self, inputs: pd.DataFrame) -> Table:
        """Return `rows` as the stages take them."""
        return self.cascade.table(self.rows(inputs))

    def output(self, X: Table, fold: int | None = None) -> Array:
        """Return a column per target or class, and then one per measured quantity."""
        if not self.measured:
            return self.record.output(X, fold)
        outputs = self.record.stage_outputs(X, fold)
        *_, last = outputs
        return np.hstack([outputs[stage] for stage in (last, *self.measured.values())])

    def responses(self, output: Array) -> Array:
        """Pick the responses from an `output` for `rows`."""
        output = output.reshape(len(output), -1)
        by_recipe = output.reshape(-1, self.rows_per_recipe, output.shape[1])
        return by_recipe[:, self._row_of_key, self.outputs]

    @property
    def rows_per_recipe(self) -> int:
        """How many of `rows` there are for each recipe."""
        return 1 if self.times is None else len(self.times)

    def predict(self, inputs: pd.DataFrame) -> Array:
        """Return the predicted responses."""
        if self.has_measured:
            return self.responses(self.output(self.table(inputs)))
        if self.cascade.task == "classification":
            return self.responses(self.model.predict_proba(self.rows(inputs)))
        return self.responses(self.model.predict(self.rows(inputs)))

    def interval(self, inputs: pd.DataFrame, level: float) -> tuple[Array, Array]:
        """Return the responses' lower and upper bounds. A measured quantity has none."""
        rows = self.rows(inputs)
        edges = self.model.predict_interval(rows, level).reshape(len(rows), -1, 2)
        of_measured = np.full((len(rows), len(self.measured), 2), np.nan)
        edges = np.concatenate([edges, of_measured], axis=1)
        return self.responses(edges[..., 0]), self.responses(edges[..., 1])

    def distance(self, inputs: pd.DataFrame) -> Array:
        """Return how far each recipe lies from the runs. The time of a curve does not count."""
        return self.domain.distance(self.cascade.table(self.shown(inputs)))


def _uncertain_stage(model: Any, record: TrainingRecord) -> UncertainStage | None:
    """Return the model, or else its only stage, if that knows its own uncertainty."""
    if isinstance(model, UncertainStage):
        return model
    *others, last = record.stages.values()
    if not others and isinstance(last, UncertainStage):
        return last
    return None


def _is_goal(value: Any) -> bool:
    return is_number(value) or is_direction(value)


def check_count(n: Any) -> None:
    """Refuse a number of results that makes no sense."""
    if not isinstance(n, Integral) or not 1 <= int(n) <= MAX_RESULTS:
        raise ParameterError(f"n must be a whole number from 1 to {MAX_RESULTS:,}: got {n!r}.")
