"""Score each classic learner beside its nearest scikit-learn relative, on the same folds."""

import argparse
from pathlib import Path
from typing import Any

import cascadekit_classic as classic
import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.tables import sample, tables
from cascadekit import Cascade, evaluate


def regressors() -> dict[str, Any]:
    return {
        "M5P": classic.M5P(),
        "DecisionTable": classic.DecisionTable(),
        "DecisionTreeRegressor": DecisionTreeRegressor(min_samples_leaf=4),
        "LocallyWeightedRegression": classic.LocallyWeightedRegression(),
        "KNeighborsRegressor": make_pipeline(
            StandardScaler(), KNeighborsRegressor(weights="distance")
        ),
    }


def classifiers() -> dict[str, Any]:
    return {
        "NBTree": classic.NBTree(),
        "DTNB": classic.DTNB(),
        "GaussianNB": GaussianNB(),
        "DecisionTableClassifier": classic.DecisionTableClassifier(),
        "DecisionTreeClassifier": DecisionTreeClassifier(min_samples_leaf=4),
        "ClassificationViaRegression": classic.ClassificationViaRegression(),
        "RidgeClassifier": make_pipeline(StandardScaler(), RidgeClassifier()),
    }


RELATIVES = {
    "M5P": "DecisionTreeRegressor",
    "DecisionTable": "DecisionTreeRegressor",
    "LocallyWeightedRegression": "KNeighborsRegressor",
    "NBTree": "GaussianNB",
    "DTNB": "GaussianNB",
    "DecisionTableClassifier": "DecisionTreeClassifier",
    "ClassificationViaRegression": "RidgeClassifier",
}


def report(data: Path, folder: str, models: dict[str, Any], metric: str) -> None:
    # In a cascade, scikit-learn's learners get text encoded and gaps filled too.
    wrapped = {name: Cascade().add("model", model) for name, model in models.items()}
    datasets = {name: sample(table, 0) for name, table in tables(data, folder)}
    table = evaluate(wrapped, datasets=datasets, metrics=[metric]).table
    scores = table[metric].unstack("model", sort=False)
    print(f"| {metric}, 5 folds | {' | '.join(scores)} |\n{'|---' * (len(models) + 1)}|")
    for name, row in scores.iterrows():
        print(f"| {name} | {' | '.join(f'{score:.4g}' for score in row)} |")
    print()
    for ours in (name for name in models if name in RELATIVES):
        mine, theirs = scores[ours], scores[RELATIVES[ours]]
        if metric == "rmse":
            words = f"{np.exp(np.log(mine / theirs).mean(skipna=False)):.2f} of the RMSE of"
        else:
            words = f"{100 * (mine - theirs).mean(skipna=False):+.1f} points of accuracy on"
        print(f"- {ours}: {words} {RELATIVES[ours]}, averaged over the sets")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_args().data
    report(data, "tabular", regressors(), "rmse")
    report(data, "classification", classifiers(), "accuracy")


if __name__ == "__main__":
    main()
