"""What all kinds of derived features have in common."""

from typing import Literal, NamedTuple, Protocol, Self

from scipy import sparse

from cascadekit.arrays import Array
from cascadekit.state import SavedState, State
from cascadekit.table.table import Table

Form = Literal["dense", "trees", "native", "sparse"]
FORMS = ("dense", "trees", "native", "sparse")

Role = Literal["number", "derived", "indicator", "code", "sparse"]
"""A column's own number, another quantity, 0 or 1, a category's code, or a term's weight."""
ROLES = ("number", "derived", "indicator", "code", "sparse")


class Feature(NamedTuple):
    """One column of an encoded matrix.

    Attributes:
        name: What to call it.
        origin: The position of the table's column that it comes from.
        role: What its values are.
        rank: Its place among the features of that column.
    """

    name: str
    origin: int
    role: Role
    rank: int = 0


class FeatureBlock(Protocol):
    """Makes some features of a table's columns. It holds plain arrays only."""

    @property
    def width(self) -> int:
        """How many features it makes."""

    def __call__(self, table: Table) -> Array | sparse.csr_matrix:
        """Return the features of each row."""

    def write_state(self) -> State:
        """Return its arrays by name."""

    @classmethod
    def from_state(cls, state: SavedState, columns: int) -> Self:
        """Make a block of a saved state, for a table with this many columns."""


def read_column(state: SavedState, columns: int) -> int:
    """Return the position of the one column that a saved block reads."""
    column = state.number("column")
    state.require(isinstance(column, int) and 0 <= column < columns, "column", "is out of range")
    return column
