"""What is published of a response surface: its ANOVA, coefficients and measures of fit."""

import numpy as np
import pandas as pd
from attrs import frozen
from scipy.special import fdtrc, stdtr, stdtrit

from cascadekit import Array, Columns, display
from cascadekit.design.surface.least_squares import LeastSquares
from cascadekit.design.surface.response import Response
from cascadekit.design.surface.terms import Terms


@frozen(eq=False, repr=False)
class SurfaceSummary:
    """The result of `QuadraticSurface.summary`, for one response.

    Attributes:
        target: The response's name.
        anova: `sum_sq`, `df`, `mean_sq`, `F` and `p_value` for the model, each term, the residual
            and the total. A term's sum of squares is partial (type III), in coded units. With
            replicates, the residual is split into lack of fit and pure error. A mixture's linear
            terms are tested together, against the mean alone. A factorial with centre points has
            a row for their curvature.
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
        logged: Whether all of this is about the response's natural logarithm.
        dropped: The effects that a reduction left out.
        full_r2: The three kinds of R2 before the reduction, or None without one.
        held_out_r2: `predicted_r2`, with the reduction repeated for each run that is left out.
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
    logged: bool
    dropped: list[str]
    full_r2: tuple[float, float, float] | None
    held_out_r2: float

    def facts(self) -> dict[str, str | float]:
        """Return all but the two tables, under headings for people."""
        scores = {"R2": self.r2, "Adjusted R2": self.adjusted_r2, "Predicted R2": self.predicted_r2}
        facts = {name: _known(value) for name, value in scores.items()}
        if self.full_r2 is not None:
            for name, full in zip(scores, self.full_r2, strict=True):
                facts[name] = f"{display(facts[name])} (full model: {display(_known(full))})"
            facts["Predicted R2, terms chosen anew"] = _known(self.held_out_r2)
            facts["Dropped terms"] = ", ".join(self.dropped) or "none"
        facts["Residual SD"] = _known(self.residual_sd)
        if self.logged:
            facts["Scale"] = "natural logarithm, so predictions are medians"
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


def _known(value: float) -> str | float:
    return "too few runs" if np.isnan(value) else value


def summarise(
    response: Response, all_terms: Terms, columns: Columns, target: str, level: float
) -> SurfaceSummary:
    """Describe one response's fit, with confidence intervals at `level`."""
    # A symmetric design can give an effect of exactly 0, which rounding would show as 2e-15.
    fit = response.fit
    sizes = np.abs(fit.coefficients)
    fit = fit._replace(coefficients=np.where(sizes < 1e-13 * sizes.max(), 0.0, fit.coefficients))
    # A space does not show where one name ends, if the names have spaces of their own.
    times = " * " if any(" " in name for name in columns.names) else " "
    count = all_terms.pairs.shape[1]
    terms = all_terms.only(fit.kept[:count])
    dropped = all_terms.only((response.full.kept & ~fit.kept)[:count])
    names = terms.names(columns, times)
    own = slice(len(names))  # The blocks' contrasts come last.
    fitted = f"ln({target})" if response.logged else target
    return SurfaceSummary(
        target,
        _anova(fit, terms, terms.effect_names(columns.names, times), response.curvature_ss),
        _coefficients(fit, terms, names, level),
        *fit.r2,
        residual_sd=float(np.sqrt(fit.noise_variance)),
        equation=f"{fitted} = {terms.equation(fit.coefficients[own], columns)}",
        coding=terms.coding(columns),
        aliased=[name for name, aliased in zip(names, fit.aliased[own], strict=True) if aliased],
        is_mixture=bool(terms.in_mixture.any()),
        logged=response.logged,
        dropped=list(dict.fromkeys(dropped.effect_names(columns.names, times))),
        full_r2=None if response.full is response.fit else response.full.r2,
        held_out_r2=response.held_out_r2,
    )


def _anova(fit: LeastSquares, terms: Terms, effects: list[str], curvature: float) -> pd.DataFrame:
    noise = fit.noise_variance, fit.residual_df
    aliases = fit.aliases

    def tested(source: str, members: Array) -> tuple[str, float, int, float, float, float]:
        if np.delete(aliases[members], members, axis=1).any():
            return _row(source, np.nan, 0)
        return _row(source, *fit.partial(members), *noise)

    explained = max(fit.total_ss - fit.residual_ss, 0.0) if fit.rank > 1 else 0.0
    rows = [_row("Model", explained, fit.rank - 1, *noise)]
    blocks = np.arange(len(effects), len(aliases))
    if len(blocks):
        rows.append(tested("Blocks", blocks))
    if terms.in_mixture.any():
        others = np.append(np.flatnonzero(~terms.is_base), blocks)
        linear = np.nan if aliases.any() else explained - fit.partial(others)[0]
        rows.append(_row("Linear mixture", linear, int(terms.is_base.sum()) - 1, *noise))
    sources = np.array(effects, dtype=object)
    squares = np.flatnonzero(terms.is_square)
    if len(squares) > 1 and fit.partial(squares)[1] == 1:
        sources[squares] = "Curvature"  # Centre points see only the sum of the squares.
    is_base = terms.is_base
    for source in dict.fromkeys(sources[j] for j in terms.usual_order if not is_base[j]):
        rows.append(tested(source, np.flatnonzero(sources == source)))
    rows.append(_row("Residual", fit.residual_ss, fit.residual_df))
    rest = fit.residual_ss
    rest_df = fit.residual_df
    if not np.isnan(curvature):
        rest -= curvature
        rest_df -= 1
        rows.append(_row("Curvature", curvature, 1, rest / (rest_df or np.nan), rest_df))
    pure_df = fit.runs - fit.distinct_runs
    if 0 < pure_df < fit.residual_df:
        if rest_df > pure_df:
            pure = fit.pure_error_ss / pure_df, pure_df
            rows.append(_row("Lack of fit", rest - fit.pure_error_ss, rest_df - pure_df, *pure))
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


def _coefficients(fit: LeastSquares, terms: Terms, names: list[str], level: float) -> pd.DataFrame:
    coefficients = fit.coefficients[: len(names)]
    # The diagonal of the inverse of X'X.
    factors = np.where(fit.aliased, np.nan, (fit.root**2).sum(axis=1))[: len(names)]
    errors = np.sqrt(fit.noise_variance * factors)
    margin = stdtrit(fit.residual_df, (1 + level) / 2) * errors
    # A pure component's coefficient is its response, and nobody asks whether that is 0.
    tested = (errors > 0) & ~(terms.is_base & terms.in_mixture.any())
    t = coefficients / np.where(tested, errors, np.nan)
    columns = {
        "coefficient": coefficients,
        "std_error": errors,
        "lower": coefficients - margin,
        "upper": coefficients + margin,
        "t": t,
        "p_value": 2 * stdtr(fit.residual_df, -abs(t)),
    }
    return pd.DataFrame(columns, pd.Index(names, name="term")).iloc[terms.usual_order]
