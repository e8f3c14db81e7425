import os
import threading
import uuid
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from cascadekit import Cascade, StageError, evaluate
from tests.spies import linear_data


def mixed(**settings):
    model = Cascade(cv=3, **settings).add("forest", RandomForestRegressor(4)).add("knn", "knn")
    model = model.add("pick", "non_negative", ["forest", "knn"])
    return model.add("tree", "tree", "pick").add("top", "mrm", "tree")


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_results_do_not_depend_on_the_workers(backend):
    X, y = linear_data()
    with joblib.parallel_config(backend):
        parallel = mixed(n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(parallel.predict(X + 1), mixed().fit(X, y).predict(X + 1))


def test_a_long_fit_keeps_no_other_worker_waiting():
    others_done = threading.Event()
    fits = []

    class Slow(DummyRegressor):
        def fit(self, X, y):
            assert others_done.wait(30)
            return super().fit(X, y)

    class Quick(DummyRegressor):
        def fit(self, X, y):
            fits.append(len(X))
            if len(fits) == 42:
                others_done.set()
            return super().fit(X, y)

    # "fed" is fitted last, after the 40 fold models of its parent have predicted.
    model = Cascade(cv=40, n_jobs=2).add("slow", Slow()).add("quick", Quick())
    model = model.add("fed", Quick(), "quick").add("top", "mean", ["slow", "fed"])
    model.fit(*linear_data())
    assert len(fits) == 42


class Wary(DummyRegressor):
    def fit(self, X, y):
        warnings.warn("mind the gap", stacklevel=1)
        self.finite_ = get_config()["assume_finite"]
        return super().fit(X, y)


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_workers_heed_the_callers_settings_and_warning_filters(backend):
    model = Cascade(n_jobs=2).add("a", Wary()).add("b", "ridge", "a")
    with joblib.parallel_config(backend), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with config_context(assume_finite=True):
            assert model.fit(*linear_data()).stages_["a"].finite_
        warnings.filterwarnings("error", "mind the gap")
        with pytest.raises(StageError, match="mind the gap"):
            model.fit(*linear_data())


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_a_stage_may_use_the_same_backend_before_others_run_side_by_side(backend):
    X, y = linear_data()
    halves = [("first", StandardScaler(), [0]), ("second", StandardScaler(), [1])]
    model = Cascade(n_jobs=2).add("scale", ColumnTransformer(halves, n_jobs=2))
    model = model.add("a", "ridge", "scale").add("b", "knn", "scale").add("top", "mean", ["a", "b"])
    with joblib.parallel_config(backend):
        found = model.fit(X, y).predict(X)
    np.testing.assert_array_equal(found, model.set_params(n_jobs=1).fit(X, y).predict(X))


class Threaded(RegressorMixin, BaseEstimator):
    def __init__(self, n_jobs=4):
        self.n_jobs = n_jobs

    def fit(self, X, y):
        self.threads_ = {self.n_jobs, *(pool["num_threads"] for pool in threadpool_info())}
        return self

    def predict(self, X):
        return X[:, 0]


def test_threaded_stages_get_one_thread_inside_parallel_folds():
    with threadpool_limits(2):
        model = Cascade(n_jobs=2).add("a", Threaded()).add("b", "ridge", "a").fit(*linear_data())
        assert {pool["num_threads"] for pool in threadpool_info()} == {2}
    assert model.stages_["a"].threads_ == {1}
    assert model.stages_["a"].n_jobs == 4


def test_an_error_in_a_worker_names_its_stage():
    with pytest.raises(StageError, match=r"Stage 'tree' failed while fitting.*max_depth"):
        mixed(n_jobs=2).set_params(tree__max_depth=-1).fit(*linear_data())


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **settings) as local,
        distributed.Client(local) as client,
        joblib.parallel_config("dask"),
    ):
        client.amm.stop()  # On a busy machine it drops an idle worker's copy, which is sent again.
        yield client


def logging_stage(folder, die_at=None):
    class Logged(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            done = list(Path(folder).glob("fit-*"))
            if die_at and len(done) >= die_at and not Path(folder, "died").exists():
                Path(folder, "died").touch()
                os._exit(1)
            Path(folder, f"fit-{os.getpid()}-{uuid.uuid4().hex}").touch()
            self.coef_ = np.linalg.lstsq(X, y)[0]
            return self

        def predict(self, X):
            return X @ self.coef_

    return Logged()


def study(stage, X, y, n_jobs):
    base = Cascade(cv=3).add("base", stage)
    models = {name: base.add("top", name, "base") for name in ("tree", "ridge", "svr")}
    return evaluate(models, X, y, cv=3, n_jobs=n_jobs).held_out["predicted"]


@pytest.mark.slow
def test_dask_makes_shared_fits_once_and_gets_the_data_once(cluster, tmp_path):
    def count_arrivals():
        from cascadekit.table.dataset import Dataset

        def arrive(self, state):
            Path(tmp_path, f"data-{os.getpid()}-{uuid.uuid4().hex}").touch()
            self.__dict__.update(state)

        Dataset.__setstate__ = arrive

    X, y = linear_data(300)
    cluster.run(count_arrivals)
    found = study(logging_stage(tmp_path), X, y, 2)
    fits = [path.name.split("-")[1] for path in tmp_path.glob("fit-*")]
    assert len(fits) == 3 * 4
    assert len(set(fits) - {str(os.getpid())}) == 2
    assert len(list(tmp_path.glob("data-*"))) == 2
    with joblib.parallel_config("sequential"):
        np.testing.assert_array_equal(found, study(logging_stage(tmp_path), X, y, 1))


@pytest.mark.slow
def test_dask_survives_a_killed_worker(cluster, tmp_path):
    X, y = linear_data(300)
    found = study(logging_stage(tmp_path, die_at=4), X, y, 2)
    assert (tmp_path / "died").exists()
    with joblib.parallel_config("sequential"):
        np.testing.assert_array_equal(found, study(logging_stage(tmp_path), X, y, 1))
