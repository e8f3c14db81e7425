from .errors import ExportError as ExportError
from .export import to_onnx as to_onnx
from .graph import Graph as Graph
from .graph import Tensor as Tensor
from .parity import inputs_for as inputs_for
from .rows import Answer as Answer
from .rows import Rows as Rows
from .testing import check_converter as check_converter
