"""Lag, burst and plateau, for any diffusion model."""

import numpy as np

from cascadekit import Array, DiffusionModel, ParameterError, hint

MODIFIERS = {"lag": (0, np.inf), "burst": (0, 1), "plateau": (0, 1)}


class Modified(DiffusionModel):
    """A model with any of `"lag"`, `"burst"` and `"plateau"` as further parameters.

    The burst comes out just after time zero. The rest follows the model, from the end of the
    lag, and levels off at the plateau.

    Args:
        model: The equation to modify.
        modifiers: Their names, in any order.

    Raises:
        ParameterError: If a name is unknown, or is a parameter of the model already.
    """

    def __init__(self, model: DiffusionModel, *modifiers: str) -> None:
        for name in modifiers:
            if name not in MODIFIERS:
                raise ParameterError(f"Unknown modifier {name!r}. {hint(name, MODIFIERS)}")
            if name in model.parameters:
                raise ParameterError(f"{model!r} already has a parameter {name!r}.")
        added = {name: bounds for name, bounds in MODIFIERS.items() if name in modifiers}
        if isinstance(model, Modified):
            added = {name: MODIFIERS[name] for name in MODIFIERS if name in (*added, *model.added)}
            model = model.model
        self.model: DiffusionModel = model
        self.added: tuple[str, ...] = tuple(added)
        self.parameters = {**model.parameters, **added}
        self.amounts = (*model.amounts, *(name for name in added if name != "lag"))
        self.diffusivity = model.diffusivity
        self.valid_up_to = None if "plateau" in added else model.valid_up_to

    def release(self, t: Array, **values: Array) -> Array:
        own = {name: values.pop(name) for name in self.added}
        burst, plateau = own.get("burst", 0), own.get("plateau", 1)
        elapsed = np.maximum(t - own["lag"], 0) if "lag" in own else t
        rest = self.model.evaluate(elapsed, *(values[name] for name in self.model.parameters))
        if not self.model.amounts:
            return (t > 0) * burst + (plateau - burst) * rest
        # This curve sets its own height, so a plateau can only cut it off.
        total = (t > 0) * burst + rest
        return np.minimum(total, plateau) if "plateau" in own else total

    def __repr__(self) -> str:
        return f"Modified({', '.join(map(repr, (self.model, *self.added)))})"


def for_amounts(model: DiffusionModel) -> DiffusionModel:
    """Return a model for release whose dose is unknown: it levels off at any height, not at 1."""
    base = model.model if isinstance(model, Modified) else model
    if "plateau" not in model.parameters and base.amounts:
        return model
    if isinstance(model, Modified):
        unbounded = Modified(base, *model.added, "plateau")
    elif "plateau" in model.parameters:
        return model
    else:
        unbounded = Modified(model, "plateau")
    unbounded.parameters = {**unbounded.parameters, "plateau": (0, np.inf)}
    return unbounded
