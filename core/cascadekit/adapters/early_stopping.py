"""Gives an estimator that stops early a validation set from the split plan."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from cascadekit.adapters import boosters, traits
from cascadekit.adapters.boosters import FitRows
from cascadekit.arrays import Array
from cascadekit.encoding.statistics import disjoint_splits
from cascadekit.folds.splits import Split
from cascadekit.stages.context import Training
from cascadekit.stages.parameters import clone

_AUTO_ROWS = 10_000
"""Past this many rows, histogram boosting stops early by default."""
_GRADIENT_BOOSTING = "sklearn.ensemble._gb.BaseGradientBoosting"
_BY_EPOCH = (
    "sklearn.neural_network._multilayer_perceptron.BaseMultilayerPerceptron",
    "sklearn.linear_model._stochastic_gradient.BaseSGD",
)
_DRAW_THEIR_OWN = (_GRADIENT_BOOSTING, *_BY_EPOCH, *boosters.HistogramBoosting.classes)


def may_stop_early(learner: Any) -> bool:
    """Tell whether an estimator's parameters ask for early stopping, on a large table at least."""
    if (library := boosters.library_for(learner)) is not None:
        return library.stops_early(learner.get_params())
    if traits.instance_of(learner, _GRADIENT_BOOSTING):
        return learner.n_iter_no_change is not None
    return traits.instance_of(learner, *_BY_EPOCH) and bool(learner.early_stopping)


def needs_validation(learner: Any, rows: Training) -> bool:
    """Tell whether an estimator that may stop early needs a validation set from us."""
    if not traits.instance_of(learner, *_DRAW_THEIR_OWN):
        return True
    # scikit-learn draws one at random, which is sound unless rows have groups or an order.
    is_off = vars(learner).get("early_stopping") == "auto" and len(rows) <= _AUTO_ROWS
    return not is_off and (rows.groups is not None or rows.forward)


def takes_validation(learner: Any) -> bool:
    """Tell whether `fit` takes a validation set. Histogram boosting does from scikit-learn 1.7."""
    library = boosters.library_for(learner)
    if isinstance(library, boosters.HistogramBoosting):
        return traits.has_argument(learner, "fit", "X_val")
    return library is not None


def validation_split(learner: Any, rows: Training) -> Split | None:
    """Return the last usable split, which under forward splits has the longest past."""
    library = boosters.library_for(learner)
    if library is not None and not library.can_stop_early(learner.get_params()):
        return None
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    for train, test in reversed(disjoint_splits(rows.rows)):
        if rows.target.classes is not None:  # No loss is defined for a class that is not learned.
            learned = rows.y[train].any(axis=0)
            if learned.sum() < 2:
                continue
            test = test[rows.y[test][:, learned].any(axis=1)]
        if weights[train].any() and weights[test].any():
            return train, test
    return None


def turned_off(learner: Any) -> dict[str, Any]:
    """Return the parameters with which an estimator does not stop early."""
    if traits.instance_of(learner, _GRADIENT_BOOSTING):
        return {"n_iter_no_change": None}
    library = boosters.library_for(learner)
    if library is None:
        return {"early_stopping": False}
    params = learner.get_params()
    return {
        spelling: off
        for name, off in library.stopping.items()
        for spelling in library.spellings(name)
        if spelling in params
    }


def _through(wrappers: list[Any], train: FitRows, test: FitRows) -> tuple[FitRows, ...]:
    """Return both sets of rows as they reach the estimator inside these wrappers."""
    from sklearn.dummy import DummyRegressor

    for wrapper in wrappers:
        if traits.instance_of(wrapper, traits.PIPELINE) and len(wrapper) > 1:
            head = clone(wrapper[:-1])
            keywords = traits.fit_keywords(head, "sample_weight").names
            weights = {} if train.weights is None else dict.fromkeys(keywords, train.weights)
            train = train._replace(X=head.fit_transform(train.X, train.y, **weights))
            test = test._replace(X=head.transform(test.X))
        elif traits.instance_of(wrapper, traits.TARGET_TRANSFORMER):
            fitted = clone(wrapper).set_params(regressor=DummyRegressor()).fit(train.X, train.y)
            train = train._replace(y=_transformed(fitted.transformer_, train.y))
            test = test._replace(y=_transformed(fitted.transformer_, test.y))
    return train, test


def _transformed(transformer: Any, y: Array) -> Array:
    return np.asarray(transformer.transform(y.reshape(len(y), -1))).reshape(y.shape)


def validation_keywords(estimator: Any, train: FitRows, test: FitRows) -> dict[str, Any]:
    """Return the keywords of `estimator.fit` that carry `test` to the booster inside it."""
    from sklearn import get_config

    wrappers, _, booster = traits.wrappers_of(estimator)
    library = boosters.library_for(booster)
    assert library is not None
    keywords = library.validation_keywords(booster, _through(wrappers, train, test)[1])
    if wrappers and get_config()["enable_metadata_routing"]:
        booster.set_fit_request(**dict.fromkeys(keywords, True))
        return keywords
    pipelines = (wrapper for wrapper in wrappers if traits.instance_of(wrapper, traits.PIPELINE))
    prefix = "".join(f"{pipeline.steps[-1][0]}__" for pipeline in pipelines)
    return {prefix + name: value for name, value in keywords.items()}


def best_length(estimator: Any, train: FitRows, test: FitRows) -> dict[str, Any]:
    """Return the parameters that give an estimator its best length, without early stopping."""
    wrappers, _, learner = traits.wrappers_of(estimator)
    train, test = _through(wrappers, train, test)
    patience = learner.n_iter_no_change
    off = turned_off(learner)
    length = "n_estimators" if traits.instance_of(learner, _GRADIENT_BOOSTING) else "max_iter"
    trial = clone(learner).set_params(**off)
    grow = _by_epoch if traits.instance_of(learner, *_BY_EPOCH) else _by_tree
    best = 1
    lowest = np.inf
    for count, predicted in enumerate(grow(trial, length, train, test), start=1):
        if (loss := _loss(trial, predicted, test)) < lowest:
            best = count
            lowest = loss
        if count - best >= patience:
            break
    return off | {length: best}


def _weights(train: FitRows) -> dict[str, Any]:
    return {} if train.weights is None else {"sample_weight": train.weights}


def _by_epoch(trial: Any, length: str, train: FitRows, test: FitRows) -> Iterator[Array]:
    classifies = traits.task_of(trial) == "classification"
    classes = {"classes": np.unique(train.y)} if classifies else {}
    for _ in range(trial.get_params()[length]):
        trial.partial_fit(train.X, train.y, **classes, **_weights(train))
        has_probabilities = classifies and hasattr(trial, "predict_proba")
        yield trial.predict_proba(test.X) if has_probabilities else trial.predict(test.X)


def _by_tree(trial: Any, length: str, train: FitRows, test: FitRows) -> Iterator[Array]:
    most = trial.get_params()[length]
    grown = 0
    classifies = traits.task_of(trial) == "classification"
    while grown < most:
        # Doubling keeps the cost of predicting all stages again in proportion.
        wanted = min(most, max(2 * grown, 20))
        trial.set_params(warm_start=True, **{length: wanted})
        trial.fit(train.X, train.y, **_weights(train))
        stages = trial.staged_predict_proba(test.X) if classifies else trial.staged_predict(test.X)
        yield from islice(stages, grown, None)
        grown = wanted


def _loss(trial: Any, predicted: Array, test: FitRows) -> float:
    if traits.task_of(trial) == "classification":
        if predicted.ndim == 1:
            return float(np.average(predicted != test.y, weights=test.weights))
        of_truth = (predicted * (test.y[:, None] == trial.classes_)).sum(axis=1)
        return float(np.average(-np.log(of_truth.clip(1e-15)), weights=test.weights))
    errors = (test.y - predicted.reshape(test.y.shape)).reshape(len(predicted), -1)
    params = trial.get_params()
    if params.get("loss") == "quantile":
        level = params.get("quantile") or params["alpha"]
        losses = np.maximum(level * errors, (level - 1) * errors)
    elif params.get("loss") == "absolute_error":
        losses = np.abs(errors)
    else:
        losses = errors**2
    return float(np.average(losses.mean(axis=1), weights=test.weights))
