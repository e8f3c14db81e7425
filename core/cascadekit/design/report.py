"""Ready-made sections about recipes and response surfaces."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cascadekit import TrainingRecord, display
from cascadekit.design import plots
from cascadekit.design.goals import Specs
from cascadekit.design.result import OUTSIDE_NOTE, response_label, split_result
from cascadekit.design.slices import NoPlaneError
from cascadekit.design.surface.quadratic import QuadraticSurface
from cascadekit.design.surface.residuals import plot_surface_residuals
from cascadekit.report import Report

MAX_CONTOURS = 8


def add_recipes(
    page: Report,
    model: Any,
    recipes: pd.DataFrame,
    specs: Specs | None = None,
    columns: Sequence[str] | None = None,
    **where: Any,
) -> None:
    """Add the result of `optimize`, with pictures of the surroundings of its best recipe.

    Args:
        page: The report.
        model: The fitted model.
        recipes: What `optimize` returned for it.
        specs: The specs that `optimize` was given.
        columns: The inputs to draw, as in `plot_contour`.
        where: The `bounds`, `constraints`, `free` or `infer` that `optimize` was given.
    """
    section = page.section("The best recipes")
    if goals := recipes.attrs.get("goals"):
        section.facts({f"Goal for {response_label(key)}": _said(goals[key]) for key in goals})
    if specs:
        names = [response_label(key) for key in specs]
        limits = pd.DataFrame(list(specs.values()), names, ["at least", "at most"], float)
        section.table(limits.rename_axis("response"), "The specifications.")
        if not recipes["meets_specs"].any():
            section.text("No recipe is predicted to meet them all. These come nearest.")
    for sentence in [*recipes.attrs.get("notes", ()), *recipes.attrs["inferred"]]:
        section.text(sentence)
    if recipes["outside_range"].any():
        section.text(OUTSIDE_NOTE)
    by_recipe, by_response = split_result(recipes)
    chance = " p_pass is the chance that a new run meets every specification." if specs else ""
    section.table(by_recipe, f"A distance of 1 is as far out as the farthest run.{chance}")
    if by_response is not None:
        section.table(by_response, "Each recipe's predictions, with intervals for a new run.")
    try:
        if specs:
            region = plots.plot_spec_region(model, specs, columns, at=recipes, **where)
            section.figure(region, "The plane through the first recipe.")
        for response in list(recipes.attrs["responses"])[:MAX_CONTOURS]:
            contour = plots.plot_contour(model, columns, response=response, at=recipes, **where)
            section.figure(contour, "The star is the first recipe.")
    except NoPlaneError as error:
        section.text(f"There is no picture. {error}")


def _said(goal: Any) -> str:
    return {"max": "as high as possible", "min": "as low as possible"}.get(goal) or display(goal)


def add_surface(page: Report, surface: QuadraticSurface) -> None:
    """Add a section per response, with its ANOVA, coefficients, measures of fit and residuals.

    Args:
        page: The report.
        surface: A fitted surface.
    """
    for target, name in enumerate(surface.coefficients_):
        summary = surface.summary(name)
        section = page.section(f"The surface of {name}").facts(summary.facts())
        section.table(
            summary.anova,
            "Analysis of variance, with partial sums of squares. A small p-value for the lack of "
            "fit says that the surface misses more than the replicates' noise.",
        )
        section.table(summary.coefficients, "Coefficients of the coded terms, with 95% intervals.")
        if TrainingRecord(surface).has_rows and summary.residual_sd > 0:
            section.figure(
                plot_surface_residuals(surface, target),
                "Residuals should follow the lines without a pattern. A funnel asks for a log "
                "scale, a trend for blocks, and a value beyond 3 for a look at that run.",
            )
