"""Score the convolutional classifier beside a tree, an SVM and a vote, on a 70/30 split."""

import argparse
from pathlib import Path

import numpy as np
from cascadekit_imaging import compare
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedShuffleSplit


def embeddings() -> tuple[np.ndarray, np.ndarray]:
    """Simulate a table of the published size: 3,750 rows, 1,024 features and 32 classes.

    Like a network's embedding, each feature is a rectified mix of a few hidden factors, and
    neighbouring features have no more in common than any others.
    """
    random = np.random.default_rng(0)
    y = np.arange(3750) % 32
    factors = 0.8 * random.normal(size=(32, 32))[y] + random.normal(size=(len(y), 32))
    mixed = factors @ random.normal(size=(32, 1024)) / np.sqrt(32)
    return np.maximum(mixed + 0.5 * random.normal(size=mixed.shape), 0), y


def main() -> None:
    sets = {"digits": (lambda: load_digits(return_X_y=True), 3), "simulated": (embeddings, 1)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="unused: the study makes its own tables")
    parser.add_argument("--only", choices=sets)
    parser.add_argument("--plots", type=Path, help="a folder for the ROC and confusion plots")
    args = parser.parse_args()
    scores = ["accuracy", "precision", "recall", "f1", "auc"]
    print(f"| Table | Split | Model | {' | '.join(scores)} |\n{'|---' * 8}|")
    for name in [args.only] if args.only else sets:
        load, splits = sets[name]
        for seed in range(splits):
            cv = StratifiedShuffleSplit(1, test_size=0.3, random_state=seed)
            result = compare(*load(), cv=cv)
            for model, row in result.table[scores].iterrows():
                cells = " | ".join(f"{score:.4f}" for score in row)
                print(f"| {name} | {seed} | {model} | {cells} |", flush=True)
        if args.plots:
            args.plots.mkdir(parents=True, exist_ok=True)
            result.plot_roc().savefig(args.plots / f"{name}-roc.png")
            result.plot_confusion().savefig(args.plots / f"{name}-confusion.png")


if __name__ == "__main__":
    main()
