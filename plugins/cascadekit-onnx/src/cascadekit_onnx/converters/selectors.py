"""The stages that combine their parents' outputs."""

from functools import reduce
from operator import mul
from typing import Any

import numpy as np

from cascadekit import Array, Selector
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Rows
from cascadekit_plugins import Join, Product, Vote


def weighted(stage: Selector, rows: Rows) -> Tensor:
    terms = [rows.parents[name] * weight for name, weight in stage.weights_.items() if weight]
    return rows.graph.op("Sum", *terms)


def vote(stage: Vote, rows: Rows) -> Tensor:
    ballots = []
    for output in rows.parents.values():
        classes = (output * 0.0 + 1).cumsum(1) - 1
        ballots.append(output.argmax().reshape(-1, 1).astype(float).equals(classes).astype(float))
    return rows.graph.op("Sum", *ballots) / len(ballots)


def cautious_blend(stage: Any, rows: Rows) -> Tensor:
    names = [name for name, weight in stage.weights_.items() if weight]
    shares = np.array([stage.weights_[name] for name in names])
    # Rows, parents, outputs.
    outputs = rows.graph.concat([rows.parents[name] for name in names]).reshape(0, len(names), -1)
    if stage.floor_:
        logs = (outputs.clip(0) + stage.floor_).op("Log")
        pooled = (logs * (stage.sharpness_ * shares)[:, None]).reduce("Sum")
        return (pooled + stage.shifts_).softmax()
    outputs = outputs + stage.shifts_
    if len(names) > 1:
        centre = _weighted_median(outputs, shares)
        outputs = outputs.clip(centre - stage.reach_, centre + stage.reach_)
    return (outputs * shares[:, None]).reduce("Sum")


def _weighted_median(outputs: Tensor, shares: Array) -> Tensor:
    """Return the least output that, with those below it, has half of the shares."""
    ordered, order = outputs.op("Transpose", perm=[0, 2, 1]).smallest(len(shares))
    has_half = outputs.graph.constant(shares).take(order, axis=0).cumsum(2) >= shares.sum() / 2
    return has_half.where(ordered, np.inf).reduce("Min", axis=2).reshape(0, 1, -1)


def join(stage: Join, rows: Rows) -> Tensor:
    return rows.graph.concat([rows.parents[name].take([column]) for name, column in stage.sources_])


def product(stage: Product, rows: Rows) -> Tensor:
    factors = (
        output.part(1) if name in stage.classifiers_ else output
        for name, output in rows.parents.items()
    )
    return reduce(mul, factors)
