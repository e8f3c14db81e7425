"""The network beside a decision tree, an SVM and a vote, on the same folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cascadekit import (
    Array,
    DataError,
    Evaluation,
    ParameterError,
    evaluate,
    hint,
    plots,
)
from cascadekit_imaging.classifier import ConvNetClassifier
from cascadekit_imaging.vote import SoftVote


def baselines() -> dict[str, Any]:
    """Return an entropy tree, an RBF SVM, and a vote of linear and logistic regression and KNN."""
    return {
        "tree": DecisionTreeClassifier(criterion="entropy"),
        # A vote of one, for scores from which to draw a ROC curve.
        "svm": SoftVote([make_pipeline(StandardScaler(), SVC())]),
        "vote": SoftVote(),
    }


class Comparison:
    """Held-out results of several classifiers.

    Attributes:
        table: A row for each model: accuracy, then precision, recall, F1 and the area under the
            ROC curve as means over the classes, then `fit_seconds`, `split` and `error`.
        evaluation: The `Evaluation` behind it, with paired differences and predictions.
    """

    def __init__(self, evaluation: Evaluation, y: Any) -> None:
        self.evaluation = evaluation
        self._labels, self._actual = np.unique(np.asarray(y).ravel(), return_inverse=True)
        scores = {name: self._scores(name) for name in evaluation.predictions}
        self.table = evaluation.table[["accuracy"]].join(
            [pd.DataFrame(scores).T, evaluation.table[["fit_seconds", "split", "error"]]]
        )

    def _decided(self, model: str) -> tuple[Array, Array]:
        """Return the tested rows, and the position of the class predicted for each."""
        predicted = self.evaluation.predictions[model]
        tested = np.flatnonzero(pd.notna(predicted))
        return tested, np.searchsorted(self._labels, predicted[tested].astype(self._labels.dtype))

    def _rankings(self, model: str) -> dict[int, tuple[Array, Array]]:
        """For each class that some tested rows have and some lack: which, and their scores."""
        if model not in self.evaluation.probabilities:
            return {}
        tested = self._decided(model)[0]
        actual, scores = self._actual[tested], self.evaluation.probabilities[model][tested]
        return {c: (actual == c, scores[:, c]) for c in np.unique(actual) if (actual != c).any()}

    def _scores(self, model: str) -> dict[str, float]:
        tested, decided = self._decided(model)
        precision, recall, f1, _ = precision_recall_fscore_support(
            self._actual[tested], decided, average="macro", zero_division=0
        )
        areas = [roc_auc_score(*pair) for pair in self._rankings(model).values()]
        auc = float(np.mean(areas)) if areas else np.nan
        return {"precision": precision, "recall": recall, "f1": f1, "auc": auc}

    def plot_roc(self, label: Any = None, *, ax: Axes | None = None) -> Figure:
        """Draw each model's ROC curve: for one class against the rest, or the mean of all."""
        labels = self._labels.tolist()
        if label is not None and label not in labels:
            raise DataError(f"There is no class {label!r}. {hint(label, labels)}")
        if label is None and len(labels) == 2:
            label = labels[1]
        figure, ax = plots.canvas(ax, (5.2, 5.0))
        lines, names = [], []
        for model in self.evaluation.probabilities:
            pairs = [p for c, p in self._rankings(model).items() if label in (None, labels[c])]
            if pairs:
                lines += ax.plot(*_mean_curve(pairs), clip_on=False)
                names.append(f"{model}: AUC {np.mean([roc_auc_score(*p) for p in pairs]):.4f}")
        if not lines:
            raise DataError("A ROC curve needs scores for tested rows in and outside the class.")
        ax.plot([0, 1], [0, 1], ":", color="grey", linewidth=1)
        legend = ax.legend(lines, ["line"] * len(lines), loc="lower right", frameon=False)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(**plots.literal(name))
        what = f"mean of {len(labels)} classes" if label is None else f"{label} against the rest"
        ax.title.set(**plots.literal(f"Held-out ROC: {what}"), fontsize=10)
        ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
        ax.set(xlim=(-0.02, 1), ylim=(0, 1.02))
        return figure

    def plot_confusion(self, model: str = "convnet", *, ax: Axes | None = None) -> Figure:
        """Draw one model's confusion matrix on the held-out rows."""
        known = self.evaluation.predictions
        if model not in known:
            raise ParameterError(f"No model {model!r} has predictions. {hint(model, known)}")
        tested, decided = self._decided(model)
        figure = plots.plot_confusion(
            self._labels[self._actual[tested]], self._labels[decided], ax=ax
        )
        title = (ax or figure.axes[0]).title
        title.set(**plots.literal(f"{model}, {title.get_text()}", 80))
        return figure

    def __repr__(self) -> str:
        shown = self.table.drop(columns="split").dropna(axis=1, how="all")
        return (
            f"{shown.to_string(float_format='{:.4f}'.format)}\nSplit: {self.table['split'].iloc[0]}"
        )


def _mean_curve(pairs: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Average ROC curves at equal false positive rates, keeping their vertical steps."""
    curves = [roc_curve(*pair)[:2] for pair in pairs]
    corners = np.unique(np.concatenate([false for false, _ in curves]))
    grid = np.column_stack([corners - 1e-12, corners + 1e-12]).ravel()
    return grid.clip(0, 1), np.mean([np.interp(grid, *curve) for curve in curves], axis=0)


def compare(
    X: Any,
    y: Any,
    models: Mapping[str, Any] | None = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Comparison:
    """Score `"convnet"`, `"tree"`, `"svm"` and `"vote"` on the same held-out rows.

    Args:
        X: The features.
        y: The classes.
        models: Classifiers by name, which replace these four or join them.
        cv: A number of folds, a splitter or a list of splits.
        groups: An array, or a column of X.
        n_jobs: How many fits run at a time.
        random_state: Seeds the folds.
    """
    named = {"convnet": ConvNetClassifier(), **baselines(), **(models or {})}
    settings = {"cv": cv, "groups": groups, "n_jobs": n_jobs, "random_state": random_state}
    return Comparison(evaluate(named, X, y, metrics=["accuracy", "log_loss"], **settings), y)
