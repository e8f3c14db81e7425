"""Converts what read tables in 0.1.0: columns, tables, encoders and the scikit-learn adapter.

Their schema is marked `plain`, so that the cells of new rows are read as 0.1.0 read them.
"""

import numpy as np

from cascadekit.adapters.adapter import SklearnAdapter
from cascadekit.adapters.inputs import Inputs
from cascadekit.adapters.target_coding import TargetCoding
from cascadekit.encoding.block import ROLES
from cascadekit.encoding.encoder import Encoder
from cascadekit.encoding.expansion import Expansion
from cascadekit.encoding.levels import GAP, Indicators
from cascadekit.saving.format_1.converters import Old, rebuilds
from cascadekit.state import SavedState, State
from cascadekit.table.table import Columns, GivenCells, Table

_NONE = np.empty(0, dtype=np.intp)


@rebuilds("Columns")
def _columns(old: Old) -> Columns:
    return Columns(old["names"], old["levels"], old["named"], plain=True)


@rebuilds("Table")
def _table(old: Old) -> Table:
    source = None
    if (frame := old["source"]) is not None:
        positions = {str(name): j for j, name in enumerate(frame.columns)}
        source = GivenCells(frame, positions, old["source_rows"])
        # The schema took dates for numbers. An estimator that reads cells must get dates back.
        for name in map(str, frame.select_dtypes(["datetime", "datetimetz"])):
            if name in old["columns"].names:
                old["columns"].dtypes[name] = "date"
    return Table(old["values"], old["columns"], old["complete"], old["fed"], source)


@rebuilds("Encoder")
def _encoder(old: Old) -> Encoder:
    origin, one_hot = old["origin"].astype(np.intp), old["one_hot"]
    state = {
        "form": "dense",
        "fill": old["fill"],
        "standardize": old["standardize"],
        "keeps_sparse": False,
        "width": int(origin.max()) + 1,
        "names": old["names"],
        "origin": origin,
        "roles": np.where(one_hot, ROLES.index("indicator"), ROLES.index("number")),
        "numbers": origin[~one_hot],
        "flagged": _NONE,
        "expansion": None,
        "order": None,
        "low": None,
        "high": None,
        "empty": _NONE,
        "mean": old["mean"],
        "centre": old["mean"],
        "scale": old["scale"],
    }
    if old["codes"] is not None:
        state |= _one_hot_state(old, origin, one_hot)
    encoder = object.__new__(Encoder)
    encoder.read_state(SavedState(state))
    return encoder


def _one_hot_state(old: Old, origin: np.ndarray, one_hot: np.ndarray) -> State:
    codes = np.fmax(old["codes"], GAP)
    indicators = Indicators(origin[one_hot], codes, codes)
    expansion = Expansion("", np.unique(origin[one_hot]), [indicators], [])
    numbers_first = np.argsort(one_hot, kind="stable")
    return {"expansion": expansion.write_state(), "order": np.argsort(numbers_first)}


@rebuilds("Foreign")
def _adapter(old: Old) -> SklearnAdapter:
    adapter = SklearnAdapter(old["estimator"])
    if "width_" not in old:
        return adapter
    inputs = Inputs("untouched") if old["encoder_"] is None else Inputs("matrix", old["encoder_"])
    state = {
        "width": old["width_"],
        "only_class": old["only_class_"],
        "per_target": old["per_target_"],
        "measured": [],
        "inputs": (Inputs("frozen") if adapter.frozen else inputs).write_state(),
        "coding": TargetCoding(old["present_"]).write_state(),
    }
    adapter.classes_ = old["classes_"]
    adapter.read_state(SavedState(state))
    return adapter
