"""The default recipe: a short list of learners for the table's size, blended, with no clock."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from cascadekit import CascadeSearch, Columns, ColumnsRead, component, one_of, param
from cascadekit.search import SearchResult
from cascadekit_plugins.portfolio.shortlist import shortlist

# More than any short list has. The search ends with the list, which leaves nothing to tune.
_MOST_CANDIDATES = 100


@component
class AutoCascade(SearchResult):
    """Fits the learners that suit the table, and blends them by their held-out predictions.

    Which learners those are depends on the table alone, so a fit repeats exactly. Afterwards it
    has the attributes of a `CascadeSearch`, such as `best_cascade_`, `leaderboard_` and `levels_`.

    Args:
        task: `"regression"`, `"classification"`, or None to decide from the metric and target.
        metric: A name, a scikit-learn scorer or a function. By default RMSE, or log loss for
            classes. For a quantile, absolute or count loss, learners are fitted to that loss.
        cv: A number of folds, a splitter or a list of splits.
        groups: The column of X that holds the groups. It is no feature.
        measured: Columns of X that are known only after the fact. They are no features: stages
            learn them and feed their predictions on.
        kinds: The kind of some columns, by name, where their values do not tell: see `Cascade`.
        n_jobs: How many fits run at a time.
        memory: A folder or a `Cache` that keeps fits for later calls.
        random_state: Seeds the folds and the stages.
    """

    task: str | None = param(None, one_of("regression", "classification"))
    metric: Any = None
    cv: Any = 5
    groups: str | None = None
    measured: str | Sequence[str] | None = None
    kinds: Mapping[str, str] | None = None
    n_jobs: int | None = None
    memory: Any = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the graph, and fit it on all rows.

        Args:
            X: A DataFrame, an array or a sparse matrix, with a row per observation.
            y: One or several columns of quantities, or one of classes. It may have gaps.
            sample_weight: A weight per row.
            groups: A label per row. The rows of a group are held out together.

        Returns:
            This estimator.

        Raises:
            DataError: If the table, the target, the weights or the groups cannot be used.
            PlanError: If no rows can be held out.
        """
        settings = self.get_params(deep=False)
        search = CascadeSearch(None, _MOST_CANDIDATES, stages=shortlist, progress=False, **settings)
        search.fit(X, y, sample_weight, groups)
        if search.interrupted_:  # A partial result would not be reproducible.
            raise KeyboardInterrupt
        self.adopt_search(search)
        return self

    def reading(self, columns: Columns) -> ColumnsRead:
        """Say that every learner reads the columns through an encoder."""
        return ColumnsRead(encoded=columns.names)


def auto(*, task: str | None = None, **settings: Any) -> AutoCascade:
    """The default model: a blend of the learners that suit the table, which repeats exactly.

    Args:
        task: `"regression"`, `"classification"`, or None to decide from the metric and target.
        settings: The other parameters of `AutoCascade`, such as `metric`, `cv` and `measured`.

    Returns:
        An unfitted `AutoCascade`.
    """
    return AutoCascade(task, **settings)
