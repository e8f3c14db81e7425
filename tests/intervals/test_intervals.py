import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict

from cascadekit import Cascade, ConformalScores, ParameterError, Regressor
from cascadekit.intervals.sampled_folds import MANY_ROWS
from tests.spies import linear_data

LINE = Cascade().add("line", "linear")


def covered(model, X, y, level=0.9):
    lower, upper = model.predict_interval(X, level).T
    return (lower <= y) & (y <= upper)


def by_fifth(model, X, y):
    fifths = np.array_split(np.argsort(model.predict(X)), 5)
    return np.array([covered(model, X[rows], y[rows]).mean() for rows in fifths])


@pytest.mark.parametrize("level", [0.5, 0.9, 0.97])
def test_on_few_rows_the_width_is_the_conformal_quantile_of_held_out_errors(level):
    X, y = linear_data(37)
    new = linear_data(9, seed=1)[0].clip(X.min(axis=0), X.max(axis=0))
    errors = np.sort(abs(y - cross_val_predict(Ridge(), X, y, cv=KFold(5))))
    margin = errors[int(np.ceil(level * 38)) - 1]
    expected = Ridge().fit(X, y).predict(new)[:, None] + [-margin, margin]
    model = Cascade(cv=KFold(5)).add("a", Ridge()).fit(X, y)
    np.testing.assert_allclose(model.predict_interval(new, level), expected, atol=1e-9)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.98])
def test_cv_plus_equals_its_definition(level):
    X, y = linear_data(57)
    new = linear_data(9, seed=1)[0].clip(X.min(axis=0), X.max(axis=0))
    lows, highs = [], []
    for train, test in KFold(5).split(X):
        fold = Ridge().fit(X[train], y[train])
        for error in abs(y[test] - fold.predict(X[test])):
            lows.append(fold.predict(new) - error)
            highs.append(fold.predict(new) + error)
    k = int(np.ceil(level * 58))
    expected = np.c_[np.sort(lows, axis=0)[-k], np.sort(highs, axis=0)[k - 1]]
    model = Cascade(cv=KFold(5)).add("a", Ridge()).fit(X, y)
    bounds = model.folded_.cv_plus().bounds(model.table(new), level)
    np.testing.assert_allclose(bounds[:, 0], expected, atol=1e-9)


def test_thinned_scores_give_a_quantile_at_or_just_above_the_exact_one():
    scores = np.random.default_rng(0).permutation(10_000).astype(float)
    for level in (0.5, 0.9, 0.999):
        exact = np.ceil(level * 10_001) - 1
        assert exact <= ConformalScores.of(scores).quantile(level) <= exact + 60


def test_a_group_has_one_vote_however_many_rows_it_has():
    scores = ConformalScores.of(np.r_[1.0, 2, 3, np.full(50, 9)], np.r_[0, 1, 2, np.full(50, 3)])
    assert scores.quantile(0.6) == 3
    assert scores.quantile(0.85, reserve=0.5) == 9
    with pytest.raises(ParameterError, match=r"4 held-out groups .* up to level 0\.800"):
        scores.quantile(0.85)


@pytest.mark.parametrize("rows", [300, 3000])
def test_counts_are_covered_in_every_fifth_and_never_below_zero(rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows + 5000, 2))
    y = random.poisson(np.exp(1 + X[:, 0]))
    model = LINE.fit(X[:rows], y[:rows])
    assert model.predict(X).min() < 0
    assert model.predict_interval(X).min() == 0
    assert by_fifth(model, X[rows:], y[rows:]).min() > (0.8 if rows < 1000 else 0.84)


@pytest.mark.parametrize("side", [1, -1], ids=["floor", "ceiling"])
def test_a_pile_of_equal_values_at_the_end_of_the_range_is_covered(side):
    """Most claims are 0, so a bound of 0.01 would miss most rows."""
    random = np.random.default_rng(0)
    X = random.integers(0, 4, (6000, 2))
    claims = (random.random(6000) < 0.1 + 0.1 * X[:, 0]) * random.lognormal(size=6000)
    model = LINE.fit(X[:2000], side * claims[:2000])
    assert (model.predict_interval(X)[:, 0 if side == 1 else 1] == 0).all()
    assert by_fifth(model, X[2000:], side * claims[2000:]).min() > 0.9


def test_a_skewed_amount_stays_above_zero_where_the_prediction_does_not():
    random = np.random.default_rng(0)
    X = random.uniform(1, 2, (300, 1))
    model = LINE.fit(X, X[:, 0] ** 2 * random.lognormal(size=300))
    assert model.predict([[-5]]) < 0 < model.predict(X).min()
    [[lower, upper]] = model.predict_interval([[-5]])
    assert lower == 0 < upper


def test_the_width_follows_the_noise_on_each_side():
    random = np.random.default_rng(0)
    X = random.uniform(1, 10, (8000, 1))
    y = 10 * X[:, 0] + X[:, 0] * (random.exponential(size=8000) - 1)
    at = np.array([[2.0], [9.0]])
    margins = LINE.fit(X, y).predict_interval(at) - 10 * at
    np.testing.assert_allclose(margins, at * (-np.log([0.95, 0.05]) - 1), rtol=0.2)


def test_shares_stay_within_their_range():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 1))
    y = 1 / (1 + np.exp(-3 * X[:, 0] + random.normal(size=300)))
    bounds = LINE.fit(X, y).predict_interval(X)
    assert (bounds.min(), bounds.max()) == (0, 1)


def test_a_target_that_merely_has_been_positive_may_be_extrapolated_below_zero():
    random = np.random.default_rng(0)
    X = random.uniform(10, 20, (100, 1))
    [[lower, upper]] = LINE.fit(X, X[:, 0] + random.normal(size=100)).predict_interval([[-30]])
    assert lower < -30 < upper


def test_a_constant_target_has_intervals_of_no_width():
    X, _ = linear_data(500)
    assert (LINE.fit(X, np.full(500, 3.0)).predict_interval(X) == 3).all()


def test_new_groups_are_covered_where_ignoring_groups_fails():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), 5)
    X = random.normal(size=(400, 2))[groups] + 0.001 * random.normal(size=(2000, 2))
    y = random.normal(size=400)[groups] + 0.05 * random.normal(size=2000)

    def coverage(**extras):
        model = Cascade().add("a", "tree").fit(X[:500], y[:500], **extras)
        return covered(model, X[500:], y[500:]).mean()

    assert 0.85 < coverage(groups=groups[:500]) < 0.98
    assert coverage() < 0.4


def test_several_targets_with_gaps_are_each_covered():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 2))
    Y = X + [1, 20] * random.normal(size=(4000, 2))
    gappy = np.where(random.random((1000, 2)) < [0.2, 0.7], np.nan, Y[:1000])
    bounds = LINE.fit(X[:1000], gappy).predict_interval(X[1000:])
    inside = (bounds[..., 0] <= Y[1000:]) & (Y[1000:] <= bounds[..., 1])
    assert inside.mean(axis=0) == pytest.approx([0.9, 0.9], abs=0.04)


def test_outcomes_keep_the_correlation_of_the_targets_errors():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 2))
    errors = random.multivariate_normal([0, 0], [[1, 1.6], [1.6, 4]], 2000)
    calibration = LINE.fit(X, X + errors).folded_.calibration()
    [outcomes] = calibration.outcomes(np.zeros((1, 2)))
    covariance = np.cov(outcomes.T, aweights=calibration.votes)
    np.testing.assert_allclose(covariance, [[1, 1.6], [1.6, 4]], rtol=0.25)


class CountsRows(Regressor):
    fits = []  # noqa: RUF012

    def learn(self, X, y, rows):
        self.fits.append(len(X))
        self.slopes_ = np.linalg.lstsq(X, y)[0]

    def infer(self, X):
        return X @ self.slopes_


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(4)])
def test_a_large_table_takes_one_fit_on_a_third_of_its_rows(cv):
    rows = MANY_ROWS + 1
    X, y = linear_data(rows + 5000)
    model = Cascade(cv=cv).add("it", CountsRows()).fit(X[:rows], y[:rows])
    CountsRows.fits.clear()
    assert covered(model, X[rows:], y[rows:]).mean() == pytest.approx(0.9, abs=0.025)
    assert CountsRows.fits == [pytest.approx(rows / 3, rel=0.03)]


def test_a_large_table_of_few_groups_holds_out_all_of_them():
    X, y = linear_data(MANY_ROWS + 1)
    model = LINE.fit(X, y, groups=np.arange(len(y)) % 12)
    with pytest.raises(ParameterError, match="12 held-out groups"):
        model.predict_interval(X[:1], 0.95)


@pytest.mark.parametrize(
    ("level", "message"), [(90, "between 0 and 1"), (0.99, "15 held-out rows.*up to level 0.938")]
)
def test_an_impossible_level_is_refused(level, message):
    X, y = linear_data(15)
    with pytest.raises(ParameterError, match=message):
        LINE.fit(X, y).predict_interval(X, level)


def test_rows_without_weight_do_not_widen_the_intervals():
    X, y = linear_data()
    counted = np.arange(60) % 4 > 0
    model = LINE.fit(X, np.where(counted, y, 1e3), sample_weight=counted)
    assert np.ptp(model.predict_interval(X[counted]), axis=1).max() < 2
