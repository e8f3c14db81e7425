"""The networks with one hidden layer."""

from typing import Any

import numpy as np

from cascadekit import Array
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Rows

# Standardised inputs are drawn in beyond this.
_FAR = 3.0
_LEAST_SIGMOID_SHARE = 0.001


def network(stage: Any, rows: Rows) -> Tensor:
    X = rows.encoded(stage.encoder_)
    read = X if stage.reads_fed_ or not stage.fed_ else X.part(0, -stage.fed_)
    scale = _affine if stage.solver == "paper" else _tamed
    output = _mean_output(stage.network_, scale(stage.inputs_, read))
    if stage.fallback_ is not None:
        output = _with_fallback(stage, X, output)
    output = output * stage.targets_.unit + stage.targets_.shift
    if stage.task == "regression":
        return output
    return output.clip(_LEAST_SIGMOID_SHARE if stage.network_.form == "sigmoid" else 0).shares()


def _affine(mapping: Any, X: Tensor) -> Tensor:
    return (X - mapping.shift) / mapping.unit


def _tamed(mapping: Any, X: Tensor) -> Tensor:
    if len(mapping.skewed):
        logs = _affine(mapping.knee, X.take(mapping.skewed)).arcsinh()
        X = X.graph.concat([X, _affine(mapping.logs, logs)])
    near = X.clip(-_FAR, _FAR)
    return (near + (X - near).arcsinh()) * mapping.gain


def _mean_output(networks: Any, X: Tensor) -> Tensor:
    """Run all networks as one wide layer, and average their outputs."""
    count, hidden, outputs = networks.second.shape
    first = _side_by_side(networks.first)
    net = X @ first[:-1] + first[-1]
    if networks.form == "sigmoid":
        active = net.op("Sigmoid")
    else:
        root = (net * net + 1).op("Sqrt")
        is_even = X.graph.constant(np.tile(np.arange(hidden) % 2 == 0, count), bool)
        active = is_even.where(net / root, root - 1)
    by_network = active.reshape(0, count, hidden).op("Transpose", perm=[1, 0, 2])
    net = by_network @ networks.second + X @ networks.direct[:, :-1] + networks.direct[:, -1:]
    if networks.form == "sigmoid":
        net = net.op("Sigmoid")
    elif networks.form == "softmax":
        net = net.softmax()
    elif networks.form != "linear":
        raise ExportError(f"Its output layer is {networks.form!r}, which has no converter.")
    return net.reduce("Mean", axis=0).reshape(-1, outputs)


def _side_by_side(weights: Array) -> Array:
    return np.concatenate(list(weights), axis=1)


def _with_fallback(stage: Any, X: Tensor, output: Tensor) -> Tensor:
    """Pull the networks' output towards the parents' predictions."""
    fallback = stage.fallback_
    count, outputs = fallback.shares.shape
    last = slice(-stage.fed_, None)
    fed = X.part(-stage.fed_) * stage.encoder_.scale[last] + stage.encoder_.mean[last]
    parents = fed.reshape(0, count, -1)
    if stage.task == "classification":
        if outputs == 2:
            parents = X.graph.concat([1 - parents, parents], axis=2)
        parents = parents.clip(0, 1)
    reach = fallback.reach[:, 0]
    pulls = (_affine(stage.targets_, parents) - output.reshape(0, 1, -1)).clip(-reach, reach)
    return output + (pulls * fallback.shares).reduce("Sum")
