"""Keeps the parameters that point at columns on those columns, when encoding adds others."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cascadekit.adapters.boosters import Parameter, find_parameters
from cascadekit.arrays import Index
from cascadekit.errors import ParameterError
from cascadekit.table.columns import Columns

_MONOTONE = ("monotonic_cst", "monotone_constraints")
# Parameters with a value for each column, and the value that leaves a column alone.
_PER_COLUMN: dict[str, Any] = {
    **dict.fromkeys(_MONOTONE, 0),
    **dict.fromkeys(("feature_contri", "feature_weights"), 1.0),
    **dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 0.0),
    **dict.fromkeys(("first_feature_use_penalties", "per_object_feature_penalties"), 0.0),
    "max_bin_by_feature": 255,
    "feature_types": "q",
}
_GROUPS = ("interaction_constraints", "interaction_cst")
_IGNORED = "ignored_features"
# These hold as they are, so long as each column's first feature keeps that column's place.
_BY_PLACE = ("categorical_feature", "per_float_feature_quantization")


def column_parameters(estimator: Any, params: dict[str, Any]) -> list[Parameter]:
    """Pick the parameters, at any depth, that are set and point at columns."""
    return find_parameters(estimator, params, (*_PER_COLUMN, *_GROUPS, _IGNORED, *_BY_PLACE))


def monotone_columns(parameters: list[Parameter], columns: Columns) -> list[int]:
    """Return the positions of the columns that have a monotone constraint."""
    return [
        position
        for parameter in parameters
        if parameter.name in _MONOTONE
        for position, direction in enumerate(_by_column(parameter, columns))
        if direction
    ]


def translate(parameters: list[Parameter], columns: Columns, origin: Index) -> dict[str, Any]:
    """Restate `column_parameters` by position, for a matrix whose columns come from `origin`."""
    translated = {}
    for parameter in parameters:
        if parameter.name in _BY_PLACE:
            continue
        if parameter.name in _GROUPS:
            value = _groups(parameter.value, columns, origin)
        elif parameter.name == _IGNORED:
            value = _features_of([_key(one, columns) for one in parameter.value], columns, origin)
        else:
            by_column = _by_column(parameter, columns)
            value = [by_column[position] for position in origin]
        translated[parameter.key] = parameter.library.spelled(parameter.name, value)
    return translated


def _by_column(parameter: Parameter, columns: Columns) -> list[Any]:
    """Return a parameter's value for each of the table's columns."""
    values = [_PER_COLUMN[parameter.name]] * len(columns.names)
    value = parameter.value
    if isinstance(value, str):
        value = _parse(value, columns)
    if isinstance(value, Mapping):
        for column, item in value.items():
            values[columns.position(column)] = item
        return values
    given = np.asarray(value).tolist()
    if len(given) > len(values):
        raise ParameterError(
            f"{parameter.key} has {len(given)} values, and the stage reads {len(values)} columns: "
            f"{', '.join(columns.names[:12])}. Give one for each of those, or a dict by name."
        )
    return given + values[len(given) :]


def _key(column: Any, columns: Columns) -> Any:
    """Read digits as a position, unless a column has them as its name."""
    is_position = isinstance(column, str) and column.isdigit() and column not in columns.names
    return int(column) if is_position else column


def _features_of(chosen: Iterable[Any], columns: Columns, origin: Index) -> list[int]:
    """Return the positions of all features that come from these columns."""
    positions = [columns.position(column) for column in chosen]
    return np.flatnonzero(np.isin(origin, positions)).tolist()


def _parse(text: str, columns: Columns) -> Any:
    """Read a list such as "(1,0,-1)", or pairs such as "dose:1,3:-1"."""
    items = [item.strip() for item in text.strip("()[] ").split(",") if item.strip()]
    if ":" not in text:
        return [json.loads(item) for item in items]
    pairs = (item.rpartition(":") for item in items)
    return {_key(column, columns): json.loads(value) for column, _, value in pairs}


def _groups(value: Any, columns: Columns, origin: Index) -> Any:
    """Put each feature into the groups of the column that it comes from."""
    if isinstance(value, str) and "[" not in value:
        return value
    groups = value
    if isinstance(value, str):
        groups = json.loads(value if value.replace(" ", "").startswith("[[") else f"[{value}]")
    return [_features_of(group, columns, origin) for group in groups]
