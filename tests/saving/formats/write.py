"""Writes the files of the current format: `python -m tests.saving.formats.write`.

Run it when the format's number is raised. The files of a released format are never written again.
"""

import json
from pathlib import Path

import pandas as pd
from sklearn.model_selection import KFold

from cascadekit import Cascade, CascadeSearch, save
from cascadekit.saving.manifest import FORMAT
from cascadekit_plugins import (
    ANNClassifier,
    ANNEnsemble,
    BackpropANN,
    Crosses,
    Given,
    Neighbours,
    Refeed,
    auto,
    pca_knn,
)
from cascadekit_plugins.release import ReleaseCascade
from tests.saving.helpers import quick, release_table, table


def side_by_side(model, **stages):
    for name, stage in stages.items():
        model = model.add(name, stage)
    return model


def regression():
    bases = {name: name for name in ("mrm", "knn", "grnn", "gaussian_process")} | {
        "ann": BackpropANN(hidden=2),
        "ensemble": ANNEnsemble(hidden=2, networks=2),
        "refeed": Refeed(BackpropANN(hidden=2), max_epochs=5),
        "collapsed": "collapse_replicates",
        "forest": quick("quick_forest"),
        "boosting": quick("symmetric_boosting"),
        "nested": pca_knn(2),
    }
    return (
        side_by_side(Cascade(cv=KFold(2)), **bases)
        .add("mean", "mean", after=list(bases))
        .add("best", "best_of", after=["mrm", "knn"])
        .add("local", "local_best", after=["mrm", "grnn"])
        .add("gate", "gate", after=["mrm", "gaussian_process"])
        .add("tree", "tree", after="best", feeder="residual", columns=["a", "kind"])
        .add("ridge", "ridge", after=["mean", "local", "gate", "tree"], target="log")
    )


def classification():
    bases = {"knn": "knn_classifier", "ann": ANNClassifier(hidden=2), "logistic": "logistic"}
    return side_by_side(Cascade(cv=2), **bases).add("top", "top_k", after=list(bases))


def mixed_table():
    """Return a table with every kind of column, gaps, groups and a measured column."""
    X, y = table(rows=80)
    X["made"] = pd.date_range("2024-01-01", periods=len(X), freq="5D").strftime("%Y-%m-%d")
    X["supplier"] = [f"supplier {i % 40}" for i in range(len(X))]
    X["remark"] = [f"a {kind} that was stirred for {i} minutes" for i, kind in enumerate(X.kind)]
    X["batch"] = X.index // 4
    return X.assign(b=X.b.mask(X.index % 9 == 8)), y


def counts_table():
    """Return enough rows for intervals with bands."""
    X, y = table(rows=200)
    return X, (y - 3).clip(0).round()


def mixed():
    return (
        Cascade(cv=2, groups="batch")
        .add("later", "mrm", learns="c")
        .add("text", "sparse_linear")
        .add("boosting", quick("leafwise_boosting"), after="later")
        .add("ridge", "ridge", after=["text", "boosting"])
    )


def composed():
    return (
        Cascade(cv=2)
        .add("given", Given("c"))
        .add("crosses", Crosses(quick("leafwise_boosting")), refit=False)
        .add("neighbours", Neighbours(quick("quick_forest")), seeds=2)
        .add("blend", "cautious_blend", after=["given", "crosses", "neighbours"])
    )


def main():
    search = CascadeSearch(None, max_candidates=4, stages=["mrm", "knn"], cv=2)
    X, y = table(rows=24)
    line = Cascade(cv=2).add("line", "mrm")
    cases = {
        "regression": (regression(), (X, y)),
        "classification": (classification(), table("classification", rows=24)),
        "mixed": (mixed(), mixed_table()),
        "targets": (line, (X, pd.concat([y.mask(X.c > 1.8), (X.a * X.b).rename("size")], axis=1))),
        "counts": (Cascade(cv=2).add("line", "mrm"), counts_table()),
        "composed": (composed(), table()),
        "auto": (auto(cv=2), (X, y)),
        "search": (search, (X, y)),
        "release": (ReleaseCascade(scale="fraction", cv=2), release_table(6)),
    }
    for name, (model, (X, y)) in cases.items():
        path = Path(__file__).with_name(f"{FORMAT}-{name}.cascade")
        save(model.fit(X, y), path)
        new = X[:4].assign(a=X.a[:4] + 0.05)
        expected = {
            "X": new.to_dict("list"),
            "predicted": model.predict(new).tolist(),
            "stages": model.predict_stages(new).to_dict("list"),
        }
        if name != "classification":
            expected["interval"] = model.predict_interval(new).tolist()
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
