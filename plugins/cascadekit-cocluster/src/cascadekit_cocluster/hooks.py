"""Registers the stages by import string, so that listing plugins imports none of them."""

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1


@hookimpl
def register_stages(register: Register) -> None:
    register("module_membership", "cascadekit_cocluster.membership:ModuleMembership")
