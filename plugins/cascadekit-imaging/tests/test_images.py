import numpy as np
import pandas as pd
import pytest
from cascadekit_imaging import FeatureImages
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade, load, save
from cascadekit.testing import check_stage


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_and_stage_checks():
    check_estimator(FeatureImages())
    check_stage(FeatureImages())


def test_1024_features_become_32_by_32_by_the_overall_range():
    X = np.random.default_rng(0).normal(size=(5, 1024))
    expected = 255 * (X - X.min()) / (X.max() - X.min())
    np.testing.assert_allclose(FeatureImages().fit(X).images(X), expected.reshape(5, 32, 32))


def test_the_range_is_the_training_rows_and_spare_pixels_are_black():
    stage = FeatureImages().fit([[0, 1, 2], [3, 4, 10]])
    assert stage.transform([[-5, 4, 99]]).tolist() == [[0, 102, 255, 0]]
    assert stage.get_feature_names_out()[1] == "pixel0_1"


def test_auto_scales_by_column_only_where_units_differ():
    X = np.random.default_rng(0).random((20, 4))
    auto, mixed = FeatureImages("auto"), X * [1, 1, 1, 1000]
    np.testing.assert_array_equal(auto.fit_transform(X), FeatureImages().fit_transform(X))
    np.testing.assert_allclose(auto.fit_transform(mixed), MinMaxScaler((0, 255)).fit_transform(X))


def test_a_level_is_white_and_a_gap_is_the_mean():
    table = pd.DataFrame({"dose": [100, 200, None], "coat": ["a", "b", "a"]})
    expected = [[0, 255, 0, 0], [255, 0, 255, 0], [127.5, 255, 0, 0]]
    assert FeatureImages().fit_transform(table).tolist() == expected


def test_it_survives_saving_in_a_cascade(tmp_path):
    X = np.random.default_rng(0).random((30, 5))
    model = Cascade().add("images", "feature_images").add("ridge", "ridge", after="images")
    save(model.fit(X, X[:, 0]), tmp_path / "model.cascade")
    assert load(tmp_path / "model.cascade").predict_stages(X).equals(model.predict_stages(X))
