"""Co-clustering from many seeds: map them over joblib's workers, and reduce to distinct results."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from cascadekit import Index, ParameterError, component, integer, number, one_of, param, seed_of
from cascadekit_cocluster.base import CoClusterer
from cascadekit_cocluster.peeling import Found, Goal, Lines, mine

BATCH = 64


@component
class Seeded(CoClusterer):
    """Peels many parts of the matrix. Subclasses say what a seed is.

    Each batch of seeds has a generator of its own, so no result depends on the workers.
    """

    max_overlap: float = param(0.5, number(0, 1))
    grow: bool = param(True, one_of(False, True))
    n_jobs: int | None = param(None, integer())
    random_state: Any = None

    def _goal(self, lines: Lines) -> Goal:
        raise NotImplementedError

    def _count(self, lines: Lines) -> int:
        raise NotImplementedError

    def _seed(self, lines: Lines, number: int, random: np.random.Generator) -> Index:
        raise NotImplementedError

    def _search(self, ones: Any, lines: Lines) -> list[Found]:
        goal, entropy = self._goal(lines), seed_of(self.random_state)
        firsts = np.arange(0, self._count(lines), BATCH)
        # A task for each worker, so that the matrix travels to it once.
        shares = np.array_split(firsts, min(effective_n_jobs(self.n_jobs), len(firsts)))
        mapped = Parallel(n_jobs=self.n_jobs, prefer="threads")(
            delayed(self._map)(lines, goal, entropy, share) for share in shares
        )
        return distinct(list(chain.from_iterable(mapped)), lines, self.max_overlap)

    def _map(self, lines: Lines, goal: Goal, entropy: int, firsts: Index) -> list[Found]:
        def seeds() -> Iterator[Index]:
            for first in firsts:
                random = np.random.default_rng([entropy, first])
                for position in range(first, min(first + BATCH, self._count(lines))):
                    yield self._seed(lines, position, random)

        return mine(lines, seeds(), goal)


def distinct(found: list[Found], lines: Lines, max_overlap: float) -> list[Found]:
    """Keep co-clusters, largest first, unless their match score with a kept one is too high."""

    def rank(each: Found) -> tuple[float, list[int]]:
        rows = int(np.searchsorted(each.lines, lines.n_rows))
        columns = len(each.lines) - rows or rows
        return -each.score * rows * columns, each.lines.tolist()

    kept: list[Found] = []
    holders: defaultdict[int, list[int]] = defaultdict(list)
    for each in sorted({each.lines.tobytes(): each for each in found}.values(), key=rank):
        members = each.lines.tolist()
        shared = Counter(chain.from_iterable(holders[line] for line in members))
        if all(
            count / (len(members) + len(kept[other].lines) - count) <= max_overlap
            for other, count in shared.items()
        ):
            for line in members:
                holders[line].append(len(kept))
            kept.append(each)
    return kept


@component
class RandomSCoC(Seeded):
    """SCoC from random seeds, which finds the smaller and the overlapping co-clusters too.

    Args:
        threshold: The share of a co-cluster's cells that must hold `value`.
        binarize: Cells above this count as ones.
        max_overlap: The highest match score between two results. 1 drops exact repeats only.
        grow: Extend each result over the whole matrix, beyond its seed.
        n_jobs: joblib's number of workers.
        random_state: Seeds the seeds.
        value: 1 to seek blocks of ones, 0 for blocks of zeros.
        seeding: A seed is some `"rows"` with all columns, some `"columns"` with all rows, or
            some of each: `"mixed"`.
        n_seeds: The number of seeds.
        seed_size: The rows or columns drawn for a seed. By default each seed draws its own
            share, from a tenth to a half.
        min_rows: The fewest rows that a seed's co-cluster may have.
        min_columns: The fewest columns.
    """

    value: int = param(1, one_of(0, 1))
    seeding: str = param("mixed", one_of("rows", "columns", "mixed"))
    n_seeds: int = param(100, integer(1))
    seed_size: int | None = param(None, integer(1))
    min_rows: int = param(2, integer(1))
    min_columns: int = param(2, integer(1))

    def _goal(self, lines: Lines) -> Goal:
        least = self.min_rows, self.min_columns
        return Goal(int(self.value), float(self.threshold), *least, lines.size, bool(self.grow))

    def _count(self, lines: Lines) -> int:
        return self.n_seeds

    def _seed(self, lines: Lines, number: int, random: np.random.Generator) -> Index:
        def draw(total: int, least: int, whole: bool) -> Index:
            size = max(self.seed_size or round(total * random.uniform(0.1, 0.5)), least)
            return np.arange(total) if whole else np.sort(random.permutation(total)[:size])

        rows = draw(lines.n_rows, self.min_rows, self.seeding == "columns")
        columns = draw(lines.size - lines.n_rows, self.min_columns, self.seeding == "rows")
        return np.concatenate([rows, columns + lines.n_rows])


@component
class MRCoC(Seeded):
    """Finds a network's modules, which may overlap, by symmetric SCoC around each node.

    A seed is a node with its neighbours: nodes drawn blindly from a sparse network share no links.

    Args:
        threshold: The share of a module's pairs that must be linked.
        binarize: Weights above this count as links.
        max_overlap: The highest match score between two modules. 1 drops exact repeats only.
        grow: Add nodes that are linked to a share `threshold` of the module.
        n_jobs: joblib's number of workers. Under its Dask backend they are the cluster's.
        random_state: Seeds the choice of neighbours.
        min_size: The fewest nodes of a module.
        max_size: The most nodes, or None. A larger module is reported in parts.
        seeds_per_node: The seeds around each node. The first has all its neighbours, and each
            further one only those that it shares with one of them, drawn at random.
    """

    min_size: int = param(3, integer(2))
    max_size: int | None = param(8, integer(2), one_of(None))
    seeds_per_node: int = param(1, integer(1))

    def is_symmetric(self) -> bool:
        return True

    def _goal(self, lines: Lines) -> Goal:
        if self.max_size is not None and self.max_size < self.min_size:
            raise ParameterError(
                f"max_size={self.max_size} of MRCoC is below min_size={self.min_size}. Raise it."
            )
        most = self.max_size or lines.size
        return Goal(1, float(self.threshold), self.min_size, 0, most, bool(self.grow))

    def _count(self, lines: Lines) -> int:
        return self.seeds_per_node * lines.size

    def _seed(self, lines: Lines, number: int, random: np.random.Generator) -> Index:
        turn, node = divmod(number, lines.size)
        around = lines.linked(node)
        if turn and len(around):
            partner = random.choice(around)
            around = np.append(np.intersect1d(around, lines.linked(partner)), partner)
        return np.append(around, node)
