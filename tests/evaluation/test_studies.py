"""Seeds, resuming, files, merging, failures, tests across tables, and diversity."""

import io
import json
import time
import zipfile
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from cascadekit import (
    Cache,
    Cascade,
    CascadeSearch,
    DataError,
    Evaluation,
    ModelFileError,
    ParameterError,
    ablate,
    evaluate,
)
from cascadekit.plots import plot_comparison
from cascadekit_plugins import auto, stack

CV = KFold(3)
PAUSE = 0.05


def table(seed=0, rows=36):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return X, 20 + 2 * X["a"] + X["b"] ** 2 + random.normal(0, 0.3, rows)


def tables(seeds):
    return {f"t{seed}": table(seed) for seed in seeds}


class Fickle(Ridge):
    """Counts its fits, takes its time, and raises `error` in the fit with the number `fails_at`."""

    code_version = 1
    fits = 0
    fails_at = None
    error = RuntimeError
    pause = 0

    def fit(self, X, y, sample_weight=None):
        Fickle.fits += 1
        if Fickle.fits == Fickle.fails_at:
            raise Fickle.error("out of luck")
        time.sleep(Fickle.pause)
        return super().fit(X, y, sample_weight)


@pytest.fixture(autouse=True)
def fresh_counts():
    Fickle.fits, Fickle.fails_at, Fickle.error, Fickle.pause = 0, None, RuntimeError, 0


def assert_same(one, other, times=True):
    dropped = [] if times else ["fit_seconds"]
    for name in ("table", "by_seed", "folds"):
        frames = (getattr(study, name).drop(columns=dropped) for study in (one, other))
        pd.testing.assert_frame_equal(*frames)
    pd.testing.assert_frame_equal(one.held_out, other.held_out)
    pd.testing.assert_frame_equal(one.failures, other.failures)
    pd.testing.assert_frame_equal(one.diversity(), other.diversity())
    np.testing.assert_equal(one.predictions, other.predictions)
    np.testing.assert_equal(one.probabilities, other.probabilities)


def test_a_seed_is_added_to_the_models_own_on_the_same_folds():
    X, y = table()
    study = evaluate({"own": ExtraTreesRegressor(3, random_state=7)}, X, y, cv=CV, seeds=3)
    by_hand = [
        cross_val_predict(ExtraTreesRegressor(3, random_state=s), X, y, cv=CV) for s in (7, 8, 9)
    ]
    errors = [np.sqrt(np.mean((y - predicted) ** 2)) for predicted in by_hand]
    assert study.by_seed["rmse"].tolist() == pytest.approx(errors)
    assert study.table["rmse"].item() == pytest.approx(np.mean(errors))
    assert study.folds["seed"].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    np.testing.assert_allclose(study.predictions["own"], np.mean(by_hand, axis=0))


@pytest.mark.parametrize(
    "model",
    [
        ExtraTreesRegressor(3),
        "forest",
        Cascade(random_state=4).add("it", ExtraTreesRegressor(3)),
        Cascade().add("it", ExtraTreesRegressor(3, random_state=4)),
        CascadeSearch(None, 1, stages=[ExtraTreesRegressor(3)], cv=2),
    ],
    ids=["plain", "learner", "cascade", "stage", "search"],
)
def test_seeds_reach_every_kind_of_model_and_the_first_changes_nothing(model):
    scores = evaluate(model, *table(), cv=2, seeds=3).by_seed["rmse"]
    assert scores.nunique() == 3
    assert scores.iloc[0] == evaluate(model, *table(), cv=2).table["rmse"].item()


def test_seeds_are_no_further_samples_in_a_test():
    once, thrice = (evaluate(["ridge", "mrm"], *table(), seeds=seeds) for seeds in (None, 3))
    pd.testing.assert_frame_equal(once.differences(), thrice.differences())
    pd.testing.assert_frame_equal(once.intervals(), thrice.intervals())


@pytest.mark.parametrize("seeds", [0, -1, 2.5, "3", [], [1, 1], [-1]])
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(ParameterError, match="seeds must be a count"):
        evaluate("ridge", *table(), seeds=seeds)


def search():
    return CascadeSearch(None, 2, stages=[Fickle(), "mrm"], cv=2)


@pytest.mark.parametrize("model", [Fickle(), search(), auto(cv=2), "knn"], ids=lambda m: str(m)[:6])
def test_a_study_resumes_with_its_times(model, tmp_path):
    first = evaluate(model, *table(), cv=2, seeds=2, memory=tmp_path)
    Fickle.fits = 0
    assert_same(first, evaluate(model, *table(), cv=2, seeds=2, memory=tmp_path))
    assert Fickle.fits == 0
    assert (first.folds["fit_seconds"] > 0).all()


def test_nothing_is_resumed_for_other_data_settings_or_folds():
    X, y = table()
    cache = Cache()
    evaluate(search(), X, y, cv=2, memory=cache)
    for model, data, options in [
        (search(), (X.assign(c=X["c"] * 2), y), {}),
        (search(), (X, y + 1), {}),
        (search(), (X, y), {"random_state": 1}),
        (search(), (X, y), {"sample_weight": np.arange(36) + 1.0}),
        (search().set_params(metric="mae"), (X, y), {}),
    ]:
        Fickle.fits = 0
        evaluate(model, *data, cv=2, memory=cache, **options)
        assert Fickle.fits > 0


def test_a_killed_study_keeps_the_times_of_the_fits_of_a_half_done_fold(tmp_path):
    model = Cascade(cv=2).add("base", Fickle()).add("top", "ridge", "base")
    Fickle.pause, Fickle.fails_at, Fickle.error = PAUSE, 6, KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        evaluate(model, *table(), cv=2, memory=tmp_path)
    study = evaluate(model, *table(), cv=2, memory=tmp_path)
    assert Fickle.fits == 7
    assert (study.folds["fit_seconds"] >= 3 * PAUSE).all()


def test_a_search_that_was_interrupted_is_not_kept(tmp_path):
    model = CascadeSearch(None, 2, stages=["mrm", Fickle()], cv=2)
    Fickle.fails_at, Fickle.error = 1, KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        evaluate(model, *table(), cv=2, memory=tmp_path)


def test_a_failure_costs_one_cell_and_only_that_is_run_again(tmp_path):
    X, y = table()
    models = {"fickle": Fickle(), "tree": "tree"}
    Fickle.fails_at = 2
    study = evaluate(models, X, y, cv=4, memory=tmp_path)
    assert study.failures[["model", "fold"]].values.tolist() == [["fickle", 1]]
    assert study.table.loc["fickle", "error"].startswith("In 1 of 4 folds: ")
    assert np.isnan(study.table.loc["fickle", "rmse"])
    assert np.isnan(study.predictions["fickle"]).sum() == 9
    scores = study.folds.pivot(index="fold", columns="model", values="rmse").dropna()
    assert list(scores.index) == [0, 2, 3]
    expected = (scores["tree"] - scores["fickle"]).mean()
    assert study.differences()["difference"].item() == pytest.approx(expected)

    mended = evaluate(models, X, y, cv=4, memory=tmp_path)
    assert Fickle.fits == 5
    assert mended.failures.empty
    assert_same(study.merge(mended), mended)


def test_an_unreadable_table_costs_only_itself(tmp_path):
    X, y = table()
    bad = {"short": (X, y[:5]), "no pair": X, "words": (X, ["x", "y"] * 18)}
    study = evaluate(["ridge", "tree"], datasets=bad | tables(range(3)), cv=2, seeds=2)
    good = evaluate(["ridge", "tree"], datasets=tables(range(3)), cv=2, seeds=2)
    assert set(study.failures["dataset"]) == set(bad)
    assert "(X, y)" in study.table.loc[("no pair", "tree"), "error"]
    pd.testing.assert_frame_equal(study.ranking().pairwise, good.ranking().pairwise)
    assert study.ranking().critical_difference == good.ranking().critical_difference
    pd.testing.assert_frame_equal(study.differences(), good.differences())
    assert len(plot_comparison(study).axes) >= 6
    study.save(tmp_path / "study.zip")
    assert_same(Evaluation.load(tmp_path / "study.zip"), study)
    with pytest.raises(DataError, match="5"):
        evaluate("ridge", datasets={"short": bad["short"]})


@pytest.mark.parametrize(
    "labels", [None, ["no", "yes"], [False, True], pd.Categorical(["b", "a"])], ids=str
)
def test_a_file_gives_the_study_back_without_the_code_of_its_metrics(labels, tmp_path):
    X, y = table()
    models = {"stack": stack(["mrm", "knn"], "ridge"), "tree": "tree"}
    metrics = {"rmse": "rmse", "own": lambda y, guess, sample_weight=None: abs(y - guess).max()}
    if labels is not None:
        y = pd.Series(labels).iloc[(y > y.median()).astype(int)].reset_index(drop=True)
        models = {"stack": stack(["tree_classifier", GaussianNB()], "logistic"), "line": "logistic"}
        metrics = ["roc_auc", "accuracy"]
    study = evaluate(models, X, y, cv=2, seeds=2, metrics=metrics, sample_weight=X["c"].abs())
    study.save(tmp_path / "first.zip")
    Evaluation.load(tmp_path / "first.zip").save(tmp_path / "second.zip")
    loaded = Evaluation.load(tmp_path / "second.zip")
    assert_same(loaded, study)
    pd.testing.assert_frame_equal(loaded.differences(), study.differences())


class Trap:
    def __reduce__(self):
        return pytest.fail, ("Code ran.",)


@pytest.mark.parametrize("fault", ["pickle", "shape", "cut", "newer"])
def test_a_bad_file_is_refused_and_runs_nothing(fault, tmp_path):
    path = tmp_path / "study.zip"
    evaluate("ridge", *table(), cv=2).save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["study.json"])
    array = io.BytesIO()
    np.save(array, np.array([Trap()]) if fault == "pickle" else np.zeros(3))
    if fault == "newer":
        members["study.json"] = json.dumps(index | {"format": 99})
    elif fault != "cut":
        members[index["outcomes"][0]["cells"][0]["output"]] = array.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ModelFileError, match="later version" if fault == "newer" else "damaged"):
        Evaluation.load(path)


def test_parts_merge_into_the_whole_study(tmp_path):
    def run(models, seeds, numbers):
        return evaluate(models, datasets=tables(numbers), cv=2, seeds=seeds)

    run(["forest"], None, [0, 1]).save(tmp_path / "part.zip")
    merged = Evaluation.load(tmp_path / "part.zip").merge(
        run(["forest"], [1], [0, 1]), run(["forest"], 2, [1, 2]), run(["knn"], 2, [0, 1])
    )
    with pytest.raises(ParameterError, match="'knn' was not run on the data set 't2'"):
        merged.ranking()
    whole = run(["forest", "knn"], 2, [0, 1, 2])
    assert_same(merged.merge(run(["knn"], 2, [2])), whole, times=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": {"it": Ridge(2)}}, "two different models are called 'it'"),
        ({"models": {"it": Fickle()}}, "two different models are called 'it'"),
        ({"datasets": {"t0": table(1)}}, "cells, target, weights or groups of the data set 't0'"),
        ({"datasets": {"t0": (table()[0] * 2, table()[1])}}, "differ in the cells"),
        ({"cv": 3}, "into other folds"),
        ({"random_state": 1}, "into other folds"),
        ({"metrics": ["mae"]}, "one has the metrics"),
        ({"metrics": {"loss": "mae"}}, "two different metrics are called"),
        ({"datasets": None, "X": table()[0], "y": table()[1]}, "only one of them names its data"),
    ],
)
def test_what_does_not_fit_together_is_not_merged(change, message):
    usual = {"models": {"it": Ridge()}, "datasets": tables([0]), "metrics": {"loss": "rmse"}}
    with pytest.raises(ParameterError, match=message):
        evaluate(**usual, cv=2).merge(evaluate(**{"cv": 2} | usual | change))


def test_scorers_with_other_settings_are_other_metrics():
    X, y = table()
    one, other = (
        evaluate("lda", X, y > 21, cv=2, metrics={"f": make_scorer(fbeta_score, beta=beta)})
        for beta in (1, 2)
    )
    with pytest.raises(ParameterError, match="two different metrics"):
        one.merge(other)


def test_two_runs_that_disagree_are_not_merged(monkeypatch):
    first = evaluate(Fickle(), *table(), cv=2)
    monkeypatch.setattr(Fickle, "predict", lambda self, X: np.zeros(len(X)))
    with pytest.raises(ParameterError, match="with different predictions"):
        first.merge(evaluate(Fickle(), *table(), cv=2))


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_pairwise_equals_scipys_wilcoxon_and_statsmodels_holm(metric):
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    study = evaluate(["ridge", "mrm", "knn", "tree"], datasets=tables(range(9)), cv=2)
    scores = study.table[metric].unstack()
    ranking = study.ranking(metric)
    pairs = list(combinations(ranking.ranks.index, 2))
    tests = [stats.wilcoxon(scores[one], scores[other]) for one, other in pairs]
    p_values = [test.pvalue for test in tests]
    got = ranking.pairwise
    assert list(zip(got["model"], got["other"], strict=True)) == pairs
    assert got["statistic"].tolist() == [test.statistic for test in tests]
    assert got["p_value"].tolist() == pytest.approx(p_values)
    assert got["p_holm"].tolist() == pytest.approx(
        multitest.multipletests(p_values, method="holm")[1]
    )
    best, worst = (scores[name] * (1 if metric == "r2" else -1) for name in pairs[2])
    assert got["wins"][2] == (best > worst).sum()


def test_in_a_pair_a_failure_loses_and_equal_models_tie():
    datasets = {name: (X, y - 21) for name, (X, y) in tables(range(6)).items()}
    models = {"a": "ridge", "b": "ridge", "log": Cascade().add("it", "ridge", target="log")}
    pairwise = evaluate(models, datasets=datasets, cv=2).ranking().pairwise
    assert pairwise[["wins", "ties", "p_value"]].values.tolist() == [
        [0, 6, 1],
        [6, 0, 2 / 2**6],
        [6, 0, 2 / 2**6],
    ]


def test_tables_where_no_model_has_the_metric_are_not_ranked_as_ties():
    with_zero = {f"zero {n}": (X, y.where(X.index > 0, 0)) for n, (X, y) in tables([8, 9]).items()}
    wanted, got = (
        evaluate(["mrm", "knn"], datasets=tables(range(3)) | more, cv=2).ranking("pme")
        for more in ({}, with_zero)
    )
    assert (got.ranks.to_dict(), got.p_value) == (wanted.ranks.to_dict(), wanted.p_value)


def test_the_diversity_of_regressors_equals_a_loop_by_hand():
    X, y = table()
    members = {"line": Ridge(), "near": KNeighborsRegressor()}
    line, near = (y - cross_val_predict(one, X, y, cv=CV) for one in members.values())
    expected = [np.corrcoef(line, near)[0, 1], np.sqrt(np.mean((line - near) ** 2))]
    model = Cascade(cv=2).add("line", Ridge()).add("near", KNeighborsRegressor())
    model = model.add("pca", "pca").add("far", "mrm", "pca")
    of_stages = evaluate(
        model.add("best", "best_of", ["line", "near", "far"]), X, y, cv=CV
    ).diversity()
    assert len(of_stages) == 6
    of_models = evaluate(members, X, y, cv=CV).diversity()
    for row in (of_stages.iloc[0], of_models.iloc[0]):
        assert row["other"] == "near"
        assert [row["error_correlation"], row["disagreement"]] == pytest.approx(expected)


def test_the_diversity_of_classifiers_equals_a_loop_by_hand():
    X, y = table(rows=90)
    y = (y > y.median()).to_numpy(int)
    members = [LogisticRegression(), GaussianNB()]
    one, other = (cross_val_predict(m, X, y, cv=CV, method="predict_proba") for m in members)
    wrong = [chances.argmax(axis=1) != y for chances in (one, other)]
    row = evaluate(stack(members, "logistic"), X, y, cv=CV).diversity().iloc[0]
    correlation = np.corrcoef(one[np.arange(90), y], other[np.arange(90), y])[0, 1]
    assert row["error_correlation"] == pytest.approx(correlation)
    assert row["disagreement"] == pytest.approx(np.mean(wrong[0] != wrong[1]))
    assert row["double_fault"] == pytest.approx(np.mean(wrong[0] & wrong[1]))


def test_auto_has_the_diversity_of_what_it_blends():
    found = evaluate(auto(cv=2), *table(), cv=2).diversity("stages")
    assert "blend" in set(found["other"])


def test_ablate_counts_one_graph_once_in_holms_correction():
    result = ablate(stack(["mrm", "knn"], "ridge"), *table()).set_index("model")
    assert len(result) == 4
    assert result["p_holm"].min() / result["p_value"].min() == pytest.approx(2)
    assert result.loc["without knn"].equals(result.loc["without knn -> final"])


def test_a_model_may_be_named_by_a_tuple():
    held_out = evaluate({("ridge", 1.0): Ridge()}, *table(), cv=CV).held_out
    assert held_out["model"].tolist() == [("ridge", 1.0)] * 36
