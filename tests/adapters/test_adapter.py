"""Plain scikit-learn estimators as stages: weights, targets, classes, frozen stages."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor

from cascadekit import Cascade, CascadeError, GraphError, StageError
from cascadekit.adapters.inner_folds import TARGET_ENCODER_TAKES_SPLITS
from cascadekit_registry import active_registry
from tests.spies import FITS, Spy, linear_data, numbered


def test_every_fit_and_every_score_gets_its_rows_weights():
    X, y = linear_data()
    X, weights = numbered(X), 1.0 + np.arange(60)
    model = Cascade().add("a", make_pipeline(FunctionTransformer(), Spy())).add("b", Spy(alpha=99))
    model = model.add("pick", "best_of", ["a", "b"]).add("top", Spy("top"), "pick")
    model.fit(X, y, sample_weight=weights)
    assert len(FITS["spy"]) == 12
    for fit in FITS["spy"] + FITS["top"]:
        np.testing.assert_array_equal(fit["weights"], weights[fit["rows"]])
    errors = FITS["top"][0]["X"][:, -1] - y
    expected = np.sqrt(np.average(errors**2, weights=weights))
    assert model.stages_["pick"].scores_["a"] == pytest.approx(expected)


def test_weights_follow_a_pipelines_own_requests_under_routing():
    X, y = linear_data()
    weights = np.arange(60.0)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            Ridge().set_fit_request(sample_weight=True),
        )
        ours = Cascade().add("a", pipeline).fit(X, y, sample_weight=weights).predict(X)
        np.testing.assert_allclose(ours, pipeline.fit(X, y, sample_weight=weights).predict(X))


@pytest.mark.parametrize("wrap", [lambda stage: stage, make_pipeline])
def test_a_stage_that_cannot_take_weights_is_named_before_any_fit(wrap):
    model = Cascade().add("a", Spy()).add("near", wrap(KNeighborsRegressor()), "a")
    with pytest.raises(GraphError, match=r"Stage 'near'.*cannot take sample_weight"):
        model.fit(*linear_data(), sample_weight=np.ones(60))
    assert not FITS


@pytest.mark.parametrize(
    "selector", ["best_of", "top_k", "mean", "non_negative", "greedy", "local_best", "gate"]
)
def test_two_targets_pass_through_every_kind_of_stage(selector):
    X, y = linear_data()
    Y = pd.DataFrame({"size": y + 50, "rate": X[:, 0] + 20})
    model = Cascade(cv=3).add("pca", "pca").add("a", SVR(kernel="linear"), "pca", "only")
    model = model.add("b", "mrm", target="log").add("pick", selector, ["a", "b"])
    model = model.add("c", "ridge", "pick", "ratio").add("d", "knn", "c", "residual").fit(X, Y)
    assert model.score(X, Y) > 0.95
    assert list(model.predict_stages(X))[-2:] == ["d_size", "d_rate"]


@pytest.mark.parametrize("first", ["logistic", "svc", "knn_classifier", Ridge()])
def test_probability_columns_stay_aligned_when_a_class_has_one_row(first):
    X, y = load_iris(return_X_y=True)
    labels = np.array(["b", "c", "d"])[y]
    labels[70] = "a"

    class Top(SVC):
        def fit(self, X, y):
            Top.fed = X
            return super().fit(X, y)

    model = Cascade().add("first", first).add("top", Top(), "first", "only")
    model.fit(X / 3, labels)
    assert Top.fed.shape == (150, 4)
    assert Top.fed[70, 0] < 0.01
    assert (Top.fed[:50].argmax(axis=1) == 1).all()
    assert set(model.predict(X / 3)) <= set("abcd")


def test_a_lone_classifier_predicts_as_itself():
    X = linear_data(200)[0]
    labels = np.random.default_rng(0).integers(0, 6, 200)
    ours = Cascade().add("svc", SVC()).fit(X, labels).predict(X + 0.3)
    np.testing.assert_array_equal(ours, SVC().fit(X, labels).predict(X + 0.3))


def test_a_frozen_stage_is_never_refitted():
    X, y = linear_data()
    frozen = FrozenEstimator(Spy("old").fit(*linear_data(seed=1)))
    Cascade().add("old", frozen).add("top", Spy("top"), "old").fit(X, y)
    assert len(FITS["old"]) == 1
    np.testing.assert_array_equal(FITS["top"][0]["X"][:, -1], frozen.predict(X))


def test_a_log_target_is_learned_on_that_scale():
    X, y = linear_data()
    model = Cascade().add("a", Ridge(), target="log")
    np.testing.assert_allclose(
        model.fit(X, np.exp(y)).predict(X), np.exp(Ridge().fit(X, y).predict(X))
    )
    with pytest.raises(StageError, match=r"'a'.*needs values above 0"):
        model.fit(X, y)


def test_a_stage_sees_only_its_own_columns():
    X, y = linear_data()
    frame = pd.DataFrame(X, columns=["ph", "dose", "flow"])
    model = Cascade().add("a", "ridge").add("b", Spy(), "a", columns=["flow", "ph"])
    model.fit(frame, y)
    assert list(FITS["spy"][0]["X"]) == ["flow", "ph", "a"]
    with pytest.raises(StageError, match="no column 'flow'"):
        model.fit(frame.rename(columns={"flow": "Flow"}), y)


BORROWED = [
    entry.name
    for entry in active_registry().entries("stage")
    if str(entry.target).startswith(("sklearn", "lightgbm"))
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", BORROWED)
def test_each_registered_estimator_takes_text_and_gaps(name):
    X, y = linear_data(40)
    frame = pd.DataFrame(X, columns=list("abc")).assign(text=["u", "v"] * 20)
    frame.loc[3, "a"] = np.nan
    model = Cascade(cv=2).add("it", name)
    if model.graph.nodes["it"]["kind"] == "transformer":
        model = model.add("top", "ridge", "it", "only")
    assert model.fit(frame, y > 0).predict(frame).shape == (40,)


def cities(rows=300, levels=30):
    random = np.random.default_rng(0)
    city = random.integers(0, levels, rows)
    frame = pd.DataFrame({"city": city.astype(str), "x": random.normal(size=rows)})
    return frame, 3 * random.normal(size=levels)[city] + frame["x"]


@pytest.mark.parametrize("among_steps", [False, True])
def test_a_target_encoder_keeps_groups_whole_or_says_that_it_cannot(among_steps):
    frame, y = cities()
    encoder = make_pipeline(TargetEncoder(), PCA()) if among_steps else TargetEncoder()
    model = Cascade().add("means", encoder, columns="city").add("top", Ridge(), "means", "only")
    if among_steps and not TARGET_ENCODER_TAKES_SPLITS:
        with pytest.raises(CascadeError, match="cannot keep groups whole"):
            model.fit(frame, y, groups=frame["city"])
    else:
        # A held-out city is always a new one, so its mean says nothing.
        assert model.fit(frame, y, groups=frame["city"]).stages_["top"].coef_[0] < 0.5


@pytest.mark.skipif(not TARGET_ENCODER_TAKES_SPLITS, reason="needs scikit-learn 1.9")
def test_a_target_encoder_among_other_steps_is_fitted_as_in_a_pipeline():
    frame, y = cities()
    steps = make_pipeline(
        make_column_transformer((TargetEncoder(cv=KFold(3)), ["city"]), remainder="passthrough"),
        PCA(),
    )
    ours = Cascade().add("steps", steps).add("top", Ridge(), "steps", "only").fit(frame, y)
    expected = make_pipeline(steps, Ridge()).fit(frame, y).predict(frame)
    np.testing.assert_allclose(ours.predict(frame), expected)


def test_a_lone_target_encoder_takes_whole_numbers_and_rare_classes():
    frame, y = cities()
    encoded = Cascade().add("it", "target_encoder", columns="city")
    assert encoded.add("top", "ridge", "it").fit(frame, y.round()).score(frame, y) > 0.9
    labels = np.where(np.arange(300) == 0, "rare", np.where(y > 0, "high", "low"))
    assert (
        encoded.add("top", "logistic", "it", "only").fit(frame, labels).score(frame, labels) > 0.8
    )


def test_many_levels_that_recur_are_all_kept():
    frame, y = cities(1500, 150)
    assert Cascade().add("a", Ridge(0.01)).fit(frame, y).score(frame, y) > 0.999


def test_feature_selection_scores_a_quantity_as_one():
    X, y = linear_data(100, columns=20)
    model = Cascade().add("best", "select_k_best").add("top", "ridge", "best", "only")
    chosen = model.set_params(best__k=1).fit(X, y + 99 * X[:, 2]).stages_["best"]
    assert chosen.get_support(indices=True).tolist() == [2]


def test_gaps_reach_a_wrapped_estimator_that_takes_them():
    X, y = linear_data()
    X[y > 2, 0] = np.nan
    search = GridSearchCV(DecisionTreeRegressor(random_state=0), {"max_depth": [2]})
    ours = Cascade().add("a", search).fit(X, y).predict(X + 0.1)
    np.testing.assert_array_equal(ours, search.fit(X, y).predict(X + 0.1))


def test_a_chosen_classifier_keeps_its_own_decision():
    X, y = linear_data()
    picky = FixedThresholdClassifier(LogisticRegression(), threshold=0.95)
    model = Cascade().add("picky", picky).add("dummy", DummyClassifier())
    model = model.add("pick", "best_of", ["picky", "dummy"]).fit(X, y > 0)
    np.testing.assert_array_equal(model.predict(X), picky.fit(X, y > 0).predict(X))


def test_scores_of_pairs_are_not_taken_for_scores_of_classes():
    X, y = load_iris(return_X_y=True)
    model = Cascade().add("a", SVC(decision_function_shape="ovo")).add("b", SVC())
    outputs = model.add("mean", "mean", ["a", "b"]).fit(X, y).predict_stages(X)
    assert np.mean(outputs[["a_0", "a_1", "a_2"]].to_numpy().argmax(axis=1) == y) > 0.9


@pytest.mark.parametrize(("columns", "seen"), [([False, True, True], ["0", "1"]), ([2], ["2"])])
def test_columns_may_be_a_mask_or_whole_number_labels(columns, seen):
    X, y = linear_data()
    Cascade().add("a", Spy(), columns=columns).fit(pd.DataFrame(X, columns=[2, 0, 1]), y)
    assert list(FITS["spy"][0]["X"]) == seen


@pytest.mark.filterwarnings("error")
def test_parallel_fits_leave_a_nested_estimator_with_one_thread_as_it_is():
    X, y = load_iris(return_X_y=True)
    inner = Cascade(cv=2).add("first", KNeighborsClassifier()).add("last", "logistic", "first")
    model = Cascade(cv=2, n_jobs=2).add("inner", inner).add("line", "logistic", "inner").fit(X, y)
    assert model.stages_["inner"].stages_["first"].n_jobs is None
