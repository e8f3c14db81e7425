"""The texts of one column, split into terms once however many fits read them."""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sized
from functools import cache, cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.errors import DataError
from cascadekit.table.distinct import Distinct
from cascadekit.table.kinds import Tokens

READ_CHARACTERS = {"words": 5000, "characters": 500, "identifier": 0}
"""How much of the start of each text is split into terms."""
MAX_CHARACTERS = {"words": 100_000_000, "characters": 20_000_000, "identifier": 0}
"""How much may be read of all the different texts in a training column."""
MAX_VOCABULARY = 100_000
_VOCABULARY_CHARACTERS = 4_000_000


def key_of(text: str) -> float:
    """Return the 48-bit hash that stands for a text in a table. A float holds it exactly."""
    hashed = hashlib.blake2b(text.encode(errors="replace"), digest_size=6).digest()
    return float(int.from_bytes(hashed, "big"))


def _vectoriser(tokens: Tokens, **options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    if tokens == "words":
        return CountVectorizer(token_pattern=r"(?u)\b\w+\b", ngram_range=(1, 2), **options)
    # Case matters in codes and formulas: in SMILES, C and c are different atoms.
    return CountVectorizer(analyzer="char", lowercase=False, ngram_range=(1, 3), **options)


@cache
def _analyzer(tokens: Tokens) -> Callable[[str], list[str]]:
    return _vectoriser(tokens).build_analyzer()


class TermIndex(NamedTuple):
    """Terms in alphabetical order, the position of each, and how often each text holds each.

    The last row of `counts` is empty, and stands for gaps.
    """

    terms: list[str]
    positions: dict[str, int]
    counts: sparse.csr_matrix


class Corpus:
    """The different texts of a column, in the order of their keys.

    Attributes:
        keys: The hash of each text, ascending.
    """

    def __init__(self, by_key: Mapping[float, str], tokens: Tokens) -> None:
        keys = sorted(by_key)
        self.keys = np.array(keys)
        self.texts = [by_key[key] for key in keys]
        self.tokens = tokens

    @classmethod
    def of(cls, texts: Iterable[str], tokens: Tokens) -> "Corpus":
        """Return the corpus of these texts."""
        return cls({key_of(text): text for text in texts}, tokens)

    @classmethod
    def read(cls, distinct: Distinct, tokens: Tokens) -> tuple["Corpus", Array]:
        """Return a column's corpus, and the key of each row's text."""
        texts = [str(cell) for cell in distinct.cells]
        keys = [key_of(text) for text in texts]
        return cls(dict(zip(keys, texts, strict=True)), tokens), distinct.spread(keys)

    def __getstate__(self) -> dict[str, Any]:
        return {"keys": self.keys, "texts": self.texts, "tokens": self.tokens}

    def check_size(self, name: str) -> None:
        """Raise a `DataError` if the column `name` holds too much text to learn from."""
        if (size := self._characters()) > MAX_CHARACTERS[self.tokens]:
            raise DataError(
                f"Column {name!r} holds {size:,} characters of text, and the limit is "
                f"{MAX_CHARACTERS[self.tokens]:,}. Use fewer rows, or leave the column out."
            )

    def _characters(self) -> int:
        limit = READ_CHARACTERS[self.tokens]
        return sum(min(len(text), limit) for text in self.texts)

    def positions(self, keys: Array) -> Index:
        """Find the texts of these keys. A gap gets the position after the last text."""
        return np.searchsorted(self.keys, keys)

    @cached_property
    def lengths(self) -> Array:
        """The number of characters in each text, and a last 0 for gaps."""
        return np.array([*map(len, self.texts), 0])

    @cached_property
    def index(self) -> TermIndex:
        """The most common terms, and their counts in every text."""
        # Keys are hashes, so taking every n-th text gives an unbiased sample.
        step = 1 + self._characters() // _VOCABULARY_CHARACTERS
        analyze = _analyzer(self.tokens)
        limit = READ_CHARACTERS[self.tokens]
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        sample = [*self.texts[::step], ""]
        found = (map(numbers.__getitem__, analyze(text[:limit])) for text in sample)
        counts = _count_matrix(found, numbers)

        holders = np.bincount(counts.indices, minlength=len(numbers))
        common = np.argsort(-holders, kind="stable")[:MAX_VOCABULARY].tolist()
        names = list(numbers)
        common.sort(key=names.__getitem__)
        terms = [names[j] for j in common]
        positions = dict(zip(terms, range(len(terms)), strict=True))
        if step > 1:
            return TermIndex(terms, positions, self._count([*self.texts, ""], positions))
        return TermIndex(terms, positions, counts[:, common])

    def count_terms(self, keys: Array, terms: Mapping[str, int]) -> sparse.csr_matrix:
        """Count these terms, given with their positions, in the texts of these keys."""
        if not terms:
            return sparse.csr_matrix((len(keys), 0), dtype=np.float32)
        positions = self.positions(keys)
        if "index" in vars(self) and terms.keys() <= self.index.positions.keys():
            columns = [self.index.positions[term] for term in terms]
            return self.index.counts[positions][:, columns].sorted_indices()
        wanted, where = np.unique(positions, return_inverse=True)
        texts = [*self.texts, ""]
        return self._count([texts[j] for j in wanted], terms)[where]

    def text_of(self, key: float) -> str:
        """Return the text of one key, which for a gap is empty."""
        position = self.keys.searchsorted(key)
        return self.texts[position] if position < len(self.texts) else ""

    def find_terms(self, text: str, terms: Mapping[str, int]) -> list[int]:
        """Return the position among `terms` of each term of a text, as often as it occurs."""
        found = _analyzer(self.tokens)(text[: READ_CHARACTERS[self.tokens]])
        return [terms[term] for term in found if term in terms]

    def _count(self, texts: list[str], terms: Mapping[str, int]) -> sparse.csr_matrix:
        return _count_matrix((self.find_terms(text, terms) for text in texts), terms)


def _count_matrix(rows: Iterable[Iterable[int]], terms: Sized) -> sparse.csr_matrix:
    """Count the positions that each row lists. `terms` may grow while the rows are read."""
    found = array("i")
    ends = [0]
    for row in rows:
        found.extend(row)
        ends.append(len(found))
    cells = (np.ones(len(found), dtype=np.float32), np.array(found, dtype=np.int32), ends)
    counts = sparse.csr_matrix(cells, shape=(len(ends) - 1, len(terms)))
    counts.sum_duplicates()
    return counts
