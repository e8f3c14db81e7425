"""The recipes that can be made: what a caller allows and, for the rest, what all the runs obey."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Array, Columns, DataError, ParameterError, hint, listed
from cascadekit.design.cells import from_caller, from_values, is_label, is_time
from cascadekit.design.computed import ComputedInput
from cascadekit.design.constraints import Linear, read_constraints
from cascadekit.design.options import SpaceOptions, level_array, read_range
from cascadekit.design.space import TOLERANCE, RecipeSpace
from cascadekit.domain import ConstantSum, Domain

# A range with at most this many steps is searched as levels.
MAX_STEPS = 10
MAX_PAIRS = 1_000_000
# A day, an hour, a minute and a second.
TIME_UNITS = (86_400, 3600, 60, 1)


class SpaceBuilder:
    """Makes a model's `RecipeSpace`. What a caller says takes the place of an inference.

    Args:
        columns: The model's columns.
        domain: What it knows of its runs.
        choosable: The columns that may be chosen. One that no stage reads is an input only if the
            caller names it.
        options: The caller's choices.
        time: A column that no rule is about.
        texts: The texts to choose from, for each column of text that has any.
    """

    def __init__(
        self,
        columns: Columns,
        domain: Domain,
        choosable: Sequence[str],
        options: SpaceOptions,
        time: str | None = None,
        texts: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.columns = columns
        self.domain = domain
        self.texts = texts or {}
        self.place = {name: j for j, name in enumerate(columns.names)}
        bounds, levels = options.by_input()
        for name in options.named_inputs:
            if name not in choosable:
                raise ParameterError(
                    f"{name!r} is no input of this design. {hint(name, choosable)}"
                )
        is_read = dict(zip(columns.names, ~np.isnan(domain.low), strict=True))
        names = [name for name in choosable if is_read[name] or name in bounds | levels]
        self.names = names
        self.bounds = {name: self._read_bounds(name, pair) for name, pair in bounds.items()}
        self.levels = {name: self._read_levels(name, given) for name, given in levels.items()}
        self.stated = read_constraints(options.constraints, names)
        self.rules = list(self.stated)
        # The inputs about which the runs' rules are kept.
        self.ruled = {name for name in names if name != time and options.infers([name])}
        self.steps: dict[str, float] = {}
        self.together: list[list[str]] = []
        self.computed: list[ComputedInput] = []
        self.inferred = options.log_notes
        self.logged = options.logged

    def build(self) -> RecipeSpace:
        """Return the space."""
        for options in self._tied_options():
            self._keep_together(options)
        for ratio in self.domain.ratios:
            self._compute(ComputedInput(ratio, self.columns.names))
        for name in self.names:
            if name not in self.levels:
                self._set_values(name)
        whole = [
            name
            for name in self.steps
            if not is_time(self.columns, name) and self.columns.dtypes.get(name) != "bool"
        ]
        if whole:
            self.inferred.append(f"Whole numbers in every run: {listed(whole)}.")
        for rule in self.domain.sums:
            self._keep_sum(rule)
        for rule in self.domain.bands:
            self._keep_band(rule)
        return RecipeSpace(
            self.names,
            self.bounds,
            self.levels,
            self.rules,
            steps=self.steps,
            log=self.logged,
            together=self.together,
            computed=self.computed,
            inferred=self.inferred,
        )

    def _read_bounds(self, name: str, pair: Any) -> tuple[float, float]:
        if is_label(self.columns, name):
            raise ParameterError(f"{name!r} holds categories. Give it levels, not bounds.")
        if is_time(self.columns, name) and np.shape(pair) == (2,):
            pair = tuple(from_caller(self.columns, name, end) for end in pair)
        return read_range(name, pair)

    def _read_levels(self, name: str, given: list[Any]) -> Array:
        levels = list(dict.fromkeys(from_caller(self.columns, name, level) for level in given))
        return np.array(levels, object) if is_label(self.columns, name) else level_array(levels)

    def _tied_options(self) -> list[pd.DataFrame]:
        """Return a table of the allowed combinations for each set of columns that go together."""
        tables: list[pd.DataFrame] = []
        ties = []
        for columns, values in self.domain.ties:
            names = [self._name(j) for j in columns]
            if values is None:
                self._require_no_choice(names)
            else:
                ties.append((names, values))
        # The finest key first, and a label before a number that says the same.
        ties.sort(key=lambda tie: (-len(tie[1]), not is_label(self.columns, tie[0][0])))
        for names, values in ties:
            cells = {
                name: from_values(self.columns, name, column, self.texts.get(name, ()))
                for name, column in zip(names, values.T, strict=True)
                if name in self.ruled
            }
            is_covered = any(cells.keys() <= set(table) for table in tables)
            if names[0] in cells and len(cells) > 1 and not is_covered:
                tables = _merged(tables, pd.DataFrame(cells))
        return tables

    def _require_no_choice(self, tied: list[str]) -> None:
        """Refuse to combine tied columns, of which the model's file has left out the cells."""
        key = tied[0]
        owned = [name for name in tied[1:] if name in self.ruled]
        if key in self.ruled and owned and not self._are_fixed([key, *owned]):
            raise DataError(
                f"In every run, {key!r} sets {listed(owned)}, and the model's file does not keep "
                "their values. Save the model with keep_data=True (--keep-data). Or give each of "
                "them a fixed value (--fix), or name them in free= (--free) to choose them apart."
            )

    def _keep_together(self, options: pd.DataFrame) -> None:
        for name in list(options):
            allowed = self._allowed(name, options[name])
            if allowed is None:
                options = options.drop(columns=name).drop_duplicates()
            else:
                options = options[allowed]
        if options.shape[1] < 2:
            return
        key, *owned = options
        self.together.append([key, *owned])
        self.inferred.append(f"Set by {key} in every run, and moved with it: {listed(owned)}.")
        for name, cells in options.items():
            self.bounds.pop(name, None)
            self.levels[name] = cells.to_numpy(object if is_label(self.columns, name) else float)

    def _allowed(self, name: str, cells: "pd.Series[Any]") -> Array | None:
        """Mark the cells that the caller allows. None if the caller wants values that none has."""
        if name in self.bounds:
            within = cells.between(*self.bounds[name]).to_numpy()
            return within if within.any() else None
        if name not in self.levels:
            # Among many labels, one that a single run has is blank here: it cannot be named.
            return cells.notna().to_numpy() | (not self.columns.has_many_levels(name))
        if is_label(self.columns, name):
            matches = cells.to_numpy(object)[:, None] == self.levels[name]
        else:
            matches = np.isclose(
                cells.to_numpy()[:, None], self.levels[name], rtol=TOLERANCE, atol=0
            )
        return matches.any(axis=1) if matches.any(axis=0).all() else None

    def _compute(self, item: ComputedInput) -> None:
        """Take a ratio out of the search. Its bounds become constraints on its operands."""
        name = item.name
        j = item.ratio.column
        all_fixed = self._are_fixed(item.operands)
        if not self.ruled.issuperset(item.involved) or (all_fixed and name in self.levels):
            return
        levels = self.levels.pop(name, np.zeros(0))
        if len(levels) > 1 or any(name in rule.weights for rule in self.stated):
            raise ParameterError(
                f"In every run, {item}. So {name!r} can have bounds or a fixed value, but no "
                "levels and no part in a constraint. To choose it by itself, name it in free= "
                "(--free)."
            )
        if len(levels):
            self.rules += item.within(levels[0], levels[0])
        elif name in self.bounds:
            self.rules += item.within(*self.bounds.pop(name))
        elif not all_fixed:
            self.rules += item.within(self.domain.low[j], self.domain.high[j])
        self.names.remove(name)
        self.computed.append(item)
        self.inferred.append(f"In every run, {item}.")

    def _are_fixed(self, names: Iterable[str]) -> bool:
        return all(len(self.levels.get(name, ())) == 1 for name in names)

    def _set_values(self, name: str) -> None:
        if is_label(self.columns, name):
            self.levels[name] = np.array(self._labels(name), dtype=object)
            return
        j = self.place[name]
        step = self._step(name)
        low, high = self.bounds.setdefault(name, (self.domain.low[j], self.domain.high[j]))
        if not step or low == high:
            return
        if low % step or high % step:  # Bounds between the steps ask for the values between them.
            return
        self.steps[name] = step
        if high - low <= MAX_STEPS * step:
            self.levels[name] = np.arange(low, high + step, step).astype(np.int64)

    def _labels(self, name: str) -> Sequence[Any]:
        if self.columns.kind(name) == "category":
            # An ordered category also lists the levels that no run has.
            j = self.place[name]
            return self.columns.levels[name][int(self.domain.low[j]) : int(self.domain.high[j]) + 1]
        if name not in self.texts:
            raise ParameterError(
                f"{name!r} holds free text, which the model's file does not keep. Give it a fixed "
                "value or levels (--fix, --levels), or save the model with keep_data=True."
            )
        return self.texts[name]

    def _step(self, name: str) -> float:
        """Return 1 for whole numbers, the finest unit that the runs' times use, and otherwise 0."""
        j = self.place[name]
        divisor = self.domain.step[j]
        if is_time(self.columns, name):
            return next((unit for unit in TIME_UNITS if divisor and divisor % unit == 0), 0)
        if self.columns.dtypes.get(name) == "bool":
            return 1
        # No count is negative: -1, 0 and 1 are the coded levels of a continuous factor.
        if name not in self.ruled or not divisor or self.domain.low[j] < 0:
            return 0
        # Given a range, round set points such as 0, 5 and 10 vary freely. A count stays a count.
        return 0 if name in self.bounds and divisor > 1 else 1

    def _weights_to_keep(self, rule: ConstantSum) -> dict[str, float]:
        """Return a sum's weights by name, or none if what the caller said takes its place."""
        weights = dict(zip(map(self._name, rule.columns), rule.weights.tolist(), strict=True))
        is_restated = any(given.weights.keys() == weights.keys() for given in self.stated)
        if is_restated or self._are_fixed(weights) or not weights.keys() <= self.ruled:
            return {}
        return weights

    def _keep_band(self, rule: ConstantSum) -> None:
        weights = self._weights_to_keep(rule)
        if not weights:
            return
        # Just inside, so that the tolerance of the search does not end outside.
        reach = rule.slack * (1 - 1e-5)
        self.rules.append(Linear(weights, rule.total - reach, rule.total + reach))
        decimals = 2 - int(np.floor(np.log10(rule.slack)))  # Three digits of the band's width.
        low, high = np.round([rule.total - rule.slack, rule.total + rule.slack], decimals) + 0.0
        self.inferred.append(f"In every run, {low:g} <= {_written(weights)} <= {high:g}.")

    def _keep_sum(self, rule: ConstantSum) -> None:
        weights = self._weights_to_keep(rule)
        if not weights:
            return
        # Levels may be rounded as the runs were, and no range is there to make up for that.
        slack = rule.slack if weights.keys() <= self.levels.keys() else 0.0
        self.rules.append(Linear(weights, rule.total - slack, rule.total + slack))
        self.inferred.append(f"In every run, {_written(weights)} = {rule.total:.10g}.")

    def _name(self, position: int) -> str:
        return self.columns.names[position]


def _merged(tables: Collection[pd.DataFrame], new: pd.DataFrame) -> list[pd.DataFrame]:
    """Add a table of combinations, joining it to those with which it shares columns."""
    apart = []
    for table in tables:
        shared = [name for name in new if name in table]
        if shared and (new.columns[0] in shared or len(table) * len(new) <= MAX_PAIRS):
            new = table.merge(new, how="left", on=shared)
        else:
            new = new.drop(columns=shared)
            apart.append(table)
    return [*apart, new]


def _written(weights: Mapping[str, float]) -> str:
    ordered = sorted(weights, key=lambda name: weights[name] < 0)
    terms = []
    for name in ordered:
        size = abs(weights[name])
        sign = "+" if weights[name] > 0 else "-"
        factor = "" if size == 1 else f"{size:g}*"
        terms.append(f"{sign} {factor}{name}")
    return " ".join(terms).removeprefix("+ ")
