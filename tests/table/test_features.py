"""A column that is not used changes nothing, and one that numbers rows is pointed out."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cascadekit import Cascade, DataWarning, evaluate, fitted_cascade
from cascadekit_plugins import QuickForest, auto, ccm

pytestmark = pytest.mark.filterwarnings("ignore::cascadekit.DataWarning")

UNUSED = {
    "sample": lambda rows: [f"S-{n:03}" for n in range(rows)],
    "Run": lambda rows: np.arange(1, rows + 1),
    "Unnamed: 0": lambda rows: np.arange(rows) ** 2,
    "room": lambda rows: 21.5,
    "site": lambda rows: "north",
    "blank": lambda rows: np.nan,
}


def triplicates(seed=0, runs=25):
    random = np.random.default_rng(seed)
    settings = pd.DataFrame(random.normal(size=(runs, 3)), columns=list("abc"))
    X = settings.loc[settings.index.repeat(3)].reset_index(drop=True)
    return X, np.repeat(random.normal(size=runs), 3) + random.normal(0, 0.05, 3 * runs)


def with_unused(X, random):
    X = X.copy()
    for name in random.choice(list(UNUSED), 3, replace=False).tolist():
        X.insert(random.integers(X.shape[1] + 1), name, UNUSED[name](len(X)))
    return X


def alone(stage):
    return Cascade().add("it", stage)


MODELS = [auto(), ccm(), *map(alone, ["forest", "boosting", "gaussian_process", "mlp", "ridge"])]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("seed", "model"), list(enumerate(MODELS)))
def test_an_unused_column_changes_no_fold_and_no_prediction(seed, model):
    random = np.random.default_rng(seed)
    X, noise = triplicates(seed)
    if seed % 2:
        X["gel"] = np.repeat(random.choice(["agar", "PLGA", "PCL"], 25), 3)
    y = X["a"] + X["b"] ** 2 + 0.3 * noise

    def outcome(table):
        cascade = fitted_cascade(model.fit(table, y))
        tested = [test.tolist() for _, test in cascade.folded_.rows.splits()]
        return tested, cascade.predict(X), cascade.predict_interval(X)

    folds, *expected = outcome(X)
    other_folds, *found = outcome(with_unused(X, random))
    assert other_folds == folds
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-7)


def test_nor_does_it_change_a_learner_alone_or_a_study():
    X, y = triplicates()
    wider = with_unused(X, np.random.default_rng(0))
    assert QuickForest().fit(wider, y).predict(X) == pytest.approx(
        QuickForest().fit(X, y).predict(X)
    )
    models = {"near": "knn", "some": Cascade().add("it", "mrm", columns=["a", "b"])}
    plain, widened = (evaluate(models, table, y).table["r2"] for table in (X, wider))
    assert widened.tolist() == pytest.approx(plain.tolist())


def test_a_column_that_no_stage_reads_does_not_part_replicates():
    X, y = triplicates()
    X["weighed"] = np.random.default_rng(0).normal(size=75)
    model = Cascade().add("near", "knn", columns=["a", "b", "c"])
    assert evaluate(model, X, y).table["r2"].item() < 0.2


def test_an_identifier_that_a_pipeline_could_read_does_not_part_replicates():
    X, y = triplicates()
    X["sample"] = UNUSED["sample"](75)
    numbers = make_pipeline(FunctionTransformer(lambda table: table[list("abc")]), Ridge())
    assert evaluate({"near": "knn", "line": numbers}, X, y).table["r2"].max() < 0.2


@pytest.mark.parametrize(
    ("cells", "what"),
    [
        (np.tile([1, 2, 3], 25), "replicates"),
        (np.tile([0, 1, 2], 25), "replicates"),
        (["R1", "R2", "R3"] * 25, "replicates"),
        (list("ABC") * 25, "replicates"),
        (["I", "II", "III"] * 25, "replicates"),
        (np.arange(1001, 1076), "rows"),
        ([0, 0, *range(2, 75)], "rows"),
        ([np.nan, *range(1, 75)], "rows"),
        ([10 * run + copy for run in range(1, 26) for copy in (1, 2, 3)], "rows"),
        ([run + copy / 10 for run in range(1, 26) for copy in (1, 2, 3)], "rows"),
        ([f"F{run}{copy}" for run in range(1, 26) for copy in "abc"], "rows"),
        (pd.date_range("2024-01-01", periods=75, freq="7h"), "rows"),
        (np.random.default_rng(0).permutation(75), "rows"),
    ],
)
def test_a_column_that_numbers_rows_or_replicates_gets_a_note_whatever_its_name(cells, what):
    X, y = triplicates()
    with pytest.warns(DataWarning, match=f"'vial' numbers the {what}"):
        study = evaluate("gaussian_process", X.assign(vial=cells), y)
    assert study.table["r2"].item() < 0.2


def test_factors_and_declared_columns_get_no_such_note():
    design = pd.DataFrame(itertools.product([1, 2, 3], repeat=3), columns=list("abc"))
    assert alone("mrm").fit(design, design.sum(axis=1)).notes_ == []
    X = pd.DataFrame({"Run": np.arange(30), "z": np.arange(30) % 7 / 3})
    declared = Cascade(kinds={"Run": "number"}).add("it", "mrm").fit(X, X["Run"])
    assert declared.notes_ == []
    chosen = Cascade().add("it", "mrm", columns=["Run", "z"]).fit(X, X["Run"])
    assert chosen.predict(X) == pytest.approx(declared.predict(X))
    assert declared.predict(X) == pytest.approx(X["Run"].to_numpy())


def test_an_id_that_was_typed_twice_is_still_left_out():
    X, y = triplicates()
    X["Sample ID"] = [0, 0, *range(2, 75)]
    assert alone("knn").fit(X, y).schema_.loc["Sample ID", "reason"] == "identifier"


def test_a_counter_in_an_array_does_not_part_replicates():
    X, y = triplicates()
    assert evaluate("knn", X.assign(n=np.arange(75)).to_numpy(), y).table["r2"].item() < 0.2


@pytest.mark.parametrize(
    "cells",
    [
        ["none"] * 52 + [f"patient {n} told us of trouble at home" for n in range(8)],
        [f"patient {n // 6} was treated for asthma in the spring of last year" for n in range(60)],
        [
            f"\u75c5\u4eba{n // 3}\u5728\u53bb\u5e74\u6625\u5929\u56e0\u54ee\u5598\u4f4f\u9662"
            for n in range(60)
        ],
    ],
)
def test_a_sentence_of_one_person_is_no_label(cells):
    model = alone("ridge").fit({"remark": cells, "z": np.arange(60) % 7}, np.arange(60.0))
    assert cells[-1] not in model.columns_.levels.get("remark", ())
