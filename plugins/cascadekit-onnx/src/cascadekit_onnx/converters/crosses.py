"""`Crosses`: formulas of two numbers, and the statistics of cells that are found by a hash."""

from typing import Any

import numpy as np

from cascadekit_onnx.converters.controllers import enriched
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Answer, Rows
from cascadekit_plugins import Crosses

_OPERATIONS = ("Div", "Sub", "Add", "Mul")
# Saved models hold the hashes, so these never change.
_COLUMN_SALT = 0x9E3779B97F4A7C15
_MIXER = 0xD6E8FEB86659FD93
# Of a double.
_LEAST_EXPONENT = -1022
_GREATEST_EXPONENT = 1023
_FRACTION_BITS = 52


def crosses(stage: Crosses, rows: Rows) -> Answer:
    made = []
    if len(stage.formulas_.left):
        made.append(_formulas(stage.formulas_, rows))
    if stage.cells_.members.shape[1]:
        made.append(_statistics(stage.cells_, rows))
    return enriched(stage, rows, made)


def _formulas(formulas: Any, rows: Rows) -> Tensor:
    left = rows.cells(formulas.left)
    right = rows.cells(formulas.right)
    every = rows.graph.concat([left.op(operation, right) for operation in _OPERATIONS])
    count = len(formulas.left)
    results = every.take(formulas.operation * count + np.arange(count))
    return results.isinf().where(np.nan, results)


def _statistics(cells: Any, rows: Rows) -> Tensor:
    salts = (cells.columns + 1).astype(np.uint64) * np.uint64(_COLUMN_SALT)
    bits = _bits(rows.cells(cells.columns)) + salts
    for _ in range(2):
        bits = _folded(bits) * np.uint64(_MIXER)
    keys = (_folded(bits) @ cells.members).astype(np.int64)
    count = len(cells.keys)
    places = keys.look_up(cells.keys.view(np.int64), np.arange(count, dtype=np.int64), count)
    # A cell that is new gets the row of zeros at the end.
    statistics = np.pad(cells.statistics, [(0, 1), (0, 0)])
    return rows.graph.constant(statistics).take(places, axis=0).reshape(0, -1)


def _folded(bits: Tensor) -> Tensor:
    return bits.op("BitwiseXor", bits.op("BitShift", 32, direction="RIGHT"))


def _bits(values: Tensor) -> Tensor:
    """Return the bits of doubles, with those of infinity for a gap. This opset has no such cast."""
    is_gap = values.isnan()
    size = is_gap.where(0.0, values.op("Abs"))
    exponents = np.arange(_LEAST_EXPONENT, _GREATEST_EXPONENT + 1)
    powers = values.graph.constant(np.ldexp(1.0, exponents))

    def power(place: Tensor) -> Tensor:
        return powers.take(place.astype(np.int64), axis=0)

    # The logarithm is too rough to round down, so the nearest power is tried, and then corrected.
    logs = size.clip(2.0**_LEAST_EXPONENT).op("Log") / np.log(2)
    place = (logs.op("Round") - _LEAST_EXPONENT).clip(0, len(exponents) - 1)
    place = (place - (size < power(place)).astype(float)).clip(0)
    # Its leading 1 carries over into the exponent, which is stored as `place` + 1.
    fraction = size / power(place) * 2.0**_FRACTION_BITS
    head = is_gap.where(len(exponents) + 1.0, place) + (values < 0).astype(float) * 2.0**11
    return head.astype(np.uint64) * np.uint64(2**_FRACTION_BITS) + fraction.astype(np.uint64)
