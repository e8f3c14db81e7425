"""The split plan: one set of folds for the whole graph, restricted to any set of rows."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import define, evolve, field

from cascadekit.arrays import Array, Index
from cascadekit.digest import digest
from cascadekit.errors import PlanError
from cascadekit.folds import dealing, experiments
from cascadekit.folds.splitters import class_codes, forward_gap, given_splits, is_count, is_splitter
from cascadekit.table.dataset import Dataset
from cascadekit.table.notes import Note
from cascadekit.table.table import Table

Split = tuple[Index, Index]

FRESH_FOLDS = 5
_DESIGN_DRAWS = 40


@define(slots=False, eq=False)
class Rules:
    """What every split of one table must respect, fresh ones included.

    Attributes:
        folds: How many folds a fresh split has.
        seed: Seeds the shuffle.
        units: A number per row, the same within a group or, without groups, for replicates.
        grouped: Whether the units are groups, which are never parted.
        classes: Each row's class, for stratified folds.
        forward: Whether every split trains on earlier rows than it tests.
        gap: The rows that are left out between the two parts of a forward split.
        unsorted: Whether the splits go forward over rows that are not stored oldest first. No
            others can then be made like them.
        against_date: A column of dates by which the forward splits train on later rows, unless
            another such column bears them out.
        known: A number per row for which of its targets it has, lowest for the scarcest target.
        labels: A row of level codes for each column of labels, if there are replicates.
    """

    folds: int
    seed: int
    units: Index
    grouped: bool
    classes: Index | None
    forward: bool = False
    gap: int = 0
    unsorted: bool = False
    known: Index | None = None
    labels: Array | None = None
    against_date: str | None = None


@define(slots=False, eq=False)
class Partition:
    """Splits of the rows at `index`: `train` and `test` have a row of flags for each split."""

    index: Index
    train: Array
    test: Array
    key: str
    subsets: dict[str, "Rows"] = field(factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "subsets": {}}


class Rows:
    """A set of a table's rows, which knows how to split itself.

    It uses the splits that it inherits while at least two of them remain, so that leaving out
    folds i and j gives the same set as leaving out j and i. After that it is split afresh.
    """

    def __init__(self, index: Index, rules: Rules, inherited: Partition) -> None:
        self.index = index
        self.rules = rules
        self.inherited = inherited

    @cached_property
    def positions_key(self) -> str:
        """Names the set."""
        return digest(self.index)

    @cached_property
    def key(self) -> str:
        """Names the set and its splits."""
        return self.positions_key + self.inherited.key

    def __len__(self) -> int:
        return len(self.index)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in self.__dict__.items() if k not in ("_split", "folds")}

    @cached_property
    def _split(self) -> tuple[Partition, Array, Array]:
        partition = self.inherited
        if len(self.index) == len(partition.index):
            return partition, partition.train, partition.test
        where = self.index
        is_whole_table = partition.index[-1] == len(partition.index) - 1
        if not is_whole_table:
            where = np.searchsorted(partition.index, where)
        train, test = partition.train.take(where, axis=1), partition.test.take(where, axis=1)
        usable = train.any(axis=1) & test.any(axis=1)
        if usable.sum() >= 2 or self.rules.unsorted:
            return partition, train[usable], test[usable]
        train, test = _fresh(self.index, self.rules, self.positions_key)
        return Partition(self.index, train, test, self.key), train, test

    def splits(self) -> list[Split]:
        """Return (train, test) positions within this set. Empty if it cannot be split."""
        _, train, test = self._split
        return [(a.nonzero()[0], b.nonzero()[0]) for a, b in zip(train, test, strict=True)]

    def take(self, positions: Index) -> "Rows":
        """Return the subset at these ascending positions."""
        if len(positions) == len(self.index):
            return self
        partition = self._split[0]
        subset = Rows(self.index[positions], self.rules, partition)
        return partition.subsets.setdefault(subset.positions_key, subset)

    def resample(self, positions: Index) -> "Rows":
        """Return rows in any order, as a table of their own. Copies of a row share their folds."""
        rules, old = self.rules, self.index[positions]
        rules = evolve(
            rules,
            units=pd.factorize(rules.units[old])[0],
            classes=None if rules.classes is None else rules.classes[old],
            known=None if rules.known is None else rules.known[old],
            labels=None if rules.labels is None else rules.labels[:, old],
            unsorted=rules.forward,
        )
        train, test = (flags[:, positions] for flags in self._split[1:])
        usable = train.any(axis=1) & test.any(axis=1)
        index = np.arange(len(positions))
        key = digest(self.key, positions)
        return Rows(index, rules, Partition(index, train[usable], test[usable], key))

    @cached_property
    def folds(self) -> list[tuple["Rows", "Rows"]]:
        """The training rows and the test rows of each split."""
        return [(self.take(train), self.take(test)) for train, test in self.splits()]


def split_plan(data: Dataset, cv: Any, seed: int) -> Rows:
    """Return all rows of `data` with their splits. `seed` also serves subsets split afresh."""
    index = np.arange(len(data))
    classes = class_codes(data)
    rules = Rules(FRESH_FOLDS, seed, data.units, data.groups is not None, classes)
    rules.known = _known_targets(data)
    X = data.X.used()
    replicated = not rules.grouped and data.units.max() + 1 < len(data)
    if replicated and dealing.repeats_by_chance(X.values, data.units):
        rules.units = index
        replicated = False
    if replicated:
        rules.labels = _label_codes(X, classes)
    designed = not rules.grouped and experiments.is_small_design(X, data.units)
    if designed and replicated:
        rules.units = experiments.independent_runs(data.units)
    if replicated and dealing.is_replicated_design(X.values, data.units):
        rules.units = index
    if not is_count(cv):
        train, test = given_splits(data, cv)
        _follow_given(rules, data, train, test)
    else:
        rules.folds = int(cv)
        train, test = _for_design(X, rules, replicated) if designed else _fresh(index, rules, "")
    key = digest(train, test, rules.folds, seed)
    return Rows(index, rules, Partition(index, train, test, key))


def _follow_given(rules: Rules, data: Dataset, train: Array, test: Array) -> None:
    """Set the rules so that fresh splits are like the given ones."""
    rules.folds = int(np.clip(len(train), 2, FRESH_FOLDS))
    last_trained = len(data) - 1 - train[:, ::-1].argmax(axis=1)
    first_tested = test.argmax(axis=1)
    gap = int((first_tested - last_trained).min()) - 1
    rules.unsorted = gap < 0 and _expanding(train, test)
    rules.forward = gap >= 0 or rules.unsorted
    rules.gap = max(gap, 0)
    if rules.forward:
        rules.against_date = _date_against(data, train, test)
    # One test part at the end of the table is a plain hold-out, and says nothing about time.
    if rules.against_date is not None and len(train) > 1:
        data.add_note(_not_in_time_order(rules.against_date))


def _date_against(data: Dataset, train: Array, test: Array) -> str | None:
    """Name a column of dates that contradicts the splits, if all that vary do so."""
    columns = data.X.columns
    against = []
    for name in columns.dates:
        dates = data.X.values[:, columns.position(name)]
        known = ~np.isnan(dates)
        if not known.any() or np.ptp(dates[known]) == 0:
            continue
        trains_on_later = (
            dates[trained & known].max(initial=-np.inf) > dates[tested & known].min(initial=np.inf)
            for trained, tested in zip(train, test, strict=True)
        )
        if not any(trains_on_later):
            return None  # This is the time. The others may be dates of birth, say.
        against.append(name)
    return against[0] if against else None


def _not_in_time_order(name: str) -> Note:
    return Note(
        f"The splits take the rows to be in time order, but by column {name!r} they train on "
        "later rows than they test. If it is the time, sort the rows by it, oldest first.",
        name,
        doubt=True,
    )


def inherit_cv(cv: Any, splitters: Iterable[Any], data: Dataset) -> Any:
    """Return `cv`, but a number of folds as forward splits if one of `splitters` makes those.

    These are the `cv` of each estimator that the folds go around: see `Roles.splitters`.
    """
    if not is_count(cv):
        return cv
    gaps = [forward_gap(one, data) for one in splitters if is_splitter(one)]
    forward = [gap for gap in gaps if gap is not None]
    return forward_cv(data, int(cv), max(forward)) if forward else cv


def forward_cv(data: Dataset, folds: int, gap: int) -> Any:
    """Return a `cv` of forward splits, with `gap` rows left out before each test part."""
    from sklearn.model_selection import TimeSeriesSplit

    test_size = len(data) // (folds + 1)
    if data.groups is None and test_size and len(data) - folds * test_size > gap:
        return TimeSeriesSplit(folds, gap=gap)
    # TimeSeriesSplit would cut through groups, or refuse so few rows.
    index = np.arange(len(data))
    units = index if data.groups is None else pd.factorize(data.groups)[0]
    train, test = forward_flags(units, folds, gap)
    if not len(train):
        raise PlanError(
            "No forward split can be made: no group, or no row, comes wholly after others. "
            "Sort the rows oldest first, or pass the splits as cv."
        )
    return [(index[a], index[b]) for a, b in zip(train, test, strict=True)]


def _expanding(train: Array, test: Array) -> bool:
    """Tell whether each training set holds the one before it, and that one's test rows."""
    order = np.argsort(train.sum(axis=1))
    earlier, later = order[:-1], order[1:]
    return len(train) > 1 and not ((train[earlier] | test[earlier]) & ~train[later]).any()


def unsplit(data: Dataset) -> Rows:
    """Return all rows of `data` without the cost of a plan, for a fit that needs no splits."""
    index, none = np.arange(len(data)), np.zeros((0, len(data)), dtype=bool)
    return Rows(index, Rules(FRESH_FOLDS, 0, index, False, None), Partition(index, none, none, ""))


def describe(rows: Rows, cv: Any) -> str:
    """Say in words how `rows` are split, for a table of scores."""
    rules, count = rows.rules, len(rows.splits())
    if is_splitter(cv):
        words = [f"{count} splits by {type(cv).__name__}"]
    elif not is_count(cv):
        words = [f"{count} given splits"]
    elif rules.forward:
        words = [f"{count} splits"]
    else:
        words = [f"{count} shuffled folds"]
        if rules.classes is not None:
            words.append("stratified")
        if not rules.grouped and _units(rows.index, rules).max() + 1 < len(rows):
            words.append("replicates together")
    if rules.against_date is not None:
        words.append(f"not in the order of {rules.against_date!r}")
    elif rules.forward:
        words.append("forward in time")
    words.append("whole groups held out" if rules.grouped else "rows held out")
    return ", ".join(words)


def _known_targets(data: Dataset) -> Index | None:
    """Number the rows by which targets they have, so that those with the scarcest come first."""
    if not data.has_gaps and data.measured is None:
        return None
    gaps = np.isnan(data.y if data.target.classes is None else data.y[:, :1])
    if data.measured is not None:
        gaps = np.hstack([gaps, data.measured.isna().to_numpy()])
    if not gaps.any():
        return None
    pattern = np.zeros(len(data), dtype=np.intp)
    for column in np.argsort(-gaps.sum(axis=0), kind="stable"):
        pattern = np.unique(2 * pattern + gaps[:, column], return_inverse=True)[1]
    return pattern


def _label_codes(X: Table, classes: Index | None) -> Array | None:
    """Return a row of codes for the classes and for each column of labels."""
    columns = X.columns
    codes = [] if classes is None else [classes]
    for name in columns.levels:
        levels = pd.factorize(X.values[:, columns.position(name)], use_na_sentinel=False)[0]
        # Where most rows have a value of their own, as in free text, so will new rows.
        if 2 * np.sum(np.bincount(levels) == 1) <= len(levels):
            codes.append(levels)
    return np.array(codes) if codes else None


def _units(index: Index, rules: Rules) -> Index:
    """Number the sets of rows that stay together, in order of appearance."""
    if rules.forward and not rules.grouped:
        return np.arange(len(index))
    units = rules.units[index]
    if rules.grouped or len(index) < len(rules.units):
        units = pd.factorize(units)[0]
    if rules.grouped:
        return units
    labels = None if rules.labels is None else rules.labels[:, index]
    return dealing.replicate_units(units, labels, rules.folds)


def _strata(index: Index, rules: Rules) -> Index | None:
    """Number the kinds of rows that each fold should have its share of."""
    if rules.known is None:
        return None if rules.classes is None else rules.classes[index]
    known = rules.known[index]
    return known if rules.classes is None else rules.classes[index] * (known.max() + 1) + known


def _fresh(index: Index, rules: Rules, salt: str) -> tuple[Array, Array]:
    """Split the rows at `index` by the rules. `salt` gives each set of rows its own shuffle."""
    units = _units(index, rules)
    count = int(units.max()) + 1
    if count < 2:
        none = np.zeros((0, len(index)), dtype=bool)
        return none, none
    if rules.forward:
        return forward_flags(units, rules.folds, rules.gap)
    random = np.random.default_rng([rules.seed, int(salt or "0", 16)])
    return _as_flags(_shuffled(index, units, rules, random))


def _for_design(X: Table, rules: Rules, replicated: bool) -> tuple[Array, Array]:
    """Draw many splits, and take one whose training parts show every setting of every factor."""
    index = np.arange(len(X))
    units = _units(index, rules)
    random = np.random.default_rng(rules.seed)
    first = _shuffled(index, units, rules, random)
    if not replicated and not experiments.hidden_settings(X, first):
        return _as_flags(first)
    draws = [first, *(_shuffled(index, units, rules, random) for _ in range(_DESIGN_DRAWS - 1))]
    hidden = [experiments.hidden_settings(X, draw) for draw in draws]
    best = [draw for draw, count in zip(draws, hidden, strict=True) if count == min(hidden)]
    return _as_flags(experiments.most_estimable(X, best))


def _shuffled(index: Index, units: Index, rules: Rules, random: np.random.Generator) -> Index:
    """Return each row's fold."""
    folds = min(rules.folds, int(units.max()) + 1)
    strata = _strata(index, rules)
    fold = dealing.deal(units, strata, folds, random)
    if rules.labels is not None:
        equal = rules.units[index]
        copied = np.bincount(equal)[equal] > 1
        fold = dealing.show_levels(fold, units, strata, rules.labels[:, index], copied, random)
    return fold


def _as_flags(fold: Index) -> tuple[Array, Array]:
    test = fold == np.arange(fold.max() + 1)[:, None]
    return ~test, test


def forward_flags(units: Index, folds: int, gap: int) -> tuple[Array, Array]:
    """Return the training flags and the test flags of at most `folds` forward splits.

    Whole units are tested, which are numbered in order of appearance.
    """
    count = int(units.max()) + 1
    # The first half is never tested: nesting then halves the rows, where equal blocks would
    # leave a sixth of them at each level.
    first = (count + 1) // 2
    edges = np.linspace(first, count, min(folds, count - first) + 1).astype(np.intp)
    test = (units >= edges[:-1, None]) & (units < edges[1:, None])
    before = np.arange(len(units)) < test.argmax(axis=1)[:, None] - gap
    train = (units < edges[:-1, None]) & before
    usable = train.any(axis=1)
    return train[usable], test[usable]
