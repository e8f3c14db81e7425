"""Values that are stored as their parts: dates, sparse matrices, random states and tables."""

import datetime as dt
import pkgutil
from collections import UserList
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from cascadekit.graph.node import Node
from cascadekit.saving.dropped import DroppedSplits
from cascadekit.saving.known import METRIC_FUNCTIONS, PATHS
from cascadekit.table import zones
from cascadekit.table.targets import Target

_PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])


class Form(NamedTuple):
    """`join(*split(value))` gives back a value of one of `types` that it `fits`."""

    types: tuple[type, ...]
    split: Callable[[Any], Any]
    join: Callable[..., Any]
    fits: Callable[[Any], bool] = lambda value: True


def _text(kind: Any) -> Form:
    return Form((kind,), lambda value: [value.isoformat()], kind.fromisoformat)


def _steps(kind: Any) -> Form:
    return Form((kind,), lambda value: [value.start, value.stop, value.step], kind)


def _split_sparse(matrix: Any) -> list[Any]:
    rows, is_array = matrix.tocsr(), isinstance(matrix, sparse.sparray)
    return [matrix.format, is_array, rows.shape, rows.data, rows.indices, rows.indptr]


def _join_sparse(layout: str, is_array: bool, shape: Any, *parts: Any) -> Any:
    if layout not in _SPARSE_LAYOUTS:
        raise ValueError(f"{layout!r} is no layout of a sparse matrix")
    kind = sparse.csr_array if is_array else sparse.csr_matrix
    rows = kind(parts, shape=shape)
    rows.check_format(full_check=True)
    return rows.asformat(layout)


def _bits(state: dict[str, Any]) -> Any:
    name = state["bit_generator"]
    if name not in _BIT_GENERATORS:
        raise ValueError(f"{name!r} is no bit generator")
    bits = getattr(np.random, name)(0)
    bits.state = state
    return bits


def _join_random_state(state: dict[str, Any]) -> Any:
    generator = np.random.RandomState(_bits(state))
    generator.set_state(state)
    return generator


def _cells(column: Any) -> Any:
    """Return the array behind a Series or an Index."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _join_series(cells: Any, index: Any = None, name: Any = None) -> Any:
    return pd.Series(cells, index, cells.dtype, name)  # Without the dtype, pandas would guess.


def _split_frame(frame: Any) -> list[Any]:
    return [frame.index, frame.columns, frame.attrs, *(_cells(cells) for _, cells in frame.items())]


def _join_frame(index: Any, columns: Any, attrs: Any, *cells: Any) -> Any:
    frame = pd.DataFrame(dict(enumerate(map(_join_series, cells))), pd.RangeIndex(len(index)))
    frame.index, frame.columns, frame.attrs = index, columns, attrs
    return frame


def _join_nullable(values: Any, missing: Any) -> Any:
    kinds = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
    return kinds.get(values.dtype.kind, pd.arrays.IntegerArray)(values, missing)


def _split_strings(cells: Any) -> list[Any]:
    return [cells.dtype.storage, cells.dtype.na_value is pd.NA, cells.to_numpy(object, False, None)]


def _join_strings(storage: str, nullable: bool, cells: Any) -> Any:
    if nullable:
        return pd.array(cells, pd.StringDtype(storage))
    if _PANDAS < (2, 3):  # Its text columns hold objects.
        return cells
    return pd.array(cells, pd.StringDtype(storage, np.nan))


def _zone(value: Any) -> str | None:
    if value.tz is None:
        return None
    times = [value] if isinstance(value, pd.Timestamp) else value
    return zones.name_of(value.tz, pd.DatetimeIndex(times).dropna().tz_convert("UTC"))


def _zoned(utc: Any, zone: str | None) -> Any:
    return utc if zone is None else utc.tz_localize("UTC").tz_convert(zone)


def _split_arrow(cells: Any) -> list[bytes]:
    import pyarrow as pa

    table, sink = pa.table({"cells": pa.array(cells)}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return [sink.getvalue().to_pybytes()]


def _join_arrow(stream: bytes) -> Any:
    import pyarrow as pa

    table = pa.ipc.open_stream(stream).read_all()
    table.validate(full=True)
    return pd.arrays.ArrowExtensionArray(table["cells"])


def _metric_function(name: str) -> Any:
    if name not in METRIC_FUNCTIONS.split():
        raise ValueError(f"{name!r} is no metric of scikit-learn's")
    return pkgutil.resolve_name(PATHS[name])


def _is_metric_call(call: Any) -> bool:
    name = getattr(call.func, "__name__", "")
    return (
        name in METRIC_FUNCTIONS.split() and call.func is _metric_function(name) and not call.args
    )


def _fields(kind: type) -> Form:
    """An attrs class as a table of the fields that are set, so that it can gain optional ones."""

    def split(value: Any) -> list[Any]:
        fields = attrs.asdict(value, recurse=False)
        return [{name: item for name, item in fields.items() if item is not None}]

    return Form((kind,), split, lambda fields: kind(**fields))


_SPARSE_LAYOUTS = ("csr", "csc", "coo", "bsr", "dia", "dok", "lil")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")

# The keys are written to files. A value takes the first form that fits it.
FORMS = {
    "entry": _fields(Node),
    "target": _fields(Target),
    "dropped splits": Form((DroppedSplits,), lambda _: [], DroppedSplits),
    "set": Form((set,), lambda items: sorted(items, key=repr), lambda *items: set(items)),
    "frozenset": Form(
        (frozenset,), lambda items: sorted(items, key=repr), lambda *items: frozenset(items)
    ),
    "range": _steps(range),
    "slice": _steps(slice),
    "numpy scalar": Form((np.generic,), lambda value: [np.asarray(value)], lambda cell: cell[()]),
    "complex": Form((complex,), lambda value: [value.real, value.imag], complex),
    "bytes": Form((bytes,), lambda value: [np.frombuffer(value, np.uint8)], np.ndarray.tobytes),
    "decimal": Form((Decimal,), lambda value: [str(value)], Decimal),
    "masked": Form(
        (np.ma.MaskedArray,),
        lambda cells: [cells.data, np.ma.getmaskarray(cells)],
        lambda cells, mask: np.ma.MaskedArray(cells, mask),
    ),
    "sparse": Form((sparse.sparray, sparse.spmatrix), _split_sparse, _join_sparse),
    "random state": Form(
        (np.random.RandomState,), lambda rng: [rng.get_state(legacy=False)], _join_random_state
    ),
    "generator": Form(
        (np.random.Generator,),
        lambda rng: [rng.bit_generator.state],
        lambda state: np.random.Generator(_bits(state)),
    ),
    # Boosting keeps this one. With any `partial`, a file could choose a call and its arguments.
    "array check": Form(
        (partial,),
        lambda call: [call.keywords],
        lambda keywords: partial(check_array, **keywords),
        lambda call: call.func is check_array and not call.args,
    ),
    # A `ColumnTransformer` of scikit-learn 1.6 keeps this list, where later ones have a plain one.
    "remainder": Form(
        (UserList,),
        lambda columns: [columns.data],
        list,
        lambda columns: type(columns).__module__.startswith("sklearn.compose."),
    ),
    "metric call": Form(
        (partial,),
        lambda call: [call.func.__name__, call.keywords],
        lambda name, keywords: partial(_metric_function(name), **keywords),
        _is_metric_call,
    ),
    "NA": Form((type(pd.NA),), lambda _: [], lambda: pd.NA),
    "NaT": Form((type(pd.NaT),), lambda _: [], lambda: pd.NaT),
    "timestamp": Form(
        (pd.Timestamp,),
        lambda time: [time.to_datetime64(), _zone(time)],
        lambda utc, zone: _zoned(pd.Timestamp(utc), zone),
    ),
    "duration": Form((pd.Timedelta,), lambda span: [span.to_timedelta64()], pd.Timedelta),
    "datetime": _text(dt.datetime),
    "date": _text(dt.date),
    "time": _text(dt.time),
    "timedelta": Form(
        (dt.timedelta,), lambda span: [span.days, span.seconds, span.microseconds], dt.timedelta
    ),
    "interval": Form((pd.Interval,), lambda one: [one.left, one.right, one.closed], pd.Interval),
    "frame": Form((pd.DataFrame,), _split_frame, _join_frame),
    "series": Form((pd.Series,), lambda one: [_cells(one), one.index, one.name], _join_series),
    "range index": Form(
        (pd.RangeIndex,),
        lambda index: [index.start, index.stop, index.step, index.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "multi-index": Form(
        (pd.MultiIndex,),
        lambda index: [list(index.levels), list(index.codes), list(index.names)],
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    ),
    "index": Form(
        (pd.Index,),
        lambda index: [_cells(index), index.name],
        lambda cells, name: pd.Index(cells, cells.dtype, name=name, tupleize_cols=False),
    ),
    "categories": Form(
        (pd.Categorical,),
        lambda cells: [cells.codes, cells.categories, bool(cells.ordered)],
        lambda codes, levels, ordered: pd.Categorical.from_codes(codes, levels, ordered),
    ),
    "nullable": Form(
        (pd.arrays.BooleanArray, pd.arrays.FloatingArray, pd.arrays.IntegerArray),
        lambda cells: [cells.to_numpy(cells.dtype.numpy_dtype, na_value=0), cells.isna()],
        _join_nullable,
    ),
    "strings": Form(
        (pd.arrays.StringArray, pd.arrays.ArrowStringArray), _split_strings, _join_strings
    ),
    "times": Form(
        (pd.arrays.DatetimeArray,),
        lambda cells: [cells.to_numpy(f"M8[{cells.unit}]"), _zone(cells)],
        lambda utc, zone: _zoned(pd.array(utc), zone),
    ),
    "periods": Form(
        (pd.arrays.PeriodArray,),
        lambda cells: [cells.asi8, cells.freqstr],
        lambda ordinals, step: pd.arrays.PeriodArray(ordinals, pd.PeriodDtype(step)),
    ),
    "intervals": Form(
        (pd.arrays.IntervalArray,),
        lambda cells: [cells.left, cells.right, cells.closed],
        pd.arrays.IntervalArray.from_arrays,
    ),
    "sparse column": Form(
        (pd.arrays.SparseArray,),
        lambda cells: [cells.to_dense(), cells.fill_value],
        lambda cells, fill: pd.arrays.SparseArray(cells, fill_value=fill),
    ),
    "arrow": Form((pd.arrays.ArrowExtensionArray,), _split_arrow, _join_arrow),
}
