"""No registered stage depends on a unit or an offset, or on a column that never varied."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cascadekit import Cascade
from cascadekit_registry import active_registry
from tests.saving.helpers import built_in, cascade_around, quick, special_case, table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# A stage for release profiles is told the units of its time and its target.
STAGES = [name for name in built_in("stage") if not special_case(quick(name))]
# These multiply or divide by the target, so that its 0 has a meaning.
NEED_A_ZERO = {"ratio", "product"}
# Rounding sends a network's descent, or a tree with leaves of one row, another way.
CHAOTIC = {"ann", "ann_classifier", "ann_ensemble", "auto", "deep_forest"}
# LightGBM puts an edge of a bin at 0, and one tie changes all later draws of a random tree.
CHAOTIC |= {"lightgbm", "lightgbm_classifier", "extra_trees", "bagging"}
TINY, HUGE, FAR = 2.0**-40, 2.0**40, 2.0**30


def predictions(name, change_X=lambda X, is_new: X, scale=1.0, offset=0.0):
    model, X, y = cascade_around(name, rows=90)
    leaves = (key for key in model.get_params() if key.endswith("min_samples_leaf"))
    model.set_params(**dict.fromkeys(leaves, 6))  # Splits of fewer rows often tie.
    if name == "trend":
        model.set_params(it__columns="b")
    if name == "crosses":  # A ratio needs its columns' 0, and a difference their common unit.
        model.set_params(it__formulas=0)
    X[["a", "b", "c"]] = np.round(X[["a", "b", "c"]] * 2**16) / 2**16
    train, new = change_X(X[:60], False), change_X(X[60:], True)
    if model.task == "classification":
        model.fit(train, y[:60])
        return model.predictor_.output(model.table(new))
    y = np.round(y * 2**16) / 2**16
    return (model.fit(train, y[:60] * scale + offset).predict(new) - offset) / scale


@pytest.mark.parametrize("name", STAGES)
def test_units_offsets_and_constant_columns_have_no_effect(name):
    expected = predictions(name)
    assert expected.std() > 0

    def assert_alike(found):
        share = 0.25 if name in CHAOTIC else 0.02
        assert np.abs(found - expected).mean() < share * expected.std()

    in_units = predictions(name, lambda X, _: X.assign(a=X.a * TINY, b=X.b + FAR, c=X.c * HUGE))
    assert_alike(in_units)
    if name != "product":
        assert_alike(predictions(name, scale=TINY))
        assert_alike(predictions(name, scale=HUGE))
    if name not in NEED_A_ZERO:
        assert_alike(predictions(name, offset=FAR))

    def with_idle_columns(room, note):
        return lambda X, is_new: X.assign(
            room=room if is_new else 5.0, note=note if is_new else np.nan
        )

    changed = predictions(name, with_idle_columns(900.0, 7.0))
    np.testing.assert_allclose(changed, predictions(name, with_idle_columns(5.0, np.nan)))


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("name", ["ccm", "pca_knn", "stack"])
def test_a_recipe_scores_the_same_in_any_units(name, task):
    X, y = table(task, 120)
    in_units = X.assign(a=X.a * 1e-12, b=X.b + 1e6, c=X.c * 1e9)
    y_in_units = y if task == "classification" else 5e-6 + 1e-12 * y
    recipe = active_registry().load("recipe", name)
    if name == "stack":
        model = recipe(["svr", "knn"], "ridge") if task == "regression" else recipe(["svc"], "lda")
    else:
        model = recipe(task=task)
    expected = model.fit(X[:80], y[:80]).score(X[80:], y[80:])
    model.fit(in_units[:80], y_in_units[:80])
    assert model.score(in_units[80:], y_in_units[80:]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("name", "peer", "task"),
    [
        ("linear", LinearRegression(), "regression"),
        ("ridge", Ridge(), "regression"),
        ("logistic", LogisticRegression(), "classification"),
    ],
)
def test_a_line_is_fitted_on_standardised_columns_and_shown_in_the_tables_units(name, peer, task):
    X, y = table(task)
    X = X[["a", "b", "c"]] * [1, 1000, 0.001]
    scaler, peer = make_pipeline(StandardScaler(), peer).fit(X, y)
    fitted = Cascade().add("it", name).fit(X, y).stages_["it"]
    np.testing.assert_allclose(fitted.coef_, peer.coef_ / scaler.scale_, rtol=1e-5)


def test_independent_components_leave_out_what_one_hot_columns_repeat():
    X, y = table()
    model = Cascade().add("it", "ica").add("line", "linear", "it", "only").fit(X, y)
    assert model.stages_["it"].components_.shape == (4, 5)
    assert model.predict(X) == pytest.approx(Cascade().add("line", "linear").fit(X, y).predict(X))
