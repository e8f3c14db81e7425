"""What is published of a response surface: its ANOVA, coefficients and measures of fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from attrs import frozen
from scipy.special import fdtrc, stdtr, stdtrit

from cascadekit import Array, display
from cascadekit.design.surface.least_squares import LeastSquares
from cascadekit.design.surface.terms import Terms


@frozen(eq=False, repr=False)
class SurfaceSummary:
    """The result of `QuadraticSurface.summary`, for one response.

    Attributes:
        target: The response's name.
        anova: `sum_sq`, `df`, `mean_sq`, `F` and `p_value` for the model, each term, the residual
            and the total. A term's sum of squares is partial (type III), in coded units. With
            replicates, the residual is split into lack of fit and pure error. A mixture's linear
            terms are tested together, against the mean alone.
        coefficients: Each coded term's `coefficient`, `std_error`, confidence interval (`lower`
            and `upper`), `t` and `p_value`.
        r2: The share of the response's variance that the fit explains.
        adjusted_r2: That share, corrected for the number of terms.
        predicted_r2: That share for leave-one-out predictions. NaN if the design has a run that
            cannot be left out.
        residual_sd: The estimated noise of one run.
        equation: The polynomial, in the inputs' own units.
        coding: How each input is coded, as text.
        aliased: The terms whose effects the runs cannot tell apart. They share their effect, and
            have no test.
        is_mixture: Whether the polynomial has Scheffe's form.
    """

    target: str
    anova: pd.DataFrame
    coefficients: pd.DataFrame
    r2: float
    adjusted_r2: float
    predicted_r2: float
    residual_sd: float
    equation: str
    coding: dict[str, str]
    aliased: list[str]
    is_mixture: bool

    def facts(self) -> dict[str, str | float]:
        """Return all but the two tables, under headings for people."""
        measures = {
            "R2": self.r2,
            "Adjusted R2": self.adjusted_r2,
            "Predicted R2": self.predicted_r2,
            "Residual SD": self.residual_sd,
        }
        facts: dict[str, str | float] = {
            name: "too few runs" if np.isnan(value) else value for name, value in measures.items()
        }
        facts["Scheffe's equation" if self.is_mixture else "Equation"] = self.equation
        if recoded := [text for name, text in self.coding.items() if text != name]:
            facts["Coded as"] = ", ".join(recoded)
        if self.aliased:
            facts["Aliased terms"] = ", ".join(self.aliased)
        return facts

    def __repr__(self) -> str:
        tables = [
            table.to_string(float_format="{:.5g}".format, na_rep="")
            for table in (self.anova, self.coefficients)
        ]
        facts = [f"{name}: {display(value)}" for name, value in self.facts().items()]
        return "\n\n".join([f"Response: {self.target}", *tables, "\n".join(facts)])


def summarise(
    fit: LeastSquares, terms: Terms, inputs: Sequence[str], target: str, level: float
) -> SurfaceSummary:
    """Describe one response's fit, with confidence intervals at `level`."""
    # A symmetric design can give an effect of exactly 0, which rounding would show as 2e-15.
    sizes = np.abs(fit.coefficients)
    fit = fit._replace(coefficients=np.where(sizes < 1e-13 * sizes.max(), 0.0, fit.coefficients))
    # A space does not show where one name ends, if the names have spaces of their own.
    names = terms.names(inputs, " * " if any(" " in name for name in inputs) else " ")
    # The diagonal of the inverse of X'X.
    variance_factors = np.where(fit.aliased, np.nan, (fit.root**2).sum(axis=1))
    total = fit.total_ss or np.nan
    return SurfaceSummary(
        target,
        _anova(fit, terms, names, variance_factors),
        _coefficients(fit, terms, names, variance_factors, level),
        r2=1 - fit.residual_ss / total,
        adjusted_r2=1 - fit.noise_variance * (fit.runs - 1) / total,
        predicted_r2=1 - fit.press / total,
        residual_sd=float(np.sqrt(fit.noise_variance)),
        equation=f"{target} = {terms.equation(fit.coefficients, inputs)}",
        coding=dict(zip(inputs, map(_coding, inputs, terms.centre, terms.unit), strict=True)),
        aliased=[name for name, aliased in zip(names, fit.aliased, strict=True) if aliased],
        is_mixture=bool(terms.in_mixture.any()),
    )


def _anova(fit: LeastSquares, terms: Terms, names: list[str], factors: Array) -> pd.DataFrame:
    noise = fit.noise_variance, fit.residual_df
    explained = fit.total_ss - fit.residual_ss
    rows = [_row("Model", explained, fit.rank - 1, *noise)]
    if terms.in_mixture.any():
        linear = explained - _joint_sum_of_squares(fit, ~terms.is_base)
        rows.append(_row("Linear mixture", linear, int(terms.is_base.sum()) - 1, *noise))
    for j in terms.usual_order:
        if terms.is_base[j]:
            continue
        partial = fit.coefficients[j] ** 2 / factors[j]
        rows.append(_row(names[j], partial, 0 if fit.aliased[j] else 1, *noise))
    rows.append(_row("Residual", fit.residual_ss, fit.residual_df))
    pure_df = fit.runs - fit.distinct_runs
    if 0 < pure_df < fit.residual_df:
        lack = fit.residual_ss - fit.pure_error_ss
        pure_variance = fit.pure_error_ss / pure_df
        rows.append(_row("Lack of fit", lack, fit.residual_df - pure_df, pure_variance, pure_df))
        rows.append(_row("Pure error", fit.pure_error_ss, pure_df))
    rows.append(("Total", fit.total_ss, fit.runs - 1, np.nan, np.nan, np.nan))
    table = pd.DataFrame(rows, columns=["source", "sum_sq", "df", "mean_sq", "F", "p_value"])
    return table.set_index("source")


def _row(
    source: str, sum_sq: float, df: int, error_variance: float = np.nan, error_df: int = 0
) -> tuple[str, float, int, float, float, float]:
    mean_sq = sum_sq / df if df else np.nan
    ratio = mean_sq / error_variance if error_variance > 0 else np.nan
    return source, sum_sq, df, mean_sq, ratio, fdtrc(df, error_df, ratio)


def _joint_sum_of_squares(fit: LeastSquares, dropped: Array) -> float:
    """Return by how much the residual sum of squares would grow without these terms."""
    if fit.aliased.any():
        return np.nan
    effects = np.linalg.lstsq(fit.root[dropped], fit.coefficients[dropped])[0]
    return float(effects @ effects)


def _coefficients(
    fit: LeastSquares, terms: Terms, names: list[str], factors: Array, level: float
) -> pd.DataFrame:
    errors = np.sqrt(fit.noise_variance * factors)
    margin = stdtrit(fit.residual_df, (1 + level) / 2) * errors
    # A pure component's coefficient is its response, and nobody asks whether that is 0.
    tested = (errors > 0) & ~(terms.is_base & terms.in_mixture.any())
    t = fit.coefficients / np.where(tested, errors, np.nan)
    columns = {
        "coefficient": fit.coefficients,
        "std_error": errors,
        "lower": fit.coefficients - margin,
        "upper": fit.coefficients + margin,
        "t": t,
        "p_value": 2 * stdtr(fit.residual_df, -abs(t)),
    }
    return pd.DataFrame(columns, pd.Index(names, name="term")).iloc[terms.usual_order]


def _coding(name: str, centre: float, unit: float) -> str:
    shifted = f"({name} {'-' if centre > 0 else '+'} {abs(centre):.8g})" if centre else name
    return shifted if unit == 1 else f"{shifted} / {unit:.8g}"
