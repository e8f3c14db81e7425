"""Short recipes. Each takes `task`, and passes its other keywords to `Cascade`."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from cascadekit import Cascade, ParameterError, as_stage
from cascadekit_plugins.learners.knn.stages import KNN, KNNClassifier
from cascadekit_plugins.selectors.blends import NonNegative
from cascadekit_registry import active_registry

Stages = Mapping[str, Any] | Sequence[Any]


def stack(
    stages: Stages | None = None, final: Any = None, *, task: str = "regression", **settings: Any
) -> Cascade:
    """Stages side by side, combined by a last one that reads their outputs alone.

    Args:
        stages: Estimators or registered names, as a list or by name. By default a linear model, KNN
            and extra trees.
        final: The learner or selector that combines them. By default non-negative weights.
        task: `"regression"` or `"classification"`.
        settings: Parameters of `Cascade`.

    Returns:
        An unfitted cascade.
    """
    if stages is None and classifies(task):
        linear = standardized_logistic()
        stages = {"linear": linear, "knn": "knn_classifier", "trees": "extra_trees_classifier"}
    elif stages is None:
        stages = {"linear": "mrm", "knn": "knn", "trees": "extra_trees"}
    model = Cascade(**settings)
    named = _named(stages)
    for name, stage in named.items():
        model = model.add(name, stage)
    if final is None:
        final = NonNegative()
    elif isinstance(final, str):
        final = active_registry().load("stage", final)()
    feeder = "only" if as_stage(final).takes_feeder else None
    return model.add("final", final, after=list(named), feeder=feeder)


def residual_chain(
    stages: Stages = ("mrm", "extra_trees"), *, task: str = "regression", **settings: Any
) -> Cascade:
    """Each stage learns what the chain before it gets wrong on held-out rows.

    Args:
        stages: Regressors or registered names, first to last.
        task: Must be `"regression"`.
        settings: Parameters of `Cascade`.

    Returns:
        An unfitted cascade.
    """
    if classifies(task):
        raise ParameterError("A residual chain is for regression. For classes, use stack.")
    model = Cascade(**settings)
    previous = None
    for name, stage in _named(stages).items():
        feeder = None if previous is None else "residual"
        model = model.add(name, stage, after=previous, feeder=feeder)
        previous = name
    return model


def pca_knn(n_components: float = 0.95, *, task: str = "regression", **settings: Any) -> Cascade:
    """KNN on the principal components of the standardised table.

    Args:
        n_components: The number of components or, under 1, the share of variance to keep.
        task: `"regression"` or `"classification"`.
        settings: Parameters of `Cascade`.

    Returns:
        An unfitted cascade.
    """
    # Scaling the components again would weight the weakest as much as the strongest.
    knn = KNNClassifier(scale=False) if classifies(task) else KNN(scale=False)
    return (
        Cascade(**settings)
        .add("pca", make_pipeline(StandardScaler(), PCA(n_components)))
        .add("knn", knn, after="pca", feeder="only")
    )


def classifies(task: str) -> bool:
    """Tell whether a recipe's `task` is classification, refusing an unknown one."""
    if task not in ("regression", "classification"):
        raise ParameterError(f'task must be "regression" or "classification": got {task!r}.')
    return task == "classification"


def standardized_logistic() -> Pipeline:
    """Return the linear model that recipes use for classes."""
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def _named(stages: Stages) -> dict[str, Any]:
    """Name each stage by its registered name or class, and by its place where that repeats."""
    if isinstance(stages, Mapping):
        return dict(stages)
    names = [stage if isinstance(stage, str) else type(stage).__name__.lower() for stage in stages]
    named = {}
    for place, (name, stage) in enumerate(zip(names, stages, strict=True), 1):
        is_repeated = names.count(name) > 1
        named[f"{name}{place}" if is_repeated else name] = stage
    return named
