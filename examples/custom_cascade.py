"""A graph of built-in stages, scikit-learn estimators and a selector of one's own."""

from sklearn.datasets import make_friedman1
from sklearn.svm import SVR

from cascadekit import Cascade, Selector, evaluate
from cascadekit_plugins import KNN, MRM


class InverseError(Selector):
    """Weights each parent by the inverse of its held-out squared error."""

    def weigh(self, losses, rows):
        return losses**-2 / (losses**-2).sum()


X, y = make_friedman1(300, noise=1, random_state=0)
model = (
    Cascade(cv=5, random_state=0)
    .add("surface", MRM(degree=2), columns=[0, 1, 2, 3, 4])
    .add("knn", KNN())
    .add("blend", InverseError(), after=["surface", "knn"])
    .add("svr", SVR(), after="blend", feeder="residual")
)
print(model.plan(X, y))
print(evaluate({"cascade": model, "knn": KNN(), "svr": SVR()}, X, y))
print(model.fit(X, y).stages_["blend"].weights_)
