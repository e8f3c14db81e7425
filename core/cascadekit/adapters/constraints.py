"""Keeps the parameters that point at columns on those columns, when encoding adds others."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from cascadekit.arrays import Index
from cascadekit.errors import ParameterError
from cascadekit.table.columns import Columns

_MONOTONE = ("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc")
# Parameters with a value for each column, and the value that leaves a column alone.
_PER_COLUMN: dict[str, Any] = {
    **dict.fromkeys(_MONOTONE, 0),
    **dict.fromkeys(("feature_contri", "feature_weights"), 1.0),
    **dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 0.0),
    "max_bin_by_feature": 255,
    "feature_types": "q",
}
_GROUPS = ("interaction_constraints", "interaction_cst")


def column_parameters(params: dict[str, Any]) -> dict[str, Any]:
    """Pick the parameters, at any depth, that are set and point at columns."""
    return {
        key: value
        for key, value in params.items()
        if key.rpartition("__")[2] in (*_PER_COLUMN, *_GROUPS) and value is not None
    }


def monotone_columns(params: dict[str, Any], columns: Columns) -> list[int]:
    """Return the positions of the columns that have a monotone constraint."""
    return [
        j
        for key, value in params.items()
        if key.rpartition("__")[2] in _MONOTONE
        for j, direction in enumerate(_by_column(key, value, columns))
        if direction
    ]


def translate(params: dict[str, Any], columns: Columns, origin: Index) -> dict[str, Any]:
    """Restate `column_parameters` by position, for a matrix whose columns come from `origin`."""
    translated: dict[str, Any] = {}
    for key, value in params.items():
        name = key.rpartition("__")[2]
        if name in _GROUPS:
            translated[key] = _groups(value, columns, origin)
        else:
            by_column = _by_column(key, value, columns)
            translated[key] = [by_column[j] for j in origin]
    return translated


def _by_column(key: str, value: Any, columns: Columns) -> list[Any]:
    """Return a parameter's value for each of the table's columns."""
    values = [_PER_COLUMN[key.rpartition("__")[2]]] * len(columns.names)
    if isinstance(value, str):
        value = _parse(value, columns)
    if isinstance(value, Mapping):
        for column, item in value.items():
            values[columns.position(column)] = item
        return values
    given = np.asarray(value).tolist()
    if len(given) > len(values):
        raise ParameterError(
            f"{key} has {len(given)} values, and the stage reads {len(values)} columns: "
            f"{', '.join(columns.names[:12])}. Give one for each of those, or a dict by name."
        )
    return given + values[len(given) :]


def _parse(text: str, columns: Columns) -> Any:
    """Read a list such as "(1,0,-1)", or pairs such as "dose:1,3:-1"."""
    items = [item.strip() for item in text.strip("()[] ").split(",") if item.strip()]
    if ":" not in text:
        return [json.loads(item) for item in items]
    pairs = (item.rpartition(":") for item in items)
    return {
        int(key) if key.isdigit() and key not in columns.names else key: json.loads(value)
        for key, _, value in pairs
    }


def _groups(value: Any, columns: Columns, origin: Index) -> Any:
    """Put each feature into the groups of the column that it comes from."""
    if isinstance(value, str) and "[" not in value:
        return value
    groups = value
    if isinstance(value, str):
        groups = json.loads(value if value.replace(" ", "").startswith("[[") else f"[{value}]")
    positions = ([columns.position(column) for column in group] for group in groups)
    return [np.flatnonzero(np.isin(origin, group)).tolist() for group in positions]
