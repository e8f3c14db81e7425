"""Chooses the features that each category, date and text gives in each form."""

from typing import NamedTuple

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.digest import digest
from cascadekit.encoding import text
from cascadekit.encoding.block import Feature, FeatureBlock, Form, Role
from cascadekit.encoding.calendar import Calendar
from cascadekit.encoding.expansion import Expansion
from cascadekit.encoding.levels import (
    FIRST_LEVEL,
    GAP,
    Indicators,
    Lookups,
    SparseLevels,
    slots_of,
)
from cascadekit.encoding.statistics import Supervision
from cascadekit.table.columns import NATIVE_FEW_LEVELS, Columns
from cascadekit.table.kinds import FEW_LEVELS
from cascadekit.table.table import Table

NATIVE_CODES = 64
"""Native codes run from 0 to 63. The last is for all the rarer levels, and for unseen ones."""
MAX_STEPS = 12
"""An ordered category with more levels than this is its rank, not a step for each level."""


class Expanded(NamedTuple):
    """An expansion, its features (the dense ones first), and those of the training rows."""

    expansion: Expansion
    features: list[Feature]
    matrices: list[Array]


def expand(
    table: Table,
    weights: Array | None,
    form: Form,
    supervision: Supervision | None,
    left_out: Index,
) -> Expanded:
    """Learn the features of all columns that are not numbers, once for each set of rows.

    The columns at `left_out` give none, and without `supervision` there are no target statistics.
    Other stages share the result: do not write to it.
    """
    columns = table.columns
    names = [*columns.levels, *columns.dates, *columns.text]
    positions = np.setdiff1d(np.array(list(map(columns.position, names)), dtype=np.intp), left_out)
    if table.memo is None:
        return _Chooser(table, weights, form, supervision).expand(positions, "")
    targets = supervision and supervision.key
    cells = table.values.take(positions, axis=1)
    key = digest(form, [columns.names[j] for j in positions], positions, cells, weights, targets)
    expanded = table.memo.get(key)
    if expanded is None:
        expanded = _Chooser(table, weights, form, supervision).expand(positions, key)
        size = sum(matrix.nbytes for matrix in expanded.matrices) + 200 * len(expanded.features)
        table.memo.put(key, expanded, size)
    return expanded


class _Chooser:
    """Gathers the features of one column after another."""

    def __init__(
        self, table: Table, weights: Array | None, form: Form, supervision: Supervision | None
    ) -> None:
        self.table = table
        self.form = form
        self.counted: Index | slice = slice(None)
        if weights is not None:
            self.counted = np.flatnonzero(weights)
        if supervision is not None:
            supervision = supervision.prepared(np.ones(len(table)) if weights is None else weights)
        self.supervision = supervision
        self.made = 0
        self.indicators: list[tuple[Feature, float, float]] = []
        self.lookups: list[tuple[Feature, Array, Array]] = []
        self.dense: list[tuple[FeatureBlock, list[Feature], Array]] = []
        self.sparse: list[tuple[FeatureBlock, list[Feature]]] = []

    def expand(self, positions: Index, key: str) -> Expanded:
        columns = self.table.columns
        for j in positions.tolist():
            name = columns.names[j]
            if name in columns.unused or columns.text.get(name) == "identifier":
                self._add_nothing(j)
            elif name in columns.levels:
                self._add_category(j, name)
            elif name in columns.dates:
                self._add_date(j, name)
            else:
                self._add_text(j, name)
        self._gather_levels()
        dense = [block for block, _, _ in self.dense]
        sparse = [block for block, _ in self.sparse]
        features = [feature for _, made, _ in self.dense for feature in made]
        features += [feature for _, made in self.sparse for feature in made]
        matrices = [matrix for _, _, matrix in self.dense]
        return Expanded(Expansion(key, positions, dense, sparse), features, matrices)

    def _gather_levels(self) -> None:
        """Make one block of all indicators and one of all lookups, so a row takes few calls."""
        if self.indicators:
            features, low, high = zip(*self.indicators, strict=True)
            origins = np.array([feature.origin for feature in features], dtype=np.intp)
            block = Indicators(origins, np.array(low, dtype=float), np.array(high, dtype=float))
            self.dense.append((block, list(features), block(self.table)))
        if self.lookups:
            features, by_slot, by_row = zip(*self.lookups, strict=True)
            lookups = Lookups.of([feature.origin for feature in features], by_slot)
            self.dense.append((lookups, list(features), np.column_stack(by_row)))

    def _feature(self, j: int, suffix: str, role: Role) -> Feature:
        self.made += 1
        return Feature(self.table.columns.names[j] + suffix, j, role, self.made)

    def _add_nothing(self, j: int) -> None:
        """Give a column one feature that is always 0, so that every column has its place."""
        self.indicators.append((self._feature(j, "", "indicator"), 1.0, 0.0))

    def _add_lookup(self, feature: Feature, by_slot: Array, slots: Index) -> None:
        self.lookups.append((feature, by_slot, by_slot[slots]))

    def _add_category(self, j: int, name: str) -> None:
        columns = self.table.columns
        levels = columns.levels[name]
        slots = slots_of(self.table.values[:, j])
        counts = np.bincount(slots[self.counted], minlength=len(levels) + FIRST_LEVEL)
        labels = ["missing", "other", *levels]
        if not levels:
            self._add_nothing(j)
        elif name in columns.ordered:
            self._add_ordered(j, labels, slots, counts)
        elif self.form == "native":
            self._add_codes(j, slots, counts)
            if len(levels) > NATIVE_FEW_LEVELS:
                self._add_statistics(j, slots, counts)
        elif not columns.has_many_levels(name):
            self._add_one_hot(j, labels, _most_frequent(counts, len(counts)))
        elif self.form == "sparse" and counts.max() > 1:
            kept = np.flatnonzero(counts > 1)
            features = [self._feature(j, f"={labels[slot]}", "sparse") for slot in kept]
            self.sparse.append((SparseLevels(j, kept), features))
        elif self.supervision is None:
            self._add_one_hot(j, labels, _most_frequent(counts, FEW_LEVELS))
        else:
            self._add_statistics(j, slots, counts)

    def _add_one_hot(self, j: int, labels: list[object], slots: Index) -> None:
        for slot in slots.tolist():
            feature = self._feature(j, f"={labels[slot]}", "indicator")
            self.indicators.append((feature, slot + GAP, slot + GAP))

    def _add_ordered(self, j: int, labels: list[object], slots: Index, counts: Array) -> None:
        count = len(labels) - FIRST_LEVEL
        seen = np.flatnonzero(counts[FIRST_LEVEL:])
        if self.form in ("trees", "native") or count > MAX_STEPS or len(seen) < 2:
            ranks = np.append([np.nan] * FIRST_LEVEL, np.arange(count))
            self._add_lookup(self._feature(j, "", "derived"), ranks, slots)
            return
        # A step at each level keeps the order, and gives a linear model a slope per step.
        known = counts[FIRST_LEVEL:]
        for rank in range(seen[0] + 1, seen[-1] + 1):
            feature = self._feature(j, f">={labels[rank + FIRST_LEVEL]}", "indicator")
            # A gap or a new label counts as the average row, not as the lowest level.
            unknown = [known[rank:].sum() / known.sum()] * FIRST_LEVEL
            self._add_lookup(feature, np.append(unknown, np.arange(count) >= rank), slots)
        self._add_one_hot(j, labels, np.flatnonzero(counts[:1]))

    def _add_codes(self, j: int, slots: Index, counts: Array) -> None:
        codes = np.full(len(counts), NATIVE_CODES - 1.0)
        frequent = np.argsort(-counts, kind="stable")[: min(NATIVE_CODES - 1, np.sum(counts > 0))]
        codes[frequent] = np.arange(len(frequent))
        self._add_lookup(self._feature(j, "", "code"), codes, slots)

    def _add_statistics(self, j: int, slots: Index, counts: Array) -> None:
        if self.supervision is not None:
            effects, held_out = self.supervision.level_effects(slots, len(counts))
            for k, label in enumerate(self.supervision.labels):
                feature = self._feature(j, f"_{label}", "derived")
                self.lookups.append((feature, effects[:, k], held_out[:, k]))
        if self.form == "trees" or (self.form == "native" and len(counts) > NATIVE_CODES):
            frequency = np.maximum(counts, 1.0)
            frequency[FIRST_LEVEL - 1] = 1.0  # Each of the other labels is rare.
            self._add_lookup(self._feature(j, "_count", "derived"), frequency, slots)

    def _add_date(self, j: int, name: str) -> None:
        block = Calendar.learn(j, self.table.values[self.counted, j], self.form)
        features = [
            self._feature(j, f"_{label}", "indicator" if "=" in label else "derived")
            for label in block.labels
        ]
        self.dense.append((block, features, block(self.table)))

    def _add_text(self, j: int, name: str) -> None:
        most = text.MAX_SPARSE_TERMS if self.form == "sparse" else text.MAX_TERMS
        keys = self.table.values[self.counted, j]
        terms = text.TermWeights.learn(j, self.table.texts[name], keys, most)
        if self.form == "sparse" and terms.width:
            features = [self._feature(j, f"_has_{term}", "sparse") for term in terms.terms]
            self.sparse.append((terms, features))
            return
        for_trees = self.form in ("trees", "native")
        block, labels, matrix = text.TextSummary.learn(
            terms, self.table, for_trees, self.supervision
        )
        features = [self._feature(j, f"_{label}", "derived") for label in labels]
        self.dense.append((block, features, matrix))


def _most_frequent(counts: Array, most: int) -> Index:
    """Return at most `most` of the slots that occur: in the order of the levels, a gap last."""
    slots = np.roll(np.arange(len(counts)), -1)
    slots = slots[counts[slots] > 0]
    return slots[np.sort(np.argsort(-counts[slots], kind="stable")[:most])]


def encoded_width(columns: Columns, form: Form = "dense") -> int:
    """Estimate how many columns an encoder makes of a table, without looking at its rows.

    Args:
        columns: The table's schema.
        form: The form: see `ArrayStage.form`.

    Returns:
        About the width for one target. A sparse text counts for the terms of a usual row.
    """
    for_trees = form in ("trees", "native")
    width = len(columns.names) + len(columns.dates) * (5 if for_trees else 11)
    for name, levels in columns.levels.items():
        if form == "native":
            width += len(levels) > NATIVE_FEW_LEVELS
        elif name in columns.ordered:
            has_steps = not for_trees and len(levels) <= MAX_STEPS
            width += max(len(levels) - 2, 0) if has_steps else 0
        elif not columns.has_many_levels(name):
            width += max(len(levels) - 1, 0)
    for tokens in columns.text.values():
        sizes = text.COMPONENTS if form == "dense" else text.COUNTED_TERMS
        width += sizes[tokens] + 1 if tokens in sizes else 0
    return width
