"""One data set with its outer folds, and the jobs that test a model on them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from scipy import sparse

from cascadekit.adapters.roles import roles_of
from cascadekit.arrays import Index
from cascadekit.builder import CascadeBuilder
from cascadekit.cascade import Cascade
from cascadekit.digest import digest
from cascadekit.engine.cache import Cache
from cascadekit.engine.fingerprint import portable_key
from cascadekit.engine.run import Run
from cascadekit.engine.scheduler import Job, Steps
from cascadekit.engine.workers import Bulk, Work
from cascadekit.errors import CascadeError, GraphError, ParameterError, PlanError
from cascadekit.evaluation.outcomes import Fold, StudyTable
from cascadekit.evaluation.tested import Tested, declared_task, fit_and_test, rivals
from cascadekit.folds.splits import Rows, describe, forward_cv, inherit_cv, split_plan
from cascadekit.folds.splitters import is_count, is_splitter
from cascadekit.graph.node import Node
from cascadekit.metrics.metric import find_metric
from cascadekit.stages.learner import Learner, seed_of
from cascadekit.stages.parameters import clone
from cascadekit.stages.roles import Roles
from cascadekit.table.columns import IDENTIFIER, Columns
from cascadekit.table.dataset import Dataset, split_off_groups
from cascadekit.table.frames import as_frame, marks_of
from cascadekit.table.targets import Target, Task, read_target_cells
from cascadekit.table.validation import ColumnsRead


@frozen
class Splitting:
    """How the caller of `evaluate` asked for the rows to be split."""

    cv: Any
    seed: int
    repeats: int
    share_folds: bool

    def seeds(self) -> list[int]:
        """Return a seed per repeat. Counting up would give seeds 0 and 1 most repeats in common."""
        others = np.random.SeedSequence(self.seed).generate_state(self.repeats - 1)
        return [self.seed, *others.tolist()]


class OuterFolds:
    """Splits one data set in the same way for every model.

    `roles` is what the caller and all the models declare. A column that no model reads has no say
    in the folds.

    Attributes:
        data: The table without its columns of groups and ids. Measured columns are kept apart.
        folds: The folds of all repeats.
        forward: Whether they go forward in time, so that the folds inside them must too.
        split: The folds in words.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        task: Task,
        groups: Any,
        weights: Any,
        roles: Roles,
        splitting: Splitting,
        models: Iterable[Any],
    ) -> None:
        self._X = pd.DataFrame(X) if type(X) is dict else as_frame(X)
        self.y = Bulk(read_target_cells(y, task, partial(marks_of, self._X), roles.kinds)[0])
        self._hidden = _named_columns(roles)
        if isinstance(groups, str):
            self._hidden.add(groups)
        self._declared = sorted(self._hidden)
        self._wrapped: dict[int, Cascade] = {}
        self._tables: dict[frozenset[str], Bulk] = {}
        groups = split_off_groups(self._X, roles.groups_for(self._X, groups), roles.group_column)[1]
        measured = roles.measured_columns
        table = self.table_for(Roles(measured_columns=measured)).value
        kinds = roles.kinds_for(table)
        self.data = Dataset.read(
            table,
            y,
            task,
            weights,
            groups,
            measured=measured,
            gaps=True,
            all_rows=True,
            kinds=kinds,
            reader=partial(self._reading, list(models)),
        )
        # What names the rows of the whole table may not seem to in a fold.
        unused = self.data.X.columns.unused
        self._hidden |= {name for name in unused if unused[name] == IDENTIFIER}

        self._split(splitting, roles)

    def _split(self, splitting: Splitting, roles: Roles) -> None:
        cv = inherit_cv(splitting.cv, roles.splitters, self.data)
        if splitting.repeats > 1 and not isinstance(cv, Integral):
            raise ParameterError(
                "repeats needs a number of shuffled folds. Or pass a RepeatedKFold."
            )
        plans = [split_plan(self.data, cv, seed) for seed in splitting.seeds()]
        if not plans[0].folds:
            raise PlanError("The rows are all of one group, so none can be held out.")
        labelled = self.data.labelled
        self.folds = [
            _Fold(self, train, test)
            for plan in plans
            for train, test in plan.folds
            if labelled[train.index].any() and labelled[test.index].any()
        ]
        if not self.folds:
            raise PlanError("No split has rows with a target in both of its parts.")
        rules = plans[0].rules
        # One test part at the end of the table is a plain hold-out, and says nothing about time.
        self.forward = rules.forward and not rules.unsorted and len(plans[0].folds) > 1
        self.share_folds = splitting.share_folds
        self.split = describe(plans[0], cv)
        if splitting.repeats > 1:
            self.split += f", {splitting.repeats} repeats"
        if self.share_folds:
            self.split += ", outer folds shared as inner ones"

    def _reading(self, models: list[Any], columns: Columns) -> ColumnsRead:
        readings = []
        for model in models:
            with suppress(CascadeError):  # A model that cannot be built fails in its own cells.
                readings.append(self.as_cascade(model).reading(columns))
        return ColumnsRead.of_all(readings or [ColumnsRead(untouched=columns.names)])

    def as_cascade(self, estimator: Any) -> Cascade:
        """Return an estimator as a cascade, which gives it seeds, encoding and safe folds."""
        if isinstance(estimator, Cascade):
            return estimator
        if id(estimator) not in self._wrapped:
            self._wrapped[id(estimator)] = Cascade().add("model", estimator)
        return self._wrapped[id(estimator)]

    def table_for(self, roles: Roles) -> Bulk:
        """Return X without the columns that are no features, but for those that `roles` names."""
        hidden = frozenset(self._hidden - _named_columns(roles))
        if hidden not in self._tables:
            labels = self._X.columns if isinstance(self._X, pd.DataFrame) else ()
            dropped = [label for label in labels if str(label) in hidden]
            self._tables[hidden] = Bulk(self._X.drop(columns=dropped) if dropped else self._X)
        return self._tables[hidden]

    @cached_property
    def key(self) -> str:
        """Names the data set in a cache."""
        return self.data.key()

    @cached_property
    def data_key(self) -> str:
        """Names the data set in a study's file, where `key` would depend on the models."""
        data = self.data
        targets = (data.y, data.target.names)
        return digest(_cells_key(self._X), self._declared, *targets, data.weights, data.groups)

    def fold_key(self, number: int) -> str:
        """Name all that a model's result on a fold depends on, besides the model."""
        fold = self.folds[number]
        rules = (self.forward, self.share_folds, fold.train.key)
        return digest(self.key, self.data_key, fold.train.index, fold.test.index, rules)

    def record(self, name: Any, metrics: Mapping[str, Any]) -> StudyTable:
        """Return what a study keeps of this data set, to be scored by these metrics."""
        data = self.data
        labelled = data.labelled
        folds = [Fold(int(labelled[one.train.index].sum()), one.test.index) for one in self.folds]
        parts = (part.index for fold in self.folds for part in (fold.train, fold.test))
        return StudyTable(
            name=name,
            y=data.y,
            target=data.target,
            weights=data.weights,
            folds=folds,
            split=self.split,
            data_key=self.data_key,
            folds_key=digest(*parts),
            metrics={
                label: find_metric(metric, data.target, ranks=False)
                for label, metric in metrics.items()
            },
            metric_keys={label: portable_key(metric) for label, metric in metrics.items()},
        )

    def job(self, model: Any, fold: int, cache: Cache) -> Job:
        """The job whose result is the `Tested` of a model on a fold."""
        return Job(None, self.folds[fold].test_model, (model, cache))


class _Fold:
    def __init__(self, outer: OuterFolds, train: Rows, test: Rows) -> None:
        self.outer = outer
        self.train = train
        self.test = test
        self._plans: dict[Any, Rows] = {}

    def test_model(self, model: Any, cache: Cache) -> Steps:
        outer = self.outer
        roles = roles_of(model)
        task = declared_task(model)
        wanted = outer.data.target.task
        if task not in (None, wanted):
            raise GraphError(f"The model is for {task}, and this target for {wanted}.")
        if not self._fits_by_itself(model, roles):
            model = outer.as_cascade(model)
            if not roles.id_columns:  # The shared table, which the engine works on, has no ids.
                return (yield from self._test_cascade(model, roles, cache))
        settings = {}
        params = model.get_params(deep=False)
        cv = params.get("cv")
        if outer.forward and is_count(cv):
            settings["cv"] = self._forward(outer.data.take(self.train.index), cv)
        if "kinds" in params and outer.data.X.columns.named:
            # Decided from a fold alone, the kinds could come out differently.
            settings["kinds"] = outer.data.X.columns.declared() | dict(params["kinds"] or {})
        X = outer.table_for(roles)
        split = (self.train.index, self.test.index)
        return Work(fit_and_test, (model, settings, X, outer.y, outer.data, split))

    def _fits_by_itself(self, model: Any, roles: Roles) -> bool:
        """Tell whether a model's own `fit` does all that a cascade around it would."""
        if not isinstance(model, Learner):
            return isinstance(model, CascadeBuilder)
        if self.outer.data.has_gaps or _named_columns(roles):
            return False
        return not self.outer.forward or is_splitter(model.get_params(deep=False).get("cv"))

    def _test_cascade(self, model: Cascade, roles: Roles, cache: Cache) -> Steps:
        seed = seed_of(clone(model.random_state))
        if self.outer.share_folds:
            data = self.outer.data
            key = self.outer.key
            train = self.train
            test = self.test
            classes = np.arange(data.y.shape[1])
        else:
            data, key, classes = self.own_table
            train = self._inner_plan(data, model.cv, roles.splitters, seed)
            test = Rows(np.arange(len(train), len(data)), train.rules, train.inherited)
        run = Run(model.stages, data, train, seed, model.feeding, cache, key)
        if data.target.classes is None and run.refits:
            return (yield from _shared_outputs(run, model.stages, train, test))
        [predictor] = yield [run.model(train)]
        tested = Tested.of(predictor, model.stages, data.X.take(test.index))
        if data.target.classes is None:
            return tested
        has_probabilities = run.vertices[run.last].stage.tags.has_probabilities
        tested = tested._replace(has_probabilities=has_probabilities)
        return tested.widened(classes, self.outer.data.y.shape[1])

    @cached_property
    def own_table(self) -> tuple[Dataset, str, Index]:
        """This fold's own data set, its key, and the columns of `y` that it keeps."""
        whole = self.outer.data
        columns = np.arange(whole.y.shape[1])
        if whole.target.classes is not None:
            columns = np.flatnonzero((whole.y[self.train.index] == 1).any(axis=0))
        make = partial(_rearranged, self.train.index, self.test.index, columns)
        data = evolve(make(whole), made_from=(whole, make))
        return data, data.key(), columns

    def _inner_plan(self, data: Dataset, cv: Any, splitters: Sequence[Any], seed: int) -> Rows:
        # A splitter without a seed gives other folds each time: ask each object only once.
        inherited = tuple(id(one) for one in splitters if is_splitter(one))
        key = (cv if isinstance(cv, Integral) else id(cv), inherited, seed)
        if key not in self._plans:
            training = data.take(np.arange(len(self.train)))
            cv = inherit_cv(cv, splitters, training)
            if self.outer.forward and is_count(cv):
                cv = self._forward(training, cv)
            self._plans[key] = split_plan(training, cv, seed)
        return self._plans[key]

    def _forward(self, training: Dataset, folds: int) -> Any:
        return forward_cv(training, folds, self.train.rules.gap)


def _shared_outputs(run: Run, nodes: Sequence[Node], train: Rows, test: Rows) -> Steps:
    """Test a regressor through the engine, so that graphs share their predictions too."""
    names = rivals(nodes, {name: vertex.stage for name, vertex in run.vertices.items()})
    jobs = [run.output(train, test), *(run.output(train, test, name) for name in names)]
    (covered, output), *by_stage = yield jobs
    if len(covered) < len(test):
        raise PlanError(f"Stage {run.last!r} is fed no rows. Use fewer levels.")
    stages = {
        name: own_output
        for name, (own_rows, own_output) in zip(names, by_stage, strict=True)
        if len(own_rows) == len(test)
    }
    return Tested(output, stages=stages)


def _cells_key(X: Any) -> str:
    """Hash a caller's table as it came, so that no model's way of reading it has a say."""
    if sparse.issparse(X):
        rows = sparse.csr_matrix(X)
        return digest(rows.shape, rows.data, rows.indices, rows.indptr)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return digest(X)
    parts: list[Any] = []
    for name, column in pd.DataFrame(X).items():
        if column.dtype == object:  # A cell may be a list, which has no hash.
            column = column.map(lambda cell: digest(cell) if np.ndim(cell) else repr(cell))
        parts += [str(name), pd.util.hash_pandas_object(column, index=False).to_numpy()]
    return digest(*parts)


def _rearranged(train: Index, test: Index, columns: Index, whole: Dataset) -> Dataset:
    """Return the training rows as a fit on them alone would see them, then the test rows.

    The test rows keep none of their targets: `y` is 0, and the measured columns repeat a training
    row, which adds no class to them.
    """
    data = whole.take(np.r_[train, test])
    target = whole.target
    data.y[len(train) :] = 0.0
    if whole.measured is not None:
        data.measured = whole.measured.take(np.r_[train, np.full(len(test), train[0])])
    if target.classes is not None:
        target = Target(tuple(target.names[j] for j in columns), target.classes[columns])
    return evolve(data, y=data.y.take(columns, axis=1), target=target)


def _named_columns(roles: Roles) -> set[str]:
    groups = () if roles.group_column is None else (roles.group_column,)
    return {*groups, *roles.id_columns, *roles.measured_columns}
