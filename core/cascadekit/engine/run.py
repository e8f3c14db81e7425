"""A graph bound to its data, its folds and its seed: all that it takes to start the engine."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import evolve

from cascadekit.engine.cache import Cache
from cascadekit.engine.checks import check_tables, refuse_stale_fold_models
from cascadekit.engine.engine import Engine
from cascadekit.engine.linking import link
from cascadekit.engine.planning import Plan, levels, plan
from cascadekit.engine.scheduler import Job
from cascadekit.errors import ParameterError
from cascadekit.folds.splits import Rows
from cascadekit.graph.node import Node
from cascadekit.graph.wiring import build_stages
from cascadekit.table.dataset import Dataset


class Run:
    """Checks a graph against a data set, and makes the jobs for a `Scheduler`.

    `shared` is the cache if other runs use it too, and `data_key` `data`'s hash, if known.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        data: Dataset,
        rows: Rows,
        seed: int,
        feeding: Any = "nested",
        shared: Cache | None = None,
        data_key: str | None = None,
        seed_keys: Mapping[str, str] | None = None,
    ) -> None:
        if feeding not in ("nested", "flat"):
            raise ParameterError(f'feeding must be "nested" or "flat": got {feeding!r}.')
        stages = build_stages(nodes, data.target.task, data.weights is not None)
        refuse_stale_fold_models(nodes, data, rows.rules.forward)
        self.refits = all(node.refit for node in nodes)
        self.data = data
        self.rows = rows
        self.vertices = link(nodes, stages, data, seed, shared, seed_keys)
        # A featurizer checks the table by making its features, which all fits then share.
        X = evolve(data.X, featurized=data.X.featurized.kept_in(shared))
        check_tables(nodes, self.vertices, X)
        if shared is None:
            data_key = ""  # No other data set is in the cache, so hashing this one is no use.
        self.engine = Engine(data, feeding == "flat", data_key)
        self.last = nodes[-1].name

    @property
    def seed_keys(self) -> dict[str, str]:
        """For each stage, the text that its seeds are drawn from, along with a fit's rows."""
        return {name: vertex.call.seed_key for name, vertex in self.vertices.items()}

    def plan(self) -> Plan:
        """Count the fits of `model()`."""
        return plan(self.vertices, self.data, [self.rows], self.engine.flat)

    def model(self, rows: Rows | None = None) -> Job:
        """The `Predictor` trained on `rows`, or on all of them."""
        rows = self.rows if rows is None else rows
        self._refuse_bad_plan([rows])
        return self.engine.model(self.vertices, rows)

    def held_out(self, name: str | None = None) -> Job:
        """For each split, its test rows and the output for them of a stage, by default the last."""
        self._refuse_bad_plan([train for train, _ in self.rows.folds])
        return self.engine.held_out(self.vertices[name or self.last], self.rows)

    def output(self, train: Rows, test: Rows, name: str | None = None) -> Job:
        """The rows of `test`, with the output for them of every stage refitted on `train`.

        With `name`, it is the output of that stage, in a graph whose plan has been checked.
        """
        if name is None:
            self._refuse_bad_plan([train])
        return self.engine.output(self.vertices[name or self.last], train, test, train)

    def unfed(self) -> list[Job]:
        """For each stage, how many rows it does not train on."""
        return [self.engine.unfed(vertex, self.rows) for vertex in self.vertices.values()]

    def _refuse_bad_plan(self, row_sets: Sequence[Rows]) -> None:
        # One level can only fail at its first split, before anything costly is done.
        if levels(self.vertices) > 1 and row_sets:
            plan(self.vertices, self.data, row_sets, self.engine.flat)
