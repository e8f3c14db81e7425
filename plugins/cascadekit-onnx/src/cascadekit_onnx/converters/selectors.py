"""The stages that combine their parents' outputs."""

from functools import reduce
from operator import mul
from typing import Any

import numpy as np

from cascadekit import Array, Selector
from cascadekit_onnx.ensembles import Splits, numbered, sum_of_trees
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Rows
from cascadekit_plugins import Gate, Join, LocalBest, Product, Vote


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


def gate(stage: Gate, rows: Rows) -> Tensor:
    cheap_name, costly_name = rows.parents
    cheap = rows.parents[cheap_name]
    if stage.judge_ is None:
        confidence = cheap.reduce("Max", keepdims=True)
    else:
        confidence = -_judged(stage.judge_, rows.encoded(stage.encoder_))
    is_unsure = confidence < stage.threshold_
    return is_unsure.where(rows.parent(costly_name, is_unsure), cheap)


def _judged(tree: Any, X: Tensor) -> Tensor:
    """Return the value of each row's leaf in a gate's tree."""
    low, high = tree.children.T
    is_split = low != np.arange(len(low))
    numbers = numbered(is_split)
    count = is_split.sum()
    splits = Splits(
        trees=np.zeros(count, dtype=np.intp),
        columns=tree.feature[is_split],
        cuts=tree.threshold[is_split],
        gaps_go_low=np.ones(count, dtype=bool),
        low=numbers[low[is_split]],
        high=numbers[high[is_split]],
    )
    return sum_of_trees(X, splits, numbers[:1], tree.value[~is_split, None])


def local_best(stage: LocalBest, rows: Rows) -> Tensor:
    graph = rows.graph

    def nearest_anchor(row: Tensor) -> Tensor:
        squares = (row - graph.constant(stage.anchors_)).reduce("SumSquare")
        _, position = squares.smallest(1)
        return position

    nearest = graph.by_row(nearest_anchor, rows.encoded(stage.encoder_))
    terms = []
    for name in rows.parents:
        is_chosen = graph.constant(stage.choices_ == name, bool).take(nearest, axis=0)
        terms.append(is_chosen.where(rows.parent(name, is_chosen), 0.0))
    return graph.op("Sum", *terms)


def join(stage: Join, rows: Rows) -> Tensor:
    return rows.graph.concat([rows.parents[name].take([column]) for name, column in stage.sources_])


def product(stage: Product, rows: Rows) -> Tensor:
    factors = (
        output.part(1) if name in stage.classifiers_ else output
        for name, output in rows.parents.items()
    )
    return reduce(mul, factors)
