"""Registers the commands of formulation design. Imports none of them."""

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1


@hookimpl
def register_commands(register: Register) -> None:
    register("optimize", f"{__package__}.commands:optimize")
    register("suggest", f"{__package__}.commands:suggest")
