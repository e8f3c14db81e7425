"""What the search tries by default, and what each costs."""

from collections.abc import Iterator

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.learners.gaussian_process import GaussianProcess
from cascadekit_plugins.portfolio.boosting import SymmetricBoosting, SymmetricBoostingClassifier
from cascadekit_plugins.portfolio.forest import QuickForest, QuickForestClassifier
from cascadekit_plugins.portfolio.process_classifier import GaussianProcessClassifier
from cascadekit_plugins.selectors.blends import NonNegative


def candidates(problem: Problem) -> Iterator[Candidate]:
    """Yield the built-in candidates for a table."""
    regress = problem.task == "regression"
    yield Candidate("blend", NonNegative(problem.metric))
    forest = QuickForest if regress else QuickForestClassifier
    boosting = SymmetricBoosting if regress else SymmetricBoostingClassifier
    process = GaussianProcess if regress else GaussianProcessClassifier
    yield Candidate("forest", forest(), 1e-4 * problem.rows, space={"split_rows": [2, 5, 10]})
    yield Candidate("boosting", boosting(), 2e-4 * problem.rows, space={"depth": [3, 4, 6, 8]})
    yield Candidate("process", process(tuning_rows=400), 2e-4 * problem.rows, feeders=["append"])
