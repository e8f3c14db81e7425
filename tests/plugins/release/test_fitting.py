# ruff: noqa: RUF012

import numpy as np
import pytest
from scipy.optimize import curve_fit

from benchmarks.kinetics_reference import MODELS, many_starts
from cascadekit import DiffusionModel, ParameterError
from cascadekit_plugins.release import find_model, fit_curves

T = np.array([0, 0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 18, 24])
NOISY = 1 - np.exp(-((T / 6) ** 0.8)) + np.random.default_rng(0).normal(0, 0.02, len(T))


class TwoPools(DiffusionModel):
    parameters = {"share": (0, 1), "fast": (0, np.inf), "slow": (0, np.inf)}

    def release(self, t, share, fast, slow):
        return 1 - share * np.exp(-fast * t) - (1 - share) * np.exp(-slow * t)


class BoundedInTime(DiffusionModel):
    parameters = {"half": (1e-6, 1e9), "n": (0.1, 10)}

    def release(self, t, half, n):
        return t**n / (half**n + t**n)


class OddUnits(DiffusionModel):
    """The unit of `k` is not linear in `n`, so it is fitted in the table's own unit."""

    parameters = {"k": (0, np.inf), "n": (0.2, 5)}

    def release(self, t, k, n):
        return 1 - np.exp(-k * t ** (1 / n))


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        *((name, start(5)) for name, (_, _, start) in MODELS.items()),
        ("fick_slab", [0.03]),
        ("fick_cylinder+lag", [0.01, 1.4]),
        ("fick_sphere+plateau", [0.01, 0.7]),
        ("weibull+lag+burst+plateau", [8, 1.4, 1.5, 0.1, 0.85]),
        (BoundedInTime, [4, 1.7]),
        (OddUnits, [0.3, 1.4]),
    ],
)
def test_exact_data_give_back_their_parameters(model, truth):
    fits = fit_curves(model, T, find_model(model).curve(T, *truth))
    np.testing.assert_allclose(fits.parameters[0], truth, rtol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_no_start_of_minpack_does_better(name):
    best = many_starts(name, T, NOISY, 10, np.random.default_rng(0))
    assert fit_curves(name, T, NOISY).sse[0] <= best * (1 + 1e-5)


@pytest.mark.parametrize(
    "model", [*MODELS, "fick_sphere", "weibull+lag+plateau", TwoPools, BoundedInTime, OddUnits]
)
def test_curves_do_not_depend_on_the_unit_of_time(model):
    curves = [
        find_model(model).curve(T * unit, *fit_curves(model, T * unit, NOISY).parameters[0])
        for unit in (1, 3600, 1 / 24)
    ]
    np.testing.assert_allclose(curves[1:], [curves[0]] * 2, atol=1e-6)


@pytest.mark.parametrize("name", ["weibull", "makoid_banakar", "logistic", "peppas_sahlin"])
def test_weighted_fits_and_standard_errors_match_scipy(name):
    weights = np.linspace(0.5, 3, len(T))
    fits = fit_curves(name, T, NOISY, weights=weights)
    values, covariance = curve_fit(MODELS[name][0], T, NOISY, fits.parameters[0], weights**-0.5)
    np.testing.assert_allclose(fits.parameters[0], values, rtol=1e-5)
    np.testing.assert_allclose(fits.standard_errors[0], np.sqrt(np.diag(covariance)), rtol=1e-4)


@pytest.mark.parametrize("name", ["logistic", "probit"])
def test_a_profile_that_rises_only_at_its_last_point_is_fitted(name):
    t = [0, 1518, 2360, 2738, 6410, 15228, 254370]
    y = [0.00086, 0.0002, 0.00062, 0.00061, -0.00066, -0.00015, 0.785]
    assert fit_curves(name, t, y).sse[0] < 3e-6


def test_a_fit_does_not_depend_on_its_batch():
    rng = np.random.default_rng(1)
    t, owner = np.tile(T, 400), np.arange(400).repeat(len(T))
    y = np.tile(NOISY, 400) + rng.normal(0, 0.03, len(t))
    together = fit_curves("weibull", t, y, owner)
    alone = fit_curves("weibull", T, y[owner == 380])
    np.testing.assert_allclose(together.parameters[380], alone.parameters[0], rtol=1e-9)


def test_bounds_hold_in_the_unit_given_and_equal_bounds_fix():
    bounded = fit_curves("weibull", T, NOISY, bounds={"a": (0, 3)})
    expected = curve_fit(MODELS["weibull"][0], T, NOISY, [2, 1], bounds=(0, [3, 30]))[0]
    np.testing.assert_allclose(bounded.parameters[0], expected, rtol=1e-5)
    fixed = fit_curves("weibull", T, NOISY, bounds={"b": (1, 1)})
    first_order = fit_curves("first_order", T, NOISY)
    np.testing.assert_allclose(fixed.parameters[0], [1 / first_order.parameters[0, 0], 1], 1e-6)
    assert np.isnan(fixed.standard_errors[0, 1])
    with pytest.raises(ParameterError, match="no parameter 'bb'"):
        fit_curves("weibull", T, NOISY, bounds={"bb": (0, 1)})


def test_parameters_that_the_data_cannot_tell_apart_have_infinite_errors():
    class Redundant(DiffusionModel):
        parameters = {"D": (0, np.inf), "L": (0, np.inf)}

        def release(self, t, D, L):
            return 1 - np.exp(-D * t / L**2)

    fits = fit_curves(Redundant, T, NOISY)
    assert fits.sse == pytest.approx(fit_curves("first_order", T, NOISY).sse)
    assert np.isinf(fits.standard_errors).all()


def test_profiles_without_enough_points_say_so():
    fits = fit_curves(
        "weibull", [0, 1, 1, 1, 2, 3], [0, 0.2, 0.3, np.nan, 0.4, 0.5], [0, 0, 0, 1, 2, 2]
    )
    assert [error[-6:] for error in fits.errors] == ["has 1.", "has 0.", ""]
    assert np.isnan(fits.sse).tolist() == [True, True, False]
    assert "has 0" in fit_curves("weibull", [1], [np.nan]).errors[0]
