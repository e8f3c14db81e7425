"""The costly calls: training one stage, and asking it for its output. Any worker may run them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.digest import digest
from cascadekit.errors import StageError, blame
from cascadekit.folds.splits import Rows
from cascadekit.graph.per_target import PerTarget
from cascadekit.stages.context import Query, Training
from cascadekit.stages.guards import as_matrix
from cascadekit.stages.stage import Stage
from cascadekit.table.dataset import Dataset
from cascadekit.table.notes import unannounced
from cascadekit.table.targets import Target


class Call(NamedTuple):
    """A stage's name and its place in the graph: what a worker needs besides stage and data.

    Attributes:
        seed_key: The text that is hashed, with a fit's rows, to give that fit's seed.
        fed_probabilities: See `Training`.
        other_targets: See `Training`.
        same_target: The parents that predict the stage's own target.
    """

    name: str
    parents: tuple[str, ...]
    seed_key: str
    fed_probabilities: bool
    other_targets: dict[str, Target]
    same_target: tuple[str, ...]

    def training(self, data: Dataset, rows: Rows) -> Training:
        """Return `rows` of `data`, with a 31-bit seed for this stage and these positions."""
        seed = int(digest(self.seed_key, rows.positions_key)[:8], 16) >> 1
        return Training.of(data, rows, seed)


def train(
    shares_cores: bool, call: Call, stage: Stage, data: Dataset, rows: Rows, fed: dict[str, Array]
) -> Stage:
    """Return a trained copy of `stage`."""
    training = call.training(data, rows)
    training.parents = call.parents
    training.fed = fed
    training.shares_cores = shares_cores
    training.fed_probabilities = call.fed_probabilities
    training.other_targets = call.other_targets
    try:
        stage = stage.unfitted()
        if data.has_gaps and not stage.tags.takes_target_gaps and np.isnan(training.y).any():
            stage = PerTarget(stage, call.same_target)
        with unannounced(), data.X.featurized.shared():
            stage.train(training)
    except Exception as error:
        raise blame(call.name, f"fitting on {len(rows)} rows", error) from error
    return stage


def apply(
    shares_cores: bool,
    call: Call,
    stage: Stage,
    data: Dataset,
    index: Index,
    fed: dict[str, Array],
    own_rows: bool,
) -> tuple[Index, Array]:
    """Return the rows at `index` with a trained stage's output for them."""

    def ask(name: str, rows: Index | None) -> Array:
        return fed[name] if rows is None else fed[name][rows]

    X = data.X if len(index) == len(data) else data.X.take(index)
    try:
        output = stage.output(Query(X, call.parents, ask, own_rows))
        return index, checked(output, stage, len(index), data.y.shape[1])
    except Exception as error:
        raise blame(call.name, "predicting", error) from error


def shortcut(
    shares_cores: bool, call: Call, stage: Stage, data: Dataset, rows: Rows
) -> Sequence[tuple[Index, Array]] | None:
    """Return a stage's own held-out outputs for each split of `rows`, if it offers them."""
    try:
        outputs = stage.unfitted().held_out(call.training(data, rows))
        if outputs is None:
            return None
        return [
            (rows.index[test], checked(output, stage, len(test), data.y.shape[1]))
            for (_, test), output in zip(rows.splits(), outputs, strict=True)
        ]
    except Exception as error:
        raise blame(call.name, "making its held-out outputs", error) from error


def checked(output: Any, stage: Stage, rows: int, width: int) -> Array:
    """Return an output as a matrix, refusing one of the wrong shape or with NaN or infinity."""
    if stage.kind == "transformer":
        return as_matrix(output, rows)
    output = np.asarray(output, dtype=np.float64)
    if output.shape != (rows, width):
        if width != 1 or output.shape != (rows,):
            raise StageError(f"Its output has the shape {output.shape}, not {(rows, width)}.")
        output = output[:, None]
    if not np.isfinite(output).all():
        raise StageError("Its output holds NaN or infinite values.")
    return output
