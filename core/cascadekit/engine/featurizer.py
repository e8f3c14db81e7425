"""The base of stages that learn nothing, and so need to see each distinct row only once."""

import threading
import zlib
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from cascadekit.arrays import Array
from cascadekit.digest import digest
from cascadekit.engine.cache import MISSING, Cache
from cascadekit.engine.code_versions import own_version
from cascadekit.engine.fingerprint import cache_key, fingerprint
from cascadekit.errors import StageError
from cascadekit.stages.context import Query, Training
from cascadekit.stages.learner import Transformer
from cascadekit.state import Saved
from cascadekit.table.table import Columns, Table
from cascadekit.table.targets import Target
from cascadekit.table.validation import ColumnsRead
from cascadekit.table.verbatim import cell_texts

RowKey = tuple[str | None, ...]

# A file per row would be slow to read, and a single file slow to add one row to.
_SHELVES = 64
# The fingerprint of each featurizer in a graph. Its copies inherit it, since a worker process would
# give a function another one. It is no attribute, or model files would keep it.
_fingerprints: WeakKeyDictionary["Featurizer", str | None] = WeakKeyDictionary()


class Featurizer(Transformer):
    """Turns the caller's own cells into numbers, and learns nothing. Write `featurize`.

    Within one call of `fit`, `evaluate`, a search or `predict`, each distinct row is featurized
    once. `memory=` keeps the result for later calls, as it does fits.

        @component
        class Length(Featurizer):
            def featurize(self, cells):
                return cells.map(len)

    Attributes:
        width_: The number of features.
        names_key_: A hash of their names, if they came as a DataFrame.
    """

    uses_splits = False
    uses_names = False
    saved_fields = Saved(width_=Saved.integer(), names_key_=Saved.instance(str))

    def featurize(self, cells: pd.DataFrame) -> Any:
        """Make the features of each row, from that row alone.

        Args:
            cells: Distinct rows of the stage's columns, as the caller wrote them. The index has
                their labels, for an error to name.

        Returns:
            An array, a DataFrame or a sparse matrix with a row of numbers for each row, in their
            order. NaN stands for an unknown number.
        """
        raise NotImplementedError

    def reading(self, columns: Columns) -> ColumnsRead:
        return ColumnsRead(untouched=columns.names, verbatim=columns.names)

    def check_table(self, X: Table, target: Target) -> None:
        _fingerprints[self] = fingerprint(self)
        features, _ = self.unfitted()._features(X)
        if isinstance(features, np.ndarray) and np.isnan(features).all():
            raise StageError("The featurizer returned no numbers: all of its values are missing.")

    def unfitted(self) -> Self:
        other = super().unfitted()
        _fingerprints[other] = _fingerprints.get(self)
        return other

    def set_params(self, **params: Any) -> Self:
        _fingerprints.pop(self, None)
        return super().set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_fingerprint": _fingerprints.get(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _fingerprints[self] = state.pop("_fingerprint")
        super().__setstate__(state)

    def train(self, rows: Training) -> None:
        features, self.names_key_ = self._features(rows.X)
        self.width_ = features.shape[1]
        self.describe(rows)

    def output(self, query: Query) -> Array:
        features, names_key = self._features(query.X)
        _require_width(features, self.width_)
        _require_names(names_key, self.names_key_)
        return features

    def _features(self, X: Table) -> tuple[Any, str]:
        """Return these rows' features and a hash of their names. Only unknown rows are made."""
        cells = X.own_cells()
        keys = list(zip(*(cell_texts(column) for _, column in cells.items()), strict=True))
        names = list(cells.columns)
        own_key = digest(_fingerprints.get(self) or fingerprint(self), names)
        known = X.featurized.by_featurizer.setdefault(own_key, _Known())
        with known.lock:  # Threads that want the same rows wait for the first.
            shelves = None
            if X.featurized.memory is not None and (wanted := known.lacking(keys)):
                shelves = _Shelves(X.featurized.memory, self, names)
                shelves.fetch(list(wanted), known)
            if new := known.lacking(keys):
                places, rows = _labelled(cells, list(new.values()))
                result = self.featurize(rows.copy())
                features = _checked(result, rows.index)
                known.add([keys[place] for place in places], [features], _names_key(result))
                if shelves is not None:
                    shelves.keep(list(new), known)
            return known.take(keys), known.names_key


class _Known:
    """Distinct rows, and a matrix of their features."""

    def __init__(self) -> None:
        self.positions: dict[RowKey, int] = {}
        self.features: Any = None
        self.names_key = ""
        self.lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.Lock())

    def lacking(self, keys: Sequence[RowKey]) -> dict[RowKey, int]:
        """Return the keys that are not known, each with its first place among `keys`."""
        first: dict[RowKey, int] = {}
        for place, key in enumerate(keys):
            if key not in self.positions:
                first.setdefault(key, place)
        return first

    def take(self, keys: Sequence[RowKey]) -> Any:
        return self.features[[self.positions[key] for key in keys]]

    def add(self, keys: Sequence[RowKey], blocks: Sequence[Any], names_key: str) -> None:
        """Add rows that are not known. Their features may come in several blocks."""
        if self.features is not None:
            blocks = (self.features, *blocks)
        for block in blocks:
            _require_width(block, blocks[0].shape[1])
        if self.features is not None:
            _require_names(names_key, self.names_key)
        self.names_key = names_key
        if any(map(sparse.issparse, blocks)):
            self.features = sparse.vstack(list(map(sparse.csr_matrix, blocks)), format="csr")
        else:
            self.features = np.concatenate(blocks)
        start = len(self.positions)
        self.positions = self.positions | {key: start + place for place, key in enumerate(keys)}


class _Shelves:
    """One featurizer's rows in a `Cache`. Each shelf holds the rows whose keys hash alike."""

    def __init__(self, cache: Cache, featurizer: Featurizer, names: list[str]) -> None:
        self.cache = cache
        content, has_version = cache_key(featurizer)
        self.durable = cache.outlives_call and has_version and own_version() is not None
        validity = own_version() if self.durable else cache.call
        self.prefix = f"features{digest(content, validity, names)}"

    def fetch(self, keys: Sequence[RowKey], known: _Known) -> None:
        """Add to `known` those of these rows that the cache has."""
        found: list[RowKey] = []
        blocks = []
        names_keys = []
        for name, wanted in self._by_shelf(keys).items():
            shelf = self._shelf(name)
            if present := [key for key in wanted if key in shelf.positions]:
                found += present
                blocks.append(shelf.take(present))
                names_keys.append(shelf.names_key)
                _require_names(shelf.names_key, names_keys[0])
        if found:
            known.add(found, blocks, names_keys[0])

    def keep(self, keys: Sequence[RowKey], known: _Known) -> None:
        """Put these rows of `known` into the cache."""
        for name, offered in self._by_shelf(keys).items():
            shelf = self._shelf(name)
            if new := list(shelf.lacking(offered)):
                fuller = copy(shelf)  # Another call may be reading the shelf.
                fuller.add(new, [known.take(new)], known.names_key)
                self.cache.put(name, fuller, self.durable)

    def _shelf(self, name: str) -> _Known:
        shelf = self.cache.get(name, self.durable)
        return _Known() if shelf is MISSING else shelf

    def _by_shelf(self, keys: Sequence[RowKey]) -> dict[str, list[RowKey]]:
        by_shelf = defaultdict(list)
        for key in keys:
            number = zlib.crc32(ascii(key).encode()) % _SHELVES
            by_shelf[f"{self.prefix}.{number}"].append(key)
        return by_shelf


def _labelled(cells: pd.DataFrame, places: list[int]) -> tuple[list[int], pd.DataFrame]:
    """Return the rows at these places as `featurize` gets them, with their places in that order."""
    labels = cells.index[places]
    if not labels.is_unique:  # pandas could not align them.
        return places, cells.iloc[places].reset_index(drop=True)
    if labels.dtype.kind in "iu":
        # A result labelled 0, 1, 2 then means the same, whether those are labels or positions.
        places = [places[position] for position in labels.argsort()]
    return places, cells.iloc[places]


def _names_key(result: Any) -> str:
    """Hash the features' names. They may be made of cells, which a model file must not keep."""
    return digest(list(map(str, result.columns))) if isinstance(result, pd.DataFrame) else ""


def _is_reordered(result: Any, rows: pd.Index) -> bool:
    if not isinstance(result, pd.Series | pd.DataFrame) or result.index.names != rows.names:
        return False
    return not result.index.equals(rows) and set(result.index) == set(rows)


def _checked(result: Any, rows: pd.Index) -> Any:
    """Return what `featurize` gave as a matrix of floats, or say what is wrong with it."""
    matrix = _as_matrix(result)
    if matrix.shape[0] != len(rows):
        raise StageError(
            f"The featurizer was given {len(rows)} rows and returned {matrix.shape[0]}. "
            "It must return one for each, with NaN where it has no number."
        )
    # They are not aligned: the labels may be the keys of a look-up, and alike only by chance.
    if _is_reordered(result, rows):
        raise StageError(
            "The featurizer returned its rows' labels in another order. Put the rows back with "
            "`.loc[cells.index]` or, if they are in order already, return `.to_numpy()`."
        )
    if not matrix.shape[1]:
        raise StageError("The featurizer returned no numbers: its result has no columns.")
    infinite = np.asarray((abs(matrix) == np.inf).sum(axis=1)).ravel()
    if infinite.any():
        raise StageError(
            f"The featurizer returned an infinite value for row {rows[np.argmax(infinite > 0)]}. "
            "Return NaN where a number is unknown."
        )
    return matrix


def _as_matrix(result: Any) -> Any:
    if sparse.issparse(result):
        return sparse.csr_matrix(result, dtype=np.float64)
    wanted = "The featurizer must return a row of numbers, of one length, for each row"
    try:
        if isinstance(result, pd.Series) and result.dtype == object:
            result = result.tolist()  # As `map` returns it: each cell may be a vector.
        elif isinstance(result, pd.Series | pd.DataFrame):
            result = result.to_numpy(dtype=np.float64, na_value=np.nan)
        matrix = np.array(result, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise StageError(f"{wanted}: {error}") from error
    if matrix.ndim not in (1, 2):
        given = f"the shape {matrix.shape}" if matrix.ndim else repr(result)
        raise StageError(f"{wanted}: got {given}.")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _require_width(features: Any, width: int) -> None:
    if features.shape[1] != width:
        raise StageError(
            f"The featurizer returned {features.shape[1]} features for these rows, and {width} "
            "for others. Its columns must not depend on the rows that it is given."
        )


def _require_names(names_key: str, expected: str) -> None:
    if names_key != expected:
        raise StageError(
            "The featurizer's columns have other names, or another order, for these rows than for "
            "others. They must not depend on the rows: fix them with `.reindex(columns=...)`."
        )
