"""Folds a row of features into a square grey image."""

import math
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from cascadekit import Array, SavedState, State, Training, Transformer, component, one_of, param

WHITE = 255.0
FEWEST_GREYS = 8
SCALES = one_of("overall", "column", "auto")


class Greys:
    """Maps training's least value to 0 and its greatest to 255. Values beyond them are clipped.

    Attributes:
        low: For each column, the value that is black.
        span: For each column, the distance from black to white.
    """

    def __init__(self, X: Array, one_hot: Array, scale: str) -> None:
        low, high = X.min(axis=0), X.max(axis=0)
        if scale != "column" and not one_hot.all():
            least, most, spans = low[~one_hot].min(), high[~one_hot].max(), (high - low)[~one_hot]
            if (
                scale == "overall"
                or (spans[spans > 0] * WHITE >= FEWEST_GREYS * (most - least)).all()
            ):
                low, high = np.full_like(low, least), np.full_like(high, most)
        # A level is there or not, whatever the unit of the numbers beside it.
        self.low = np.where(one_hot, 0.0, low)
        self.span = np.where(one_hot | (high == low), 1.0, high - low)

    @property
    def side(self) -> int:
        """The image's width and height."""
        return math.isqrt(len(self.low) - 1) + 1

    def write_state(self) -> State:
        """Return the scale, as the entry `greys` of a stage's state."""
        return {"greys": {"low": self.low, "span": self.span}}

    @classmethod
    def from_state(cls, state: SavedState, width: int) -> Self:
        """Check the entry `greys` of a stage's state, for rows of `width` columns."""
        # A file of version 0.1.0 holds the object itself.
        is_old = state.version == 0
        saved = SavedState(vars(state.value("greys_"))) if is_old else state.part("greys")
        greys = object.__new__(cls)
        greys.low, greys.span = saved.array("low", width), saved.array("span", width)
        return greys

    def __call__(self, X: Array) -> Array:
        """Return an image for each row, filled line by line. Spare pixels are black."""
        pixels = np.zeros((len(X), self.side**2))
        pixels[:, : X.shape[1]] = ((X - self.low) / self.span).clip(0, 1) * WHITE
        return pixels.reshape(-1, self.side, self.side)


@component
class FeatureImages(Transformer):
    """Scales features to 0..255 and folds each row into the smallest square that holds it.

    `transform` gives a column for each pixel, and `images` the squares. Greys are not rounded.

    Args:
        scale: `"overall"` uses the least and greatest number in the training table, as published.
            `"column"` uses each column's own. `"auto"` is overall unless that would leave a
            column under 8 greys, as mixed units do.

    Attributes:
        side_: The images' width and height.
    """

    scale: str = param("overall", SCALES)

    uses_splits = False
    clips = False  # The greatest value itself is white.
    keeps_places = True  # A pixel that is always black is still part of the image.

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        self.greys_ = Greys(X, self.encoder_.one_hot, self.scale)

    @property
    def side_(self) -> int:
        return self.greys_.side

    def write_state(self) -> State:
        return self.greys_.write_state()

    def read_state(self, state: SavedState) -> None:
        self.greys_ = Greys.from_state(state, len(self.encoder_.names))

    def infer(self, X: Array) -> Array:
        return self.greys_(X).reshape(len(X), -1)

    def images(self, X: Any) -> Array:
        """Return an array of shape (rows, side, side)."""
        query = self.query(X)
        return self.greys_(self.encoder_(query.X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name each pixel by its line and its place in the line."""
        check_is_fitted(self)
        return np.array([f"pixel{i}_{j}" for i, j in np.ndindex(self.side_, self.side_)], object)
