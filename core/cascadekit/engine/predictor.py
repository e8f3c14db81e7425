"""A trained graph, which runs only the stages that its output needs."""

from collections.abc import Callable
from typing import TypeVar

from cascadekit.arrays import Array, Index
from cascadekit.engine.work import checked
from cascadekit.errors import StageError, blame
from cascadekit.stages.context import Query
from cascadekit.stages.stage import Stage
from cascadekit.table.table import Table
from cascadekit.table.targets import Target

T = TypeVar("T")


class Predictor:
    """Trained stages by name, with their parents and targets. Parents first, the output last."""

    def __init__(
        self,
        stages: dict[str, Stage],
        parents: dict[str, tuple[str, ...]],
        targets: dict[str, Target],
    ) -> None:
        self.stages = stages
        self.parents = parents
        self.targets = targets
        *_, self.last = stages
        # Stages that are sure to be needed run first, in order, so a deep graph does not recurse.
        sure = {self.last}
        for name, stage in reversed(stages.items()):
            if name in sure and not stage.tags.lazy:
                sure.update(stage.reads(parents[name]))
        self.sure = [name for name in stages if name in sure and name != self.last]

    def output(self, X: Table) -> Array:
        """Return the output stage's matrix."""
        return self._started(X, self.last).ask(self.last, None)

    def decide(self, X: Table) -> Array:
        """Return the position of each row's class."""
        return self._ask_decider(X, lambda stage, query: stage.decide(query))

    def margins(self, X: Table) -> Array | None:
        """Return the decision values of the stage that decides, if it has any."""
        return self._ask_decider(X, lambda stage, query: stage.margins(query))

    def thresholds(self, name: str | None = None) -> Array | None:
        """Return the thresholds by which a stage decides, by default the last, if it has any."""
        return self.stages[self._decider(name or self.last)].thresholds()

    def _decider(self, name: str) -> str:
        while chosen := self.stages[name].stands_for(self.parents[name]):
            name = chosen
        return name

    def _ask_decider(self, X: Table, ask: Callable[[Stage, Query], T]) -> T:
        name = self._decider(self.last)
        prediction = self._started(X, name)
        try:
            return ask(self.stages[name], Query(X, self.parents[name], prediction.ask))
        except Exception as error:
            raise prediction.blamed(name, error) from error

    def outputs(self, X: Table) -> dict[str, Array]:
        """Return every stage's matrix."""
        prediction = _Prediction(self, X)
        return {name: prediction.ask(name, None) for name in self.stages}

    def _started(self, X: Table, until: str) -> "_Prediction":
        """Start a prediction, running the stages before `until` that are sure to be needed."""
        prediction = _Prediction(self, X)
        for name in self.sure:
            if name == until:
                break
            prediction.ask(name, None)
        return prediction


class _Prediction:
    """The stages' outputs for one table, each computed when it is first asked for.

    A stage such as a gate asks a parent for some rows only. Those rows get a prediction of their
    own, kept in `parts`, whose `whole` is this one and whose `rows` are their positions in it.
    """

    __slots__ = ("X", "failed", "model", "outputs", "parts", "rows", "whole")

    def __init__(
        self,
        model: Predictor,
        X: Table,
        whole: "_Prediction | None" = None,
        rows: Index | None = None,
    ) -> None:
        self.model = model
        self.X = X
        self.whole = whole
        self.rows = rows
        self.outputs: dict[str, Array] = {}
        self.parts: dict[bytes, _Prediction] = {}
        self.failed: list[StageError] = [] if whole is None else whole.failed

    def ask(self, name: str, rows: Index | None) -> Array:
        known = self._known(name)
        if known is not None:
            return known if rows is None else known[rows]
        if rows is not None:
            key = rows.tobytes()
            if key not in self.parts:
                self.parts[key] = _Prediction(self.model, self.X.take(rows), self, rows)
            return self.parts[key].ask(name, None)
        model = self.model
        stage = model.stages[name]
        try:
            output = stage.output(Query(self.X, model.parents[name], self.ask))
            output = checked(output, stage, len(self.X), len(model.targets[name].names))
        except Exception as error:
            raise self.blamed(name, error) from error
        self.outputs[name] = output
        return output

    def _known(self, name: str) -> Array | None:
        known = self.outputs.get(name)
        if known is not None or self.whole is None:
            return known
        of_whole = self.whole._known(name)
        return None if of_whole is None else of_whole[self.rows]

    def blamed(self, name: str, error: Exception) -> StageError:
        """Name the stage that failed first, not those that were waiting for it."""
        if not self.failed or error is not self.failed[-1]:
            self.failed.append(blame(name, "predicting", error))
        else:
            self.failed.append(StageError(*error.args))
        return self.failed[-1]
