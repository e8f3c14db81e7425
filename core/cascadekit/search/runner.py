"""Where the search scores graphs: one table, one split plan, and one cache for all their fits."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from attrs import evolve
from joblib import effective_n_jobs

from cascadekit.arrays import Array
from cascadekit.engine import work
from cascadekit.engine.cache import Cache
from cascadekit.engine.engine import Output, average
from cascadekit.engine.run import Run
from cascadekit.engine.scheduler import Job, Scheduler, Steps
from cascadekit.engine.workers import Failure
from cascadekit.errors import GraphError, PlanError
from cascadekit.folds.splits import Rows
from cascadekit.graph.node import Node
from cascadekit.graph.wiring import task_of_graph
from cascadekit.metrics.metric import Metric
from cascadekit.stages.stage import against_thresholds
from cascadekit.table.dataset import Dataset

_LATENCY_REPEATS = 2
_FEWEST_PARTS = 5


class Runner:
    """Runs the engine on the search's table.

    Attributes:
        folds: The splits that score the candidates: the first few of the plan, or all.
        workers: How many fits run at a time.
        pilot: The split with the most training rows, which is fitted first to learn the cost.
        fold_share: The training rows of all splits together, over those of the pilot.
    """

    def __init__(
        self,
        data: Dataset,
        rows: Rows,
        folds: int,
        metric: Metric,
        cache: Cache,
        n_jobs: int | None,
    ) -> None:
        if not rows.folds:
            raise PlanError(
                "The rows are all of one group, so none can be held out to compare candidates."
            )
        self.data = data
        self.rows = rows
        self.folds = rows.folds[:folds]
        self.metric = metric
        self.cache = cache
        self.workers = effective_n_jobs(n_jobs)
        self.pilot = max(self.folds, key=lambda fold: len(fold[0]))
        self.fold_share = sum(len(train) for train, _ in self.folds) / len(self.pilot[0])
        self._data_key = data.key()
        # One scheduler for all fits, so that a cluster is sent the table once.
        self._scheduler = Scheduler(cache, n_jobs, tolerant=True)
        self._one_row = data.X.take(self.pilot[1].index[:1])

    def bind(self, nodes: Sequence[Node]) -> Run:
        """Check a graph against the table."""
        task, found = self.data.target.task, task_of_graph(nodes)
        if found != task:
            raise GraphError(f"It is for {found}, and the search's task is {task}.")
        seed = self.rows.rules.seed
        return Run(nodes, self.data, self.rows, seed, shared=self.cache, data_key=self._data_key)

    def do(self, job: Job) -> Any:
        """Return the result of a job, doing its work in this process."""
        return Scheduler(self.cache, 1).run([job])[0]

    def do_all(
        self, jobs: Sequence[Job], before_work: Callable[[], None] | None = None
    ) -> list[tuple[Any, float]]:
        """Run jobs side by side.

        Args:
            jobs: The jobs.
            before_work: Called before each fit. It may raise to stop them all.

        Returns:
            For each job, its result or the error that it raised, and the seconds of all the work
            behind it, of which earlier jobs may have done a part.
        """
        self._scheduler.before_work = before_work
        results = self._scheduler.run(jobs) if jobs else []
        results = [result.error if isinstance(result, Failure) else result for result in results]
        return [(result, self._scheduler.seconds([j])) for j, result in enumerate(results)]

    def held_out(self, run: Run) -> Job:
        """Return the job that gives a graph's output for the test part of each of `folds`."""
        if len(self.folds) == len(self.rows.folds):
            return run.held_out()
        return Job(None, _all_of, ([run.output(train, test) for train, test in self.folds],))

    def merged(self, by_fold: Sequence[Output]) -> Output:
        """Return the tested rows, and a graph's held-out output for them."""
        return average(self.rows.index, [output for output in by_fold if len(output[0])])

    def blend(self, run: Run, outputs: Mapping[str, Output]) -> tuple[Sequence[str], Output]:
        """Return the parents that the last stage keeps, and its blend of their `outputs`."""
        vertex = run.vertices[run.last]
        stage = self.do(run.engine.fit(vertex, self.rows, self.rows))
        kept = stage.reads(vertex.call.parents)
        index = reduce(np.intersect1d, [outputs[name][0] for name in kept])
        fed = {name: outputs[name][1][np.searchsorted(outputs[name][0], index)] for name in kept}
        index, output = work.apply(False, vertex.call, stage, vertex.data, index, fed, True)
        if not self.metric.needs_probabilities:
            output = against_thresholds(output, stage.thresholds())
        return kept, (index, output)

    def sample(self, size: int) -> tuple[Rows, Rows]:
        """Return `size` of the pilot's training rows, and as large a share of its test rows."""
        share, rng = size / len(self.pilot[0]), np.random.default_rng(0)

        def sampled(part: Rows) -> Rows:
            count = 1 + int(share * len(part))
            return part.take(np.sort(rng.permutation(len(part))[:count]))

        return sampled(self.pilot[0]), sampled(self.pilot[1])

    def row_seconds(self, run: Run) -> float:
        """Time the pilot's model on one row."""
        # The models that were scored are at hand. Those of `refit=False` would need more fits.
        scored = {name: evolve(vertex, refit=True) for name, vertex in run.vertices.items()}
        model = self.do(run.engine.model(scored, self.pilot[0]))
        times = []
        for _ in range(_LATENCY_REPEATS):
            start = time.perf_counter()
            model.output(self._one_row)
            times.append(time.perf_counter() - start)
        return min(times) * (1 if run.refits else len(self.rows.folds))

    def score(self, output: Output) -> float:
        """Return the metric of an output, over the rows that have a target."""
        index, values = output
        weights = None if self.data.weights is None else self.data.weights[index]
        return self.metric(self.data.y[index], values, weights)

    def fold_losses(self, output: Output) -> Array:
        """Return the loss of an output on each test part. A few long parts are cut into pieces."""
        index, values = output
        pieces = math.ceil(_FEWEST_PARTS / len(self.folds))
        losses = []
        for _, test in self.folds:
            for piece in np.array_split(test.index, pieces):
                part = np.isin(index, piece)
                score = self.score((index[part], values[part])) if part.any() else np.nan
                losses.append(self.metric.loss(score))
        return np.array(losses)


def _all_of(jobs: Sequence[Job]) -> Steps:
    return (yield jobs)
