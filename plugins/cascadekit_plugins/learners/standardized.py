"""The scikit-learn estimators behind registered names whose results would depend on units.

In a cascade each gets standardised columns and, as a regressor, a standardised target. On its own
it is the estimator that it derives from.
"""

from typing import Any

from sklearn import (
    decomposition,
    discriminant_analysis,
    feature_selection,
    linear_model,
    naive_bayes,
    neural_network,
    svm,
)

from cascadekit import Array, Standardized


class _StandardizedLine(Standardized):
    """A linear model, whose `coef_` and `intercept_` end up in the table's own units."""

    follows = "lines"

    coef_: Array
    intercept_: Array

    def absorb_scaling(self, centre: Array, scale: Array, y_centre: Array, y_scale: Array) -> bool:
        slopes = self.coef_ / scale
        intercepts = self.intercept_ - slopes @ centre
        if slopes.ndim == 1:
            y_centre, y_scale = y_centre[0], y_scale[0]
        self.coef_ = (slopes.T * y_scale).T
        self.intercept_ = intercepts * y_scale + y_centre
        return True


class StandardizedLinearRegression(_StandardizedLine, linear_model.LinearRegression):
    """Ordinary least squares."""

    clips = False


class StandardizedRidge(_StandardizedLine, linear_model.Ridge):
    """Ridge regression, with the penalty on the standardised coefficients."""


class StandardizedLasso(_StandardizedLine, linear_model.Lasso):
    """The lasso. `alpha` is a correlation here, so scikit-learn's 1 would drop every column."""

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        fit_intercept: bool = True,
        precompute: bool | Array = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )


class StandardizedLogisticRegression(_StandardizedLine, linear_model.LogisticRegression):
    """Logistic regression, with the penalty on the standardised coefficients."""


class StandardizedSVR(Standardized, svm.SVR):
    """Support vector regression, with `epsilon` in standard deviations of the target."""


class StandardizedSVC(Standardized, svm.SVC):
    """A support vector classifier."""


class StandardizedGaussianNB(Standardized, naive_bayes.GaussianNB):
    """Gaussian naive Bayes."""


class StandardizedLDA(Standardized, discriminant_analysis.LinearDiscriminantAnalysis):
    """Linear discriminant analysis."""


class StandardizedMLPRegressor(Standardized, neural_network.MLPRegressor):
    """A multilayer perceptron for quantities."""


class StandardizedMLPClassifier(Standardized, neural_network.MLPClassifier):
    """A multilayer perceptron for classes."""


class StandardizedPCA(Standardized, decomposition.PCA):
    """The principal components of the correlation matrix."""


class StandardizedICA(Standardized, decomposition.FastICA):
    """Independent components."""


class StandardizedSelectKBest(Standardized, feature_selection.SelectKBest):
    """The `k` columns with the highest scores."""

    clips = False
