"""Says which responses a model predicts no better than their mean does."""

from typing import Protocol, runtime_checkable

import numpy as np

from cascadekit import Array
from cascadekit.design.problem import DesignProblem


@runtime_checkable
class KnowsSkill(Protocol):
    """A model with held-out scores of its own, which need no folds."""

    def held_out_r2(self) -> Array:
        """Return each target's R2 for runs that had no part in its fit."""


def skill_notes(problem: DesignProblem, may_fit_folds: bool) -> list[str]:
    """Return a sentence for each wanted response whose held-out R2 is not above 0."""
    record = problem.record
    if isinstance(problem.model, KnowsSkill):
        scores = problem.model.held_out_r2()
    elif may_fit_folds and record.has_rows and problem.layout is None:
        tested, predicted = record.held_out()
        y = record.rows.y[tested]
        spread = np.nanvar(y, axis=0)
        scores = 1 - np.nanmean((y - predicted) ** 2, axis=0) / np.where(spread, spread, np.nan)
    else:
        return []
    return [
        f"The model predicts {name!r} no better than its mean does (held-out R2 {score:.2f}). "
        "Do not rely on what the recipes promise for it."
        for name, score in zip(problem.cascade.target_.names, scores, strict=True)
        if name in problem.keys and score <= 0
    ]
