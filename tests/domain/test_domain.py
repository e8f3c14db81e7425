import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import mahalanobis

from cascadekit import ModelFileError
from cascadekit.domain import ellipsoid
from cascadekit.domain.domain import Domain
from cascadekit.state import SavedState
from cascadekit.table.dataset import Dataset
from cascadekit.table.queries import query_table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Runs:
    """A table's domain, with its rules by name."""

    def __init__(self, X, read=None, **options):
        data = Dataset.read(X, np.arange(X.shape[0]) / 2, "regression", **options)
        self.columns, self.domain = data.X.columns, Domain.of(data, read)
        names = np.array(self.columns.names)
        self.sums = {tuple(names[rule.columns]): rule.total for rule in self.domain.sums}
        self.ties = {names[tie.columns[0]]: set(names[tie.columns[1:]]) for tie in self.domain.ties}

    def table(self, rows):
        return query_table(rows, self.columns, "test")


def blends(rng, rows=30, total=100):
    return pd.DataFrame(total * rng.dirichlet([3, 3, 3], rows), columns=["a", "b", "c"])


def drugs(rng, rows=40):
    which = rng.integers(0, 4, rows)
    return pd.DataFrame(
        {
            "drug": np.array(list("ABCD"))[which],
            "weight": np.array([150.5, 260, 410, 520])[which],
            "pKa": np.array([7.1, np.nan, 4.2, 9.0])[which],
            "loading": rng.uniform(5, 30, rows),
        }
    )


@pytest.mark.parametrize("digits", [12, 1, 0])
def test_a_rounded_mixture_is_found_among_other_columns(rng, digits):
    X = blends(rng).round(digits).assign(heat=rng.uniform(20, 90, 30), tiny=rng.random(30) / 1e4)
    assert Runs(X).sums == {("a", "b", "c"): pytest.approx(100)}


def test_a_trace_component_is_part_of_its_mixture(rng):
    trace = rng.uniform(0.01, 0.2, 30)
    X = blends(rng, total=1).mul(100 - trace, axis=0).assign(trace=trace)
    assert list(Runs(X).sums) == [("a", "b", "c", "trace")]


def test_two_mixtures_a_total_and_a_gap(rng):
    X = blends(rng).join(blends(rng, total=1).add_suffix("2"))
    X[["x", "y"]] = rng.random((30, 2))
    X["both"] = X["x"] + X["y"]
    X.loc[3, "a"] = np.nan
    assert Runs(X).sums == {("a", "b", "c"): 100, ("a2", "b2", "c2"): 1, ("x", "y", "both"): 0}


def test_a_rule_that_one_row_breaks_is_none(rng):
    X = blends(rng, 20_000).join(drugs(rng, 20_000))
    assert Runs(X).sums
    X.loc[12_345, ["a", "weight"]] += 9
    runs = Runs(X)
    assert not runs.sums
    assert runs.ties["drug"] == {"pKa"}


def test_a_label_owns_its_properties_and_nothing_else(rng):
    X = drugs(rng)
    assert Runs(X).ties["drug"] == {"weight", "pKa"}
    assert Runs(X.drop(columns="drug")).ties["weight"] == {"pKa"}


def test_few_runs_obey_few_rules_by_chance(rng):
    found = 0
    for _ in range(60):
        X = pd.DataFrame(rng.integers(0, 3, (8, 4)) * 2.5, columns=list("abcd"))
        runs = Runs(X.assign(label=rng.choice(list("uvw"), 8), name=list("ABCDEFGH")))
        assert "name" not in runs.ties
        found += bool(runs.sums or runs.ties)
    assert found <= 6


def test_a_factorial_design_has_no_rules():
    runs = Runs(pd.DataFrame(itertools.product([-1, 0, 1], [5, 7, 9], "xy"), columns=list("abc")))
    assert (runs.sums, runs.ties) == ({}, {})
    assert runs.domain.step.tolist() == [1, 1, 0]


def test_the_times_of_a_profile_are_no_evidence(rng):
    formulations = pd.DataFrame(rng.random((12, 3)), columns=list("abc")).reset_index()
    X = formulations.merge(pd.DataFrame({"time": range(1, 9)}), how="cross")
    assert not Runs(X, groups="index").ties


def test_outside_names_what_no_run_supports(rng):
    X = blends(rng, 40).join(drugs(rng))
    runs = Runs(X)
    assert set(runs.domain.outside_names(runs.table(X))) == {""}
    row = {"a": 30, "b": 30, "c": 40, "drug": "A", "weight": 150.5, "pKa": 7.1, "loading": 10}
    changes = [{}, {"loading": 31}, {"loading": np.nan}, {"drug": "Z"}, {"a": 40}, {"pKa": 4.2}]
    listed = runs.domain.outside_names(runs.table(pd.DataFrame([row | c for c in changes])))
    assert listed[:5] == ["", "loading", "", "drug", "a, b, c"]
    assert "pKa" in listed[5]


def test_the_distance_is_mahalanobis_over_that_of_the_farthest_run(rng):
    X = rng.multivariate_normal([0, 50], [[1, 9], [9, 100]], 60)
    inverse = np.linalg.inv(np.cov(X.T))
    asked = np.array([[1.5, 65], [1.5, 35]])
    own, theirs = ([mahalanobis(x, X.mean(axis=0), inverse) for x in part] for part in (X, asked))
    runs = Runs(X)
    found = runs.domain.distance(runs.table(asked))
    np.testing.assert_allclose(found, np.array(theirs) / max(own))
    assert found[0] < 1 < 2 < found[1]
    assert not runs.domain.outside(runs.table(asked)).any()


@pytest.mark.parametrize("rows", [30, 300])
def test_many_labels_give_about_the_distances_of_the_exact_axes(rng, monkeypatch, rows):
    kinds = rng.integers(8, size=(rows + 20, 1))
    codes = np.where(
        rng.random((rows + 20, 120)) < 0.2, rng.integers(8, size=(rows + 20, 120)), kinds
    )
    codes[-10:] = rng.integers(8, size=(10, 120))
    codes = codes.astype(float)
    is_label = np.ones(120, dtype=bool)
    found = ellipsoid.Ellipsoid.around(codes[:rows], is_label)
    assert len(found.origin) > ellipsoid.MAX_EXACT_FEATURES
    monkeypatch.setattr(ellipsoid, "MAX_EXACT_FEATURES", 1000)
    exact = ellipsoid.Ellipsoid.around(codes[:rows], is_label)
    np.testing.assert_allclose(found.distance(codes[rows:]), exact.distance(codes[rows:]), 0.03)


def test_the_state_does_not_grow_with_the_rows_and_omits_unread_columns(rng):
    def size(rows):
        state = Runs(drugs(rng, rows)).domain.write_state()
        return sum(np.size(value) for part in state["ties"] for value in part.values())

    assert size(100) == size(5000)
    runs = Runs(drugs(rng), read=["drug", "loading"])
    assert np.isnan(runs.domain.high[1:3]).all()
    assert not runs.ties
    assert set(runs.domain.ellipsoid.origin) == {0, 3}


def test_a_wide_sparse_table_keeps_its_ranges_alone():
    X = sparse.random(50, 3000, density=0.01, random_state=0, format="csr")
    domain = Runs(X).domain
    np.testing.assert_array_equal(domain.high, X.toarray().max(axis=0))
    assert domain.ellipsoid is None


def test_a_forged_index_is_refused(rng):
    state = Runs(blends(rng)).domain.write_state()
    state["sums"][0]["columns"] = np.array([0, 1, 7])
    with pytest.raises(ModelFileError, match=r"sums\[0\].columns.*outside 0 to 2"):
        Domain().read_state(SavedState(state))


@pytest.mark.parametrize(
    "formula", ["a / b", "100 * a / (a + b + c)", "a / (b + c)", "a / (1 + a)", "2.54 * b / c"]
)
def test_a_computed_column_is_found_despite_its_rounding(rng, formula):
    X = pd.DataFrame(rng.uniform(0.5, 4, (30, 4)), columns=list("abcd"))
    X["ratio"] = X.eval(formula).round(3)
    [ratio] = Runs(X).domain.ratios
    new = X.assign(**dict(zip("abcd", rng.uniform(0.5, 4, (4, 30)), strict=True)))
    np.testing.assert_allclose(ratio.compute(new.to_numpy()), new.eval(formula), rtol=2e-3)
    X.loc[7, "ratio"] *= 1.2
    assert not Runs(X).domain.ratios


@pytest.mark.parametrize(("runs", "width"), [(8, 3), (12, 4), (20, 8), (60, 20)])
def test_independent_inputs_have_no_ratio_and_hardly_ever_a_band(rng, runs, width):
    domains = [Runs(rng.uniform(1, 9, (runs, width)).round(1)).domain for _ in range(40)]
    assert not any(domain.ratios for domain in domains)
    assert sum(bool(domain.bands) for domain in domains) <= 1


def test_a_band_has_the_weights_of_a_volume_balance(rng):
    density = np.array([3.1, 1.0, 2.6])
    volumes = rng.dirichlet([5, 5, 5], 200) * rng.normal(1000, 5, (200, 1))
    [band] = Runs(np.column_stack([volumes * density, rng.random(200)])).domain.bands
    assert band.columns.tolist() == [0, 1, 2]
    np.testing.assert_allclose(band.weights, 1 / density, rtol=0.02)
