"""What a model of curves offers, so that `optimize` and `suggest` can aim at a curve."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from cascadekit.arrays import Array


class CurveLayout(NamedTuple):
    """How a fitted model's table holds its curves.

    Attributes:
        time: The column of times.
        typical_times: A few times that span the measured curves, such as their quartiles.
        early: The columns that hold measured points of the curve, which nobody can choose.
        limits: The lowest and the highest value that a curve can take. Either may be infinite.
    """

    time: str
    typical_times: tuple[float, ...]
    early: tuple[str, ...]
    limits: tuple[float, float]


@runtime_checkable
class CurveModel(Protocol):
    """A `CascadeBuilder` whose rows are a formulation and a time, as in `ReleaseCascade`."""

    def curve_layout(self) -> CurveLayout:
        """Describe the fitted model's curves."""

    def predict_curves(self, formulations: Any, times: ArrayLike) -> Array:
        """Predict a row per formulation and a column per time, in the training table's unit."""

    def draw_curves(self, formulations: Any, times: ArrayLike) -> Array:
        """Draw equally likely outcomes of a new run, in the shape (formulations, draws, times).

        Every call must use the same draws of the error, so that a search can compare formulations.
        """

    def check_curve(self, times: Array, release: Array, /) -> None:
        """Check a curve that a user asks for.

        Raises:
            ParameterError: If the values are in another scale, or the times outside the model's.
        """

    def similarity(self, reference: ArrayLike, curve: ArrayLike) -> float:
        """Return the similarity factor f2 of two curves in the model's scale, at the same times."""
