"""Runs the cells of a study, and remembers each as soon as it is finished."""

from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from sklearn import get_config

from cascadekit.adapters.seeding import shift_seeds
from cascadekit.builder import CascadeBuilder
from cascadekit.cascade import Cascade
from cascadekit.digest import digest
from cascadekit.engine.cache import MISSING, Cache
from cascadekit.engine.code_versions import own_version
from cascadekit.engine.fingerprint import cache_key, portable_key
from cascadekit.engine.scheduler import Job, Scheduler, Steps
from cascadekit.engine.workers import Failure
from cascadekit.errors import CascadeError
from cascadekit.evaluation.outcomes import Cell, Outcome, StudyTable
from cascadekit.evaluation.outer_folds import OuterFolds
from cascadekit.stages.learner import Learner
from cascadekit.stages.parameters import clone
from cascadekit_registry import active_registry


class Entrant(NamedTuple):
    """A model with one seed.

    Attributes:
        settings_key: Tells it from another model of the same name, on any machine.
        cache_key: Names it with the versions of its code. None if its cells cannot be kept.
    """

    name: Any
    seed: int | None
    model: Any
    settings_key: str
    cache_key: str | None


class Runner:
    """Tests the models on one table after another, and reports the progress.

    Attributes:
        total: The number of cells in the study, for `progress`.
        errors: What each failed cell raised.
    """

    def __init__(
        self,
        models: Mapping[Any, Any],
        seeds: list[int | None],
        memory: Any,
        n_jobs: int | None,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        self.cache = Cache.of(memory)
        self.finished = self.cache
        if self.cache.folder is not None:
            # Among the fits, which are far larger, old cells would be the first to be dropped.
            self.finished = Cache(Path(self.cache.folder, "cells"), max_disk_bytes=2**62)
        resumes = self.cache.outlives_call
        self.scheduler = Scheduler(self.cache, n_jobs, tolerant=True, keeps_times=resumes)
        self.entrants = []
        for name, model in models.items():
            settings_key = portable_key(model)
            for seed in seeds:
                seeded = _seeded(model, seed) if seed else model
                key = _lasting_key(seeded) if resumes else None
                self.entrants.append(Entrant(name, seed, seeded, settings_key, key))
        self.progress = progress
        self.total = 0
        self.done = 0
        self.errors: list[Exception] = []

    def run(self, table: StudyTable, outer: OuterFolds | None) -> list[Outcome]:
        """Return each model's outcome with each seed. `outer` is None for an unreadable table."""
        cells = [] if outer is None else self._cells(outer)
        outcomes = []
        for place, entrant in enumerate(self.entrants):
            own = cells[place :: len(self.entrants)]
            outcomes.append(Outcome(table, entrant.name, entrant.settings_key, entrant.seed, own))
        return outcomes

    def _cells(self, outer: OuterFolds) -> list[Cell]:
        # Fold by fold, so that shared fits are wanted again while they are still in the cache.
        wanted = product(range(len(outer.folds)), self.entrants)
        jobs = [
            Job(None, self._cell, (outer, fold, entrant, place))
            for place, (fold, entrant) in enumerate(wanted)
        ]
        cells = []
        for result in self.scheduler.run(jobs):
            if isinstance(result, Failure):
                self.errors.append(result.error)
                result = Cell(None, error=reason(result.error))
            cells.append(result)
        outer.folds.clear()  # Each holds a copy of the table.
        return cells

    def _cell(self, outer: OuterFolds, fold: int, entrant: Entrant, place: int) -> Steps:
        key = None
        if entrant.cache_key is not None:
            key = digest("cell", entrant.cache_key, outer.fold_key(fold))
        cell = MISSING if key is None else self.finished.get(key)
        if cell is MISSING:
            [tested] = yield [outer.job(entrant.model, fold, self.cache)]
            cell = Cell(tested, self.scheduler.seconds([place]))
            if key is not None:
                self.finished.put(key, cell)
        self.done += 1
        if self.progress is not None:
            self.progress(self.done, self.total)
        return cell


def reason(error: Exception) -> str:
    """Say why something failed. Our own errors need no name of their class."""
    return str(error) if isinstance(error, CascadeError) else f"{type(error).__name__}: {error}"


def _seeded(model: Any, seed: int) -> Any:
    """Return a model in which every seed is `seed` higher, counting an open one as 0."""
    model = clone(model)
    shift_seeds(model, seed)
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    if isinstance(model, Cascade | CascadeBuilder | Learner) and "random_state" in params:
        if params["random_state"] is None:
            model.set_params(random_state=seed)
        return model
    if isinstance(model, CascadeBuilder):
        return model
    return Cascade(random_state=seed).add("model", model)


def _lasting_key(model: Any) -> str | None:
    """Name a model and all code that it may run, or return None if some of that has no version."""
    registry = active_registry()
    # A search finds its candidates among the plugins, which its parameters do not name.
    entries = registry.entries("candidate") if isinstance(model, CascadeBuilder) else []
    offers = [registry.load(entry.kind, entry.name) for entry in entries]
    content, has_version = cache_key([model, offers])
    if not has_version or own_version() is None:
        return None
    return digest(content, own_version(), get_config())
