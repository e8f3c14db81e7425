"""From a name such as `"weibull+lag"` to a diffusion model."""

import re
from typing import Any

from cascadekit import DiffusionModel, ParameterError
from cascadekit_plugins.release.models.modifiers import Modified
from cascadekit_registry import active_registry

KIND = "diffusion model"


def find_model(model: Any) -> DiffusionModel:
    """Resolve a model, its class, or a registered name with any of `+lag`, `+burst`, `+plateau`.

    Raises:
        ParameterError: If it is no diffusion model, or a modifier is unknown.
        RegistryError: If the name is not registered.
    """
    found, modifiers = model, []
    if isinstance(model, str):
        name, *modifiers = (part.strip() for part in model.split("+"))
        found = active_registry().load(KIND, name)
    if isinstance(found, type) and issubclass(found, DiffusionModel):
        found = found()
    if not isinstance(found, DiffusionModel):
        raise ParameterError(
            f"A diffusion model is a registered name or a DiffusionModel: got {found!r}."
        )
    found.check()
    return Modified(found, *modifiers) if modifiers else found


def registered_models() -> list[str]:
    """Name every installed model."""
    return [entry.name for entry in active_registry().entries(KIND)]


def name_of(model: Any) -> str:
    """Return what a table of fits calls a model."""
    if isinstance(model, str):
        return model
    if isinstance(model, Modified):
        return "+".join((name_of(model.model), *model.added))
    cls = model if isinstance(model, type) else type(model)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
