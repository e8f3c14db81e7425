"""scikit-learn's trees and forests, with their leaves in double precision.

skl2onnx rounds the leaves. Trees downstream often cut just at a forest's share of votes, and would
then go the other way.
"""

from typing import Any

import numpy as np
from sklearn import ensemble, tree

from cascadekit_onnx.ensembles import Splits, numbered, sum_of_trees
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Answer

TREES = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
)
FORESTS = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)


def forest(estimator: Any, X: Tensor) -> Answer:
    members = estimator.estimators_ if isinstance(estimator, FORESTS) else [estimator]
    trees = [member.tree_ for member in members]
    sizes = [one.node_count for one in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    low = np.concatenate([one.children_left for one in trees])
    high = np.concatenate([one.children_right for one in trees])
    is_split = low >= 0
    numbers = numbered(is_split)
    tree_of = np.repeat(np.arange(len(trees)), sizes)[is_split]
    splits = Splits(
        trees=tree_of,
        columns=np.concatenate([one.feature for one in trees])[is_split],
        cuts=np.concatenate([one.threshold for one in trees])[is_split],
        gaps_go_low=np.concatenate([one.missing_go_to_left for one in trees])[is_split],
        low=numbers[roots[tree_of] + low[is_split]],
        high=numbers[roots[tree_of] + high[is_split]],
    )
    values = np.concatenate([one.value.reshape(one.node_count, -1) for one in trees])
    # These trees read single precision.
    total = sum_of_trees(X.astype(np.float32), splits, numbers[roots], values[~is_split])
    return Answer(total / len(trees), total.argmax())
