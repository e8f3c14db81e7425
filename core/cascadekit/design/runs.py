"""A table of runs as the loop's memory: which columns are inputs, and how each run has ended."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from cascadekit import Array, DataError, ParameterError, hint, listed
from cascadekit.design.goals import Specs, read_limits
from cascadekit.design.log_scale import model_on_log_scale
from cascadekit.design.options import SpaceOptions
from cascadekit.design.result import result_columns


class Runs:
    """Splits a table by what each run's responses hold: numbers, a word, or nothing yet.

    Attributes:
        inputs: The inputs of all runs.
        results: The responses of the runs that have any.
        pending: The inputs of the runs whose responses are empty.
        failed: The inputs of those with a word in place of a number.
    """

    def __init__(
        self, table: pd.DataFrame, target: Any, specs: Specs | None, options: SpaceOptions
    ) -> None:
        table = table.drop(columns=result_columns(table)).reset_index(drop=True)
        responses = _responses(table, target, specs, options)
        for name in [*responses, *options.named_inputs]:
            if name not in table:
                raise DataError(f"The table has no column {name!r}. {hint(name, list(table))}")
        check_roles(responses, options)
        table[responses] = without_marks(table[responses])
        others = table.drop(columns=responses)
        # A column that nobody sets and that has gaps, as one of notes has, is no input.
        is_filled = others.notna().all() & (len(table) > 0)
        self.inputs = others.loc[:, is_filled | others.columns.isin(options.named_inputs)]
        self.inputs = self.inputs.infer_objects()
        is_failed = has_failed(table[responses])
        is_pending = table[responses].isna().all(axis=1)
        self.results = table.loc[~is_failed & ~is_pending, responses].infer_objects()
        self.pending = self.inputs[is_pending]
        self.failed = self.inputs[is_failed]
        self.logged = options.logged

    def fitted(self, learner: Any) -> Any:
        """Return a cascade that has learned the results."""
        model = clone(model_on_log_scale(learner, self.logged))
        return model.fit(self.inputs.loc[self.results.index], self.results.squeeze(axis=1))


def without_marks(responses: pd.DataFrame) -> pd.DataFrame:
    """Empty the cells in which Minitab, JMP or SAS mark a missing number. Those are no failures."""
    return responses.mask(responses.isin(["*", "\u2022", "."]))


def has_failed(responses: pd.DataFrame) -> Array:
    """Mark the rows that have a word, such as `failed`, where a number belongs."""
    failed = np.zeros(len(responses), dtype=bool)
    for _, cells in responses.items():
        words = [isinstance(cell, str) and not any(map(str.isdigit, cell)) for cell in cells]
        failed |= np.array(words, dtype=bool)
    return failed


def check_roles(responses: Iterable[str], options: SpaceOptions) -> None:
    """Refuse a response that has an input's options."""
    for name in responses:
        if name in options.named_inputs:
            raise ParameterError(
                f"{name!r} is a response, so nobody can choose it. Give it a spec (--limit)."
            )


def _responses(
    table: pd.DataFrame, target: Any, specs: Specs | None, options: SpaceOptions
) -> list[str]:
    """Name the columns with a goal or a spec. A goal without a name is for the only one left."""
    limited = list(read_limits(specs))
    if isinstance(target, Mapping):
        return list(dict.fromkeys([*target, *limited]))
    if target is None and limited:
        return limited
    others = [name for name in table if name not in options.named_inputs]
    if len(others) != 1:
        raise ParameterError(
            "Say which column is the response, as in target={'gain': 'max'}. Those without bounds "
            f"or levels are: {listed(others) or 'none'}."
        )
    return list(dict.fromkeys([*others, *limited]))
