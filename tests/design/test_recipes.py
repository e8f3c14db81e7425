"""Only recipes that can be made, from a live model and from its file."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from cascadekit import Cascade, DataError, ParameterError, load, optimize, save, suggest
from cascadekit_plugins import MRM

PARTS = ["oil", "water", "soap"]
WEIGHTS = {"Äspirin": 180.2, "b 007": 260.0, "C": 410.5}


def linear(X, y, **options):
    return Cascade(**options).add("mrm", MRM()).fit(X, y)


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.dirichlet([2, 2, 2], 60), columns=PARTS)
    X["drug"] = rng.choice(list(WEIGHTS), 60)
    X["weight"] = X["drug"].map(WEIGHTS)
    X["coats"] = rng.integers(1, 40, 60)
    y = 5 * X["oil"] + X["water"] + X["weight"] / 100 - (X["coats"] - 17.3) ** 2 / 100
    return X, y.rename("strength")


@pytest.fixture(scope="module")
def model(runs):
    return Cascade().add("mrm", MRM(degree=2)).fit(*runs)


def assert_can_be_made(recipes):
    np.testing.assert_allclose(recipes[PARTS].sum(axis=1), 1, atol=1e-7)
    assert recipes["weight"].tolist() == recipes["drug"].map(WEIGHTS).tolist()
    assert recipes["coats"].dtype.kind == "i"


def test_the_search_keeps_to_what_all_runs_obey_and_says_so(model, runs):
    found = optimize(model, "max", n=4)
    assert_can_be_made(found)
    assert found.loc[0, ["drug", "coats"]].tolist() == ["C", 17]
    assert found["oil"][0] == pytest.approx(runs[0]["oil"].max())
    assert found.attrs["inferred"] == [
        "Set by drug in every run, and moved with it: weight.",
        "Whole numbers in every run: coats.",
        "In every run, oil + water + soap = 1.",
    ]
    assert_can_be_made(suggest(model, "max", n=2))


def test_a_file_without_the_table_optimizes_all_but_the_tied_columns(model, tmp_path):
    save(model, tmp_path / "m.cascade")
    loaded = load(tmp_path / "m.cascade")
    wishes = {"target": "max", "specs": {"strength": (6, None)}}
    for fixed in ({}, {"drug": "C"}):
        with pytest.raises(DataError, match=r"'drug' sets weight, .* keep_data=True"):
            optimize(loaded, **wishes, fixed=fixed)
    wishes["fixed"] = optimize(model, **wishes).loc[0, ["drug", "weight"]].to_dict()
    found = optimize(loaded, **wishes)
    pd.testing.assert_frame_equal(found, optimize(model, **wishes), atol=1e-4)
    with pytest.raises(DataError, match="keep_data=True"):
        suggest(loaded, "max")


@pytest.mark.parametrize(
    ("options", "drug", "weight", "outside"),
    [
        ({"fixed": {"drug": "b 007"}}, "b 007", 260, False),
        ({"fixed": {"weight": 180.2}}, "Äspirin", 180.2, False),
        ({"bounds": {"weight": (100, 300)}}, "b 007", 260, False),
        ({"fixed": {"drug": "C", "weight": 300}}, "C", 300, True),
    ],
)
def test_a_property_chooses_its_label_unless_no_label_has_it(model, options, drug, weight, outside):
    best = optimize(model, "max", **options).iloc[0]
    assert best[["drug", "weight", "outside_range"]].tolist() == [drug, weight, outside]


def test_each_inference_can_be_lifted(model):
    best = optimize(model, "max", free=["coats", "soap"], fixed={"drug": "C"}).iloc[0]
    assert best["coats"] == pytest.approx(17.3, abs=0.01)
    assert abs(best[PARTS].sum() - 1) > 0.1
    assert best["outside_range"]
    assert best["distance"] > 3
    assert optimize(model, "max", infer=False).attrs["inferred"] == []
    restated = optimize(model, "max", constraints="oil + water + soap = 0.9")
    assert restated[PARTS].sum(axis=1).item() == pytest.approx(0.9)
    with pytest.raises(ParameterError, match=r"oil \+ water \+ soap = 1\. Lift that with free="):
        optimize(model, "max", fixed={"oil": 0.7, "water": 0.7})


def test_a_mixture_of_whole_percentages_has_its_exact_optimum():
    X = pd.DataFrame(np.random.default_rng(0).multinomial(100, [0.3, 0.3, 0.4], 40), columns=PARTS)
    y = -((X["oil"] - 31.4) ** 2) - 2 * (X["water"] - 27.7) ** 2
    best = optimize(Cascade().add("mrm", MRM(degree=2)).fit(X, y), "max")
    assert best[PARTS].iloc[0].tolist() == [31, 28, 41]


def test_coded_levels_are_continuous_and_a_count_stays_whole_within_bounds():
    X = pd.DataFrame(itertools.product([-1, 0, 1], [1, 2, 3]), columns=["coded", "layers"])
    y = (X["coded"] - 0.4) ** 2 + (X["layers"] - 3.7) ** 2
    model = Cascade().add("mrm", MRM(degree=2)).fit(X, y)
    best = optimize(model, "min", bounds={"layers": (1, 30)}, level=None).iloc[0]
    assert best[["coded", "layers"]].tolist() == pytest.approx([0.4, 4], abs=1e-3)


def test_a_corner_that_no_run_is_near_is_marked():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.uniform(0, 1, 50)})
    X["mass"] = X["dose"] + rng.normal(0, 0.05, 50)
    model = linear(X, X["dose"] - X["mass"] + rng.normal(0, 0.01, 50))
    best = optimize(model, "max", infer=False).iloc[0]
    assert X["mass"].min() <= best["mass"] <= X["mass"].max()
    assert best["distance"] > 5
    assert best["outside_range"]


def test_labels_and_dates_come_back_as_they_went_in():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 200, 80)
    X = pd.DataFrame(
        {
            "made": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "lot": pd.Categorical(rng.choice(["007", "08"], 80)),
            "dried": rng.random(80) < 0.5,
        }
    )
    model = linear(X, days / 10 + 5 * (X["lot"] == "007") + 3 * X["dried"])
    found = optimize(model, "max", bounds={"made": ("2024-02-01", "2024-03-01")})
    assert found["made"].dtype.kind == "M"
    assert found["dried"].dtype == bool
    assert found.loc[0, ["made", "lot", "dried"]].tolist() == [
        pd.Timestamp("2024-03-01"),
        "007",
        True,
    ]
    np.testing.assert_allclose(model.predict(found), found["predicted"])
    assert suggest(model, pending=found)["made"].dtype.kind == "M"


def test_a_column_that_no_stage_reads_is_not_chosen(runs):
    model = Cascade().add("mrm", MRM(), columns=["coats"]).fit(*runs)
    assert optimize(model, "max").columns[:2].tolist() == ["coats", "predicted"]


@pytest.fixture(scope="module")
def fed():
    """Speed decides the size, which decides the release. Both are measured in only some runs."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"speed": rng.uniform(0, 1, 120), "salt": rng.uniform(0, 1, 120)})
    size = 300 - 200 * X["speed"] + rng.normal(0, 5, 120)
    release = (100 - size / 4 + 10 * X["salt"]).rename("release")
    X["size"] = size.mask(rng.random(120) < 0.2)
    cascade = Cascade().add("sizer", MRM(), learns="size").add("last", MRM(), after="sizer")
    return cascade.fit(X, release.mask(rng.random(120) < 0.2))


def test_a_measured_column_is_predicted_and_never_chosen(fed):
    best = optimize(fed, "max")
    assert "size" not in best
    assert best["predicted_size"].item() == pytest.approx(300 - 200 * best["speed"].item(), abs=3)
    with pytest.raises(ParameterError, match="'size' is measured after a run"):
        optimize(fed, "max", fixed={"size": 100})


def test_a_measured_column_takes_a_spec(fed, tmp_path):
    save(fed, tmp_path / "m.cascade")
    for model in (fed, load(tmp_path / "m.cascade")):
        best = optimize(model, "max", specs={"size": (200, None)}).iloc[0]
        assert best["speed"] == pytest.approx(0.5, abs=0.02)
        assert best["p_pass"] == pytest.approx(0.5, abs=0.03)
    assert suggest(fed, specs={"size": (190, 210)})["speed"].item() == pytest.approx(0.5, abs=0.05)


@pytest.fixture(scope="module")
def spheres():
    """A sheet that computes the loading from the two weights, and rounds it."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"drug": rng.uniform(5, 60, 80), "polymer": rng.uniform(100, 400, 80)}).round(
        1
    )
    X["loading"] = (100 * X["drug"] / (X["drug"] + X["polymer"])).round(1)
    return linear(X, 2 * X["loading"] - X["drug"] / 3 + rng.normal(0, 1, 80)), X


@pytest.mark.parametrize(
    ("options", "loading"),
    [({}, None), ({"fixed": {"loading": 12}}, 12), ({"bounds": {"loading": (5, 20)}}, 20)],
)
def test_a_computed_loading_obeys_the_mass_balance(spheres, options, loading, tmp_path):
    model, X = spheres
    save(model, tmp_path / "m.cascade")
    found = optimize(load(tmp_path / "m.cascade"), "max", n=3, **options)
    balance = 100 * found["drug"] / (found["drug"] + found["polymer"])
    np.testing.assert_allclose(found["loading"], balance)
    assert found["loading"][0] == pytest.approx(loading or X["loading"].max(), abs=1e-4)
    assert found.attrs["inferred"] == ["In every run, loading = 100 * drug / (drug + polymer)."]


def test_a_computed_input_that_is_set_free_is_marked(spheres):
    model = spheres[0]
    assert optimize(model, "max", free="loading")["outside_range"].all()
    with pytest.raises(ParameterError, match=r"loading = 100 \* drug.*free="):
        optimize(model, "max", levels={"loading": [10, 20]})


def test_assays_that_nearly_add_up_keep_to_their_band():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.dirichlet([3, 3, 3], 20) * rng.uniform(95, 99, (20, 1)), columns=PARTS)
    y = X @ [3, 2, 1]
    total = X.sum(axis=1)
    rows = np.array([[1, 1, 1], [-1, -1, -1]])
    box = list(zip(X.min(), X.max(), strict=True))
    best = linprog([-3, -2, -1], rows, [total.max(), -total.min()], bounds=box)
    found = optimize(linear(X, y), "max")
    np.testing.assert_allclose(found.loc[0, PARTS].astype(float), best.x, atol=1e-3)
    assert "<= oil + water + soap <=" in found.attrs["inferred"][0]
    assert optimize(linear(X, y), "max", infer=False)[PARTS].sum(axis=1)[0] > 150


def test_a_structure_in_text_moves_with_its_drug_and_free_text_is_not_saved(tmp_path):
    rng = np.random.default_rng(0)
    drug = np.append(np.repeat(np.arange(40), 3), [40, 41])  # The last two have one run each.
    X = pd.DataFrame({"drug": [f"drug {k}" for k in drug], "weight": 100.0 + 7 * drug})
    X["smiles"] = ["C" * (k + 1) + "(=O)N" for k in drug]
    X["remark"] = [f"seen by analyst number {k} today" for k in range(len(X))]
    X["pH"] = rng.uniform(4, 8, len(X))
    kinds = {"drug": "category", "smiles": "text", "remark": "text"}
    model = linear(X, X["pH"] + X["weight"] / 50, kinds=kinds)
    save(model, tmp_path / "m.cascade")
    with pytest.raises(ParameterError, match="'smiles' holds free text"):
        optimize(load(tmp_path / "m.cascade"), "max", infer=False)
    save(model, tmp_path / "m.cascade", keep_data=True)
    found = optimize(load(tmp_path / "m.cascade"), "max", fixed={"remark": "as usual"}, n=5)
    owned = ["drug", "weight", "smiles"]
    assert len(found[owned].merge(X[owned].drop_duplicates())) == 5


def test_identifiers_are_not_chosen_and_times_keep_their_type():
    rng = np.random.default_rng(0)
    minutes, hours = rng.integers(1, 90, 40), rng.integers(0, 900, 40)
    X = pd.DataFrame({"lot": [f"L{k:04d}" for k in range(40)], "wait": minutes.astype("m8[m]")})
    X["start"] = pd.Timestamp("2024-01-01", tz="Europe/Berlin") + pd.to_timedelta(hours, "h")
    X["grade"] = pd.Categorical(rng.choice(["a", "b"], 40), ["a", "b", "untried"], ordered=True)
    model = linear(X, minutes + 30 * X["grade"].cat.codes)
    found = optimize(model, "max", fixed={"start": X["start"][3]})
    assert "lot" not in found
    assert found.loc[0, ["wait", "start", "grade"]].tolist() == [
        X["wait"].max(),
        X["start"][3],
        "b",
    ]
    np.testing.assert_allclose(model.predict(found), found["predicted"])
