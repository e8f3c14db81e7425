"""Counts a graph's fits beforehand, by running the engine without training anything."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from cascadekit.engine import work
from cascadekit.engine.cache import Cache
from cascadekit.engine.engine import Engine
from cascadekit.engine.linking import Vertex
from cascadekit.engine.scheduler import Scheduler
from cascadekit.errors import PlanError
from cascadekit.folds.splits import Rows
from cascadekit.stages.stage import Stage
from cascadekit.table.dataset import Dataset

MAX_FITS = 10_000


@frozen
class Plan:
    """What fitting would cost. Shortcuts, dropped branches and the cache only lower it.

    Attributes:
        fits: The number of fits in all.
        smallest_training_set: The fewest rows that any of them sees.
        fits_by_stage: The number of fits of each stage.
    """

    fits: int
    smallest_training_set: int
    fits_by_stage: dict[str, int]


class _DryRun(Engine):
    """An engine that counts its fits in place of making them, and stops past `limit`."""

    def __init__(self, data: Dataset, flat: bool, limit: float) -> None:
        super().__init__(data, flat, key="")
        self.limit = limit
        self.total = 0
        self.smallest = len(data)
        self.fits: Counter[str] = Counter()

    def work(self, function: Any, *args: Any) -> Any:
        call, stage, _, rows, *_ = args
        if function is work.apply:
            return rows, np.empty((len(rows), 0))
        if function is work.shortcut:
            return None
        self.fits[call.name] += 1
        self.total += 1
        self.smallest = min(self.smallest, len(rows))
        if self.total > self.limit:
            [(costliest, _)] = self.fits.most_common(1)
            raise PlanError(
                f"Nested feeding needs over {MAX_FITS:,} fits, most of them of stage "
                f'{costliest!r}. Use fewer folds or levels, or feeding="flat".'
            )
        return stage

    def reads(self, stage: Stage, vertex: Vertex) -> Sequence[str]:
        return vertex.call.parents

    def assemble(self, vertices: dict[str, Vertex], stages: list[Stage]) -> Any:
        return None

    def fold_model(self, vertices: dict[str, Vertex], stages: list[Stage]) -> Stage:
        return stages[-1]


def plan(vertices: dict[str, Vertex], data: Dataset, row_sets: Sequence[Rows], flat: bool) -> Plan:
    """Plan a model on each of `row_sets`, refusing a plan that is too large or runs out of rows."""
    # Only nesting is limited, since it multiplies the fits. One level costs what cv asks for.
    limit = np.inf
    if not flat and levels(vertices) > 1:
        limit = MAX_FITS * len(row_sets)
    dry = _DryRun(data, flat, limit)
    unbounded = Cache(max_bytes=2**62)  # A fit that it dropped would be counted again.
    Scheduler(unbounded, n_jobs=1).run([dry.model(vertices, rows) for rows in row_sets])
    return Plan(dry.total, dry.smallest, {name: dry.fits[name] for name in vertices})


def levels(vertices: dict[str, Vertex]) -> int:
    """Return how many times the rows are split on the way from the output to the table."""
    depth: dict[str, int] = {}
    deepest = 0
    for name, vertex in vertices.items():
        below = (depth[key] + parent.stage.cross_fitted for key, parent in vertex.parents.items())
        depth[name] = max(below, default=0)
        splits_again = not vertex.refit  # Its fold models are fed as if a stage followed it.
        deepest = max(deepest, depth[name] + splits_again)
    return deepest
