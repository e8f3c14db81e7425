"""What a plain scikit-learn estimator is given of the target."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import define

from cascadekit.adapters import boosters, traits
from cascadekit.adapters.inputs import Needs
from cascadekit.arrays import Array, Index
from cascadekit.encoding.encoder import is_extreme
from cascadekit.encoding.moments import weighted_moments
from cascadekit.errors import StageError
from cascadekit.stages.context import Training
from cascadekit.stages.roles import HasRoles
from cascadekit.stages.standardized import Standardized
from cascadekit.state import SavedState, State

_LEAST_SPREAD = 0.01
"""XGBoost makes no split that gains less than 1e-6, whatever the target's unit."""
_LOSSES = ("loss", "criterion", "objective")
# With these, a tree's fit to a target in another unit is the same fit in that unit.
_UNIT_FREE_LOSSES = {"squared_error", "friedman_mse", "absolute_error", "deprecated"}
_UNIT_FREE_LOSSES |= {"linear", "square", "exponential", "regression", "reg:squarederror", "RMSE"}
# Set to anything but 0, these depend on the target's unit. A grid may hold any of them.
_IN_TARGET_UNITS = {"min_impurity_decrease", "ccp_alpha", "min_split_gain", "gamma", "reg_alpha"}
_IN_TARGET_UNITS |= {"max_delta_step", "base_score", "reg_sqrt", "early_stopping_min_delta"}
_IN_TARGET_UNITS |= {"cegb_penalty_split", "model_shrink_rate", *traits.GRIDS}
_ANY_LABELS = ("sklearn", "lightgbm", "cascadekit", "cascadekit_plugins")


@define(eq=False)
class TargetCoding:
    """How one fit's targets are passed, and its predictions read.

    Attributes:
        present: The classes that this fit's rows have.
        numbered: Whether the estimator gets those as 0, 1, 2 ... in place of their labels.
        centre: What is subtracted from each target, or None.
        scale: What each target is then divided by, or None.
    """

    present: Index
    numbered: bool = False
    centre: Array | None = None
    scale: Array | None = None

    @classmethod
    def unchanged(cls, y: Array) -> Self:
        """Return the coding that passes these targets as they are."""
        return cls(np.flatnonzero((np.abs(y) > 0).any(axis=0)))

    @classmethod
    def learn(cls, needs: Needs, rows: Training, task: str | None) -> Self:
        """Decide the coding for an estimator with this task."""
        coding = cls.unchanged(rows.y)
        if rows.target.classes is not None and task != "regression":
            coding.numbered = not _takes_labels(needs, rows.target.classes)
        is_standardized = isinstance(needs.estimator, Standardized)
        may_scale = task == "regression" and (is_standardized or needs.is_trees)
        if may_scale and not np.isnan(rows.y).any():
            centre, spread = weighted_moments(rows.y, rows.weights, constant_scale=0.0)
            troubles = is_extreme(centre, spread) | ((spread > 0) & (spread < _LEAST_SPREAD))
            if is_standardized or (troubles.any() and _is_free_of_units(needs)):
                coding.centre = centre
                coding.scale = np.where(spread > 0, spread, 1.0)
        return coding

    def labels(self, y: Array, classes: Array) -> Array:
        """Return what a classifier is to learn, from a 0/1 column per class."""
        positions = y.argmax(axis=1)
        labels = np.searchsorted(self.present, positions) if self.numbered else classes[positions]
        gaps = np.isnan(y[:, 0])
        if gaps.any():
            return np.where(gaps, np.nan, labels.astype(object))
        return labels

    def positions(self, labels: Any, classes: Array) -> Index:
        """Return the position among `classes` of each label that the estimator gives."""
        labels = np.asarray(labels).ravel()
        if self.numbered:
            return self.present[labels.astype(np.intp)]
        position = {label: j for j, label in enumerate(classes.tolist())}
        codes, distinct = pd.factorize(labels)
        if unknown := [label for label in distinct.tolist() if label not in position]:
            raise StageError(f"It predicts the class {unknown[0]!r}, which y does not hold.")
        return np.array([position[label] for label in distinct.tolist()], dtype=np.intp)[codes]

    def class_parameters(self, params: dict[str, Any], classes: Array) -> dict[str, Any]:
        """Restate the parameters that hold labels, for numbered classes."""
        number = {label: j for j, label in enumerate(classes[self.present].tolist())}
        restated: dict[str, Any] = {}
        for key, value in params.items():
            if key.endswith(("class_weight", "class_weights")) and isinstance(value, Mapping):
                restated[key] = {number[c]: weight for c, weight in value.items() if c in number}
            elif key.endswith("class_names") and value is not None:
                restated[key] = [number[label] for label in value if label in number]
                weights_key = key.removesuffix("names") + "weights"
                if isinstance(weights := params.get(weights_key), list | tuple):
                    pairs = zip(value, weights, strict=True)
                    restated[weights_key] = [weight for c, weight in pairs if c in number]
        return restated

    def scaled(self, y: Array) -> Array:
        """Return what a regressor is to learn."""
        return y if self.scale is None else (y - self.centre) / self.scale

    def restored(self, output: Array) -> Array:
        """Return a regressor's predictions in the target's units."""
        return output if self.scale is None else output * self.scale + self.centre

    def write_state(self) -> State:
        """Return the fields as plain values."""
        return {
            "present": self.present,
            "numbered": self.numbered,
            "centre": self.centre,
            "scale": self.scale,
        }

    @classmethod
    def from_state(cls, state: SavedState, width: int) -> Self:
        """Make a coding of a saved state, for `width` targets or classes."""
        coding = cls(state.indices("present", None, below=width), bool(state.value("numbered")))
        if state.value("scale") is not None:
            coding.centre = state.array("centre", width)
            coding.scale = state.array("scale", width)
        return coding


def _takes_labels(needs: Needs, classes: Array) -> bool:
    """Tell whether an estimator is known to take these labels, and so can show them itself."""
    library = boosters.library_for(needs.last)
    if isinstance(library, boosters.LightGBM) and library.stops_early(needs.last.get_params()):
        return False  # Version 4.7 numbers the classes of `y`, and not those of `eval_y`.
    is_known = all(
        traits.library_of(part) in _ANY_LABELS or isinstance(part, HasRoles) for part in needs.parts
    )
    if classes.dtype.kind == "f":
        return is_known and bool((classes == np.round(classes)).all())
    return is_known and (classes.dtype != object or all(type(c) is str for c in classes))


def _is_free_of_units(needs: Needs) -> bool:
    """Tell whether trees would fit the same to a target in any other unit."""
    if any(traits.instance_of(part, traits.TARGET_TRANSFORMER) for part in needs.parts):
        return False
    for loss in boosters.find_parameters(needs.estimator, needs.params, _LOSSES):
        is_named = isinstance(loss.value, str)
        if not is_named or loss.library.usual_loss_name(loss.value) not in _UNIT_FREE_LOSSES:
            return False
    in_units = boosters.find_parameters(needs.estimator, needs.params, _IN_TARGET_UNITS)
    return not any(np.any(parameter.value) for parameter in in_units)
