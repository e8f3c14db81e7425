"""What `learn_portfolio` returns: which candidates to try, in which order, and at what cost."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from attrs import evolve, frozen

from cascadekit.errors import ParameterError
from cascadekit.search import pricing
from cascadekit.search.candidate import Candidate
from cascadekit.search.gathering import gather, is_fixed, reading_of
from cascadekit.search.problem import Problem
from cascadekit.search.search import CascadeSearch
from cascadekit.stages.roles import Roles
from cascadekit.table.columns import Columns
from cascadekit.table.validation import ColumnsRead

SIZES = {"tiny": 150, "small": 1000, "medium": 5000, "large": math.inf}
"""The most rows of each size of table."""
# So many candidates take up a whole tier, which lets others be placed among them.
_PER_TIER = 5


def size_of(problem: Problem) -> int:
    """Return a table's position in `SIZES`."""
    return sum(problem.rows > most for most in SIZES.values())


def class_name(task: str, size: int) -> str:
    """Name a class of table, as the keys of `Portfolio.orders` do."""
    return f"{list(SIZES)[size]} {task}"


@frozen(eq=False)
class Portfolio:
    """Candidates in the order of their gain per second. Pass it to `CascadeSearch` as `stages`.

    Attributes:
        candidates: What it was learned from, as `learn_portfolio` got them.
        orders: For each class of table, such as `"small regression"`, the names of the candidates
            to try, first to last.
        costs: For each task and name, the seconds per unit of some measures of a table's size.
        untimed: The classes of table that are larger than any that it was learned from. The costs
            say nothing about those, so a search finds them out on a sample.
    """

    candidates: Any
    orders: Mapping[str, Sequence[str]]
    costs: Mapping[str, Mapping[str, Mapping[str, float]]]
    untimed: Sequence[str] = ()

    def __call__(self, problem: Problem, also: Iterable[str] = ()) -> Iterator[Candidate]:
        """Yield the selector, the candidates for a table in order, and then those named `also`."""
        offered = gather(self.candidates, problem)
        if offered.own_selector is not None:
            yield offered.own_selector
        by_name = {learner.name: learner for learner in offered.learners}
        names = dict.fromkeys([*self.order(problem), *also])
        missing = [name for name in names if name not in by_name]
        if missing and is_fixed(self.candidates):
            raise ParameterError(
                f"The portfolio was learned from {missing}, but its candidates are "
                f"{list(by_name)}. Give Portfolio.load those that learn_portfolio got."
            )
        for position, name in enumerate(filter(by_name.__contains__, names)):
            yield self.priced(by_name[name], problem).replace(tier=position / _PER_TIER)

    def declared_roles(self) -> Roles:
        """Return what its candidates declare about groups, time and columns."""
        return CascadeSearch(stages=self.candidates).declared_roles()

    def reading(self, columns: Columns) -> ColumnsRead:
        """Say which of these columns its candidates may read, and how."""
        return reading_of(self.candidates, columns)

    def order(self, problem: Problem) -> Sequence[str]:
        """Return the names for a table's class.

        Raises:
            ParameterError: If the portfolio was learned from no table of that task.
        """
        name = class_name(problem.task, size_of(problem))
        if name not in self.orders:
            raise ParameterError(
                f"The portfolio was learned from no table of {problem.task}. Add some to the "
                "tables of learn_portfolio."
            )
        return self.orders[name]

    def priced(self, candidate: Candidate, problem: Problem) -> Candidate:
        """Return a candidate with the `seconds` that the cost model gives its name on a table."""
        if class_name(problem.task, size_of(problem)) in self.untimed:
            return candidate
        costs = self.costs[problem.task][candidate.name]
        return _priced(candidate, pricing.seconds(costs, problem))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the orders and the costs as JSON. The candidates are code, and stay out of it."""
        content = {"orders": self.orders, "costs": self.costs, "untimed": self.untimed}
        Path(path).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str], candidates: Any) -> Self:
        """Read what `save` wrote.

        Args:
            path: The file.
            candidates: Those that it was learned from.

        Returns:
            The portfolio.

        Raises:
            ParameterError: If the file holds no portfolio.
        """
        try:
            content = json.loads(Path(path).read_text(encoding="utf-8"))
            return cls(candidates, content["orders"], content["costs"], content.get("untimed", ()))
        except (ValueError, KeyError, TypeError) as error:
            raise ParameterError(f"{path} was not written by Portfolio.save: {error!r}") from error


def _priced(candidate: Candidate, seconds: float) -> Candidate:
    """Charge the time of a graph to its last stage. Cheaper versions keep their stated ratios."""
    cheaper = candidate.cheaper
    if cheaper is not None:
        is_stated = cheaper.total_seconds and candidate.total_seconds
        ratio = cheaper.total_seconds / candidate.total_seconds if is_stated else 0.6
        cheaper = _priced(cheaper, ratio * seconds)
    parents = [_priced(parent, 0.0) for parent in candidate.after]
    return evolve(candidate, seconds=seconds, after=parents, cheaper=cheaper)
