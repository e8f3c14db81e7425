import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.model_selection import cross_val_predict

from cascadekit import Cascade, DataError, TrainingRecord, load, save
from tests.saving.helpers import table

X, y = table()
X = X.drop(columns="kind")


def test_held_out_predictions_are_those_of_scikit_learn_on_the_same_splits():
    record = TrainingRecord(Cascade(cv=3).add("line", LinearRegression()).fit(X, y))
    splits = record.rows.splits()
    expected = cross_val_predict(LinearRegression(), X, y, cv=splits)
    tested, predicted = record.held_out()
    assert_allclose(predicted[:, 0], expected[tested])
    for fold, (_, test) in enumerate(splits):
        assert_allclose(record.output(record.rows.X.take(test), fold)[:, 0], expected[test])
    assert record.stage_scores("mae") == {"line": pytest.approx(abs(y - expected).mean())}


def test_a_measured_column_is_found_with_its_stage():
    model = Cascade(cv=2).add("size", "ridge", learns="c").add("top", "ridge", after="size")
    record = TrainingRecord(model.fit(X, y))
    stage, target = record.measured["c"]
    assert (stage, target.names) == ("size", ("c",))
    assert_allclose(record.rows.measured["c"], X["c"])


def test_only_a_bayesian_estimator_has_a_standard_deviation():
    bayesian = Cascade().add("it", BayesianRidge()).fit(X, y)
    expected = bayesian.stages_["it"].predict(X.to_numpy(), return_std=True)[1]
    assert_allclose(TrainingRecord(bayesian).estimator_std(bayesian.table(X)), expected)
    plain = Cascade().add("it", LinearRegression()).fit(X, y)
    assert TrainingRecord(plain).estimator_std(plain.table(X)) is None


def test_a_default_file_has_the_domain_and_the_errors_but_no_rows(tmp_path):
    save(Cascade().add("line", "ridge").fit(X, y), tmp_path / "m.cascade")
    record = TrainingRecord(load(tmp_path / "m.cascade"))
    assert not record.has_rows
    assert_allclose(record.domain.high, X.max())
    errors, weights = record.draw_errors(record.cascade.table(X[:2]))
    assert errors.shape == (2, len(weights), 1)
    assert np.sum(weights) == pytest.approx(1)
    with pytest.raises(DataError, match="keep_data=True"):
        record.held_out()
