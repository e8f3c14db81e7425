"""The cascade computer model of Lee et al. (2015)."""

from typing import Any

from cascadekit import Cascade
from cascadekit_plugins.controllers.refeed import Refeed
from cascadekit_plugins.controllers.replicates import CollapseReplicates
from cascadekit_plugins.learners.ann.stages import (
    PAPER_BETA,
    PAPER_EPOCHS,
    ANNClassifier,
    BackpropANN,
)
from cascadekit_plugins.learners.knn.stages import KNN, KNNClassifier
from cascadekit_plugins.learners.mrm.regressor import MRM
from cascadekit_plugins.recipes.chains import classifies, standardized_logistic
from cascadekit_plugins.selectors.ranked import BestOf


def ccm(
    paper: bool = False,
    *,
    task: str = "regression",
    max_epochs: int | None = None,
    **settings: Any,
) -> Cascade:
    """A linear model and KNN, the better of which feeds its prediction to a network.

    Args:
        paper: Follow the paper, for comparison: replicates collapsed, unscaled distances, and a
            network that learns row by row with the true target as its extra input.
        task: `"regression"` or `"classification"`, in which the linear model is logistic.
        max_epochs: The network's limit of epochs. With `paper`, 200,000 by default.
        settings: Parameters of `Cascade`.

    Returns:
        An unfitted cascade.
    """
    network: Any
    if classifies(task):
        mrm: Any = standardized_logistic()
        knn: Any = KNNClassifier(scale=not paper)
        network = ANNClassifier
    else:
        mrm = MRM()
        knn = KNN(scale=not paper)
        network = BackpropANN
    ann: Any = network(max_epochs=max_epochs)
    if paper:
        epochs = PAPER_EPOCHS if max_epochs is None else max_epochs
        ann = Refeed(network(solver="paper", beta=PAPER_BETA), max_epochs=epochs)
        mrm, knn, ann = map(CollapseReplicates, (mrm, knn, ann))
    return (
        Cascade(**settings)
        .add("mrm", mrm)
        .add("knn", knn)
        .add("pick", BestOf(), after=["mrm", "knn"])
        .add("ann", ann, after="pick", feeder="teacher" if paper else "append")
    )
