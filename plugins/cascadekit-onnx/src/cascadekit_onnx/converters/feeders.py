"""The feeders. Each is given the table, the parents' outputs, and its learner as a function."""

from collections.abc import Callable

from cascadekit import Feeder
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Rows

Learner = Callable[[Rows], Tensor]


def append(feeder: Feeder, X: Rows, fed: Rows, learner: Learner) -> Tensor:
    return learner(X.join(fed.values, fed.columns.names))


def only(feeder: Feeder, X: Rows, fed: Rows, learner: Learner) -> Tensor:
    return learner(fed)


def residual(feeder: Feeder, X: Rows, fed: Rows, learner: Learner) -> Tensor:
    return learner(X) + fed.values


def ratio(feeder: Feeder, X: Rows, fed: Rows, learner: Learner) -> Tensor:
    return learner(X) * fed.values
