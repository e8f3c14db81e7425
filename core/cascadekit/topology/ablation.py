"""What each stage and each edge of a cascade is worth."""

from contextlib import suppress
from typing import Any

import pandas as pd

from cascadekit.cascade import Cascade
from cascadekit.digest import digest
from cascadekit.engine.fingerprint import fingerprint
from cascadekit.errors import GraphError
from cascadekit.evaluation.evaluate import evaluate
from cascadekit.topology.edit import remove_stage, rewire


def ablations(model: Cascade) -> dict[str, Cascade]:
    """Take each stage and each edge out of a cascade in turn, wherever a cascade remains.

    Returns:
        Unfitted cascades by what they lack. A measured column never becomes a feature of one.
    """
    found = {}
    for node in model.stages:
        with suppress(GraphError):
            found[f"without {node.name}"] = remove_stage(model, node.name)
    for node in model.stages:
        for parent in node.after:
            with suppress(GraphError):
                others = [name for name in node.after if name != parent]
                found[f"without {parent} -> {node.name}"] = rewire(model, node.name, others)
    return found


def ablate(
    model: Cascade, X: Any = None, y: Any = None, *, metric: Any = None, **options: Any
) -> pd.DataFrame:
    """Compare each of `ablations(model)` with the whole cascade, on the same folds.

    Args:
        model: The cascade.
        X: The features.
        y: The target.
        metric: A name, a scorer or a function. By default RMSE, or log loss for classes.
        options: More arguments of `evaluate`.

    Returns:
        The result of `Evaluation.differences`. An ablation that cannot be fitted has its reason
        under `error`. Ablations that leave the same graph count once in `p_holm`.

    Raises:
        GraphError: If nothing can be taken out.
    """
    variants = ablations(model)
    if not variants:
        raise GraphError("The cascade has no stage or edge that could be taken out.")
    # Taking out a stage and taking out its only edge leave one graph, which is one hypothesis.
    first_name: dict[str, str] = {}
    same_as = {name: first_name.setdefault(_shape(one), name) for name, one in variants.items()}
    models = {"whole": model} | {name: variants[name] for name in first_name.values()}
    metrics = None if metric is None else [metric]
    result = evaluate(models, X, y, metrics=metrics, **options)

    reasons = result.table[["split", "error"]].reset_index().query("model != 'whole'")
    distinct = result.differences("whole").merge(reasons, how="right")
    names = pd.DataFrame({"model": list(same_as.values()), "ablation": list(same_as)})
    table = distinct.merge(names, on="model")
    return table.assign(model=table.pop("ablation"))


def _shape(model: Cascade) -> str:
    """Describe a graph by its stages and edges, whatever their names."""
    lineage: dict[str, str] = {}
    for node in model.stages:
        parents = [lineage[name] for name in node.after]
        lineage[node.name] = digest(fingerprint([node.stage, node.options()]), parents)
    return digest(sorted(lineage.values()))
