"""Nested cross-fitting: the rule that keeps targets from leaking at any depth.

A stage fitted on some rows reads what its parents *feed* for those rows. A cross-fitted parent
feeds, for each split of the rows, the output on the test part of its own fit on the training part.
That fit follows the same rule, so nothing behind a row's fed value has seen the row's target.

A stage may have a target of its own. It trains on the rows that have it, and feeds every row.

`refit=False` is no part of the rule. It only decides which of these fits a model keeps.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.engine import work
from cascadekit.engine.averages import MeanOfFits, WithUpstream
from cascadekit.engine.linking import Vertex, with_ancestors
from cascadekit.engine.predictor import Predictor
from cascadekit.engine.scheduler import Job, Steps
from cascadekit.engine.workers import Work
from cascadekit.errors import PlanError, StageError
from cascadekit.folds.splits import Rows
from cascadekit.stages.stage import Stage
from cascadekit.table.dataset import Dataset

Output = tuple[Index, Array]
"""Ascending row numbers, and a stage's output for those rows."""


class Engine:
    """Makes the jobs that fit a graph on one data set. A `Scheduler` runs them.

    `scope` is the set of rows whose fed values a fit reads. Nested feeding makes it the fit's own
    rows. Flat feeding keeps the rows of the whole model, so each stage is cross-fitted only once.
    """

    def __init__(self, data: Dataset, flat: bool, key: str | None = None) -> None:
        self.data = data
        self.flat = flat
        self.key = data.key() if key is None else key

    def fit(self, vertex: Vertex, rows: Rows, scope: Rows) -> Job:
        """The stage trained on those of `rows` that its parents feed; None if they feed none."""
        return Job(
            self._key("fit", vertex, rows, scope), self._fit, (vertex, rows, scope), vertex.durable
        )

    def _fit(self, vertex: Vertex, rows: Rows, scope: Rows) -> Steps:
        if vertex.repeats:
            return _mean_of((yield [self.fit(repeat, rows, scope) for repeat in vertex.repeats]))
        names = vertex.stage.trains_on(vertex.call.parents)
        feeds = []
        if names:
            feeds = yield self._training_feeds(vertex, names, scope)
        index, fed = _align(_with_target(vertex, rows.index), names, feeds)
        if not len(index):
            return None
        if len(index) < len(rows):
            rows = rows.take(np.searchsorted(rows.index, index))
        return self.work(work.train, vertex.call, vertex.stage, vertex.data, rows, fed)

    def _training_feeds(self, vertex: Vertex, names: Sequence[str], rows: Rows) -> list[Job]:
        count = vertex.tags.trains_on_folds
        parents = [vertex.parents[name] for name in names]
        if count is None or count >= len(rows.folds):
            return [self.feed(parent, rows) for parent in parents]
        return [Job(None, self._first_folds, (parent, rows, count)) for parent in parents]

    def _first_folds(self, vertex: Vertex, rows: Rows, count: int) -> Steps:
        folds = rows.folds[:count]
        outputs = yield [self.output(vertex, train, test, scope=train) for train, test in folds]
        return _average(vertex, rows, outputs)

    def feed(self, vertex: Vertex, rows: Rows) -> Job:
        """What a stage feeds downstream for the training rows `rows`."""
        key = self._key("feed", vertex, rows, rows) + rows.key
        return Job(key, self._feed, (vertex, rows), vertex.durable)

    def _feed(self, vertex: Vertex, rows: Rows) -> Steps:
        if not vertex.stage.cross_fitted:
            return (yield from self._output(vertex, rows, rows, rows))
        outputs = yield from self._each_fold(vertex, rows, self.flat)
        return _average(vertex, rows, outputs)

    def held_out(self, vertex: Vertex, rows: Rows) -> Job:
        """A stage's output for each test part, from a graph that never saw that part."""
        return Job(None, self._each_fold, (vertex, rows, False))

    def _each_fold(self, vertex: Vertex, rows: Rows, flat: bool) -> Steps:
        if not rows.folds:
            raise _out_of_rows(vertex, rows)
        has_shortcut = type(vertex.stage).held_out is not Stage.held_out and not vertex.repeats
        if has_shortcut and not vertex.parents and not vertex.data.has_gaps:
            key = self._key("shortcut", vertex, rows, rows) + rows.key
            [outputs] = yield [Job(key, self._shortcut, (vertex, rows), vertex.durable)]
            if outputs is not None:
                return outputs
        jobs = [
            self.output(vertex, train, test, scope=rows if flat else train)
            for train, test in rows.folds
        ]
        return (yield jobs)

    def _shortcut(self, vertex: Vertex, rows: Rows) -> Steps:
        yield []  # A job must be a generator, and this one needs no other job.
        return self.work(work.shortcut, vertex.call, vertex.stage, vertex.data, rows)

    def output(self, vertex: Vertex, train: Rows, test: Rows, scope: Rows) -> Job:
        """The output for `test` of the stage trained on `train`."""
        key = self._key("output", vertex, train, scope) + test.positions_key
        return Job(key, self._output, (vertex, train, test, scope), vertex.durable)

    def _output(self, vertex: Vertex, train: Rows, test: Rows, scope: Rows) -> Steps:
        [stage] = yield [self.fit(vertex, train, scope)]
        if stage is None:
            return test.index[:0], self.data.y[:0]
        names = self.reads(stage, vertex)
        parents = [vertex.parents[name] for name in names]
        asks_own_rows = test is scope
        feeds_flat = train is not scope
        if asks_own_rows or feeds_flat:  # The test rows are among the scope's own.
            jobs = [self.feed(parent, scope) for parent in parents]
        else:
            jobs = [self.output(parent, train, test, scope) for parent in parents]
        outputs = []
        if jobs:
            outputs = yield jobs
        index, fed = _align(test.index, names, outputs)
        if not len(index):
            return index, self.data.y[:0]
        return self.work(work.apply, vertex.call, stage, vertex.data, index, fed, train is test)

    def model(self, vertices: dict[str, Vertex], rows: Rows) -> Job:
        """A `Predictor` with every stage trained on `rows`."""
        return Job(None, self._model, (vertices, rows))

    def _model(self, vertices: dict[str, Vertex], rows: Rows) -> Steps:
        stages = yield [self._kept(vertex, vertices, rows) for vertex in vertices.values()]
        for vertex, stage in zip(vertices.values(), stages, strict=True):
            if stage is None:
                raise _out_of_rows(vertex, rows)
        return self.assemble(vertices, stages)

    def _kept(self, vertex: Vertex, graph: dict[str, Vertex], rows: Rows) -> Job:
        if vertex.refit:
            return self.fit(vertex, rows, rows)
        return Job(None, self._fold_models, (vertex, graph, rows))

    def _fold_models(self, vertex: Vertex, graph: dict[str, Vertex], rows: Rows) -> Steps:
        """The mean of the very fits that `_each_fold` makes."""
        if self.flat or not vertex.parents:
            jobs = [self.fit(vertex, train, scope=rows) for train, _ in rows.folds]
        else:
            upstream = with_ancestors(vertex, graph)
            jobs = [Job(None, self._with_upstream, (upstream, train)) for train, _ in rows.folds]
        return _mean_of((yield jobs))

    def _with_upstream(self, vertices: dict[str, Vertex], rows: Rows) -> Steps:
        stages = yield [self.fit(vertex, rows, rows) for vertex in vertices.values()]
        if any(stage is None for stage in stages):
            return None
        return self.fold_model(vertices, stages)

    def unfed(self, vertex: Vertex, rows: Rows) -> Job:
        """How many of `rows` a stage does not train on, because no split tests them."""
        return Job(None, self._unfed, (vertex, rows))

    def _unfed(self, vertex: Vertex, rows: Rows) -> Steps:
        names = vertex.stage.trains_on(vertex.call.parents)
        feeds = yield self._training_feeds(vertex, names, rows)
        usable = _with_target(vertex, rows.index)
        return len(usable) - len(_align(usable, names, feeds)[0])

    # A dry run overrides the methods that touch trained stages.

    def work(self, function: Any, *args: Any) -> Any:
        return Work(function, args)

    def reads(self, stage: Stage, vertex: Vertex) -> Sequence[str]:
        return stage.reads(vertex.call.parents)

    def assemble(self, vertices: dict[str, Vertex], stages: list[Stage]) -> Any:
        parents = {name: vertex.call.parents for name, vertex in vertices.items()}
        targets = {name: vertex.data.target for name, vertex in vertices.items()}
        return Predictor(dict(zip(vertices, stages, strict=True)), parents, targets)

    def fold_model(self, vertices: dict[str, Vertex], stages: list[Stage]) -> Stage:
        return WithUpstream(self.assemble(vertices, stages))

    def _key(self, what: str, vertex: Vertex, rows: Rows, scope: Rows) -> str:
        """Return a job's cache key. It names the splits only if the result can depend on them."""
        if vertex.parents:
            where = f"{rows.key}{scope.key}{self.flat}"
        elif vertex.tags.uses_splits or self.data.X.columns.has_statistics:
            where = rows.key  # Target statistics are held out by the splits, too.
        else:
            where = rows.positions_key
        return f"{what}{self.key}{vertex.key}{where}"


def _mean_of(fits: Sequence[Stage | None]) -> Stage | None:
    made = [fit for fit in fits if fit is not None]
    return MeanOfFits(made) if made else None


def _with_target(vertex: Vertex, index: Index) -> Index:
    """Keep the rows of `index` that a stage can learn from."""
    data = vertex.data
    if not data.has_gaps:
        return index
    if vertex.stage.kind == "transformer":  # Its columns cannot be made one target at a time.
        return index[~np.isnan(data.y[index]).any(axis=1)]
    labelled = index[data.labelled[index]]
    if vertex.tags.has_own_targets and len(labelled):
        return index  # The stages inside it may learn from the other rows too.
    return labelled


def _align(
    index: Index, names: Sequence[str], outputs: Sequence[Output]
) -> tuple[Index, dict[str, Array]]:
    """Keep the rows of `index` that every output covers, and give the outputs for them."""
    for covered, _ in outputs:
        if covered is not index and not np.array_equal(covered, index):
            index = np.intersect1d(index, covered, assume_unique=True)
    fed = {}
    for name, (covered, values) in zip(names, outputs, strict=True):
        if len(covered) > len(index):
            values = values[np.searchsorted(covered, index)]
        fed[name] = values
    return index, fed


def _average(vertex: Vertex, rows: Rows, outputs: Sequence[Output]) -> Output:
    outputs = [output for output in outputs if len(output[0])]
    if not outputs:
        raise _out_of_rows(vertex, rows)
    if len({values.shape[1] for _, values in outputs}) > 1:
        raise StageError(
            f"Stage {vertex.call.name!r} is cross-fitted, but its number of columns differs "
            "between folds."
        )
    return average(rows.index, outputs)


def average(index: Index, outputs: Sequence[Output]) -> Output:
    """Merge the outputs of several splits: repeats are averaged, untested rows left out."""
    _, first_values = outputs[0]
    total = np.zeros((len(index), first_values.shape[1]))
    count = np.zeros(len(index))
    for covered, values in outputs:
        is_range = index[-1] == len(index) - 1  # Row numbers are then positions already.
        where = covered if is_range else np.searchsorted(index, covered)
        if not isinstance(values, np.ndarray):
            values = values.toarray()
        total[where] += values
        count[where] += 1
    if not count.all():
        is_tested = count > 0
        index = index[is_tested]
        total = total[is_tested]
        count = count[is_tested]
    return index, total / count[:, None]


def _out_of_rows(vertex: Vertex, rows: Rows) -> PlanError:
    if rows.rules.unsorted:
        return PlanError(
            f"Stage {vertex.call.name!r} needs more forward splits than cv gives, and they can be "
            'made only of rows in time order. Sort the rows oldest first, or use feeding="flat".'
        )
    left = f"{len(rows)} row(s)"
    if vertex.data.has_gaps:
        left += f", {len(_with_target(vertex, rows.index))} of them with its target,"
    if rows.rules.grouped:
        left += f" in {len(np.unique(rows.rules.units[rows.index]))} group(s)"
    return PlanError(
        f"The plan runs out of rows at stage {vertex.call.name!r}: {left} are too few to hold any "
        'out. Use more rows or folds, fewer levels, or feeding="flat" if it is not yet set.'
    )
