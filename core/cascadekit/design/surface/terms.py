"""The terms of a second-order polynomial in coded inputs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations_with_replacement, product
from typing import NamedTuple, Self

import numpy as np

from cascadekit import Array, Columns, Index, ParameterError, SavedState, hint

# In place of a label's code, for a factor that is a number.
NUMBER = -1


class Terms(NamedTuple):
    """Products of two factors each. Factor 0 is the number 1, and the others are coded inputs.

    An input that holds numbers is one factor. One that holds labels has a contrast for each label
    but its last: 1 for that label, and -1 for the last. The terms that are made of the same inputs
    are one effect, and are tested together.

    Attributes:
        centre: What coding takes from each input.
        unit: What it then divides by.
        pairs: The two factors of each term, in two rows.
        in_mixture: Whether each input is a component of the mixture.
        factors: A row for each factor from 1 on: its input, and the codes of its two labels.
    """

    centre: Array
    unit: Array
    pairs: Index
    in_mixture: Array
    factors: Index

    @classmethod
    def of(cls, X: Array, has_labels: Array, in_mixture: Array, total: float) -> Self:
        """Make all terms for the runs `X`, whose components add up to `total`.

        A number is coded from -1 to 1, and a component as its share of the total. Since the shares
        add up to 1, the constant, their squares and the other inputs' plain terms would repeat
        what the rest says. Without them, the polynomial has Scheffe's form.
        """
        low = X.min(axis=0)
        high = X.max(axis=0)
        centre = np.where(in_mixture | has_labels, 0.0, (low + high) / 2)
        unit = np.where((high > low) & ~has_labels, (high - low) / 2, 1.0)
        unit[in_mixture] = total
        levels = [np.unique(column) for column in X.T]
        factors = []
        for j, values in enumerate(levels):
            if has_labels[j]:
                factors += [(j, label, values[-1]) for label in values[:-1]]
            elif len(values) > 1:
                factors.append((j, NUMBER, NUMBER))
        input_of = {factor: row[0] for factor, row in enumerate(factors, 1)}
        if in_mixture.any():
            pairs = [(0, factor) for factor, j in input_of.items() if in_mixture[j]]
        else:
            pairs = [(0, factor) for factor in (0, *input_of)]
        for first, second in combinations_with_replacement(input_of, 2):
            j = input_of[first]
            # Two levels show no curvature.
            may_bend = len(levels[j]) > 2 and not (in_mixture[j] or has_labels[j])
            if j != input_of[second] or may_bend:
                pairs.append((first, second))
        table = np.array(factors, dtype=np.intp).reshape(-1, 3)
        return cls(centre, unit, np.array(pairs, dtype=np.intp).T.copy(), in_mixture, table)

    def matrix(self, X: Array) -> Array:
        """Return a column per term."""
        inputs, label, last = self.factors.T
        coded = ((X - self.centre) / self.unit)[:, inputs]
        contrasts = (coded == label).astype(float) - (coded == last)
        factors = np.column_stack([np.ones(len(X)), np.where(label == NUMBER, coded, contrasts)])
        return factors[:, self.pairs[0]] * factors[:, self.pairs[1]]

    def only(self, kept: Array) -> Self:
        """Return the terms that `kept` marks."""
        return self._replace(pairs=self.pairs[:, kept])

    @property
    def effects(self) -> Index:
        """Each term's two inputs, in two rows. They count from 1, and 0 stands for none."""
        return np.append(0, self.factors[:, 0] + 1)[self.pairs]

    @property
    def is_base(self) -> Array:
        """Whether each term is the constant or, for a mixture, one of the terms in its place."""
        return (self.pairs[0] == 0) & (self.in_mixture.any() | (self.pairs[1] == 0))

    @property
    def is_square(self) -> Array:
        """Whether each term is the square of an input."""
        return (self.pairs[0] > 0) & (self.pairs[0] == self.pairs[1])

    @property
    def usual_order(self) -> list[int]:
        """The terms' positions, in the order in which papers list them."""
        effects = self.effects
        return sorted(range(effects.shape[1]), key=lambda j: _rank(*effects[:, j]))

    def names(self, columns: Columns, times: str = " ") -> list[str]:
        """Name the terms, as `1`, `a`, `a^2`, `salt[K]` and `a b`, with `times` between two."""
        factors = self._factor_names(columns)
        return [_name(first, second, factors, times) for first, second in self.pairs.T]

    def effect_names(self, inputs: Sequence[str], times: str = " ") -> list[str]:
        """Name each term's effect: as `names` does, but without labels."""
        return [_name(first, second, inputs, times) for first, second in self.effects.T]

    def _factor_names(self, columns: Columns) -> list[str]:
        names = []
        for j, label, _ in self.factors.tolist():
            name = columns.names[j]
            names.append(name if label == NUMBER else f"{name}[{columns.levels[name][label]}]")
        return names

    def listed(self, wanted: Sequence[str], inputs: Sequence[str]) -> Array:
        """Mark the base, and the effects that a caller names as `a`, `a^2`, `a b` or `a*b`."""
        spellings = defaultdict(list)
        for times, effects in product((" ", "*", " * ", ":"), (self.effects, self.effects[::-1])):
            for j, (first, second) in enumerate(effects.T):
                if first == 0 or second > 0:
                    spellings[_name(first, second, inputs, times)].append(j)
        kept = self.is_base
        for name in wanted:
            if name not in spellings:
                known = list(dict.fromkeys(self.effect_names(inputs)))
                raise ParameterError(f"These runs have no term {name!r}. {hint(name, known)}")
            kept[spellings[name]] = True
        return kept

    def coding(self, columns: Columns) -> dict[str, str]:
        """Say how each input is coded."""
        coding = dict(
            zip(columns.names, map(_coding, columns.names, self.centre, self.unit), strict=True)
        )
        for j, _, last in self.factors[self.factors[:, 1] != NUMBER].tolist():
            name = columns.names[j]
            coding[name] = f"{name}[label] is 1 for it and -1 for {columns.levels[name][last]}"
        return coding

    def equation(self, coefficients: Array, columns: Columns) -> str:
        """Write the polynomial in the inputs' own units."""
        inputs = self.factors[:, 0]
        slopes = np.append(0, 1 / self.unit[inputs])
        offsets = np.append(1, -self.centre[inputs] / self.unit[inputs])
        expanded: dict[tuple[int, ...], float] = defaultdict(float)
        for coefficient, pair in zip(coefficients, self.pairs.T, strict=True):
            # Each coded factor is a slope times its input, plus an offset.
            parts = [((factor, slopes[factor]), (0, offsets[factor])) for factor in pair]
            for (first, one), (second, other) in product(*parts):
                if one * other:
                    expanded[tuple(sorted((first, second)))] += coefficient * one * other
        factors = self._factor_names(columns)
        written = [
            f"{'-' if value < 0 else '+'} {abs(value):.8g}*{_name(pair[0], pair[1], factors, '*')}"
            for pair, value in sorted(expanded.items(), key=lambda item: _rank(*item[0]))
        ]
        if (0, 0) in expanded:
            written[0] = written[0].removesuffix("*1")
        sign, first_term = written[0].split(" ", 1)
        return " ".join([sign.strip("+") + first_term, *written[1:]])

    @classmethod
    def read_state(cls, state: SavedState, columns: Columns) -> Self:
        """Check and return what `_asdict` gave, for a table of these `columns`."""
        width = len(columns.names)
        # In an older file, every input is a number and a factor.
        factors = np.array([(j, NUMBER, NUMBER) for j in range(width)], dtype=np.intp)
        if "factors" in state.values:
            factors = state.array("factors", None, 3, dtype=np.intp)
        for j, *labels in factors.tolist():
            state.require(0 <= j < width, "factors", "name an input that the table lacks")
            known = range(len(columns.levels.get(columns.names[j], ())))
            fits = labels == [NUMBER, NUMBER] or all(label in known for label in labels)
            state.require(fits, "factors", "name a label that the table lacks")
        return cls(
            state.array("centre", width),
            state.array("unit", width),
            state.indices("pairs", 2, None, below=len(factors) + 1),
            state.array("in_mixture", width, dtype=bool),
            factors,
        )


def _rank(first: int, second: int) -> tuple[bool, bool, int, int]:
    """Sort terms as papers do: the constant, the plain terms, the products and then the squares."""
    return first > 0, first > 0 and first == second, first, second


def _name(first: int, second: int, inputs: Sequence[str], times: str) -> str:
    if first == 0:
        return "1" if second == 0 else inputs[second - 1]
    if first == second:
        return f"{inputs[first - 1]}^2"
    return f"{inputs[first - 1]}{times}{inputs[second - 1]}"


def _coding(name: str, centre: float, unit: float) -> str:
    shifted = f"({name} {'-' if centre > 0 else '+'} {abs(centre):.8g})" if centre else name
    return shifted if unit == 1 else f"{shifted} / {unit:.8g}"
