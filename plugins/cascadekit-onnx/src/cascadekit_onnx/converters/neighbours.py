"""The stages that look for a row's nearest training rows."""

from typing import Any

import numpy as np

from cascadekit_onnx.converters.controllers import enriched
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Answer, Rows
from cascadekit_plugins import GRNN, Neighbours

# Squared distances that differ by this share are tied.
_TIE = 1e-9
# What `Neighbours` does: the numbers of points, a column's longest distance, the place of a gap.
_COUNTS = np.array([1, 3, 8, 24])
_FARTHEST = 3.0
_GAP = 1e6


def knn(stage: Any, rows: Rows) -> Tensor:
    graph = rows.graph
    state = stage.neighbours_.write_state()
    points = state["points"]
    copies = state["tallies"][:, 0]

    def tally(row: Tensor) -> Tensor:
        """Add up the weight and the weighted targets of the K nearest rows and their ties."""
        squares = ((row - graph.constant(points)) * state["stretch"]).reduce("SumSquare")
        nearest, order = squares.smallest(min(stage.k_, len(points)))
        # A point may stand for several equal rows.
        is_enough = graph.constant(copies).take(order, axis=0).cumsum(0) >= stage.k_
        bound = is_enough.where(nearest, np.inf).reduce("Min", axis=0)
        # ONNX Runtime would drop a factor of 1 + _TIE, taking it for 1.
        return (squares <= bound + bound * _TIE).astype(float) @ state["tallies"][:, 1:]

    tallies = graph.by_row(tally, rows.encoded(stage.encoder_))
    means = tallies.part(1) / tallies.part(0, 1)
    if stage.task == "regression":
        return means
    return means * (1 - stage.smoothing_) + stage.smoothing_ / len(stage.classes_)


def grnn(stage: GRNN, rows: Rows) -> Tensor:
    graph = rows.graph
    patterns = stage.patterns_

    def tally(row: Tensor) -> Tensor:
        """Add up the weight and the weighted targets of all rows, each times its kernel."""
        squares = (row - graph.constant(patterns.columns.T)).reduce("SumSquare")
        # The nearest row gets a kernel of 1, or far from the data all would underflow.
        excess = squares - squares.reduce("Min", axis=0)
        exponents = excess / stage.bandwidth_ / (-2 * stage.bandwidth_)
        return exponents.op("Exp") @ patterns.tallies.T

    X = (rows.encoded(stage.encoder_) - patterns.centre) * patterns.stretch
    tallies = graph.by_row(tally, X)
    return tallies.part(1) / tallies.part(0, 1)


def neighbours(stage: Neighbours, rows: Rows) -> Answer:
    graph = rows.graph
    space = stage.space_
    is_number = space.spread > 0
    cells = rows.cells(space.columns)
    drawn_in = ((cells - space.centre) / np.where(is_number, space.spread, 1)).arcsinh()
    places = graph.constant(is_number, bool).where(drawn_in / space.scale, cells * np.sqrt(2))
    places = cells.isnan().where(_GAP, places).astype(np.float32)
    limits = np.where(is_number, _FARTHEST**2, 2)
    count = min(_COUNTS[-1], len(stage.tallies_))

    def search(place: Tensor) -> Tensor:
        # In single precision and column by column, as in Python, or near ties would swap.
        total = None
        for column, points in enumerate(stage.points_):
            differences = graph.constant(points, np.float32) - place.take(column, axis=0)
            squares = (differences * differences).op("Clip", 0.0, limits[column])
            term = squares * space.importance[column]
            total = term if total is None else total + term
        if total is None:
            total = graph.constant(np.zeros(len(stage.tallies_)), np.float32)
        return graph.concat([part.astype(float) for part in total.smallest(count)], axis=0)

    found = graph.by_row(search, places)
    distances = found.part(0, count).op("Sqrt")
    nearest = found.part(count).astype(np.int64)
    masses = stage.tallies_[:, :1]
    targets = graph.constant(stage.tallies_[:, 1:] / masses).take(nearest, axis=0)
    closeness = 1 / (distances + distances.part(-1) * 0.1 + 1e-12)
    weights = graph.constant(masses).take(nearest, axis=0) * closeness.reshape(0, 0, 1)
    first = targets.part(0, 1)
    last = np.minimum(_COUNTS, count) - 1
    sums = (weights * (targets - first)).cumsum(1).take(last)
    means = first + sums / weights.cumsum(1).take(last)
    return enriched(stage, rows, [means.reshape(0, -1), distances.take([0, count - 1])])
