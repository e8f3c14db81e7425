"""The contract of a feeder, which decides what a learner is given."""

from sklearn.base import BaseEstimator

from cascadekit.arrays import Array
from cascadekit.stages.context import Wiring
from cascadekit.stages.parameters import check_params
from cascadekit.table.table import Table


class Feeder(BaseEstimator):
    """Builds a learner's inputs and target from its parents' outputs. Override what differs.

    `fed` is a table of the parents' outputs in `after` order: held-out ones in training.
    A feeder learns nothing, and treats each row on its own.

    Attributes:
        teaches: If true, `fed` holds the true target in training, and no held-out output is made.
        reads_table: False if `inputs` does not look at `X`.
        signed_target: True if `target` gives values of either sign, which no log scale can take.
    """

    kind = "feeder"
    teaches = False
    reads_table = True
    signed_target = False

    @property
    def looks_at_cells(self) -> bool:
        """Whether `inputs` may do more with the table than hand it on to the learner."""
        return self.reads_table and type(self).inputs is not Feeder.inputs

    def inputs(self, X: Table, fed: Table) -> Table:
        """Return the table that the learner reads, with the same rows as `X`."""
        return X.join(fed)

    def target(self, y: Array, fed: Table) -> Array:
        """Return what the learner is to predict: a matrix like `y`."""
        return y

    def restore(self, output: Array, fed: Table) -> Array:
        """Turn the learner's output into a prediction: the inverse of `target`."""
        return output

    def check(self, wiring: Wiring) -> None:
        """Raise a `ValueError` if the feeder cannot work in this place. Runs before any fit."""
        check_params(self)


class Append(Feeder):
    """The default feeder: the table's columns, then the parents' outputs."""
