import numpy as np
import pytest
from cascadekit_classic import LocallyWeightedRegression
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler


@pytest.mark.parametrize("width", [3, 40])
def test_it_equals_a_weighted_ridge_regression_for_each_row(width):
    random = np.random.default_rng(0)
    X, new = np.split(random.normal(size=(105, width)), [100])
    y = np.sin(X[:, 0]) + X[:, 1] ** 2
    predicted = LocallyWeightedRegression(k=20, ridge=0.1).fit(X, y).predict(new)
    scaler = StandardScaler().fit(X)
    Z = scaler.transform(X)
    for row, ours in zip(scaler.transform(new), predicted, strict=True):
        distances = np.linalg.norm(Z - row, axis=1)
        weights = np.clip(1 - (distances / np.sort(distances)[19]) ** 3, 0, None) ** 3
        weights /= weights.sum()
        variance = (weights @ (Z - weights @ Z) ** 2).mean()
        ridge = Ridge(0.1 * variance).fit(Z, y, sample_weight=weights)
        assert ours == pytest.approx(ridge.predict([row])[0], abs=2e-3)


def test_tuning_narrows_for_a_curve_and_widens_for_a_noisy_line():
    random = np.random.default_rng(0)
    X, new = random.uniform(-3, 3, (2, 400, 1))
    curve = LocallyWeightedRegression().fit(X, np.sin(3 * X[:, 0]))
    line = LocallyWeightedRegression().fit(X, X[:, 0] + random.normal(size=400))
    assert curve.k_ <= 16 < 128 <= line.k_
    neighbours = KNeighborsRegressor().fit(X, np.sin(3 * X[:, 0]))
    assert curve.score(new, np.sin(3 * new[:, 0])) > neighbours.score(new, np.sin(3 * new[:, 0]))


def test_neighbours_that_all_coincide_give_their_mean():
    X = np.repeat([[0.0], [1.0]], 4, axis=0)
    model = LocallyWeightedRegression(k=4, ridge=1e-6).fit(X, [1, 2, 3, 6, 10, 10, 20, 20])
    np.testing.assert_allclose(model.predict([[0], [0.2], [1]]), [3, 3, 15])
