"""`CascadeSearch`: finds a good cascade for a table within a time budget."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from cascadekit.adapters.roles import roles_of
from cascadekit.adapters.traits import deep_params
from cascadekit.cascade import Cascade
from cascadekit.engine.cache import Cache
from cascadekit.errors import ParameterError, StageError
from cascadekit.evaluation.task import infer_task
from cascadekit.folds.splits import Rows, describe, inherit_cv, split_plan
from cascadekit.metrics.metric import find_metric
from cascadekit.search.candidate import Candidate
from cascadekit.search.clock import Clock
from cascadekit.search.explorer import Explorer
from cascadekit.search.folds import folds_to_hold_out, usual_fits
from cascadekit.search.gathering import Gathered, gather, listed, reading_of
from cascadekit.search.problem import Problem
from cascadekit.search.progress import reporter
from cascadekit.search.result import SearchResult
from cascadekit.search.runner import Runner
from cascadekit.search.trial import Trial
from cascadekit.stages.learner import seed_of
from cascadekit.stages.parameters import Rule, clone, component, integer, number, one_of, param
from cascadekit.stages.roles import Roles
from cascadekit.table.columns import Columns
from cascadekit.table.dataset import Dataset
from cascadekit.table.notes import unannounced
from cascadekit.table.validation import ColumnsRead


@component
class CascadeSearch(SearchResult):
    """Tries a portfolio of learners and small graphs, tunes the best, and blends them.

    After `fit`, `best_cascade_` is an ordinary fitted `Cascade`, `leaderboard_` lists all that was
    tried, and `levels_` says what each level gained.

    Args:
        time_budget: Seconds for the whole of `fit`, the final fit included, or None for no limit.
        max_candidates: The most graphs to try. A run that ends by this, and not by the clock,
            repeats exactly.
        task: `"regression"`, `"classification"`, or None to decide from the metric and target.
        metric: A name, a scikit-learn scorer or a function. By default RMSE, or log loss for
            classes. For a quantile, absolute or count loss, learners are fitted to that loss.
        stages: What to try, as a list or by name: stages, registered names, `Candidate`s, and
            `"portfolio"` for all registered candidates, which is the default.
        cv: A number of folds, a splitter or a list of splits. Of a number of folds, a table of
            thousands of rows may hold out only the first few.
        groups: The column of X that holds the groups. It is no feature.
        n_jobs: How many fits run at a time.
        memory: A folder or a `Cache` that keeps fits, so that a later search resumes from them.
        progress: Whether to show a bar, by default in a terminal only. A function is called with
            each finished `Trial` instead.
        random_state: Seeds the folds, the stages and the tuning.
        measured: Columns of X that are known only after the fact. They are no features: the search
            tries stages that learn them and feed their predictions on.
        kinds: The kind of some columns, by name, where their values do not tell: see `Cascade`.
    """

    time_budget: float | None = param(30, number(0, above=True), one_of(None))
    max_candidates: int | None = param(None, integer(1))
    task: str | None = param(None, one_of("regression", "classification"))
    metric: Any = None
    stages: Any = None
    cv: Any = 5
    groups: str | None = param(None, Rule("a column's name", lambda name: isinstance(name, str)))
    n_jobs: int | None = param(None, integer(1), integer(high=-1))
    memory: Any = None
    progress: Any = param(None, one_of(True, False), Rule("a function", callable))
    random_state: Any = None
    measured: str | Sequence[str] | None = None
    kinds: Mapping[str, str] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and fit the best cascade on all rows. Ctrl-C ends the search early.

        Args:
            X: A DataFrame, an array or a sparse matrix, with a row per observation.
            y: One or several columns of quantities, or one of classes. It may have gaps.
            sample_weight: A weight per row.
            groups: A label per row. The rows of a group are held out together.

        Returns:
            This search.

        Raises:
            ParameterError: If the search would not end, or has nothing to try.
            DataError: If the table, the target, the weights or the groups cannot be used.
            PlanError: If no rows can be held out.
            StageError: If every candidate fails.
        """
        if self.time_budget is None and self.max_candidates is None:
            raise ParameterError("The search would not end: set time_budget or max_candidates.")
        clock = Clock(self.time_budget)
        task: Any = self.task or infer_task(y, self.metric)
        roles = self.declared_roles()
        if isinstance(groups, str) and roles.group_column is None:
            roles |= Roles(group_column=groups)
        groups = roles.groups_for(X, groups)
        data = Dataset.read(
            X,
            y,
            task,
            sample_weight,
            groups,
            roles.group_column,
            measured=roles.measured_columns,
            gaps=True,
            kinds=roles.kinds_for(X, self.kinds),
            reader=self.reading,
        )
        metric = find_metric(self.metric, data.target)
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        cv = inherit_cv(cv, roles.splitters, data)
        rows = split_plan(data, cv, seed_of(self.random_state))
        clock.reserved = clock.elapsed()  # The final cascade reads the table once more.

        problem = Problem.of(data, self.metric, rows.rules.forward, usual_fits(data, rows, cv))
        portfolio = gather(self.stages, problem)
        for fault in portfolio.faults:
            warnings.warn(fault, stacklevel=3)
        folds, selector = _held_out_folds(data, rows, cv, portfolio, clock)
        cache = Cache.of(self.memory)
        runner = Runner(data, rows, folds, metric, cache, self.n_jobs)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            best, trials, interrupted = self._explore(runner, clock, portfolio.learners, selector)
            cascade = Cascade(
                clone(best.nodes),
                cv=cv,
                groups=roles.group_column,
                measured=list(roles.measured_columns) or None,
                kinds=self.kinds,
                n_jobs=self.n_jobs,
                memory=cache,
                random_state=rows.rules.seed,
            )
            with unannounced():
                cascade.fit(X, y, sample_weight, groups).set_params(memory=self.memory)

        self.adopt(cascade)
        self.trials_ = trials
        self.best_name_ = best.name
        self.split_ = describe(rows, cv)
        if folds < len(rows.folds):
            self.split_ = f"the first {folds} of {self.split_}"
        self.interrupted_ = interrupted
        self.greater_is_better_ = bool(metric.greater_is_better)
        if clock.interfered and self.max_candidates is not None:
            warnings.warn(
                "The time budget cut this search short, so it may not repeat exactly. "
                "Pass time_budget=None to go by max_candidates alone.",
                stacklevel=3,
            )
        return self

    def declared_roles(self) -> Roles:
        """Return what the search and its stages declare about groups, time and columns."""
        items = [item for _, item in listed(self.stages)]
        in_candidates = [
            step.stage for item in items if isinstance(item, Candidate) for step, _ in item.walk()
        ]
        return super().declared_roles() | roles_of(*items, *in_candidates)

    def reading(self, columns: Columns) -> ColumnsRead:
        """Say which of these columns the candidates may read, and how."""
        return reading_of(self.stages, columns)

    def _explore(
        self, runner: Runner, clock: Clock, learners: list[Candidate], selector: Candidate | None
    ) -> tuple[Trial, list[Trial], bool]:
        """Return the best trial, all of them, and whether Ctrl-C ended the search."""
        interrupted = False
        with reporter(self.progress, clock, self.max_candidates) as report:
            explorer = Explorer(runner, clock, selector, report)
            try:
                explorer.explore(learners, self.max_candidates)
            except KeyboardInterrupt:
                if explorer.best is None:
                    raise
                interrupted = True
        explorer.finish()
        if explorer.best is None:
            reasons = " ".join(f"{trial.name}: {trial.note}" for trial in explorer.trials[:3])
            raise StageError(f"Every candidate failed. {reasons}")
        return explorer.best, explorer.trials, interrupted


def _held_out_folds(
    data: Dataset, rows: Rows, cv: Any, portfolio: Gathered, clock: Clock
) -> tuple[int, Candidate | None]:
    """Return how many folds score the candidates, and the selector, set to learn from those."""
    folds, selector = len(rows.folds), portfolio.selector
    if not isinstance(cv, Integral) or not folds:
        return folds, selector
    if selector is None or "trains_on_folds" not in deep_params(selector.make()):
        return folds, selector
    enough = folds_to_hold_out(data, portfolio.learners, folds, clock.budget)
    return enough, selector if enough == folds else selector.with_params(trains_on_folds=enough)
