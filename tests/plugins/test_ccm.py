from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine, make_friedman1
from sklearn.metrics import root_mean_squared_error as rmse

from cascadekit import Cascade, ParameterError, evaluate
from cascadekit_plugins import KNN, MRM, BackpropANN, BestOf, ccm, load_gel

X, y = make_friedman1(200, 5, noise=0.5, random_state=0)
X_new, y_new = make_friedman1(300, 5, random_state=1)


def test_it_is_the_graph_that_one_would_write():
    by_hand = (
        Cascade(cv=5, random_state=0)
        .add("mrm", MRM())
        .add("knn", KNN())
        .add("pick", BestOf(), after=["mrm", "knn"])
        .add("ann", BackpropANN(), after="pick", feeder="append")
    )
    predicted = ccm(cv=5, random_state=0).fit(X, y).predict(X_new)
    assert np.array_equal(predicted, by_hand.fit(X, y).predict(X_new))


def test_the_papers_network_copies_its_teacher_and_ours_does_not():
    ours = ccm().fit(X, y).predict_stages(X_new)
    assert rmse(y_new, ours["ann"]) < 0.4 * rmse(y_new, ours["pick"])
    paper = ccm(paper=True, max_epochs=2000).fit(X, y)
    outputs = paper.predict_stages(X_new)
    assert rmse(outputs["pick"], outputs["ann"]) < 0.15 * rmse(y_new, outputs["pick"])
    assert paper.stages_["ann"].learner_.epochs_ == 2000
    assert paper.stages_["knn"].learner_.scale is False


def test_it_is_no_worse_than_the_line_where_a_network_adds_nothing():
    scores = evaluate({"ccm": ccm(), "mrm": MRM()}, *load_diabetes(return_X_y=True)).table["rmse"]
    assert scores["ccm"] < 1.02 * scores["mrm"]


@pytest.mark.parametrize("settings", [{}, {"paper": True, "max_epochs": 100}])
@pytest.mark.parametrize("classes", [2, 3])
def test_it_classifies(settings, classes):
    wines, kinds = load_wine(return_X_y=True)
    kinds = kinds.clip(max=classes - 1)
    model = ccm(task="classification", **settings).fit(wines[::2], kinds[::2])
    assert model.score(wines[1::2], kinds[1::2]) > 0.9
    assert model.predict_proba(wines).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("settings", [{}, {"paper": True, "max_epochs": 100}])
def test_it_takes_weights_two_targets_a_constant_and_three_rows(settings):
    targets = np.column_stack([y, np.full(200, 0.3)])
    predicted = ccm(**settings).fit(X, targets, sample_weight=1 + X[:, 0]).predict(X_new)
    assert rmse(y_new, predicted[:, 0]) < 3
    assert predicted[:, 1] == pytest.approx(0.3, abs=0.02)
    assert np.isfinite(ccm(**settings).fit(X[:3], y[:3]).predict(X_new)).all()


def test_an_unknown_task_is_refused():
    with pytest.raises(ParameterError, match='task must be "regression" or "classification"'):
        ccm(task="ranking")


def test_the_gel_table_has_the_papers_rows_and_no_outcome_among_its_features():
    gel = load_gel(release=True)
    assert gel.shape == (15, 7)
    assert gel.loc[[1, 3], "D"].tolist() == [5.0, 3.5]
    assert gel.loc[1][:5].equals(gel.loc[3][:5])
    assert gel["Q"].corr(gel["D"]) == pytest.approx(0.99, abs=0.005)
    on_disk = pd.read_csv(files("cascadekit_plugins.examples") / "gel.csv")
    assert list(on_disk) == list(load_gel()) == list(gel)[:-1]
