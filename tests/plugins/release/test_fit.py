# ruff: noqa: RUF012

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from scipy.special import expit
from sklearn.metrics import r2_score

from benchmarks.studies import kinetics
from cascadekit import DataError, DiffusionModel, ParameterError
from cascadekit_plugins.release import find_model, fit_profiles, fitted_release, summarize_units
from cascadekit_registry import Registry, hookimpl, use_registry

T = np.array([0, 0.5, 1, 2, 3, 4, 6, 8, 12.0])


def profile(release, t=T):
    return pd.DataFrame({"time": t, "release": release})


FIRST_ORDER = profile(100 * (1 - np.exp(-0.15 * T)))
NOISY = profile(FIRST_ORDER["release"] + np.random.default_rng(0).normal(0, 2, len(T)))


def test_nist_values_and_standard_errors_to_six_digits(data):
    assert min(kinetics.nist_digits(data).values()) >= 6


def test_ddsolver_statistics_at_its_parameters(data):
    assert kinetics.ddsolver_difference(data) < 1e-8


def test_weibull_is_no_worse_than_any_published_liposome_fit(data):
    ratios = kinetics.liposome_ratios(data)
    assert len(ratios) == 209
    assert ratios.max() <= 1 + 1e-9


def test_every_model_fits_every_injectable(data):
    table = pd.read_csv(data / "release/injectables.csv")
    fits = fit_profiles(table, "Time", "Release", "Experimental_index", scale="fraction")
    assert fits["Experimental_index"].nunique() == 181
    assert fits["error"][fits["sse"].isna()].str.startswith("Needs").all()
    last = table.groupby("Experimental_index")["Time"].max()
    best = fits[fits["rank"] == 1]
    for row, name in enumerate(best["Experimental_index"]):
        [curve] = fitted_release(best.iloc[[row]], np.linspace(0, last[name], 300))
        assert (np.maximum.accumulate(curve) - curve).max() < 1e-3
    np.testing.assert_allclose(fits.groupby("Experimental_index")["weight"].sum(), 1)


def test_the_true_model_wins_and_gives_its_times():
    best = fit_profiles(FIRST_ORDER).sort_values("rank").iloc[0]
    assert (best["model"], best["rank"]) == ("first_order", 1)
    assert best["parameters"] == {"k": pytest.approx(0.15)}
    assert list(best[["t25", "t50", "t80"]]) == pytest.approx(-np.log([0.75, 0.5, 0.2]) / 0.15)
    assert np.isnan(best["t90"])
    assert best["note"] == "t90 not reached"
    beyond = fit_profiles(FIRST_ORDER, models="first_order", extrapolate=True)
    assert beyond["t90"][0] == pytest.approx(np.log(10) / 0.15)


def test_notes_point_out_impossible_curves_and_binding_bounds():
    table = profile(30 * T - 2 * T**2)
    fits = fit_profiles(table, models=["quadratic", "weibull"], bounds={"b": (2, 5)})
    assert [note.split("; no mdt")[0] for note in fits["note"]] == ["curve falls", "b at its bound"]


def test_criteria_follow_their_formulas():
    fits = fit_profiles(NOISY, models=["weibull", "higuchi", "first_order"], rank_by="bic")
    sse = ((fitted_release(fits, T) - NOISY["release"].to_numpy()) ** 2).sum(axis=1)
    p = np.array([2, 1, 1])
    np.testing.assert_allclose(fits["sse"], sse)
    np.testing.assert_allclose(fits["aicc"], 9 * np.log(sse) + 2 * p * 9 / (9 - p - 1))
    np.testing.assert_allclose(fits["bic"], 9 * np.log(sse) + p * np.log(9))
    likelihood = np.exp(-fits["bic"] / 2)
    np.testing.assert_allclose(fits["weight"], likelihood / likelihood.sum())
    assert list(fits["rank"]) == list(fits["bic"].rank())


@pytest.mark.parametrize(
    ("release", "why"),
    [
        ([35, 75, 86, 90, 84, 78], "the release falls"),
        ([35, 75, 86, 90, 89, 88], "the release falls"),
        ([0.1, 0.4, 1, 3, 9, 18], "the release is unfinished"),
        ([0, 0, 0, 0, 0, 0], "nothing is released"),
    ],
)
def test_a_mean_dissolution_time_without_support_is_left_empty(release, why):
    table = profile(release, [1, 4, 8, 24, 168, 336])
    row = fit_profiles(table, models="higuchi", scale="percent").iloc[0]
    assert np.isnan(row["mdt"])
    assert f"no mdt: {why}" in row["note"]


def test_a_low_plateau_has_a_mean_dissolution_time():
    t = np.linspace(0.1, 12, 120)
    row = fit_profiles(profile(40 * (1 - np.exp(-t)), t), models="higuchi").iloc[0]
    assert row["mdt"] == pytest.approx(1, rel=0.01)


def test_moments_start_at_the_origin_and_average_repeats():
    row = fit_profiles(profile([30, 50, 80], [1, 1, 3]), models="higuchi").iloc[0]
    assert row["mdt"] == pytest.approx((0.5 * 40 + 2 * 40) / 80)
    assert row["dissolution_efficiency"] == pytest.approx((20 + 120) / 3)


@pytest.mark.parametrize(
    ("n", "geometry", "mechanism"),
    [
        (0.5, "slab", "Fickian"),
        (0.5, "sphere", "anomalous"),
        (0.89, "cylinder", "case II"),
        (0.95, "sphere", "super case II"),
        (0.7, None, "anomalous"),
        (0.5, None, "Fickian (slab), anomalous (cylinder), anomalous (sphere)"),
    ],
)
def test_the_mechanism_comes_from_the_first_sixty_percent(n, geometry, mechanism):
    table = profile(np.minimum(25 * T**n, 61))
    row = fit_profiles(table, models="higuchi", geometry=geometry).iloc[0]
    assert (row["peppas_n"], row["mechanism"]) == (pytest.approx(n), mechanism)


def test_fick_gives_the_diffusivity_for_each_size():
    parts = [
        profile(100 * find_model("fick_sphere").curve(T * 3600, 2e-9 / r**2), T * 3600).assign(r=r)
        for r in (0.01, 0.03)
    ]
    table = pd.concat(parts)
    for bounds in (None, {"D": (1e-12, 1e-6)}):
        fits = fit_profiles(table, by="r", models="fick_sphere", size="r", bounds=bounds)
        assert [row["D"] * 1e9 for row in fits["parameters"]] == pytest.approx([2, 2])
        np.testing.assert_allclose(fitted_release(fits, T * 3600).ravel(), table["release"], 1e-6)


def test_amounts_and_sse_are_in_the_scale_of_the_table():
    percent = fit_profiles(NOISY, models="korsmeyer_peppas").iloc[0]
    table = profile(NOISY["release"] / 100)
    fraction = fit_profiles(table, models="korsmeyer_peppas", scale="fraction").iloc[0]
    assert percent["sse"] == pytest.approx(1e4 * fraction["sse"])
    k, n = fraction["parameters"].values()
    assert percent["parameters"] == pytest.approx({"k": 100 * k, "n": n})
    assert percent["t50"] == pytest.approx(fraction["t50"])


@pytest.mark.filterwarnings("error")
def test_messy_profiles_are_fitted_or_say_why_not():
    table = pd.concat(
        [
            profile([104, -1, 60, 64, np.nan, 30, 90, 5], [9, 0, 2, 2, 3, 1, 5, np.nan]).assign(
                id="a"
            ),
            profile(np.zeros(9)).assign(id="nothing"),
            profile(np.full(9, 100)).assign(id="at once"),
            profile(80 - 5 * T).assign(id="falls"),
            profile([40], [1]).assign(id="short"),
            profile([np.nan], [1]).assign(id="empty"),
        ]
    )
    fits = fit_profiles(table, by="id", scale="percent").set_index(["id", "model"]).sort_index()
    long_enough = fits.loc[["a", "nothing", "at once", "falls"]]
    assert (long_enough.drop(index=["korsmeyer_peppas", "triphasic"], level=1)["error"] == "").all()
    assert "before release passes 60%" in fits.loc[("at once", "korsmeyer_peppas"), "error"]
    assert (fits.loc["a", "points"] == 6).all()
    assert fits.loc["nothing", "sse"].max() < 1e-12
    assert "2 or more times" in fits.loc[("short", "weibull"), "error"]
    assert (fits.loc["empty", "error"] == "The profile has no measured point.").all()


def test_a_plugins_model_joins_the_rest_and_a_broken_one_stops_nothing():
    class Hyperbolic(DiffusionModel):
        parameters = {"half": (0, np.inf)}

        def release(self, t, half):
            return t / (half + t)

    class Raises(Hyperbolic):
        def release(self, t, half):
            raise ZeroDivisionError("oops")

    class Plugin:
        @hookimpl
        def register_diffusion_models(self, register):
            register("a_hyperbolic", Hyperbolic)
            register("b_raises", Raises())
            register("c_absent", "no_such_package:Model")

    registry = Registry()
    registry.add_plugin(Plugin())
    with use_registry(registry):
        fits = fit_profiles(profile(100 * T / (3 + T)))
    assert fits["t50"][0] == pytest.approx(3)
    assert "ZeroDivisionError: oops" in fits["error"][1]
    assert "no_such_package" in fits["error"][2]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"release": "Release"}, DataError, "no column 'Release'. Did you mean 'release'"),
        ({"bounds": {"platau": (0, 1)}}, ParameterError, "unknown parameter 'platau'"),
        ({"bounds": {"k": (2, 1)}}, ParameterError, "bounds of 'k'"),
        ({"geometry": "cube"}, ParameterError, "`geometry` must be"),
        ({"size": -1}, ParameterError, "`size` must be"),
        ({"models": []}, ParameterError, "`models` is empty"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fit_profiles(NOISY, **options)


@pytest.mark.parametrize("release", [30 * T - 2 * T**2, np.maximum(0.7 * T**2 - 2 * T, 0)])
def test_an_impossible_curve_never_ranks_first(release):
    fits = fit_profiles(profile(release), models=["quadratic", "zero_order"])
    assert fits["aicc"][0] < fits["aicc"][1]
    assert fits[["rank", "weight", "possible"]].to_numpy().tolist() == [[2, 0, False], [1, 1, True]]
    assert fit_profiles(profile(release), models="quadratic")["rank"].isna().all()


def test_there_is_one_peppas_exponent():
    row = fit_profiles(NOISY, models="korsmeyer_peppas").iloc[0]
    early = NOISY[(T > 0) & (NOISY["release"].cummax() <= 60)]
    (k, n), _ = curve_fit(lambda t, k, n: k * t**n, early["time"], early["release"], [10, 1])
    assert row["parameters"] == pytest.approx({"k": k, "n": n}, rel=1e-5)
    assert [row["peppas_k"], row["peppas_n"]] == pytest.approx([k, n], rel=1e-5)
    assert row["peppas_r2"] == pytest.approx(r2_score(early["release"], k * early["time"] ** n))
    assert row["sse"] == pytest.approx(((k * T**n - NOISY["release"]) ** 2).sum(), rel=1e-4)
    assert row["note"] == "fitted up to 60%"


DAYS = np.array([0.1, 0.25, 0.5, 1, 2, 4, 7, 10, 14, 18, 21, 24, 28, 32, 35, 42, 49, 56])
EROSION = (expit(0.3 * (DAYS - 28)) - expit(-0.3 * 28)) / (1 - expit(-0.3 * 28))
TWO_POOLS = 1 - 0.2 * np.exp(-2.02 * DAYS) - 0.8 * np.exp(-0.02 * DAYS)


@pytest.mark.parametrize(
    ("model", "release", "parameters"),
    [
        ("biexponential", TWO_POOLS, [0.2, 2, 0.02]),
        ("biphasic", 0.2 * (1 - np.exp(-2 * DAYS)) + 0.8 * EROSION, [0.2, 2, 0.3, 28]),
        ("triphasic", TWO_POOLS + (1 - TWO_POOLS) * EROSION, [0.2, 2, 0.02, 0.3, 28]),
    ],
)
def test_release_in_phases_is_recognised(model, release, parameters):
    noise = np.random.default_rng(0).normal(0, 0.05, len(DAYS))
    best = fit_profiles(profile(100 * release + noise, DAYS)).sort_values("rank").iloc[0]
    assert best["model"] == model
    assert list(best["parameters"].values()) == pytest.approx(parameters, rel=0.02)


@pytest.mark.parametrize("dose", [5e-4, 500])
def test_amounts_level_off_at_a_fitted_plateau(dose):
    table = profile(dose * FIRST_ORDER["release"] / 100)
    fits = fit_profiles(table, scale="amount", models=["first_order", "higuchi"])
    assert fits["parameters"][0] == pytest.approx({"k": 0.15, "plateau": dose})
    assert fits["t50"][0] == pytest.approx(np.log(2) / 0.15)
    assert fits["parameters"][1]["k"] == pytest.approx(table["release"] @ T**0.5 / T.sum())
    np.testing.assert_allclose(fitted_release(fits, T)[0], table["release"], rtol=1e-6)


def test_the_headers_units_reach_the_constants():
    table = NOISY.rename(columns={"time": "Time (h)"}).assign(**{"r (cm)": 0.1})
    models = ["first_order+lag", "higuchi", "korsmeyer_peppas", "peppas_sahlin", "fick_sphere"]
    fits = fit_profiles(table, "Time (h)", models=models, size="r (cm)")
    assert list(fits["parameter_units"]) == [
        {"k": "1/h", "lag": "h"},
        {"k": "%/h^0.5"},
        {"k": "%/h^n", "n": ""},
        {"k1": "%/h^m", "k2": "%/h^(2m)", "m": ""},
        {"D": "cm²/h"},
    ]
    with pytest.raises(ParameterError, match="gives the times in h"):
        fit_profiles(table, "Time (h)", time_unit="min")


def test_a_batch_gets_the_mean_and_sd_of_its_vessels():
    rates = {"A": [0.1, 0.15, 0.3], "B": [0.5, 0.6]}
    table = pd.concat(
        profile(100 * (1 - np.exp(-rate * T))).assign(batch=batch, vessel=vessel)
        for batch in rates
        for vessel, rate in enumerate(rates[batch])
    )
    fits = fit_profiles(table, by="batch", unit="vessel", models=["higuchi", "first_order"])
    best = summarize_units(fits).query("rank == 1").set_index("batch")
    for batch, own in rates.items():
        row = best.loc[batch]
        assert (row["model"], row["units"]) == ("first_order", len(own))
        assert row["parameters"] == pytest.approx({"k": np.mean(own)})
        assert row["parameters_sd"] == pytest.approx({"k": np.std(own, ddof=1)})
        assert row["t50_sd"] == pytest.approx(np.std(np.log(2) / own, ddof=1))
    assert best["t80"].isna().tolist() == [True, False]  # The slowest vessel of A never gets there.
