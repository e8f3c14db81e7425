"""Features that are read off a category's code: indicators, and values by level."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import asdict, define
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.encoding.block import read_column
from cascadekit.state import SavedState, State
from cascadekit.table.table import Table

GAP = -2.0
"""Stands for a gap among codes. With `UNSEEN` at -1, a code plus 2 is a position: its *slot*."""
FIRST_LEVEL = 2


def slots_of(codes: Array) -> Index:
    """Return 0 for a gap, 1 for a label that is no level, and from 2 on for the levels."""
    return (np.fmax(codes, GAP) - GAP).astype(np.intp)


@define(eq=False)
class Indicators:
    """A 0/1 feature for each of `columns`: whether its code lies from `low` to `high`."""

    columns: Index
    low: Array
    high: Array

    @property
    def width(self) -> int:
        return len(self.columns)

    def __call__(self, table: Table) -> Array:
        codes = table.values.take(self.columns, axis=1)
        np.fmax(codes, GAP, out=codes)
        return (codes >= self.low) & (codes <= self.high)

    def write_state(self) -> State:
        return asdict(self, recurse=False)

    @classmethod
    def from_state(cls, state: SavedState, columns: int) -> Self:
        positions = state.indices("columns", None, below=columns)
        return cls(
            positions, state.array("low", len(positions)), state.array("high", len(positions))
        )


@define(eq=False)
class Lookups:
    """A feature for each of `columns`: the value of its slot, in a list that begins at `starts`."""

    columns: Index
    starts: Index
    values: Array

    @classmethod
    def of(cls, columns: Sequence[int], by_slot: Sequence[Array]) -> Self:
        """Make a block of one list of values for each of `columns`."""
        starts = np.cumsum([0, *map(len, by_slot[:-1])], dtype=np.intp)
        return cls(np.array(columns, dtype=np.intp), starts, np.concatenate(by_slot, dtype=float))

    @property
    def width(self) -> int:
        return len(self.columns)

    def __call__(self, table: Table) -> Array:
        return self.values[slots_of(table.values.take(self.columns, axis=1)) + self.starts]

    def write_state(self) -> State:
        return asdict(self, recurse=False)

    @classmethod
    def from_state(cls, state: SavedState, columns: int) -> Self:
        positions = state.indices("columns", None, below=columns)
        values = state.array("values", None)
        return cls(positions, state.indices("starts", len(positions), below=len(values)), values)


@define(eq=False)
class SparseLevels:
    """A sparse 0/1 feature for each of `slots`, which ascend, of one column."""

    column: int
    slots: Index

    @property
    def width(self) -> int:
        return len(self.slots)

    def __call__(self, table: Table) -> sparse.csr_matrix:
        slots = slots_of(table.values[:, self.column])
        positions = np.searchsorted(self.slots, slots).clip(max=self.width - 1)
        known = self.slots[positions] == slots
        cells = (np.ones(known.sum()), positions[known], np.append(0, np.cumsum(known)))
        return sparse.csr_matrix(cells, shape=(len(slots), self.width))

    def write_state(self) -> State:
        return asdict(self, recurse=False)

    @classmethod
    def from_state(cls, state: SavedState, columns: int) -> Self:
        slots = state.array("slots", None, dtype=np.intp)
        state.require(len(slots), "slots", "is empty")
        return cls(read_column(state, columns), slots)
