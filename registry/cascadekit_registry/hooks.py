"""The hooks that a plugin may implement."""

from collections.abc import Callable

import pluggy

PROJECT = "cascadekit"

CONTRACT_VERSION = 1
"""A plugin that sets `CASCADEKIT_CONTRACT` to another number is refused."""

Register = Callable[[str, object], None]
"""Takes a name and an object, or a `"package.module:name"` string imported on first use."""

hookimpl = pluggy.HookimplMarker(PROJECT)
hookspec = pluggy.HookspecMarker(PROJECT)

KINDS = {
    "register_stages": "stage",
    "register_diffusion_models": "diffusion model",
    "register_recipes": "recipe",
    "register_metrics": "metric",
    "register_commands": "command",
    "register_candidates": "candidate",
    "register_views": "view",
    "register_converters": "converter",
}


@hookspec
def register_stages(register: Register) -> None:
    """Register learners, transformers, selectors and feeders: a class or a factory each."""


@hookspec
def register_diffusion_models(register: Register) -> None:
    """Register equations of drug release."""


@hookspec
def register_recipes(register: Register) -> None:
    """Register functions that return a ready-made model."""


@hookspec
def register_metrics(register: Register) -> None:
    """Register a `Metric`, or a loss function with scikit-learn's signature."""


@hookspec
def register_commands(register: Register) -> None:
    """Register click commands, which become subcommands of `cascadekit`."""


@hookspec
def register_candidates(register: Register) -> None:
    """Register what `CascadeSearch` tries by default."""


@hookspec
def register_views(register: Register) -> None:
    """Register functions that show a cascade in a notebook: each returns data by MIME type."""


@hookspec
def register_converters(register: Register) -> None:
    """Register functions that export a stage to ONNX, each under its stage's name."""
