from itertools import combinations

import joblib
import networkx as nx
import numpy as np
import pytest
from cascadekit_cocluster import MRCoC, RandomSCoC, match_score
from distributed import Client, LocalCluster

GRAPH = nx.powerlaw_cluster_graph(300, 4, 0.6, seed=0)


@pytest.mark.parametrize("seeding", ["rows", "columns", "mixed"])
def test_random_seeds_find_the_smaller_block_too(seeding):
    X = np.random.default_rng(0).random((100, 100)) < 0.02
    blocks = [(np.arange(22), np.arange(22)), (np.arange(60, 78), np.arange(50, 70))]
    for block in blocks:
        X[np.ix_(*block)] = True
    model = RandomSCoC(seeding=seeding, min_rows=3, min_columns=3).fit(X)
    assert match_score(blocks, model.indices_[:2]) == 1


def test_without_growing_a_result_stays_inside_its_seed():
    model = RandomSCoC(seeding="rows", seed_size=4, n_seeds=1, grow=False).fit(np.ones((9, 6)))
    assert model.get_shape(0) == (4, 6)


def test_modules_are_distinct_maximal_cliques():
    modules = [frozenset(module) for module in MRCoC(max_size=None).fit(GRAPH).modules_]
    assert len(modules) > 100
    assert set(modules) <= {frozenset(c) for c in nx.find_cliques(GRAPH) if len(c) >= 3}
    assert all(len(a & b) / len(a | b) <= 0.5 for a, b in combinations(modules, 2))


def test_more_seeds_find_more_modules():
    one, five = (MRCoC(seeds_per_node=n, max_overlap=1).fit(GRAPH).modules_ for n in (1, 5))
    assert set(map(tuple, one)) < set(map(tuple, five))


def test_overlapping_modules_keep_their_names():
    graph = nx.compose(nx.complete_graph("abcde"), nx.complete_graph("efgh"))
    graph.add_edges_from(["hi", "aa"])
    assert MRCoC().fit(graph).modules_ == [list("abcde"), list("efgh")]


def test_sizes_and_scores_keep_their_limits():
    graph = nx.disjoint_union(GRAPH, nx.complete_graph(12))
    model = MRCoC(threshold=0.8, min_size=4).fit(graph)
    sizes = [len(module) for module in model.modules_]
    assert (min(sizes), max(sizes)) == (4, 8)
    densities = [nx.density(graph.subgraph(module)) for module in model.modules_]
    np.testing.assert_allclose(model.scores_, densities)
    assert min(densities) >= 0.8


def modules(**settings):
    return MRCoC(seeds_per_node=3, **settings).fit(GRAPH).modules_


def test_the_seed_matters_and_the_workers_do_not():
    assert modules() == modules(n_jobs=3) != modules(random_state=1)


def test_a_dask_cluster_gives_the_serial_result():
    serial = modules()
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, processes=True, **settings) as cluster,
        Client(cluster) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            assert modules(n_jobs=-1) == serial
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 2
