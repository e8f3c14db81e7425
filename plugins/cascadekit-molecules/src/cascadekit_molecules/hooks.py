"""Registers everything by import string, so that listing plugins does not import RDKit."""

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1


@hookimpl
def register_stages(register: Register) -> None:
    register("descriptors", "cascadekit_molecules.featurizers:Descriptors")
    register("fingerprints", "cascadekit_molecules.featurizers:Fingerprints")


@hookimpl
def register_candidates(register: Register) -> None:
    register("molecules", "cascadekit_molecules.candidates:candidates")
