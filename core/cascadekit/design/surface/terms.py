"""The terms of a second-order polynomial in coded inputs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations_with_replacement, product
from typing import NamedTuple, Self

import numpy as np

from cascadekit import Array, Index, SavedState


class Terms(NamedTuple):
    """Products of two factors each. Factor 0 is the number 1, and factor j is input j - 1, coded.

    Attributes:
        centre: What coding takes from each input.
        unit: What it then divides by.
        pairs: The two factors of each term, in two rows.
        in_mixture: Whether each input is a component of the mixture.
    """

    centre: Array
    unit: Array
    pairs: Index
    in_mixture: Array

    @classmethod
    def of(cls, X: Array, components: Index, total: float) -> Self:
        """Choose the terms for the runs `X`, of which `components` add up to `total`.

        An input is coded from -1 to 1, and a component as its share of the total. Since the shares
        add up to 1, the constant, their squares and the other inputs' plain terms would repeat
        what the rest says. Without them, the polynomial has Scheffe's form.
        """
        in_mixture = np.isin(np.arange(X.shape[1]), components)
        low = X.min(axis=0)
        high = X.max(axis=0)
        centre = np.where(in_mixture, 0.0, (low + high) / 2)
        unit = np.where(in_mixture, total, np.where(high > low, (high - low) / 2, 1.0))
        levels = [len(np.unique(column)) for column in X.T]
        varying = [j for j, count in enumerate(levels) if count > 1]
        if in_mixture.any():
            pairs = [(0, j + 1) for j in varying if in_mixture[j]]
        else:
            pairs = [(0, 0), *((0, j + 1) for j in varying)]
        for i, j in combinations_with_replacement(varying, 2):
            # Two levels show no curvature.
            if i != j or (levels[i] > 2 and not in_mixture[i]):
                pairs.append((i + 1, j + 1))
        return cls(centre, unit, np.array(pairs, dtype=np.intp).T.copy(), in_mixture)

    def matrix(self, X: Array) -> Array:
        """Return a column per term."""
        factors = np.column_stack([np.ones(len(X)), (X - self.centre) / self.unit])
        return factors[:, self.pairs[0]] * factors[:, self.pairs[1]]

    @property
    def is_base(self) -> Array:
        """Whether each term is the constant or, for a mixture, one of the terms in its place."""
        return (self.pairs[0] == 0) & (self.in_mixture.any() | (self.pairs[1] == 0))

    @property
    def usual_order(self) -> list[int]:
        """The terms' positions, in the order in which papers list them."""
        return sorted(range(self.pairs.shape[1]), key=lambda j: _rank(*self.pairs[:, j]))

    def names(self, inputs: Sequence[str], times: str = " ") -> list[str]:
        """Name the terms, as `1`, `a`, `a^2` and `a b`, with `times` between two inputs."""
        return [_name(first, second, inputs, times) for first, second in self.pairs.T]

    def equation(self, coefficients: Array, inputs: Sequence[str]) -> str:
        """Write the polynomial in the inputs' own units."""
        slopes = np.append(0, 1 / self.unit)
        offsets = np.append(1, -self.centre / self.unit)
        expanded: dict[tuple[int, ...], float] = defaultdict(float)
        for coefficient, pair in zip(coefficients, self.pairs.T, strict=True):
            # Each coded factor is a slope times its input, plus an offset.
            parts = [((factor, slopes[factor]), (0, offsets[factor])) for factor in pair]
            for (first, one), (second, other) in product(*parts):
                if one * other:
                    expanded[tuple(sorted((first, second)))] += coefficient * one * other
        written = [
            f"{'-' if value < 0 else '+'} {abs(value):.8g}*{_name(pair[0], pair[1], inputs, '*')}"
            for pair, value in sorted(expanded.items(), key=lambda item: _rank(*item[0]))
        ]
        if (0, 0) in expanded:
            written[0] = written[0].removesuffix("*1")
        sign, first_term = written[0].split(" ", 1)
        return " ".join([sign.strip("+") + first_term, *written[1:]])

    @classmethod
    def read_state(cls, state: SavedState, width: int) -> Self:
        """Check and return what `_asdict` gave, for a table of `width` inputs."""
        return cls(
            state.array("centre", width),
            state.array("unit", width),
            state.indices("pairs", 2, None, below=width + 1),
            state.array("in_mixture", width, dtype=bool),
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
