"""The table that `optimize` and `suggest` return."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Array, ParameterError, display
from cascadekit.design import cells
from cascadekit.design.chance import Chance
from cascadekit.design.problem import DesignProblem
from cascadekit.design.space import RecipeSpace

# The corners of a box that the runs fill evenly lie beyond the farthest run, but not this far.
FAR = 1.5
OUTSIDE_NOTE = "Some recipes lie outside the runs, where the model is a guess."
PARTS = ("predicted", "lower", "upper", "std")
SCORES = ("expected_improvement", "p_pass", "meets_specs", "desirability", "f2", "outside_range")
# What a page holds: so many columns of numbers, or so many recipes side by side.
MAX_COLUMNS = 10
MAX_ABREAST = 6


def result_table(
    problem: DesignProblem,
    space: RecipeSpace,
    inputs: pd.DataFrame,
    parts: dict[str, Array],
    improvement: Array | None = None,
) -> pd.DataFrame:
    """Return the inputs, their scores, the `parts` of each response, and how far out they lie."""
    predicted = parts["predicted"]
    added: dict[str, Any] = {}
    if improvement is not None:
        added["expected_improvement"] = improvement
    if problem.goals.limited.any():
        added["p_pass"] = np.exp(Chance(problem).log(inputs, predicted))
        added["meets_specs"] = problem.goals.met(predicted)
    added |= _goal_scores(problem, predicted)
    suffixes = _suffixes(problem)
    for j, (key, suffix) in enumerate(suffixes.items()):
        for name, part in parts.items():
            if key not in problem.measured or not np.isnan(part[:, j]).all():
                added[name + suffix] = part[:, j]
    added |= _measured_predictions(problem, inputs)

    X = problem.cascade.table(problem.shown(inputs))
    distance = problem.domain.distance(X)
    heading = "distance_from_runs" if "distance" in inputs else "distance"
    added[heading] = distance
    added["outside_range"] = problem.domain.outside(X).any(axis=1) | (distance > FAR)
    for name in added.keys() & set(inputs):
        raise ParameterError(f"The result needs the name {name!r}. Rename that input.")
    table = pd.concat([cells.shown(problem.columns, inputs), pd.DataFrame(added)], axis=1)
    table.attrs = {"inferred": space.inferred, "responses": suffixes}
    return table


def result_columns(names: Iterable[str]) -> list[str]:
    """Name the columns that came into a table with the rows of a result, and were not inputs."""
    names = list(names)
    if "outside_range" not in names:  # Every result has it. Otherwise a `distance` is the user's.
        return []
    distance = "distance_from_runs" if "distance_from_runs" in names else "distance"
    added = re.compile(rf"({'|'.join(PARTS)})([_@].+)?|{'|'.join(SCORES)}|{distance}")
    # An input such as `lower_punch` has no `predicted_punch` beside it.
    return [
        name
        for name in names
        if (found := added.fullmatch(str(name)))
        and (not found[2] or f"predicted{found[2]}" in names)
    ]


def split_result(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Make a result fit a page: a table of the recipes and, if there are several, of the responses.

    A few recipes of many inputs get a column each, and not a row.
    """
    table = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="recipe"))
    responses = None
    if len(table.attrs["responses"]) > 1:
        table, responses = _without_responses(table)
    if len(table) <= MAX_ABREAST and table.shape[1] > MAX_COLUMNS:
        text = table.astype(object).map(display).mask(table.isna(), "")
        table = text.T.add_prefix("recipe ").rename_axis(index="column", columns=None)
    return table, responses


def _without_responses(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Move the predictions to a table of their own, with a row per recipe and response."""
    suffixes = table.attrs["responses"]
    heading = "response" if any(isinstance(key, str) for key in suffixes) else "time"
    blocks = []
    for key, suffix in suffixes.items():
        names = {part + suffix: part for part in PARTS if part + suffix in table}
        block = table[list(names)].rename(columns=names)
        block.insert(0, heading, key if heading == "time" else response_label(key))
        blocks.append(block)
        table = table.drop(columns=list(names))
    return table, pd.concat(blocks).sort_index(kind="stable")


def response_label(key: str | float) -> str:
    """Name a response for people: by its name, or as `"at time 7"`."""
    return key if isinstance(key, str) else f"at time {key:g}"


def _suffixes(problem: DesignProblem) -> dict[Any, str]:
    """Return what follows `predicted` in the name of each response's column."""
    if len(problem.keys) == 1 and not (problem.has_measured or problem.on_curve.any()):
        return {problem.keys[0]: ""}
    return {key: f"_{key}" if isinstance(key, str) else f"@{key:g}" for key in problem.keys}


def _goal_scores(problem: DesignProblem, predicted: Array) -> dict[str, Any]:
    goals = problem.goals
    if goals.compete:
        return {"desirability": goals.desirability(predicted)}
    points = goals.aimed & problem.on_curve
    if not (points.any() and goals.are_values):
        return {}
    wanted = goals.wanted[points]
    return {"f2": [problem.model.similarity(wanted, row[points]) for row in predicted]}


def _measured_predictions(problem: DesignProblem, inputs: pd.DataFrame) -> dict[str, Array]:
    """Predict every measured column that a stage learns, be it a quantity or a class."""
    record = problem.record
    if not record.measured:
        return {}
    outputs = record.stage_outputs(problem.table(inputs))
    return {
        f"predicted_{name}": target.decode(outputs[stage][:: problem.rows_per_recipe])
        for name, (stage, target) in record.measured.items()
    }
