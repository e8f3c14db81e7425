"""Predictions that are columns of the table."""

from collections.abc import Mapping

import numpy as np

from cascadekit import Query, Table
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Rows
from cascadekit_plugins import Given

# How far each probability may be off, for Python to accept their sum.
_ROUNDING = 0.005


def given(stage: Given, rows: Rows) -> Tensor:
    keys = stage.columns
    keys = list(keys.values()) if isinstance(keys, Mapping) else np.array(keys, object).ravel()
    positions = [rows.columns.position(name) for name in rows.columns.chosen(list(keys))]
    count = len(positions)
    cells = rows.cells(positions)
    rows.refuse(cells.isnan())

    # The stage shows which column is which target or class, by its answer to a 1 in each.
    probes = np.zeros((count, len(rows.columns.names)))
    probes[np.arange(count), positions] = 1.0
    mapping = stage.output(Query(Table(probes, rows.columns)))
    if stage.target_.classes is None:
        return cells.take(mapping.argmax(axis=0))
    rows.refuse((cells < 0) | (cells > 1))
    if count == 1:
        return cells * mapping + (1 - cells) * (1 - mapping)
    rows.refuse((cells.reduce("Sum", keepdims=True) - 1).op("Abs") > count * _ROUNDING)
    # The column of a class that training lacked gives all classes alike.
    chosen = cells.take(mapping.argmax(axis=0))
    return (chosen.reduce("Sum", keepdims=True) > 0).where(chosen, 1.0).shares()
