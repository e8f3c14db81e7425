"""A plane through the inputs, for a contour plot: two inputs, or three parts of a mixture."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cascadekit import Array, ParameterError, hint
from cascadekit.design.cells import is_label, is_time, shown
from cascadekit.design.computed import ComputedInput, with_computed
from cascadekit.design.constraints import read_constraints
from cascadekit.design.options import Ranges, SpaceOptions
from cascadekit.design.problem import DesignProblem
from cascadekit.domain import ConstantSum

SIDE = 61
# A mixture's three components, each at its most, as points of the drawing.
CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(3) / 2]])


class NoPlaneError(ParameterError):
    """The inputs span no plane to draw."""


class Slice(NamedTuple):
    """A grid of recipes that differ only in `axes`, and in what must make up a sum with them.

    Attributes:
        axes: Two inputs, or three components.
        low: Where each axis begins.
        high: Where it ends.
        inputs: The recipes that can be made.
        inside: Which points of the square grid those are.
        x: Each grid point's place in the drawing, across.
        y: Its place, upwards.
        mark: The place of the caller's own recipe, if that gives all the axes.
        held: The value of each input that stays the same.
        logged: Whether each axis has a log scale.
    """

    axes: list[str]
    low: Array
    high: Array
    inputs: pd.DataFrame
    inside: Array
    x: Array
    y: Array
    mark: Array | None
    held: dict[str, Any]
    logged: Array

    def on_grid(self, values: Array) -> Array:
        """Lay out a value per recipe as a square, in which the other points are masked."""
        grid = np.zeros(self.inside.shape)
        grid[self.inside] = values
        return np.ma.masked_array(grid, ~self.inside)


def given_inputs(problem: DesignProblem, at: Any) -> dict[str, Any]:
    """Return the inputs in a dict, or in a row of results, whose other columns are ignored."""
    if at is None or isinstance(at, Mapping):
        return dict(at or {})
    row = at.iloc[0] if isinstance(at, pd.DataFrame) else at
    return {name: value for name, value in row.dropna().items() if name in problem.columns.names}


def slice_through(
    problem: DesignProblem,
    columns: Sequence[str] | None,
    given: dict[str, Any],
    where: SpaceOptions,
) -> Slice:
    """Cut along `columns`, through a recipe with the `given` inputs and middling other ones."""
    space = problem.space(where.through(given))
    points = space.repair(np.full((1, len(space.names)), 0.5))
    if not space.allows(points)[0]:
        points = space.sample(2, np.random.default_rng(0))[:1]
    recipe = space.frame(points)
    computed = [ComputedInput(ratio, problem.columns.names) for ratio in problem.domain.ratios]
    computed = [item for item in computed if where.infers(item.involved)]
    ranges = _ranges(problem, recipe, where)
    sums = [rule for rule in problem.domain.sums if where.infers(_members(problem, rule))]
    mixtures = [_members(problem, rule) for rule in sums if (rule.weights > 0).all()]
    choosable = [name for name in ranges if name not in [item.name for item in computed]]
    if columns is None:
        spans = {name: ranges[name] for name in choosable}
        effects = _effects(problem, recipe, spans, sums, computed)
        axes = _strongest(effects, mixtures)
    else:
        axes = _checked(columns, choosable, mixtures)

    logged = np.array(
        [len(axes) == 2 and name in where.logged and ranges[name][0] > 0 for name in axes]
    )
    grid = _grid(axes, recipe, ranges, logged)
    inputs = recipe.loc[[0] * len(grid.values)].reset_index(drop=True)
    inputs[axes] = grid.values
    moved = set(axes)
    if len(axes) == 2:  # A triangle keeps its sum by itself.
        moved.update(_make_up_sums(problem, sums, inputs, axes))
    inputs = with_computed(inputs, computed)
    moved |= {item.name for item in computed if moved & set(item.operands)}
    inside = _is_allowed(inputs, {name: ranges[name] for name in moved & ranges.keys()}, where)
    if inside.sum() < 3:
        raise NoPlaneError(f"The bounds and constraints leave no room to vary {', '.join(axes)}.")
    held = shown(problem.columns, recipe).drop(columns=list(moved)).astype(object)
    x, y = grid.drawn.T.reshape(2, SIDE, SIDE)
    return Slice(
        axes=axes,
        low=grid.low,
        high=grid.high,
        inputs=inputs[inside],
        inside=inside.reshape(SIDE, SIDE),
        x=x,
        y=y,
        mark=grid.mark if set(axes) <= given.keys() else None,
        held=held.iloc[0].dropna().to_dict(),
        logged=logged,
    )


class _Grid(NamedTuple):
    """The axes' values at each point, and where those points and the recipe are drawn."""

    low: Array
    high: Array
    values: Array
    drawn: Array
    mark: Array


def _grid(axes: list[str], recipe: pd.DataFrame, ranges: Ranges, logged: Array) -> _Grid:
    own = recipe[axes].to_numpy(float)[0]
    low, high = np.transpose([ranges[name] for name in axes])
    side = np.linspace(0, 1, SIDE)
    steps = np.stack(np.meshgrid(side, side), axis=2).reshape(-1, 2)
    if len(axes) == 2:
        values = low + steps * (high - low)
        values[:, logged] = low[logged] * (high[logged] / low[logged]) ** steps[:, logged]
        return _Grid(low, high, values, drawn=values, mark=own)
    # Pseudo-components: each corner has the other two at their least.
    spare = own.sum() - low.sum()
    if spare <= 0:
        raise NoPlaneError(f"This recipe leaves nothing to share among {', '.join(axes)}.")
    shares = np.column_stack([1 - steps.sum(axis=1), steps])
    return _Grid(
        low=low,
        high=low + spare,
        values=low + spare * shares,
        drawn=shares @ CORNERS,
        mark=(own - low) / spare @ CORNERS,
    )


def _is_allowed(inputs: pd.DataFrame, ranges: Ranges, where: SpaceOptions) -> Array:
    """Mark the recipes that are within these ranges, and within the caller's inequalities."""
    allowed = np.ones(len(inputs), dtype=bool)
    for name, (low, high) in ranges.items():
        slack = 1e-4 * (high - low)
        allowed &= inputs[name].between(low - slack, high + slack).to_numpy()
    for rule in read_constraints(where.constraints, list(inputs)):
        # An equation would leave only a line of the plane.
        if rule.low < rule.high:
            sums = inputs[list(rule.weights)].to_numpy(float) @ list(rule.weights.values())
            slack = 1e-6 * abs(sums).max()
            allowed &= (sums >= rule.low - slack) & (sums <= rule.high + slack)
    return allowed


def _make_up_sums(
    problem: DesignProblem, sums: list[ConstantSum], inputs: pd.DataFrame, axes: list[str]
) -> list[str]:
    """Let the other parts of each sum take up what the axes leave, in proportion. Name them."""
    moved = []
    for rule in sums:
        signs = pd.Series(rule.weights, _members(problem, rule))
        rest = signs.index.difference(axes, sort=False)
        if len(rest) == len(signs):
            continue
        if rest.empty:
            raise ParameterError(f"{axes[0]!r} decides {axes[1]!r}. Choose another second input.")
        lack = rule.total - inputs[signs.index] @ signs
        sizes = inputs[rest].iloc[0].abs() + 1e-300
        inputs[rest] += np.outer(lack, signs[rest] * sizes / sizes.sum())
        moved += rest.tolist()
    return moved


def _members(problem: DesignProblem, rule: ConstantSum) -> list[str]:
    return [problem.columns.names[j] for j in rule.columns]


def _ranges(
    problem: DesignProblem, recipe: pd.DataFrame, where: SpaceOptions
) -> dict[str, tuple[float, float]]:
    """Return the range of each input that holds plain numbers, widened to hold the recipe."""
    columns = problem.columns
    domain = problem.domain
    ranges = {}
    for name in recipe:
        if is_label(columns, name) or is_time(columns, name) or columns.dtypes.get(name) == "bool":
            continue
        j = columns.position(name)
        low, high = (where.bounds or {}).get(name, (domain.low[j], domain.high[j]))
        if low < high:
            ranges[name] = np.fmin(low, recipe[name].item()), np.fmax(high, recipe[name].item())
    return ranges


def _checked(columns: Sequence[str], known: list[str], mixtures: list[list[str]]) -> list[str]:
    axes = [columns] if isinstance(columns, str) else list(columns)
    for name in axes:
        if name not in known:
            raise ParameterError(
                f"{name!r} is no input with a range of numbers. {hint(name, known)}"
            )
    is_ternary = len(axes) == 3 and any(set(axes) <= set(parts) for parts in mixtures)
    if len(set(axes)) < len(axes) or not (len(axes) == 2 or is_ternary):
        raise ParameterError(
            f"A contour plot takes two inputs, or three components of a mixture: got {axes}."
        )
    return axes


def _effects(
    problem: DesignProblem,
    recipe: pd.DataFrame,
    ranges: Ranges,
    sums: list[ConstantSum],
    computed: list[ComputedInput],
) -> dict[str, float]:
    """Return how far each input moves the responses, unless it goes with a label."""
    tied = {problem.columns.names[j] for tie in problem.domain.ties for j in tie.columns}
    effects = {}
    for name, (low, high) in ranges.items():
        if name not in tied and name != problem.time:
            line = recipe.loc[[0] * 5].reset_index(drop=True)
            line[name] = np.linspace(low, high, 5)
            _make_up_sums(problem, sums, line, [name])
            predicted = problem.predict(with_computed(line, computed))
            effects[name] = (np.ptp(predicted, axis=0) / problem.goals.scale).sum()
    return effects


def _strongest(effects: dict[str, float], mixtures: list[list[str]]) -> list[str]:
    """Choose a mixture's three components, or else two inputs, with the largest effects."""
    ranked = sorted(effects, key=effects.__getitem__, reverse=True)
    for parts in mixtures:
        if len(parts) == 2:  # One part determines the other.
            ranked = [name for name in ranked if name != parts[1]]
        elif len(strongest := [name for name in ranked if name in parts][:3]) == 3:
            return [name for name in parts if name in strongest]
    if len(ranked) < 2:
        raise NoPlaneError("A contour plot needs two inputs that hold numbers and vary freely.")
    return [name for name in effects if name in ranked[:2]]
