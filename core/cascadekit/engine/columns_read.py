"""Which of a table's columns a graph looks at. The others are neither asked for nor saved."""

from collections.abc import Sequence

from cascadekit.adapters.adapter import as_stage
from cascadekit.errors import DataError
from cascadekit.graph.node import Node
from cascadekit.stages.learner import ReadsColumns
from cascadekit.stages.selector import Selector
from cascadekit.stages.stage import Stage
from cascadekit.table.table import Columns, Table
from cascadekit.table.validation import ColumnsRead


def graph_reading(nodes: Sequence[Node], columns: Columns) -> ColumnsRead:
    """Say which of these columns some stage reads, and how."""
    try:
        readings = [node_reading(node, columns) for node in nodes if _reads_table(node)]
    except DataError:  # The fit will report the unknown column, with the stage's name.
        return ColumnsRead(untouched=columns.names)
    return ColumnsRead.of_all(readings)


def columns_read(nodes: Sequence[Node], X: Table) -> tuple[str, ...]:
    """Return the names of the columns of `X` that some stage looks at, in the table's order."""
    reading = graph_reading(nodes, X.columns)
    read = {*reading.encoded, *reading.untouched}
    return tuple(name for name in X.columns.names if name in read)


def node_reading(node: Node, columns: Columns) -> ColumnsRead:
    """Say what one stage reads, or raise a `DataError` if it asks for an unknown column."""
    if node.columns is None:
        return _stage_reading(node, columns)
    chosen = columns.chosen(node.columns)
    reading = _stage_reading(node, columns.select(chosen))._replace(chosen=chosen)
    if all(isinstance(key, str) for key in node.columns):
        return reading
    return reading._replace(placed=columns.names)


def _stage_reading(node: Node, columns: Columns) -> ColumnsRead:
    stage = as_stage(node.stage)
    # A nested graph may count its parents' columns too, and those are not known yet.
    is_fed_graph = stage is not node.stage and node.after and isinstance(node.stage, ReadsColumns)
    feeder_looks = node.feeder is not None and node.feeder.looks_at_cells
    if is_fed_graph or feeder_looks or not isinstance(stage, ReadsColumns):
        return ColumnsRead(untouched=columns.names)
    return stage.reading(columns)


def _reads_table(node: Node) -> bool:
    stage = node.stage
    if isinstance(stage, Selector) and type(stage).output is Selector.output:
        return False
    if isinstance(stage, Stage) and not stage.tags.reads_table:
        return False
    return node.feeder is None or node.feeder.reads_table
