"""Features of a text: the weights of its terms, counts of frequent ones, and a few components."""

import re
from collections import Counter
from functools import cached_property
from typing import Any, Self

import numpy as np
from attrs import asdict, define, evolve
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.encoding.block import read_column
from cascadekit.encoding.statistics import Supervision
from cascadekit.state import SavedState, State
from cascadekit.table.columns import read_names
from cascadekit.table.corpus import Corpus
from cascadekit.table.table import Table

MAX_TERMS = 5000
MAX_SPARSE_TERMS = 50_000
COUNTED_TERMS = {"words": 64, "characters": 128}
COMPONENTS = {"words": 8, "characters": 16}
ROWS_PER_COMPONENT = 15
_COMPONENT_ROWS = 10_000
# No word has a "#", and no run of characters is this long.
_WHOLE_TERM = re.compile(r"#\d{15}")


def _whole_term(key: float) -> str:
    """Name a text by its hash, which recognises the text and does not spell it."""
    return f"#{key:015.0f}"


@define(slots=False, eq=False)
class TermWeights:
    """The tf-idf weight of each of `terms` in a column's text, as a sparse matrix.

    Attributes:
        column: The position of the column.
        terms: The terms that at least two different training texts have, most frequent first.
            Those that only one text has would spell it out in a model file. If that text repeats,
            its `_whole_term` stands for them all.
        idf: The weight of each term.
        unit_length: Whether each row is scaled to length 1. Rows of characters are not, since
            the size of a formula says as much as its make-up.
    """

    column: int
    terms: tuple[str, ...]
    idf: Array
    unit_length: bool

    @classmethod
    def learn(cls, column: int, corpus: Corpus, keys: Array, most: int) -> Self:
        """Choose at most `most` terms from the training texts with these keys."""
        texts, rows_with_text = np.unique(corpus.positions(keys), return_counts=True)
        counts = corpus.index.counts[texts]
        holds = counts.sign()
        is_shared = holds.getnnz(axis=0) > 1
        rows_with_term = (holds.T @ rows_with_text)[is_shared]

        # A whole term weighs as much as the terms that it replaces, which keeps all distances.
        own = counts[:, ~is_shared].astype(np.float64)
        own.data = (1 + np.log(own.data)) ** 2
        own_size = np.sqrt(own @ np.ones(own.shape[1]))
        repeats = (rows_with_text > 1) & (own_size > 0)

        terms = [corpus.index.terms[j] for j in np.flatnonzero(is_shared)]
        terms += map(_whole_term, corpus.keys[texts[repeats]])
        holders = np.append(rows_with_term, rows_with_text[repeats])
        idf = 1 + np.log((1 + len(keys)) / (1 + holders))
        idf[len(rows_with_term) :] *= own_size[repeats]
        chosen = np.argsort(-holders, kind="stable")[:most]
        block = cls(column, tuple(terms[j] for j in chosen), idf[chosen], corpus.tokens == "words")
        if block.unit_length or not len(chosen):
            return block
        squares = np.sum(block.weigh(block._count(corpus, keys)).data ** 2)
        return evolve(block, idf=block.idf / np.sqrt(squares / len(keys)))

    @property
    def width(self) -> int:
        return len(self.terms)

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each term."""
        return {term: j for j, term in enumerate(self.terms)}

    def corpus(self, table: Table) -> Corpus:
        """Return the texts of the column."""
        return table.texts[table.columns.names[self.column]]

    def counts(self, table: Table) -> sparse.csr_matrix:
        """Count the terms in each row's text."""
        return self._count(self.corpus(table), table.values[:, self.column])

    @cached_property
    def _parts(self) -> dict[str, int]:
        """The terms that are parts of texts, numbered among themselves."""
        parts = [term for term in self.terms if not _WHOLE_TERM.fullmatch(term)]
        return {term: j for j, term in enumerate(parts)}

    def _count(self, corpus: Corpus, keys: Array) -> sparse.csr_matrix:
        counts = corpus.count_terms(keys, self._parts)
        if len(self._parts) == self.width:
            return counts
        places = np.array([self.positions[term] for term in self._parts], dtype=np.intp)
        shape = (len(keys), self.width)
        of_parts = sparse.csr_matrix((counts.data, places[counts.indices], counts.indptr), shape)
        distinct, which = np.unique(keys, return_inverse=True)
        found = [self.positions.get(_whole_term(key), -1) for key in distinct]
        whole = np.array(found, dtype=np.intp)[which]
        rows = np.flatnonzero(whole >= 0)
        ones = np.ones(len(rows), dtype=counts.dtype)
        return of_parts + sparse.csr_matrix((ones, (rows, whole[rows])), shape)

    def weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """Turn counts into weights."""
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        weights = self.weigh_cells(rows, counts.indices, counts.data)
        return sparse.csr_matrix((weights, counts.indices, counts.indptr), shape=counts.shape)

    def weigh_cells(self, rows: Index, terms: Index, counts: Array) -> Array:
        """Return the weight of each count that is not 0, given its row and its term."""
        weights = (1 + np.log(counts, dtype=np.float64)) * self.idf[terms]
        if self.unit_length:
            weights /= np.sqrt(np.bincount(rows, weights * weights))[rows]
        return weights

    def __call__(self, table: Table) -> sparse.csr_matrix:
        return self.weigh(self.counts(table))

    def write_state(self) -> State:
        return asdict(self, recurse=False)

    @classmethod
    def from_state(cls, state: SavedState, columns: int) -> Self:
        terms = read_names(state, "terms")
        state.require(len(set(terms)) == len(terms), "terms", "holds a term twice")
        idf = state.array("idf", len(terms))
        return cls(read_column(state, columns), terms, idf, bool(state.value("unit_length")))


@define(eq=False)
class TextSummary:
    """A text's length, its counts of the first `counted` terms, and weighted sums of all terms.

    The sums are the text's components, and then its target statistics.
    """

    terms: TermWeights
    counted: int
    projection: Array
    intercepts: Array

    @classmethod
    def learn(
        cls, terms: TermWeights, table: Table, for_trees: bool, supervision: Supervision | None
    ) -> tuple[Self, list[str], Array]:
        """Learn a summary of the training texts.

        Terms that predict nothing on held-out rows, as those of names do, would only add noise to
        a distance or a split. Such a text gives its length alone.

        Returns:
            The block, a label for each feature, and the training rows' features with their
            statistics held out.
        """
        counts = terms.counts(table)
        weights = terms.weigh(counts)
        effects = None
        if supervision is not None and terms.width:
            effects = supervision.term_effects(weights)
            if not supervision.is_informative(effects.held_out):
                no_terms = evolve(terms, terms=(), idf=np.empty(0))
                return cls.learn(no_terms, table, for_trees, None)

        tokens = terms.corpus(table).tokens
        counted = min(COUNTED_TERMS[tokens], terms.width) if for_trees else 0
        # Many components would dominate a distance, so use fewer if there is a target statistic.
        most = COMPONENTS[tokens] if effects is None else COMPONENTS[tokens] // 2
        wanted = 0 if for_trees else min(most, 1 + len(table) // ROWS_PER_COMPONENT)
        projection = _components(weights, wanted)
        block = cls(terms, counted, projection, np.zeros(projection.shape[1]))
        labels = ["length", *(f"has_{term}" for term in terms.terms[:counted])]
        labels += [f"component{j + 1}" for j in range(projection.shape[1])]
        features = block._features(table, counts, weights)
        if supervision is None or effects is None:
            return block, labels, features
        block.projection = np.hstack([projection, effects.slopes])
        block.intercepts = np.append(block.intercepts, effects.intercepts)
        return block, labels + supervision.labels, np.hstack([features, effects.held_out])

    @property
    def width(self) -> int:
        return 1 + self.counted + len(self.intercepts)

    def __call__(self, table: Table) -> Array:
        if len(table) == 1:
            return self._one_row(table)[None]
        counts = self.terms.counts(table)
        return self._features(table, counts, self.terms.weigh(counts))

    def _features(self, table: Table, counts: Any, weights: Any) -> Array:
        corpus, keys = self.terms.corpus(table), table.values[:, self.terms.column]
        features = np.zeros((len(table), self.width))
        features[:, 0] = np.log1p(corpus.lengths[corpus.positions(keys)])
        if self.counted:
            features[:, 1 : 1 + self.counted] = counts[:, : self.counted].toarray()
        features[:, 1 + self.counted :] = weights @ self.projection + self.intercepts
        return features

    def _one_row(self, table: Table) -> Array:
        """Do without sparse matrices, which take longer to make than one text takes to read."""
        corpus = self.terms.corpus(table)
        key = table.values[0, self.terms.column]
        text = corpus.text_of(key)
        features = np.zeros(self.width)
        features[0] = np.log1p(len(text))
        features[1 + self.counted :] = self.intercepts
        found = Counter(corpus.find_terms(text, self.terms.positions))
        if (whole := self.terms.positions.get(_whole_term(key))) is not None:
            found[whole] = 1
        if found:
            terms, counts = np.array(sorted(found.items())).T
            weights = self.terms.weigh_cells(np.zeros_like(terms), terms, counts)
            features[1 + self.counted :] += weights @ self.projection[terms]
            if self.counted:
                frequent = terms < self.counted
                features[1 + terms[frequent]] = counts[frequent]
        return features

    def write_state(self) -> State:
        own = asdict(self, recurse=False)
        return own | self.terms.write_state()  # The terms' values stand in place of the object.

    @classmethod
    def from_state(cls, state: SavedState, columns: int) -> Self:
        terms, counted = TermWeights.from_state(state, columns), state.number("counted")
        in_range = isinstance(counted, int) and 0 <= counted <= terms.width
        state.require(in_range, "counted", "is out of range")
        intercepts = state.array("intercepts", None)
        return cls(
            terms, counted, state.array("projection", terms.width, len(intercepts)), intercepts
        )


def _components(weights: sparse.csr_matrix, wanted: int) -> Array:
    """Return up to `wanted` leading directions of the terms' weights: latent semantic analysis."""
    from sklearn.utils.extmath import randomized_svd

    sample = weights[:: 1 + weights.shape[0] // _COMPONENT_ROWS]
    wanted = min(wanted, *sample.shape)
    if not wanted or not sample.nnz:
        return np.zeros((weights.shape[1], 0))
    _, sizes, directions = randomized_svd(sample, wanted, n_iter=3, random_state=0)
    return np.ascontiguousarray(directions[sizes > 1e-6 * sizes[0]].T)
