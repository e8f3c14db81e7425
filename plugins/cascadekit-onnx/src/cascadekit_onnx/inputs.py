"""From the file's inputs, one for each column, to the matrix of `Table.values`."""

import numpy as np

from cascadekit import Columns
from cascadekit_onnx import labels
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Conversion, Rows, is_input

OUTPUTS = ("prediction", "probabilities")


def input_types(columns: Columns) -> dict[str, type]:
    """Return each input's type: `object` for a category with any text, and otherwise `float`."""
    return {
        name: object if any(isinstance(one, str) for one in columns.levels.get(name, ())) else float
        for name in columns.names
        if is_input(columns, name)
    }


def read_inputs(conversion: Conversion, columns: Columns) -> Rows:
    """Add the inputs to the graph. A column that is no input holds gaps."""
    graph = conversion.graph
    types = input_types(columns)
    for name in types.keys() & {*OUTPUTS, ""}:
        raise ExportError(f"An input cannot be called {name!r}. Rename that column, and fit again.")
    numbers = {name: graph.input(name, dtype) for name, dtype in types.items()}
    texts = {name: numbers.pop(name) for name, dtype in types.items() if dtype is object}
    for name in columns.levels:
        if name in numbers:
            numbers[name] = labels.codes_of_numbers(columns, name, numbers[name])

    by_column = []
    if numbers:
        by_column.append(_stacked(list(numbers.values())))
    if texts:
        by_column.append(labels.codes_of_texts(columns, list(texts), _stacked([*texts.values()])))
    if not by_column:
        # The stages will be refused for the columns that they read.
        by_column.append(graph.constant([[np.nan]]))
    places = {name: place for place, name in enumerate([*numbers, *texts])}
    if len(places) < len(columns.names):
        by_column.append(by_column[0].part(0, 1, axis=0) + np.nan)
    stacked = graph.concat(by_column, axis=0)
    if tuple(places) != columns.names:
        stacked = stacked.take([places.get(name, len(places)) for name in columns.names], axis=0)
    rows = Rows(conversion, stacked.op("Transpose"), columns)
    rows.refuse(rows.values.isinf())
    return rows


def _stacked(vectors: list[Tensor]) -> Tensor:
    """Return a row for each vector, without a node for each."""
    graph = vectors[0].graph
    count = graph.constant([len(vectors)], np.int64)
    shape = graph.concat([count, vectors[0].op("Shape", dtype=np.int64)], axis=0)
    return graph.concat(vectors, axis=0).op("Reshape", shape)
