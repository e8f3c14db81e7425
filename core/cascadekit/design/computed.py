"""An input that is not chosen, but computed from those that are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cascadekit.design.constraints import Linear
from cascadekit.domain import RatioRule


class ComputedInput(NamedTuple):
    """A `RatioRule` of a table whose columns have these `names`."""

    ratio: RatioRule
    names: Sequence[str]

    @property
    def name(self) -> str:
        """The input that is computed."""
        return self.names[self.ratio.column]

    @property
    def operands(self) -> list[str]:
        """The numerator, and then the terms of the denominator."""
        return [self.names[j] for j in (self.ratio.numerator, *self.ratio.denominator)]

    @property
    def involved(self) -> list[str]:
        """This input and its operands."""
        return [self.name, *self.operands]

    def within(self, low: float, high: float) -> list[Linear]:
        """Return the constraints on the operands that keep this input between two limits."""
        numerator, *terms = self.operands
        rules = []
        for limit, sign in ((low, 1), (high, -1)):
            # Multiplied out: factor * numerator >= low * (offset + terms).
            weights = dict.fromkeys(terms, -sign * limit)
            weights[numerator] = weights.get(numerator, 0) + sign * self.ratio.factor
            rules.append(Linear(weights, low=sign * limit * self.ratio.offset))
        if not self.ratio.offset:
            rules.append(Linear(dict.fromkeys(terms, 1.0), low=0, strict=True))
        return rules

    def __str__(self) -> str:
        numerator, *terms = self.operands
        terms = ["1", *terms] if self.ratio.offset else terms
        factor = "" if self.ratio.factor == 1 else f"{self.ratio.factor:g} * "
        denominator = terms[0] if len(terms) == 1 else f"({' + '.join(terms)})"
        return f"{self.name} = {factor}{numerator} / {denominator}"


def with_computed(inputs: pd.DataFrame, computed: Sequence[ComputedInput]) -> pd.DataFrame:
    """Return `inputs` with the computed ones filled in, in the order of the model's table."""
    if not computed:
        return inputs
    names = computed[0].names
    filled = {}
    for item in computed:
        values = inputs.filter(set(item.operands)).reindex(columns=names).to_numpy(float)
        filled[item.name] = np.nan_to_num(item.ratio.compute(values))
    inputs = inputs.assign(**filled)
    return inputs[[name for name in names if name in inputs]]
