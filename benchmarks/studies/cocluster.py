"""Recover planted co-clusters, and yeast protein complexes beside networkx's communities."""

import argparse
from pathlib import Path

import networkx as nx
from cascadekit_cocluster import MRCoC, RandomSCoC, SCoC, make_planted, match_score, module_recovery

# Table 1.4 of Gowri and Rathipriya (2024): the matrix, the block, and whether it is scattered.
PLANTED = (
    ((500, 700), (150, 190), True),
    ((200, 400), (150, 190), False),
    ((100, 200), (50, 50), True),
    ((400, 200), (200, 150), True),
)
DRAWS = 20


def planted() -> None:
    print(f"| Least match score of {DRAWS} draws | Noise | SCoC | RandomSCoC |\n|---|---|---|---|")
    for shape, block, scattered in PLANTED:
        for noise in (0.0, 0.05):
            cases = [
                make_planted(shape, block, noise, scattered=scattered, random_state=seed)
                for seed in range(DRAWS)
            ]
            plain, seeded = (
                min(match_score([truth], model.fit(X)) for X, truth in cases)
                for model in (SCoC(), RandomSCoC(n_seeds=20))
            )
            print(f"| {block} in {shape} | {noise:.0%} | {plain:.3f} | {seeded:.3f} |")


def read_network(data: Path) -> nx.Graph:
    return nx.read_weighted_edgelist(data / "networks" / "krogan2006_core.txt")


def yeast(data: Path) -> None:
    graph = read_network(data)
    lines = (data / "networks" / "cyc2008_complexes.txt").read_text().splitlines()
    present = (set(line.split()) & set(graph) for line in lines)
    reference = [members for members in present if len(members) >= 3]
    methods = {
        "MRCoC()": MRCoC().fit(graph).modules_,
        "MRCoC(max_overlap=0.2)": MRCoC(max_overlap=0.2).fit(graph).modules_,
        "networkx, Louvain": nx.community.louvain_communities(graph, seed=0),
        "networkx, label propagation": nx.community.fast_label_propagation_communities(
            graph, weight="weight", seed=0
        ),
        "networkx, 3-clique percolation": nx.community.k_clique_communities(graph, 3),
    }
    print(f"\n| Against {len(reference)} complexes | Modules | Precision | Recall | F1 |")
    print("|---" * 5 + "|")
    for name, found in methods.items():
        modules = [members for members in found if len(members) >= 3]
        scores = " | ".join(f"{score:.3f}" for score in module_recovery(reference, modules))
        print(f"| {name} | {len(modules)} | {scores} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_args().data
    planted()
    yeast(data)


if __name__ == "__main__":
    main()
