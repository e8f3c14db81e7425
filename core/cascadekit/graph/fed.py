"""The stage that joins a learner to its feeder, its columns and its target transform."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from attrs import evolve

from cascadekit.arrays import Array
from cascadekit.errors import DataError, GraphError, StageError, hint
from cascadekit.stages.context import Query, Training, Wiring
from cascadekit.stages.feeder import Feeder
from cascadekit.stages.stage import Stage
from cascadekit.state import SavedState, State
from cascadekit.table.aims import PARTS
from cascadekit.table.table import Columns, Table, side_by_side
from cascadekit.table.targets import Target


class Scale(NamedTuple):
    """A scale on which a regressor can learn. `domain` says in words which values it takes."""

    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    domain: str


TARGET_TRANSFORMS = {
    "log": Scale(np.log, np.exp, "above 0"),
    "log1p": Scale(np.log1p, np.expm1, "above -1"),
    "sqrt": Scale(np.sqrt, lambda root: np.maximum(root, 0) ** 2, "of at least 0"),
}


def output_names(stage: str, kind: str, width: int, target: Target) -> list[str]:
    """Name the columns of a stage's output."""
    if kind == "transformer":
        return [f"{stage}_{j}" for j in range(width)]
    if width == 1:
        return [stage]
    return [f"{stage}_{label}" for label in target.names]


def claim_names(wanted: Sequence[str], taken: set[str]) -> list[str]:
    """Append `_` to each name until it is free, and add it to `taken`."""
    names = []
    for name in wanted:
        while name in taken:
            name += "_"
        taken.add(name)
        names.append(name)
    return names


class FedStage(Stage):
    """Wraps a learner, and builds its table and target from the parents' outputs.

    `inner` never sees the parents itself. `transform` is a key of `TARGET_TRANSFORMS`.

    Attributes:
        fed_columns_: The columns that the parents' outputs become.
        skips_: For each parent, whether its first column is left out, as it is for two classes.
        predictions_: How many of the last fed columns are predictions of this stage's target.
    """

    lazy = False

    def __init__(
        self,
        inner: Stage,
        feeder: Feeder | None,
        columns: Sequence[str | int] | None,
        transform: str | None,
        parent_kinds: Sequence[str],
    ) -> None:
        self.inner = inner
        self.feeder = feeder
        self.columns = columns
        self.transform = transform
        self.parent_kinds = tuple(parent_kinds)
        self.kind = inner.kind
        self.task = inner.task
        self.cross_fitted = inner.cross_fitted
        tags = inner.tags
        self.has_probabilities = tags.has_probabilities
        self.uses_splits = tags.uses_splits
        self.uses_names = tags.uses_names
        is_taught = feeder is not None and feeder.teaches  # A gap in y would be one in its table.
        self.has_own_targets = tags.has_own_targets and not is_taught
        self.takes_target_gaps = (tags.takes_target_gaps or tags.has_own_targets) and not is_taught

    def check(self, wiring: Wiring) -> None:
        self.inner.check(Wiring({}, wiring.task, wiring.weighted))
        if self.feeder is not None:
            self.feeder.check(evolve(wiring, task=wiring.task or self.task))
        if self.feeder is not None and self.feeder.teaches and self.kind == "transformer":
            raise GraphError("A transformer cannot be taught: it would pass the target on.")
        if self.transform is not None:
            self._check_transform(self.transform, wiring)

    def _check_transform(self, name: str, wiring: Wiring) -> None:
        if name not in TARGET_TRANSFORMS:
            known = hint(name, [*TARGET_TRANSFORMS, *PARTS])
            raise GraphError(f"Unknown target transform {name!r}. {known}")
        if "classification" in (wiring.task, self.task) or self.kind == "transformer":
            raise GraphError(f"target={name!r} is for regressors of a quantity.")
        if self.feeder is not None and self.feeder.signed_target:
            raise GraphError(
                f"target={name!r} needs values {TARGET_TRANSFORMS[name].domain}, "
                f"and the feeder {type(self.feeder).__name__.lower()!r} leaves differences of "
                "either sign. For a residual of logarithms, use feeder='ratio' with target='log'. "
                "Or add the whole cascade as one stage, with that target."
            )

    def check_table(self, X: Table, target: Target) -> None:
        own = self.own_columns(X)
        if self.feeder is None:  # Otherwise its table does not exist yet.
            self.inner.check_table(own, target)

    def trains_on(self, parents: Sequence[str]) -> Sequence[str]:
        return () if self.feeder is not None and self.feeder.teaches else parents

    def train(self, rows: Training) -> None:
        X = self.own_columns(rows.X)
        y = rows.y
        if self.feeder is not None:
            if self.feeder.teaches:
                outputs = [y] * len(rows.parents)
            else:
                outputs = [rows.parent(name) for name in rows.parents]
            self._name_fed_columns(outputs, rows)
            fed = self._fed_table(outputs)
            X = self.feeder.inputs(X, fed)
            y = self.feeder.target(y, fed)
            _check_feeding(self.feeder, X, y, rows)
        if self.transform is not None:
            y = self._transformed(y, self.transform)
        if y is not rows.y:
            X = evolve(X, fed=0)  # The fed columns no longer predict what the learner is to learn.
        self.inner.train(evolve(rows, X=X, y=y, parents=(), fed={}, other_targets={}))

    def output(self, query: Query) -> Array:
        X, fed = self._inputs(query)
        output = self.inner.output(Query(X, own_rows=query.own_rows))
        if self.transform is not None:
            output = TARGET_TRANSFORMS[self.transform].inverse(output)
        if self.feeder is None or fed is None or self.kind == "transformer":
            return output
        return self.feeder.restore(output, fed)

    def decide(self, query: Query) -> Array:
        if self._changes_output():
            return super().decide(query)
        X, _ = self._inputs(query)
        return self.inner.decide(Query(X))

    def thresholds(self) -> Array | None:
        return None if self._changes_output() else self.inner.thresholds()

    def margins(self, query: Query) -> Array | None:
        return None if self._changes_output() else self.inner.margins(Query(self._inputs(query)[0]))

    def _changes_output(self) -> bool:
        return self.feeder is not None and type(self.feeder).restore is not Feeder.restore

    def unfitted(self) -> Self:
        other = copy(self)
        other.inner = self.inner.unfitted()
        return other

    def write_state(self) -> State:
        """Return how the parents' outputs become columns. `inner` is saved separately."""
        if self.feeder is None:
            return {}
        return {
            "columns": self.fed_columns_,
            "skips": self.skips_,
            "predictions": self.predictions_,
        }

    def read_state(self, state: SavedState) -> None:
        if self.feeder is not None:
            self.fed_columns_ = state.instance("columns", Columns)
            self.skips_ = state.instance("skips", list)
            self.predictions_ = int(state.number("predictions"))

    def exposed(self) -> Any:
        return self.inner.exposed()

    def own_columns(self, X: Table) -> Table:
        """Return the columns of the table that the stage was given with `columns`."""
        if self.columns is None:
            return X
        return X.select(X.columns.chosen(self.columns))

    def _inputs(self, query: Query) -> tuple[Table, Table | None]:
        X = self.own_columns(query.X)
        if self.feeder is None:
            return X, None
        fed = self._fed_table([query.parent(name) for name in query.parents])
        return self.feeder.inputs(X, fed), fed

    def _name_fed_columns(self, outputs: list[Array], rows: Training) -> None:
        """Set `fed_columns_`, `skips_`, and how many of the last columns predict the target."""
        names: list[str] = []
        taken = set(rows.X.columns.names)
        self.skips_ = []
        self.predictions_ = 0
        for parent, kind, output in zip(rows.parents, self.parent_kinds, outputs, strict=True):
            learned = rows.other_targets.get(parent, rows.target)
            # Of two probabilities that sum to one, the first says nothing new.
            is_binary = learned.classes is not None and len(learned.classes) == 2
            skips_first = is_binary and kind != "transformer"
            self.skips_.append(skips_first)
            own = output_names(parent, kind, output.shape[1], learned)
            if skips_first:
                own = own[1:]
            if kind != "transformer" and parent not in rows.other_targets:
                self.predictions_ += len(own)
            else:
                self.predictions_ = 0
            names += claim_names(own, taken)
        self.fed_columns_ = rows.X.columns.select(()).extended(names)

    def _fed_table(self, outputs: list[Array]) -> Table:
        if any(self.skips_):
            outputs = [
                np.ascontiguousarray(output[:, 1:]) if skip else output
                for output, skip in zip(outputs, self.skips_, strict=True)
            ]
        complete = "transformer" not in self.parent_kinds
        values = side_by_side(outputs)
        if values.shape[1] != len(self.fed_columns_.names):
            raise StageError(
                f"Its parents give {values.shape[1]} column(s), but gave "
                f"{len(self.fed_columns_.names)} in training. A transformer must keep its width."
            )
        return Table(values, self.fed_columns_, complete, self.predictions_)

    @staticmethod
    def _transformed(y: Array, name: str) -> Array:
        scale = TARGET_TRANSFORMS[name]
        with np.errstate(all="ignore"):
            transformed = scale.forward(y)
        if not (np.isfinite(transformed) | np.isnan(y)).all():
            least = np.nanmin(y)
            raise DataError(f"target={name!r} needs values {scale.domain}, and one is {least:g}.")
        return transformed


def _check_feeding(feeder: Feeder, X: Any, y: Any, rows: Training) -> None:
    name = type(feeder).__name__
    if not isinstance(X, Table) or len(X) != len(rows):
        raise StageError(
            f"{name}.inputs must return a Table of {len(rows)} rows. "
            "Make one of a matrix with Table(matrix, Columns(names))."
        )
    if np.ndim(y) != 2 or len(y) != len(rows):
        raise StageError(
            f"{name}.target must return a matrix like y, of the shape {rows.y.shape}: "
            f"got {np.shape(y)}."
        )
