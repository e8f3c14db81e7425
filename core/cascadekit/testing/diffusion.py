"""`check_diffusion_model`, and the checks that it runs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError
from cascadekit.stages.diffusion import DiffusionModel
from cascadekit.testing.verdict import Fault, require, require_close, run_checks, through_a_file
from cascadekit_registry import active_registry

CURVES = 40
TIMES = np.r_[0, np.geomspace(0.01, 10, 30)]
ROUNDING = 1e-9


def check_diffusion_model(model: Any, *, skip: Iterable[str] = ()) -> None:
    """Check an equation of release on 40 sets of parameters drawn from within its bounds.

    | Check | Fails when |
    |---|---|
    | `declarations` | `parameters`, `amounts` and the arguments of `release` disagree |
    | `inputs`, `batch`, `saving` | As in `check_stage` |
    | `defined` | A value is NaN within the bounds |
    | `start` | Something is released at time zero |
    | `range` | A curve leaves 0 to 1, and no `amounts` are declared |
    | `rising` | A curve falls. If `amounts` are declared, only when all 40 curves fall. |
    | `parameters` | A parameter has no effect |

    Args:
        model: A `DiffusionModel`, its class or its registered name.
        skip: The names of checks to leave out.

    Raises:
        CheckError: An `AssertionError` that gives each failed check with its reason.
    """
    if isinstance(model, str):
        model = active_registry().load("diffusion model", model)
    if isinstance(model, type):
        model = model()
    if not isinstance(model, DiffusionModel):
        raise ParameterError(f"check_diffusion_model needs a DiffusionModel: got {model!r}.")
    # Nothing else can be tried until the declarations are right.
    run_checks(repr(model), {"declarations": _declarations}, [model], ())
    run_checks(repr(model), CHECKS, [model], skip)


def _declarations(model: DiffusionModel) -> None:
    try:
        model.check()
    except ParameterError as error:
        raise Fault(str(error)) from None


def _values(model: DiffusionModel) -> Array:
    """Return ordinary values: a row for each parameter, and a column for each curve."""
    rng = np.random.default_rng(0)
    rows = []
    for low, high in model.parameters.values():
        step = np.exp(rng.uniform(-3, 1.5, CURVES))
        if np.isfinite(low) and np.isfinite(high):
            rows.append(low + (high - low) * step / np.exp(1.5))
        elif np.isfinite(low):
            rows.append(low + step)
        elif np.isfinite(high):
            rows.append(high - step)
        else:
            rows.append(step * rng.choice([-1, 1], CURVES))
    return np.array(rows)


def _curves(model: DiffusionModel, values: Array | None = None) -> Array:
    return model.curve(TIMES, *(_values(model) if values is None else values)[:, :, None])


def _everywhere(model: DiffusionModel, wrong: Array, fault: str) -> None:
    """Fail at the first wrong point, naming its time and parameters."""
    if wrong.any():
        curve, time = np.argwhere(wrong)[0]
        values = zip(model.parameters, _values(model)[:, curve], strict=True)
        where = ", ".join(f"{name}={value:.3g}" for name, value in values)
        found = _curves(model)[curve, time]
        raise Fault(f"It gives {found:.3g} at t={TIMES[time]:.3g}, {where}. {fault}")


def _inputs(model: DiffusionModel) -> None:
    given = np.vstack([np.linspace(0.1, 10, CURVES), _values(model)])
    before = given.copy()
    model.release(given[0], **dict(zip(model.parameters, given[1:], strict=True)))
    require(np.array_equal(given, before), "It wrote to the times or the parameters.")


def _batch(model: DiffusionModel) -> None:
    together = _curves(model)
    values = _values(model)
    for curve in range(0, CURVES, 4):
        alone = np.array([model.curve(time, *values[:, curve]) for time in TIMES[::5]])
        fault = "A point's value depends on the other points in the call, or on chance."
        require_close(alone, together[curve, ::5], ROUNDING, fault)


def _defined(model: DiffusionModel) -> None:
    curves = _curves(model)
    # A curve that sets its own height may overflow, and the fitter steps back from that.
    wrong = np.isnan(curves) if model.amounts else ~np.isfinite(curves)
    _everywhere(model, wrong, "Narrow the bounds, or clip with np.maximum.")


def _start(model: DiffusionModel) -> None:
    wrong = (TIMES == 0) & (np.abs(_curves(model)) > ROUNDING)
    _everywhere(model, wrong, "Nothing is released at time zero. A burst comes just after it.")


def _range(model: DiffusionModel) -> None:
    if not model.amounts:
        curves = _curves(model)
        wrong = (curves < -ROUNDING) | (curves > 1 + ROUNDING)
        fault = "Return a fraction, or name in `amounts` the parameters that set the height."
        _everywhere(model, wrong, fault)


def _rising(model: DiffusionModel) -> None:
    falls = np.diff(_curves(model), prepend=-np.inf) < -ROUNDING
    # A polynomial is free to turn down for some values, though not for all.
    if not model.amounts or falls.any(axis=1).all():
        _everywhere(model, falls, "That is less than before, and cumulative release cannot fall.")


def _parameters(model: DiffusionModel) -> None:
    for row, (name, (low, high)) in enumerate(model.parameters.items()):
        values = _values(model)
        values[row] = values[row, ::-1]
        same = np.array_equal(_curves(model), _curves(model, values), equal_nan=True)
        require(low == high or not same, f"The parameter {name!r} has no effect.")


def _saving(model: DiffusionModel) -> None:
    holder = BaseEstimator()
    holder.diffusion_model = model
    loaded = through_a_file(holder)[0].diffusion_model
    same = np.array_equal(_curves(model), _curves(loaded), equal_nan=True)
    require(same, "Its curves differ after saving and loading.")


CHECKS = {
    "inputs": _inputs,
    "batch": _batch,
    "defined": _defined,
    "start": _start,
    "range": _range,
    "rising": _rising,
    "parameters": _parameters,
    "saving": _saving,
}
