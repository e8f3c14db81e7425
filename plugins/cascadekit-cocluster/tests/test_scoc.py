import networkx as nx
import numpy as np
import pandas as pd
import pytest
from cascadekit_cocluster import MRCoC, RandomSCoC, SCoC, make_planted, match_score
from scipy import sparse
from sklearn.metrics import consensus_score
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import DataError, ParameterError, load, save

ESTIMATORS = [SCoC(), SCoC(symmetric=True), RandomSCoC(n_seeds=5), MRCoC()]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", ESTIMATORS)
def test_scikit_learn_checks(model):
    check_estimator(model)


@pytest.mark.parametrize("model", ESTIMATORS)
def test_a_saved_estimator_has_the_same_coclusters(model, tmp_path):
    model.fit(nx.to_numpy_array(nx.karate_club_graph()))
    save(model, tmp_path / "model.cascade")
    np.testing.assert_array_equal(load(tmp_path / "model.cascade").biclusters_, model.biclusters_)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    ("shape", "block", "scattered"),
    [
        ((500, 700), (150, 190), True),
        ((200, 400), (150, 190), False),
        ((100, 200), (50, 50), True),
        ((400, 200), (200, 150), True),
    ],
)
def test_the_published_matrices_give_a_match_score_of_1(shape, block, scattered, noise):
    X, truth = make_planted(shape, block, noise, scattered=scattered)
    assert X.sum() == np.prod(block) + round(noise * (X.size - np.prod(block)))
    assert match_score([truth], SCoC().fit(X)) == 1
    assert match_score([truth], SCoC().fit(sparse.coo_array(X))) == 1
    assert match_score([truth], SCoC(value=0).fit(1 - X)) == 1


def naive(X, threshold):
    """The published loop, recounting everything at each step."""
    rows, columns = np.arange(X.shape[0]), np.arange(X.shape[1])
    while (block := X[np.ix_(rows, columns)]).mean() < threshold:
        if len(columns) == 1 or (len(rows) > 1 and block.mean(1).min() <= block.mean(0).min()):
            rows = np.delete(rows, block.mean(1).argmin())
        else:
            columns = np.delete(columns, block.mean(0).argmin())
    return rows, columns


@pytest.mark.parametrize("threshold", [1, 0.8])
@pytest.mark.parametrize("value", [0, 1])
def test_it_equals_the_published_loop(threshold, value):
    model = SCoC(threshold, value=value, grow=False, min_rows=1, min_columns=1)
    for X in np.random.default_rng(0).integers(0, 2, (20, 17, 23)):
        assert match_score([naive(value == X, threshold)], model.fit(X)) == 1
        assert model.scores_[0] == pytest.approx((model.get_submatrix(0, X) == value).mean())


def test_no_line_can_be_added_to_a_result():
    for X in np.random.default_rng(0).random((20, 30, 40)) < 0.6:
        model = SCoC(n_clusters=3).fit(X)
        assert len(model.indices_) == 3
        for rows, columns in zip(*model.biclusters_, strict=True):
            assert (X[:, columns].all(axis=1) == rows).all()
            assert (X[rows].all(axis=0) == columns).all()


@pytest.mark.parametrize("value", [0, 1])
def test_overlapping_blocks_are_found_in_turn(value):
    rows = np.array([np.arange(60) < 30, np.arange(60) >= 25])
    columns = np.array([np.arange(50) < 20, np.arange(50) >= 15])
    model = SCoC(n_clusters=5, value=value).fit(rows.T @ columns == value)
    assert consensus_score(model.biclusters_, (rows, columns)) == 1


@pytest.mark.parametrize("value", [0, 1])
def test_the_symmetric_form_finds_planted_cliques(value):
    graph = nx.gnp_random_graph(120, 0.05, seed=0)
    cliques = [list(range(0, 100, 4)), list(range(1, 61, 4))]
    for clique in cliques:
        graph.add_edges_from(nx.complete_graph(clique).edges)
    X = nx.to_numpy_array(graph) == value
    model = SCoC(symmetric=True, value=value, n_clusters=2).fit(X)
    assert model.modules_ == cliques
    assert model.scores_.tolist() == [1, 1]
    assert (model.rows_ == model.columns_).all()


def test_a_sparse_matrix_is_never_made_dense():
    random = np.random.default_rng(0)
    block = np.indices((40, 30)).reshape(2, -1)
    cells = np.hstack([block, random.integers(0, 100_000, (2, 100_000))])
    X = sparse.coo_array((np.ones(cells.shape[1]), cells), shape=(100_000, 100_000))
    assert SCoC().fit(X).get_shape(0) == (40, 30)


def test_names_binarizing_and_nothing_to_find():
    table = pd.DataFrame({"a": [5, 5, 1], "b": [1, 1, 1], "c": [7, 9, 0]})
    assert SCoC(binarize=2).fit(table).modules_ == [["a", "c"]]
    assert SCoC().fit(np.eye(5)).rows_.shape == (0, 5)


@pytest.mark.parametrize(
    ("model", "X", "error", "words"),
    [
        (MRCoC(), np.ones((2, 3)), DataError, r"must be square.*\(2, 3\)"),
        (MRCoC(), np.tri(3), DataError, "row 1 links to column 0, but not the reverse"),
        (SCoC(), nx.path_graph(3), DataError, r"SCoC\(symmetric=True\)"),
        (SCoC(), [[np.nan, 1]], ValueError, "contains NaN"),
        (SCoC(threshold=0), np.eye(2), ParameterError, "'threshold' of SCoC must be"),
        (MRCoC(min_size=9), np.eye(2), ParameterError, "max_size=8 of MRCoC is below"),
    ],
)
def test_bad_input_is_explained(model, X, error, words):
    with pytest.raises(error, match=words):
        model.fit(X)
    assert not hasattr(model, "n_features_in_")
