"""The built-in feeders: what a learner is given of the stages before it."""

import numpy as np
from attrs import evolve

from cascadekit import Append, Array, DataError, Feeder, GraphError, Table, Wiring

__all__ = ["Append", "Only", "Ratio", "Residual", "Teacher"]


class Only(Feeder):
    """The parents' outputs alone, as in stacking."""

    @property
    def reads_table(self) -> bool:  # type: ignore[override]
        return type(self).inputs is not Only.inputs  # A subclass may read more.

    def inputs(self, X: Table, fed: Table) -> Table:
        return fed


class Teacher(Feeder):
    """The published model's feeding: the true target in training, a parent's estimate after.

    The learner learns to copy that column, so this is for comparison and not for use.
    """

    teaches = True

    def check(self, wiring: Wiring) -> None:
        _need_predictions(self, wiring)


class Residual(Feeder):
    """The learner reads the table, and predicts what its one parent gets wrong.

    The parent predicts the same target, or `learns` a cheaper measurement of it.
    """

    looks_at_cells = False
    signed_target = True

    def check(self, wiring: Wiring) -> None:
        others = wiring.other_targets - wiring.measurements
        _need_predictions(self, evolve(wiring, other_targets=others))
        name = type(self).__name__.lower()
        if len(wiring.parents) != 1:
            raise GraphError(
                f"The feeder {name!r} corrects one parent, not {len(wiring.parents)}. "
                "Put a selector such as BestOf between them."
            )
        if wiring.task == "classification":
            raise GraphError(f"The feeder {name!r} is for regression. Use 'append' with classes.")

    def inputs(self, X: Table, fed: Table) -> Table:
        return X

    def target(self, y: Array, fed: Table) -> Array:
        return y - fed.values

    def restore(self, output: Array, fed: Table) -> Array:
        return output + fed.values


class Ratio(Residual):
    """The learner reads the table, and predicts the factor by which its one parent is off."""

    signed_target = False

    def target(self, y: Array, fed: Table) -> Array:
        one_sign = (fed.values > 0).all(axis=0) | (fed.values < 0).all(axis=0)
        if not np.all(one_sign):
            raise DataError(
                "The feeder 'ratio' divides by the parent's predictions, and they reach or cross "
                "0. Fit the parent with target='log', or use 'residual'."
            )
        return y / fed.values

    def restore(self, output: Array, fed: Table) -> Array:
        return output * fed.values


def _need_predictions(feeder: Feeder, wiring: Wiring) -> None:
    who = f"The feeder {type(feeder).__name__.lower()!r} needs a prediction"
    wiring.require_predictions(who, "Use 'append' or 'only'.")
