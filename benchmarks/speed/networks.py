"""ccm() and BackpropANN beside scikit-learn's MLPRegressor."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale

from benchmarks.tables import holdout
from benchmarks.timing import Row, race
from cascadekit_plugins import KNN, BackpropANN, ccm

TABLES = ("concrete", "energy", "kin8nm", "power_plant")
LADDER = (25, 50, 100, 200, 400, 800)


def mlp(**settings):
    network = make_pipeline(StandardScaler(), MLPRegressor(random_state=0, **settings))
    return TransformedTargetRegressor(network, transformer=StandardScaler())


def by_hand(X, y):
    """Fit the graph of ccm() with scikit-learn, and return its `predict`."""
    folds = KFold(5, shuffle=True, random_state=0)
    knn = make_pipeline(StandardScaler(), KNeighborsRegressor())
    grid = {"kneighborsregressor__n_neighbors": range(1, KNN().max_k + 1)}
    search = GridSearchCV(knn, grid, cv=folds, scoring="neg_mean_squared_error").fit(X, y)
    models = [LinearRegression().fit(X, y), search.best_estimator_]
    held_out = [cross_val_predict(model, X, y, cv=folds) for model in models]
    pick = np.argmin([rmse(y, column) for column in held_out])
    network = mlp().fit(np.column_stack([X, held_out[pick]]), y)
    return lambda X: network.predict(np.column_stack([X, models[pick].predict(X)]))


def whole_graph(name, X, y, X_test, y_test) -> Row:
    times = race(lambda: ccm().fit(X, y), lambda: by_hand(X, y))
    errors = rmse(y_test, ccm().fit(X, y).predict(X_test)), rmse(y_test, by_hand(X, y)(X_test))
    note = "test RMSE {:.3g} against {:.3g}".format(*errors)
    peer = "GridSearchCV, cross_val_predict, MLPRegressor"
    return Row(f"ccm() fit, {name}", peer, *times, note)


def same_error(name, X, y, X_test, y_test) -> Row:
    """Time the peer's quickest run that is as good as ours or, failing that, its best run."""
    model = BackpropANN()
    ours = race(partial(model.fit, X, y), lambda: None, 0.3)[0]
    error = rmse(y_test, model.predict(X_test))
    runs = []
    for solver in ("adam", "lbfgs"):
        for epochs in LADDER:
            peer = mlp(solver=solver, max_iter=epochs, tol=0, n_iter_no_change=epochs)
            start = time.perf_counter()
            peer.fit(X, y)
            seconds = time.perf_counter() - start
            runs.append((seconds, rmse(y_test, peer.predict(X_test)), solver, epochs))
            if runs[-1][1] <= error:
                break
    goal = max(error, min(run[1] for run in runs))
    seconds, theirs, solver, epochs = min(run for run in runs if run[1] <= goal)
    note = f"test RMSE {error:.3g} against {theirs:.3g}" + (", its best" if goal > error else "")
    work = f"BackpropANN to the same test error, {name}"
    return Row(work, f"MLPRegressor, {solver}, {epochs} epochs", ours, seconds, note)


def per_row() -> Row:
    X, y = make_friedman1(48, 5, random_state=0)
    X, y = minmax_scale(X), minmax_scale(y, (0.1, 0.9))
    ours = BackpropANN(27, solver="paper")
    plain = {"batch_size": 1, "momentum": 0, "alpha": 0, "shuffle": False, "random_state": 0}
    peer = MLPRegressor(
        hidden_layer_sizes=27, activation="logistic", solver="sgd", n_iter_no_change=200, **plain
    )
    mine, theirs = race(lambda: ours.fit(X, y), lambda: peer.fit(X, y))
    note = f"{ours.epochs_:,} epochs against {peer.n_iter_}"
    work, name = "the paper's training, 48 rows, 5-27-1, per epoch", "MLPRegressor, sgd, batch 1"
    return Row(work, name, mine / ours.epochs_, theirs / peer.n_iter_, note)


def rows(data: Path) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield per_row()
        for name in TABLES:
            split = holdout(pd.read_csv(data / "tabular" / f"{name}.csv"), 0)
            arrays = [part.to_numpy(float) for part in split]
            yield whole_graph(name, *arrays)
            yield same_error(name, *arrays)
