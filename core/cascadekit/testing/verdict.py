"""Runs named checks, and reports every one that fails."""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.errors import ModelFileError, ParameterError, hint
from cascadekit.saving.archive import round_trip
from cascadekit.saving.names import Name

# Code that a stage calls, or is called by, and in which its author has nothing to mend.
_LIBRARIES = {"attr", "cascadekit", "joblib", "numba", "numpy", "pandas", "scipy", "sklearn"}
_LIBRARIES |= sys.stdlib_module_names


class CheckError(AssertionError):
    """One or more checks failed. `failures` has the reason under each check's name."""

    failures: Mapping[str, str] = {}


class Fault(Exception):
    """What one check found."""


def require(holds: Any, fault: str) -> None:
    """Fail the running check unless something holds."""
    if not holds:
        raise Fault(fault)


def require_close(first: Array, second: Array, tolerance: float, fault: str) -> None:
    """Fail the running check unless two outputs agree to a share of the larger value."""
    require(first.shape == second.shape, f"{fault} The shapes are {first.shape}, {second.shape}.")
    allowed = tolerance * np.nanmax(np.abs([first, second]), initial=0)
    if not np.allclose(first, second, rtol=0, atol=allowed, equal_nan=True):
        raise Fault(f"{fault} The largest difference is {np.abs(first - second).max():.3g}.")


def through_a_file(model: Any) -> tuple[Any, list[Name]]:
    """Return a model saved and loaded, with the names in its file. Fail if it cannot be saved."""
    try:
        return round_trip(model)
    except ModelFileError as error:
        raise Fault(str(error)) from None


def run_checks(
    label: str,
    checks: Mapping[str, Callable[[Any], None]],
    subjects: Iterable[Any],
    skip: Iterable[str],
) -> None:
    """Apply each check to each subject, and raise a `CheckError` with all that was found."""
    skipped = [skip] if isinstance(skip, str) else list(skip)
    for name in skipped:
        if name not in checks:
            raise ParameterError(f"There is no check {name!r} to skip. {hint(name, checks)}")
    failures: dict[str, str] = {}
    crashes: dict[str, Exception] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Tiny tables make learners warn, and that is no fault.
        for subject, (name, check) in product(subjects, checks.items()):
            if name in skipped or name in failures:
                continue
            try:
                check(subject)
            except Exception as error:
                cause = _first_cause(error)
                if isinstance(cause, Fault):
                    failures[name] = str(cause)
                    continue
                # A line that raises does so in most checks. Only the first of them reports it.
                place = _place_of(cause)
                if place not in crashes:
                    crashes[place] = cause
                    failures[name] = f"{_described(error)} ({place})"
    if failures:
        listed = "".join(f"\n- {name}: {reason}" for name, reason in failures.items())
        failed = CheckError(f"{label} fails {len(failures)} check(s):{listed}")
        failed.failures = failures
        raise failed from next(iter(crashes.values()), None)


def _described(error: Exception) -> str:
    if isinstance(error, Fault):
        return str(error)
    return f"It raised {type(error).__name__}: {error}"


def _first_cause(error: BaseException) -> Any:
    return error if error.__cause__ is None else _first_cause(error.__cause__)


def _place_of(error: Exception) -> str:
    """Name the last line of the author's own code that an error passed through."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [
        (frame, line)
        for frame, line in frames
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES
    ]
    frame, line = (own or frames)[-1]
    return f"in {frame.f_code.co_qualname}, {frame.f_code.co_filename}:{line}"
