"""Rows to check an export on, made from the ranges that every model keeps of its table."""

from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Array, Cascade, TrainingRecord
from cascadekit_onnx.inputs import input_types

_ROWS = 400
_ODD_SHARE = 0.15
_NEW_LABEL = "a label that is new"


def made_up_rows(cascade: Cascade) -> pd.DataFrame:
    """Return rows within the training ranges. In the second half, some cells are odd."""
    columns = cascade.columns_
    domain = TrainingRecord(cascade).domain
    rng = np.random.default_rng(0)
    low = np.nan_to_num(domain.low, neginf=0)
    span = np.nan_to_num(domain.high, posinf=0) - low
    # Many columns have a long upper tail, so that most of their rows are near the low end.
    shape = (_ROWS, len(low))
    offsets = span * rng.random(shape) ** rng.choice([1, 4], shape)
    step = np.where(domain.step > 0, domain.step, 1)
    values = low + np.where(domain.step > 0, np.round(offsets / step) * step, offsets)
    for rule in domain.sums:
        totals = values[:, rule.columns] @ rule.weights
        factors = np.divide(rule.total, totals, out=np.ones(_ROWS), where=totals != 0)
        values[:, rule.columns] *= factors[:, None]

    types = input_types(columns)
    cells: dict[str, Any] = {}
    for name in columns.used:
        own = values[:, columns.position(name)]
        if name not in types:
            own = np.full(_ROWS, None)
        elif name in columns.levels:
            own = rng.choice(np.array(columns.levels[name] or [None], dtype=object), _ROWS)
        cells[name] = pd.to_timedelta(own, unit="s") if columns.is_duration(name) else own
    rows = pd.DataFrame(cells)
    return pd.concat([rows[: _ROWS // 2], with_odd_cells(cascade, rows[_ROWS // 2 :])])


def with_odd_cells(cascade: Cascade, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a copy with some gaps, far-out numbers, new labels and other spellings."""
    columns = cascade.columns_
    rng = np.random.default_rng(1)
    cells = dict(rows.items())
    for name, dtype in input_types(columns).items():
        if columns.is_duration(name):
            continue
        odd: Array
        if name not in columns.levels:
            own = columns.encode(name, rows[name])
            sizes = rng.choice([-1, 1], len(own)) * 10 ** rng.uniform(0, 4, len(own))
            odd = own + sizes * (np.ptp(np.nan_to_num(own)) or 1)
        elif dtype is float:
            own = rows[name].to_numpy(dtype=float, na_value=np.nan)
            odd = np.full(len(own), np.max(columns.levels[name], initial=0) + 1.0)
        else:
            own = rows[name].to_numpy(dtype=object)
            odd = np.array([_respelled(label, rng) for label in own], dtype=object)
        odd[rng.random(len(odd)) < 0.5] = np.nan
        chosen = np.where(rng.random(len(odd)) < _ODD_SHARE, odd, own)
        cells[name] = pd.Series(chosen, rows.index)
    return pd.DataFrame(cells)


def _respelled(label: Any, rng: np.random.Generator) -> str:
    if not isinstance(label, str):
        return _NEW_LABEL
    other_case = label.swapcase() if label.isascii() else label
    return str(rng.choice([_NEW_LABEL, _NEW_LABEL, f" {label} ", other_case, "N/A"]))
