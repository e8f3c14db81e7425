"""Converts the built-in learners and controllers of 0.1.0, apart from its trees.

One whose `saved_fields` are its attributes of that time needs no converter.
"""

import numpy as np

from cascadekit.saving.format_1.converters import Old, as_data, state_of
from cascadekit.state import State

as_data("Neighbours", "Patterns")
as_data("Affine", "Fallback", "Network", "Tamed")
as_data("Posterior", "Process", "Term")


def _learned(old: Old, *names: str) -> State:
    """Pick attributes that a state keeps under the same name, less the final underscore."""
    return {name: old[f"{name}_"] for name in names}


@state_of("grnn")
def _grnn(old: Old) -> State:
    return _learned(old, "bandwidth", "bandwidths", "errors", "n_rows", "patterns")


@state_of("ann", "ann_classifier", "ann_ensemble")
def _network(old: Old) -> State:
    weights = _learned(old, "network", "inputs", "targets", "fallback", "fed", "reads_fed")
    return weights | _learned(old, "beta", "sweep", "decay", "loss_curve")


@state_of("gaussian_process")
def _gaussian_process(old: Old) -> State:
    return {"processes": [_process(process) for process in old["processes_"]]}


@state_of("gaussian_process_classifier")
def _gaussian_process_classifier(old: Old) -> State:
    return {"process": _process(old["process_"])} | _learned(old, "sharpness", "binary")


def _process(old: Old) -> State:
    # A term without bends had no steps at all.
    no_steps = dict.fromkeys(("knots", "widths"), np.empty(old["terms"][0]["bends"].shape))
    return old | {"terms": [no_steps | term for term in old["terms"]]}
