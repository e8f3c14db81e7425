"""What a fitted regression says: coefficients, their standard errors, and its equation."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from attrs import frozen
from scipy.special import stdtr
from sklearn.utils.validation import check_is_fitted

from cascadekit import Array

if TYPE_CHECKING:
    from cascadekit_plugins.learners.mrm.regressor import MRM


@frozen(eq=False, repr=False)
class Summary:
    """The result of `MRM.summary`.

    Attributes:
        table: A row per term, or per target and term, in the table's own units: `coefficient`,
            `std_error`, `t`, `p_value` and `aliased`. With a ridge there is no `t` or `p_value`,
            since the coefficients are biased.
        aliased: The terms that are constant, or a combination of earlier ones. The data cannot
            tell their effect from that of the others, so the coefficients share it.
        equation: The model as text, a line per target.
        residual_sd: The estimated noise of each target, by name.
        degrees_of_freedom: The rows less the parameters. Standard errors need more than 0.
    """

    table: pd.DataFrame
    aliased: list[str]
    equation: str
    residual_sd: dict[str, float]
    degrees_of_freedom: float

    def __repr__(self) -> str:
        noise = ", ".join(f"{sd:.4g}" for sd in self.residual_sd.values())
        lines = [
            self.equation,
            self.table.drop(columns="aliased").to_string(float_format="{:.6g}".format),
            f"Residual standard deviation: {noise}, "
            f"on {self.degrees_of_freedom:.4g} degrees of freedom",
        ]
        if self.aliased:
            lines.append(f"Aliased with earlier terms: {', '.join(self.aliased)}")
        return "\n".join(lines)


def summarise(model: "MRM") -> Summary:
    """Describe a fitted model."""
    check_is_fitted(model)
    terms = ["intercept", *model.terms_]
    targets = model.target_.names
    triangle = model.triangle_
    end = len(terms)
    _, sizes, right = model.directions()
    # A ridge keeps only a share of each direction, which so uses less than one degree of freedom.
    kept = sizes**2 / (sizes**2 + model.ridge)
    freedom = float(model.n_rows_ - 1 - (2 * kept - kept**2).sum())
    residuals = triangle[1:, end:] - triangle[1:, 1:end] @ model.slopes_.T
    noise = np.linalg.norm(residuals, axis=0) / np.sqrt(freedom if freedom > 0 else np.nan)

    # How each coefficient moves with each independent unit of noise.
    response = np.zeros((end, len(sizes) + 1))
    response[1:, 1:] = right.T * (kept / sizes)
    response[0] = np.r_[1.0, -triangle[0, 1:end] @ response[1:, 1:]] / triangle[0, 0]
    errors = np.linalg.norm(model.in_own_units(response), axis=1)[:, None] * noise
    errors[~response.any(axis=1)] = np.nan

    coefficients = model.coefficients()
    with np.errstate(divide="ignore", invalid="ignore"):
        t = coefficients / (np.nan if model.ridge else errors)
    aliased = np.r_[False, _repeats_earlier(right)]
    columns = {"coefficient": coefficients, "std_error": errors, "t": t}
    columns["p_value"] = 2 * stdtr(freedom, -np.abs(t))
    table = pd.DataFrame(
        {name: values.T.ravel() for name, values in columns.items()},
        pd.MultiIndex.from_product([targets, terms], names=["target", "term"]),
    ).assign(aliased=np.tile(aliased, len(targets)))
    if len(targets) == 1:
        table = table.droplevel("target")
    equations = [_equation(name, terms, coefficients[:, j]) for j, name in enumerate(targets)]
    return Summary(
        table=table,
        aliased=[term for term, flag in zip(terms, aliased, strict=True) if flag],
        equation="\n".join(equations),
        residual_sd=dict(zip(targets, noise.tolist(), strict=True)),
        degrees_of_freedom=freedom,
    )


def _repeats_earlier(right: Array) -> Array:
    """Flag the columns that add no direction to those before them."""
    rank, count = right.shape
    if rank == count:
        return np.zeros(count, dtype=bool)
    flags = np.ones(count, dtype=bool)
    basis = np.zeros((rank, rank))
    found = 0
    for j in range(count):
        rest = right[:, j]
        for _ in range(2):  # The second pass removes the rounding of the first.
            rest = rest - (basis[:found] @ rest) @ basis[:found]
        if found < rank and (size := np.linalg.norm(rest)) > 1e-6:
            basis[found] = rest / size
            flags[j] = False
            found += 1
    return flags


def _equation(target: str, terms: list[str], coefficients: Array) -> str:
    parts = [f"{target} = {coefficients[0]:.10g}"]
    for term, value in zip(terms[1:], coefficients[1:], strict=True):
        if value:
            sign = "-" if value < 0 else "+"
            factor = f"[{term}]" if "=" in term else term
            parts.append(f"{sign} {abs(value):.10g}*{factor}")
    return " ".join(parts)
