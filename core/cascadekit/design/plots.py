"""Response surfaces: contour plots, ternary ones for mixtures, and the region that meets specs."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cascadekit import Array, ParameterError, display, listed
from cascadekit.design.chance import Chance
from cascadekit.design.goals import Specs
from cascadekit.design.optimize import optimize
from cascadekit.design.options import SpaceOptions
from cascadekit.design.problem import DesignProblem
from cascadekit.design.slices import CORNERS, Slice, given_inputs, slice_through
from cascadekit.plots import canvas, literal, panels, title

INK = "#202124"
LIMIT_COLOURS = ("#d55e00", "#0072b2", "#cc79a7", "#7b3294", "#e69f00", "#56b4e9", "#8c510a")
STAR: dict[str, Any] = {"marker": "*", "markersize": 14, "mfc": "white", "mec": INK, "ls": ""}


def plot_contour(
    model: Any,
    columns: Sequence[str] | None = None,
    *,
    response: Any = None,
    at: Any = None,
    ax: Axes | None = None,
    **where: Any,
) -> Figure:
    """Plot predictions over two inputs, or over three components of a mixture as a triangle.

    Args:
        model: A fitted cascade, or an estimator that builds one.
        columns: The inputs to vary. By default, those with the largest effect.
        response: A target, a measured column, a class or, for a model of release, a time. Or a
            list of those. By default, every target has a panel.
        at: The other inputs' values: a dict, or a row from `optimize`, which is then marked.
            Those that are not given are held at the middle of their range.
        ax: The axes to draw on, for a single response.
        where: `bounds`, `constraints`, `log`, `free` or `infer`, as in `optimize`. Only the
            recipes that they allow are drawn.

    Returns:
        The figure.

    Raises:
        ParameterError: If a name is unknown, or the columns do not span a plane.
    """
    wanted = [response] if np.ndim(response) == 0 else list(response)
    problem = DesignProblem(model, None if response is None else dict.fromkeys(wanted, "max"))
    plane = slice_through(problem, columns, given_inputs(problem, at), SpaceOptions(**where))
    predicted = problem.predict(plane.inputs)
    figure, axes = panels(ax, len(problem.keys), (5.2, 4.2))
    # Without its lightest end, on which the white labels would be lost.
    shades = ListedColormap(colormaps["viridis"](np.linspace(0, 0.8, 64)))
    for panel, name, values in zip(axes, _response_names(problem), predicted.T, strict=True):
        grid = plane.on_grid(values)
        if np.ptp(values) <= 1e-12 * abs(values).max():
            panel.contourf(plane.x, plane.y, grid * 0, [-1, 1], colors=[shades(0.5)])
            _draw_frame(
                panel, plane, problem.columns.units, f"{name}: {display(values[0])} all over"
            )
            continue
        filled = panel.contourf(plane.x, plane.y, grid, levels=10, cmap=shades)
        lines = panel.contour(filled, colors="white", linewidths=0.5, linestyles="solid")
        panel.clabel(lines, list(lines.levels)[::2], fontsize=8)
        figure.colorbar(filled, ax=panel, shrink=0.85)
        _draw_frame(panel, plane, problem.columns.units, f"Predicted {name}")
    return figure


def plot_spec_region(
    model: Any,
    specs: Specs,
    columns: Sequence[str] | None = None,
    *,
    at: Any = None,
    ax: Axes | None = None,
    **where: Any,
) -> Figure:
    """Plot the region whose predictions meet all specs, each limit as a line, and `p_pass`.

    Args:
        model: A fitted cascade, or an estimator that builds one.
        specs: `(low, high)` by response or by time, as in `optimize`.
        columns: Two inputs, or three components of a mixture. By default, those with the largest
            effect.
        at: The recipe to cut through and to mark: a dict, or a row from `optimize`. Inputs that
            are not given are those of the safest recipe.
        ax: The axes to draw on.
        where: `bounds`, `constraints`, `log`, `free` or `infer`, as in `optimize`. Only the
            recipes that they allow are drawn.

    Returns:
        The figure.

    Raises:
        ParameterError: If a name is unknown, or the columns do not span a plane.
    """
    if not specs:
        raise ParameterError("Give specs, such as {'Hardness': (60, 75)}.")
    problem = DesignProblem(model, None, specs)
    options = SpaceOptions(**where)
    through = options.through(given_inputs(problem, at))
    safest = optimize(model, specs=specs, level=None, **through._asdict())
    plane = slice_through(problem, columns, given_inputs(problem, safest), options)
    predicted = problem.predict(plane.inputs)
    chance = plane.on_grid(np.exp(Chance(problem).log(plane.inputs, predicted)))

    figure, ax = canvas(ax, (6.4, 5.6))
    greens = ListedColormap(colormaps["Greens"](np.linspace(0.03, 0.75, 10)))
    filled = ax.contourf(plane.x, plane.y, chance, np.linspace(0, 1, 11), cmap=greens)
    figure.colorbar(filled, ax=ax, shrink=0.85, label="Chance that a new run meets all specs")
    margin = plane.on_grid(problem.goals.margins(predicted).min(axis=1))
    keys: dict[str, Any] = {}
    if margin.max() > 0:
        ax.contourf(plane.x, plane.y, margin, [0, np.inf], colors="none", hatches=[".."])
        keys["Predictions meet all specs"] = Patch(fill=False, hatch="..")
    keys |= _draw_limits(ax, plane, problem, predicted)
    keys["The recipe"] = Line2D([], [], **STAR)
    verdict = "The region that meets" if margin.max() > 0 else "No recipe in this plane meets"
    _draw_frame(ax, plane, problem.columns.units, f"{verdict} all specs")
    box = ax.legend(
        list(keys.values()),
        ["key"] * len(keys),
        loc="upper center",
        bbox_to_anchor=(0.5, -0.13),
        ncols=2,
        frameon=False,
        fontsize=9,
    )
    for label, name in zip(box.get_texts(), keys, strict=True):
        label.set(**literal(name, 40))
    return figure


def _draw_limits(
    ax: Axes, plane: Slice, problem: DesignProblem, predicted: Array
) -> dict[str, Line2D]:
    """Draw each limit that crosses the plane, and return the legend's keys."""
    keys = {}
    for j, name in enumerate(_response_names(problem)):
        colour = LIMIT_COLOURS[j % len(LIMIT_COLOURS)]
        values = predicted[:, j]
        for sign, limit in {"≥": problem.goals.low[j], "≤": problem.goals.high[j]}.items():
            style: Any = "solid" if sign == "≥" else "dashed"
            if values.min() < limit < values.max():
                grid = plane.on_grid(values)
                ax.contour(plane.x, plane.y, grid, [limit], colors=[colour], linestyles=style)
                keys[f"{name} {sign} {limit:g}"] = Line2D([], [], color=colour, linestyle=style)
    return keys


def _response_names(problem: DesignProblem) -> list[str]:
    if problem.cascade.task == "classification":
        return [f"chance of {name}" for name in problem.keys]
    target = problem.cascade.target_.names[0]
    return [
        key if isinstance(key, str) else f"{target} at {problem.time} {key:g}"
        for key in problem.keys
    ]


def _draw_frame(ax: Axes, plane: Slice, units: dict[str, str], heading: str) -> None:
    held = listed((f"{name} = {display(value)}" for name, value in plane.held.items()), 5)
    title(ax, heading, *textwrap.wrap(f"at {held}" if held else "", 52, max_lines=2))
    # Raised, to be clear of a star on the upper edge.
    ax.set_title(ax.get_title(), fontsize=10, pad=10, parse_math=False, usetex=False)
    if plane.mark is not None:
        ax.plot(*plane.mark, **STAR, clip_on=False, zorder=5)
    if len(plane.axes) == 3:
        _draw_triangle(ax, plane)
        return
    across, upwards = np.where(plane.logged, "log", "linear").tolist()
    ax.set(xscale=across, yscale=upwards)
    for axis, name in zip((ax.xaxis, ax.yaxis), plane.axes, strict=True):
        unit = units.get(name, "")
        is_said = not unit or name.rstrip(")]").endswith((f"({unit}", f"[{unit}"))
        axis.label.set(**literal(name if is_said else f"{name} ({unit})", 40))


def _draw_triangle(ax: Axes, plane: Slice) -> None:
    """Draw ternary axes. Each component's scale runs along the side that ends at its corner."""
    ax.ignore_existing_data_limits = True
    ax.update_datalim([(-0.16, -0.24), (1.16, 1.06)])
    ax.margins(0)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    ax.fill(*CORNERS.T, fill=False, edgecolor=INK, linewidth=1)
    for k, name in enumerate(plane.axes):
        corner = CORNERS[k]
        start = CORNERS[k - 1]
        third = CORNERS[k - 2]
        # A tick continues its grid line, which is parallel to the side opposite the corner.
        outward = start - third
        low = plane.low[k]
        high = plane.high[k]
        for tick in MaxNLocator(5).tick_values(low, high):
            share = (tick - low) / (high - low)
            if 0.02 < share < 0.98:
                near = start + share * (corner - start)
                far = third + share * (corner - third)
                line = np.array([near + 0.02 * outward, far])
                ax.plot(*line.T, color=INK, linewidth=0.4, alpha=0.4)
                x, y = near + 0.06 * outward
                number = ax.text(x, y, "", fontsize=8, ha="center", va="center")
                number.set(**literal(f"{tick:.4g}"))
        is_top = k == 2
        x = corner[0]
        y = corner[1] + (0.04 if is_top else -0.09)
        label = ax.text(x, y, "", fontsize=9, ha="center", va="bottom" if is_top else "top")
        label.set(**literal(name, 36))
        label.set_text(textwrap.fill(f"{label.get_text()} = {high:.4g}", 18))
