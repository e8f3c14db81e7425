import numpy as np
import pytest
from scipy.special import jn_zeros

from benchmarks.kinetics_reference import MODELS
from cascadekit import ParameterError
from cascadekit_plugins.release import Modified, find_model
from cascadekit_registry import RegistryError

T = np.array([0, 0.01, 0.3, 1, 2, 7, 40])


@pytest.mark.parametrize("name", MODELS)
def test_equations_match_their_textbook_forms(name):
    equation, bounds, start = MODELS[name]
    model = find_model(name)
    assert list(model.parameters.values()) == bounds
    np.testing.assert_allclose(model.curve(T, *start(2)), equation(T, *start(2)), atol=1e-12)


def test_baker_lonsdale_solves_its_implicit_equation():
    t = np.linspace(0, 5, 30)
    released = find_model("baker_lonsdale").curve(t, k=0.1)
    np.testing.assert_allclose(1.5 * (1 - (1 - released) ** (2 / 3)) - released, 0.1 * t, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "factor", "roots"),
    [
        ("fick_slab", 2, (np.arange(2000) + 0.5) * np.pi),
        ("fick_cylinder", 4, jn_zeros(0, 2000)),
        ("fick_sphere", 6, np.arange(1, 2001) * np.pi),
    ],
)
def test_fick_equals_cranks_series_taken_far(name, factor, roots):
    tau = np.array([1e-5, 1e-3, 0.0199, 0.02, 0.1, 1, 30])
    series = 1 - (factor / roots**2 * np.exp(-np.outer(tau, roots**2))).sum(axis=1)
    np.testing.assert_allclose(find_model(name).curve(tau / 3, D=3), series, rtol=1e-11)
    assert find_model(name).curve(0, D=3) == 0


def test_modifiers_combine_in_any_order():
    model = find_model("first_order + plateau+lag+burst")
    assert list(model.parameters) == ["k", "lag", "burst", "plateau"]
    expected = 0.1 * (T > 0) + 0.7 * (1 - np.exp(-0.5 * np.maximum(T - 1, 0)))
    np.testing.assert_allclose(model.curve(T, 0.5, 1, 0.1, 0.8), expected)
    stepwise = Modified(find_model("first_order+plateau"), "burst", "lag")
    np.testing.assert_allclose(stepwise.curve(T, 0.5, 1, 0.1, 0.8), expected)


def test_a_power_law_gets_its_burst_added_and_is_cut_off_at_its_plateau():
    curve = find_model("zero_order+burst+plateau").curve([0, 1, 2, 9], 0.1, 0.2, 0.7)
    np.testing.assert_allclose(curve, [0, 0.3, 0.4, 0.7])


def test_unknown_names_get_their_near_matches():
    with pytest.raises(RegistryError, match="Did you mean 'weibull'"):
        find_model("weibul")
    with pytest.raises(ParameterError, match="Did you mean 'lag'"):
        find_model("weibull+tlag")
