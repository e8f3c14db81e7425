import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import qmc

from cascadekit import Cascade, DataError, ParameterError, load, optimize, save, suggest
from cascadekit.design import FeedbackLoop
from cascadekit.design.log_scale import on_log_scale

SQUARE = {"a": (0, 1), "b": (0, 1)}


def empty(*names):
    return pd.DataFrame(columns=[*names, "y"])


def test_first_runs_are_more_even_than_latin_hypercubes():
    runs = suggest(empty("a", "b", "c"), "max", bounds=SQUARE | {"c": (0, 1)}, n=12)
    cubes = [qmc.LatinHypercube(3, seed=seed).random(12) for seed in range(20)]
    assert qmc.discrepancy(runs) < np.median([qmc.discrepancy(cube) for cube in cubes])
    assert pdist(runs).min() > np.median([pdist(cube).min() for cube in cubes])


def test_first_runs_keep_to_a_mixture_with_a_trace_and_balance_the_labels():
    runs = suggest(
        empty("oil", "water", "dye", "soap"),
        "max",
        bounds={"oil": (0, 100), "water": (0, 100), "dye": (0.001, 10)},
        levels={"soap": ["A", "B", "C"]},
        constraints=["oil + water + dye = 100", "oil <= 2*water"],
        n=12,
    )
    np.testing.assert_allclose(runs["oil"] + runs["water"] + runs["dye"], 100)
    assert (runs["oil"] <= 2 * runs["water"] + 1e-6).all()
    assert np.histogram(np.log10(runs["dye"]), 4, (-3, 1))[0].min() >= 2
    assert runs["soap"].value_counts().tolist() == [4, 4, 4]
    assert runs.attrs["inferred"] == ["On a log scale, for their wide bounds: dye."]


def test_free_keeps_wide_bounds_on_a_plain_scale():
    runs = suggest(empty("a"), "max", bounds={"a": (1e-4, 1)}, free="a", n=5)
    assert sorted(runs["a"]) == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9], abs=0.06)


def test_a_small_grid_runs_out():
    levels = {"a": [1, 2], "b": ["x", "z"]}
    runs = suggest(empty("a", "b"), "max", levels=levels, n=9)
    assert len(runs.drop_duplicates()) == len(runs) == 4
    with pytest.raises(DataError, match="Every allowed experiment has been run"):
        suggest(runs.assign(y=np.nan), "max", levels=levels)


def test_results_are_appended_whole_and_a_label_that_always_fails_is_given_up():
    runs = empty("a", "b", "salt")
    where = {"bounds": SQUARE, "levels": {"salt": ["K", "Na", "Li"]}}
    for _ in range(4):
        new = suggest(runs, {"y": "min"}, n=6, **where)
        y = ((new["a"] - 0.3) ** 2 + (new["b"] - 0.6) ** 2).astype(object)
        runs = pd.concat([runs, new.assign(y=y.mask(new["salt"] == "Li", "failed"))])
    assert "predicted" in new
    assert "Li" not in set(new["salt"])
    assert pd.to_numeric(runs["y"], errors="coerce").min() < 0.002


def test_a_log_scale_is_the_model_of_the_logarithms_and_is_saved(tmp_path):
    X = pd.DataFrame({"dose": np.geomspace(1e-8, 1, 12), "heat": np.tile([1.5, 2.5, 4], 4)})
    y = X["heat"] - (np.log10(X["dose"]) + 6) ** 2
    by_hand = Cascade().add("gp", "gaussian_process").fit(X.assign(dose=np.log10(X["dose"])), y)
    model = Cascade().add("gp", on_log_scale("gaussian_process", ["dose"])).fit(X, y)
    save(model, tmp_path / "m.cascade")
    new = pd.DataFrame({"dose": [1e-7, 1e-3], "heat": 2.0})
    expected = by_hand.predict(new.assign(dose=[-7, -3]))
    assert load(tmp_path / "m.cascade").predict(new) == pytest.approx(expected)
    best = optimize(model, "max", log="dose", constraints="1e6*dose + heat <= 4.5").iloc[0]
    # The optimum of heat - log10(4.5 - heat)**2 along the constraint.
    heat = np.linspace(1.5, 4, 1000)
    assert best["heat"] == pytest.approx(heat[(heat - np.log10(4.5 - heat) ** 2).argmax()], abs=0.1)
    assert 1e6 * best["dose"] + best["heat"] == pytest.approx(4.5, abs=0.01)


@pytest.mark.parametrize("learner", ["gaussian_process", "ridge"])
@pytest.mark.parametrize("strategy", ["improvement", "uncertainty"])
def test_no_run_is_sure_to_miss_a_narrow_spec(learner, strategy):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.uniform(0, 1, (20, 2)), columns=["a", "b"])
    runs["y"] = runs["a"] + runs["b"]
    runs["z"] = runs["a"] + runs["b"] + rng.normal(0, 0.01, 20)
    options = {"learner": learner, "strategy": strategy, "bounds": SQUARE}
    batch = suggest(runs, {"y": "max"}, specs={"z": (0.2, 0.3)}, n=6, **options)
    assert len(batch) == 6
    assert batch["p_pass"].min() >= 0.05


def test_a_spec_out_of_reach_still_gives_the_nearest_runs():
    runs = pd.DataFrame({"a": np.linspace(0, 0.9, 8)}).assign(y=lambda runs: runs["a"])
    batch = suggest(runs, specs={"y": (5, None)}, bounds={"a": (0, 1)}, n=3)
    assert batch["a"][0] == pytest.approx(1, abs=0.01)
    assert len(batch) == 3
    assert pdist(batch[["a"]]).min() > 0.09


def test_a_grid_without_noise_gives_only_the_runs_that_pass():
    runs = pd.DataFrame({"a": [1, 2, 2, 3, 4, 5, 5, 1], "b": [2, 5, 1, 3, 5, 1, 4, 4]})
    runs = runs.assign(y=runs["a"] + runs["b"], z=2 * runs["a"])
    levels = dict.fromkeys("ab", range(1, 6))
    batch = suggest(runs, {"y": "max"}, specs={"z": (None, 5)}, levels=levels, n=9)
    assert batch["a"].tolist().count(1) == batch["a"].tolist().count(2) == 3
    assert len(batch) == 6


def test_the_loop_leaves_the_region_that_fails():
    loop = FeedbackLoop("gaussian_process", "max", bounds=SQUARE, random_state=1)
    for _ in range(7):
        runs = loop.ask(3)
        total = runs["a"] + runs["b"]
        loop.tell(runs, total.where(total < 1.4))
    assert pdist(loop.failed, "chebyshev").min() >= 0.05
    assert loop.best["response"] > 1.3


def test_the_loop_has_several_responses_and_specs():
    loop = FeedbackLoop("gaussian_process", {"y": "max"}, specs={"z": (None, 0.5)}, bounds=SQUARE)
    for _ in range(4):
        runs = loop.ask(4)
        loop.tell(runs, {"z": runs["a"], "y": runs["a"] + runs["b"]})
    assert loop.best["z"] <= 0.5
    assert loop.best["y"] > 1.45
    with pytest.raises(DataError, match=r"a table with the columns \['y', 'z'\]"):
        loop.tell(runs, runs["a"])


def test_an_input_on_a_log_scale_can_be_eliminated():
    model = Cascade().add("gp", "gaussian_process")
    loop = FeedbackLoop(model, "max", bounds={"a": (1e-6, 1), "b": (0, 1)})
    for _ in range(3):
        runs = loop.ask(6)
        loop.tell(runs, -((runs["b"] - 0.4) ** 2))
        loop.fix("a", 0)
    assert (runs["a"] == 0).all()
    assert loop.best["b"] == pytest.approx(0.4, abs=0.02)


def test_an_unclear_response_is_refused():
    with pytest.raises(ParameterError, match="Say which column is the response"):
        suggest(empty("a", "b"), "max", bounds={"a": (0, 1)})
    with pytest.raises(ParameterError, match='target must be "max"'):
        suggest(empty("a"), "best", bounds={"a": (0, 1)})
