"""An `Encoder` as nodes. Their number does not grow with that of the columns."""

from typing import Any

import numpy as np

from cascadekit import Encoder, State
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor

# Among a category's codes, an unseen label is -1 and a gap stands as -2.
_GAP = -2.0


def encode(encoder: Encoder, values: Tensor) -> Tensor:
    """Return the encoder's matrix, dense in every form."""
    # Its saved state is a versioned format, which its attributes are not.
    state: Any = encoder.write_state()
    if state["keeps_sparse"]:
        return values.isnan().where(0.0, values) / state["scale"]
    if state["codes"] is not None:
        lowest, highest = state["codes"]
        values = ((values <= lowest) | (values >= highest)).where(np.nan, values)
    matrix = values if state["order"] is None else _features(state, values)

    # Sparse features are never clipped, and the bounds leave them out.
    is_dense = np.ones(len(state["roles"]), dtype=bool)
    sparse_blocks = state["expansion"]["sparse"] if state["expansion"] else []
    if sparse_blocks:
        sparse_width = sum(len(block["slots"]) for block in sparse_blocks)
        is_dense = state["order"] < len(is_dense) - sparse_width
    for_gaps = state["mean"].copy() if state["fill"] else np.full(len(is_dense), np.nan)
    clipped = matrix
    if state["low"] is not None:
        bounds = np.repeat([[-np.inf], [np.inf]], len(is_dense), axis=1)
        bounds[:, is_dense] = state["low"], state["high"]
        clipped = matrix.clip(*bounds)
        for_gaps[np.flatnonzero(is_dense)[state["empty"]]] = 0.0
    if clipped is not matrix or not np.isnan(for_gaps).all():
        matrix = matrix.isnan().where(for_gaps, clipped)
    return (matrix - state["centre"]) / state["scale"] if state["standardize"] else matrix


def _features(state: Any, values: Tensor) -> Tensor:
    """Put the numbers, the flags for their gaps and the categories' features in their order."""
    parts = [values]
    if len(state["flagged"]):
        parts.append(values.isnan().take(state["flagged"]).astype(float))
    if expansion := state["expansion"]:
        codes = values.isnan().where(_GAP, values)
        parts += [_block(block, codes) for block in (*expansion["dense"], *expansion["sparse"])]
    made = state["width"] + np.arange(len(state["order"]) - len(state["numbers"]))
    return values.graph.concat(parts).take(np.append(state["numbers"], made)[state["order"]])


def _block(block: State, codes: Tensor) -> Tensor:
    own: Any = block
    if own["block"] == "indicators":
        cells = codes.take(own["columns"])
        return ((cells >= own["low"]) & (cells <= own["high"])).astype(float)
    if own["block"] == "lookups":
        places = (codes.take(own["columns"]) + (own["starts"] - _GAP)).astype(np.int64)
        return codes.graph.constant(own["values"]).take(places, axis=0)
    if own["block"] == "levels":
        return codes.take([own["column"]]).equals(own["slots"] + _GAP).astype(float)
    raise ExportError(f"Its encoder makes features of the kind {own['block']!r}.")
