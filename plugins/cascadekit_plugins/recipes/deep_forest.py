"""Layers of forests, each fed the held-out outputs of the layer before it."""

from collections.abc import Iterator
from typing import Any, Self

from sklearn import ensemble

from cascadekit import (
    Cache,
    Cascade,
    CascadeBuilder,
    PlanError,
    Saved,
    component,
    evaluate,
    integer,
    number,
    one_of,
    param,
)
from cascadekit_plugins.selectors.ranked import Mean


@component
class DeepForest(CascadeBuilder):
    """Adds layers of a random forest and extra trees until the held-out score stops improving.

    Args:
        task: `"regression"` or `"classification"`.
        max_layers: The most layers to try.
        n_estimators: The trees in each forest.
        tolerance: The share by which a layer must lower the RMSE, or Brier score, to stay.
        cv: A number of folds, a splitter or a list of splits.
        groups: The column of X that holds the groups.
        kinds: The kind of some columns, where their cells do not tell: see `Cascade`.
        feeding: `"nested"` or `"flat"`: see `Cascade`.
        n_jobs: How many fits run at a time.
        memory: A folder or a `Cache` that keeps fits for later calls.
        random_state: Seeds the folds and the stages.

    Attributes:
        layer_scores_: That held-out score for each depth tried.
        best_cascade_: The fitted cascade of the best depth.
    """

    task: str = param("regression", one_of("regression", "classification"))
    max_layers: int = param(4, integer(1))
    n_estimators: int = param(100, integer(1))
    tolerance: float = param(0.005, number(0, 1))
    cv: Any = 5
    groups: str | None = None
    feeding: str = "nested"
    n_jobs: int | None = None
    memory: Any = None
    random_state: Any = None
    kinds: Any = None

    saved_fields = Saved(layer_scores_=Saved.instance(list))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the layers. Each depth reuses the fits of the shallower ones.

        Args:
            X: The table, with a row per observation.
            y: The target.
            sample_weight: A weight per row.
            groups: A label per row. The rows of a group are held out together.

        Returns:
            This estimator.
        """
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        memory = Cache.of(self.memory)
        shared = {"cv": cv, "n_jobs": self.n_jobs, "random_state": self.random_state}
        layers = Cascade(groups=self.groups, kinds=self.kinds, feeding=self.feeding, **shared)
        metric = "rmse" if self.task == "regression" else "brier"
        families = (ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)
        if self.task == "classification":
            families = (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier)
        data = {"sample_weight": sample_weight, "groups": groups}
        scores: list[float] = []
        after: list[str] = []
        for depth in range(1, self.max_layers + 1):
            names = [f"forest{depth}", f"extra{depth}"]
            for name, family in zip(names, families, strict=True):
                layers = layers.add(name, family(self.n_estimators), after)
            after = names
            model = layers.add("mean", Mean(), after)
            try:
                result = evaluate(
                    model, X, y, metrics=[metric], share_folds=True, memory=memory, **shared, **data
                )
            except PlanError:
                if not scores:
                    raise
                break
            scores.append(float(result.table[metric].iloc[0]))
            if depth > 1 and scores[-1] >= (1 - self.tolerance) * scores[-2]:
                break
            best = model
        best.set_params(memory=memory).fit(X, y, **data)
        self.adopt(best.set_params(memory=self.memory))
        self.layer_scores_ = scores
        return self


def deep_forest(**settings: Any) -> DeepForest:
    """Layers of forests, added until the held-out score stops improving.

    Args:
        settings: Parameters of `DeepForest`.

    Returns:
        An unfitted `DeepForest`.
    """
    return DeepForest(**settings)
