"""How well co-clusters and modules agree with what is known."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cascadekit import DataError, ParameterError


def match_score(expected: Any, found: Any) -> float:
    """Return the mean, over `expected`, of the best match in `found`.

    Two co-clusters match by the row and column ids that they share, over all their ids.

    Args:
        expected: A fitted bicluster estimator, or a list of (rows, columns): ids or flags.
        found: Likewise.
    """
    targets, candidates = _ids(expected), _ids(found)
    if not targets or not all(targets):
        raise DataError("The expected co-clusters are empty, so there is nothing to match.")
    best = [max((len(a & b) / len(a | b) for b in candidates), default=0.0) for a in targets]
    return float(np.mean(best))


def _ids(coclusters: Any) -> list[set[tuple[int, Hashable]]]:
    if hasattr(coclusters, "fit"):
        coclusters = zip(*coclusters.biclusters_, strict=True)
    result = []
    for pair in coclusters:
        sides = [np.asarray(list(side) if isinstance(side, set) else side) for side in pair]
        if [side.ndim for side in sides] != [1, 1]:
            raise DataError("Give co-clusters as a list of pairs: [(rows, columns), ...].")
        ids = [np.flatnonzero(side) if side.dtype == bool else side for side in sides]
        result.append({(axis, each) for axis in (0, 1) for each in ids[axis].tolist()})
    return result


def functional_coherence(
    module: Iterable[Hashable], annotations: Mapping[Any, Collection[Hashable] | str]
) -> dict[Hashable, float]:
    """Return the share of a module's members that has each annotation, highest first.

    Args:
        module: The members. One that `annotations` lacks counts as having none.
        annotations: Each member's annotation, or several of them.
    """
    members = set(module)
    if not members:
        raise DataError("The module has no members.")
    counts: Counter[Hashable] = Counter()
    for member in members:
        own = annotations.get(member, ())
        counts.update({own} if isinstance(own, str) else set(own))
    ranked = sorted(counts, key=lambda term: (-counts[term], str(term)))
    return {term: counts[term] / len(members) for term in ranked}


class Recovery(NamedTuple):
    """The share of modules that match a reference, and of references that a module matches."""

    precision: float
    recall: float
    f1: float


def module_recovery(
    reference: Iterable[Iterable[Hashable]],
    modules: Iterable[Iterable[Hashable]],
    affinity: float = 0.25,
) -> Recovery:
    """Score modules against known complexes.

    Two sets match if the square of their common size, over the product of their sizes, is at
    least `affinity`.
    """
    if not 0 < affinity <= 1:
        raise ParameterError(f"affinity must be above 0 and at most 1: got {affinity!r}.")
    known, found = [set(each) for each in reference], [set(each) for each in modules]
    if not known:
        raise DataError("There are no reference complexes to compare with.")
    holders = defaultdict(list)
    for j, members in enumerate(known):
        for member in members:
            holders[member].append(j)
    matches = [
        (i, j)
        for i, module in enumerate(found)
        for j, common in Counter(j for member in module for j in holders[member]).items()
        if common**2 / (len(module) * len(known[j])) >= affinity
    ]
    if not matches:
        return Recovery(0.0, 0.0, 0.0)
    precision = len({i for i, _ in matches}) / len(found)
    recall = len({j for _, j in matches}) / len(known)
    return Recovery(precision, recall, 2 * precision * recall / (precision + recall))
