"""Converts the usual column of a file, of nothing but plain numbers, in one call."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascadekit.arrays import Array
from cascadekit.io.grid import HEAD_ROWS, Cells, matching

_TO_FLOAT = pc.CastOptions(pa.float64())
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


def bare_numbers(cells: Cells, mark: str | None) -> Array | None:
    """Convert the usual column, of nothing but numbers with this mark. Otherwise return None."""
    if _starts_whole(cells):
        with suppress(pa.ArrowInvalid):
            return _writable(cells.cast(pa.int64()).to_numpy())
    try:
        text = _swap_marks(cells) if mark == "," else cells
        values = pc.cast(text, options=_TO_FLOAT).to_numpy()
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(np.isfinite(values)) + cells.null_count < len(cells):
        return None
    undecided = mark is None and matching(cells, r"\.").any()
    return None if undecided else _writable(values)


def are_codes(cells: Cells) -> bool:
    """Tell whether cells are digits that a number would not keep, as in `007`."""
    if not _starts_whole(cells):
        return False
    length = pc.binary_length(cells)
    padded = pc.any(pc.and_(pc.starts_with(cells, "0"), pc.greater(length, 1))).as_py()
    too_long = pc.max(length).as_py() > 18
    return bool((padded or too_long) and pc.all(pc.ascii_is_decimal(cells)).as_py())


def _writable(values: Array) -> Array:
    return values if values.flags.writeable else values.copy()


def _starts_whole(cells: Cells) -> bool:
    filled = cells[:HEAD_ROWS].drop_null() if cells.null_count else cells
    return len(filled) > 0 and filled[0].as_py().removeprefix("-").isdigit()


def _swap_marks(cells: Cells) -> Cells:
    """Exchange commas and points, so that decimal commas can be cast and points cannot."""
    chunks = []
    for chunk in cells.chunks:
        valid, offsets, text = chunk.buffers()
        swapped = bytes(text or b"").translate(_SWAP_MARKS)
        buffers = [valid, offsets, pa.py_buffer(swapped)]
        chunks.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, pa.string())
