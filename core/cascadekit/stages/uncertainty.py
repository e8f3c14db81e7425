"""How a stage declares that it knows the uncertainty of its own predictions."""

import math
from typing import NamedTuple, Protocol, runtime_checkable

from cascadekit.arrays import Array
from cascadekit.stages.context import Query


class Uncertainty(NamedTuple):
    """Standard deviations in the targets' units, each with a row per row and a column per target.

    Attributes:
        mean_std: That of the predicted mean, which more runs would reduce.
        total_std: That of a new measurement: `mean_std` and the noise together.
        degrees_of_freedom: Those of Student's t, where the noise is estimated from few rows. One
            number, or one per target.
        correlation: That between the targets' errors, or None if they are independent.
        logged: Whether each target's errors are normal in its logarithm, or None if none are. Its
            standard deviations are then those of the logarithm, times the prediction.
    """

    mean_std: Array
    total_std: Array
    degrees_of_freedom: float | Array = math.inf
    correlation: Array | None = None
    logged: Array | None = None


@runtime_checkable
class UncertainStage(Protocol):
    """A regressor with an error model, such as a Gaussian process.

    Where it is a cascade's only stage, `suggest` and `p_pass` use it in place of held-out errors.
    """

    def uncertainty(self, query: Query) -> Uncertainty:
        """Say how uncertain `output(query)` is."""
