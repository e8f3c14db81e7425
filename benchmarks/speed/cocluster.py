"""Co-clustering beside the same rule in numpy, scikit-learn's biclustering and networkx."""

from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np
from cascadekit_cocluster import MRCoC, SCoC, make_planted
from sklearn.cluster import SpectralCoclustering

from benchmarks.studies.cocluster import read_network
from benchmarks.timing import Row, race


def peel_in_numpy(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the worst line until only ones are left, updating the sums as it goes."""
    rows, columns = X.sum(axis=1, dtype=float), X.sum(axis=0, dtype=float)
    height, width = X.shape
    while True:
        i, j = rows.argmin(), columns.argmin()
        if rows[i] == width:
            return np.isfinite(rows), np.isfinite(columns)
        if rows[i] / width <= columns[j] / height:
            rows[i], height = np.inf, height - 1
            columns -= X[i]
        else:
            columns[j], width = np.inf, width - 1
            rows -= X[:, j]


def rows(data: Path) -> Iterator[Row]:
    X, _ = make_planted((500, 700), (150, 190), 0.05)
    work = "SCoC, 500 x 700, 5% noise"
    ours, theirs = race(lambda: SCoC().fit(X), lambda: peel_in_numpy(X))
    yield Row(work, "the same rule in numpy, without checks or growing", ours, theirs)
    spectral = SpectralCoclustering(2, random_state=0)
    yield Row(work, "SpectralCoclustering", *race(lambda: SCoC().fit(X), lambda: spectral.fit(X)))
    graph = read_network(data)
    times = race(
        lambda: MRCoC().fit(graph), lambda: list(nx.community.k_clique_communities(graph, 3))
    )
    yield Row("MRCoC, the yeast network", "networkx, 3-clique percolation", *times)
