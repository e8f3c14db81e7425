"""All the features that a table's categories, dates and texts give in one form."""

from typing import Any, Self

import numpy as np
from attrs import define

from cascadekit.arrays import Array, Index
from cascadekit.encoding.block import FeatureBlock
from cascadekit.encoding.calendar import Calendar
from cascadekit.encoding.levels import Indicators, Lookups, SparseLevels
from cascadekit.encoding.text import TermWeights, TextSummary
from cascadekit.state import SavedState, State
from cascadekit.table.table import Table

_SHARED_ROWS = 64
_DENSE_BLOCKS: dict[str, Any] = {
    "indicators": Indicators,
    "lookups": Lookups,
    "calendar": Calendar,
    "text summary": TextSummary,
}
_SPARSE_BLOCKS: dict[str, Any] = {"levels": SparseLevels, "terms": TermWeights}


@define(eq=False)
class Expansion:
    """Blocks of features, learned from one set of rows.

    Attributes:
        key: Names what it was learned from. Stages with the same key have the same features.
        columns: The positions of the columns that it reads.
        dense: The blocks that make arrays.
        sparse: The blocks that make sparse matrices.
    """

    key: str
    columns: Index
    dense: list[FeatureBlock]
    sparse: list[FeatureBlock]

    def dense_features(self, table: Table) -> list[Array]:
        """Return the output of each dense block. A few rows are encoded once for all stages."""
        if table.memo is None or len(table) > _SHARED_ROWS or not self.key:
            return [block(table) for block in self.dense]
        key = (self.key, table.values.take(self.columns, axis=1).tobytes())
        features = table.memo.get(key)
        if features is None:
            features = [block(table) for block in self.dense]
            table.memo.put(key, features, sum(part.nbytes for part in features))
        return features

    def write_state(self) -> State:
        """Return the blocks as plain values."""
        return {
            "key": self.key,
            "columns": self.columns,
            "dense": _write_blocks(self.dense, _DENSE_BLOCKS),
            "sparse": _write_blocks(self.sparse, _SPARSE_BLOCKS),
        }

    @classmethod
    def from_state(cls, state: SavedState, columns: int) -> Self:
        """Make an expansion of a saved state, for a table with this many columns."""
        return cls(
            str(state.value("key")),
            state.indices("columns", None, below=columns, dtype=np.intp),
            [_read_block(part, _DENSE_BLOCKS, columns) for part in state.parts("dense")],
            [_read_block(part, _SPARSE_BLOCKS, columns) for part in state.parts("sparse")],
        )


def _write_blocks(blocks: list[FeatureBlock], kinds: dict[str, Any]) -> list[State]:
    name_of = {kind: name for name, kind in kinds.items()}
    return [{"block": name_of[type(block)], **block.write_state()} for block in blocks]


def _read_block(state: SavedState, kinds: dict[str, Any], columns: int) -> FeatureBlock:
    name = str(state.value("block"))
    state.require(name in kinds, "block", "is of an unknown kind")
    return kinds[name].from_state(state, columns)
