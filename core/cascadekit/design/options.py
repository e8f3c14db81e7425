"""Where a caller says to look: bounds, levels, fixed values and constraints."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cascadekit import Array, ParameterError, listed
from cascadekit.design.constraints import Constraints

Ranges = Mapping[str, tuple[Any, Any]]
Levels = Mapping[str, Iterable[Any]]

# Bounds this many times apart are meant as orders of magnitude.
WIDE = 1000


class SpaceOptions(NamedTuple):
    """The options of `optimize` and `suggest` that say where to look."""

    bounds: Ranges | None = None
    levels: Levels | None = None
    fixed: Any = None
    constraints: Constraints = ()
    free: str | Collection[str] = ()
    infer: bool = True
    log: str | Collection[str] = ()

    @property
    def free_inputs(self) -> list[str]:
        """`free` as a list."""
        return _names(self.free)

    @property
    def logged(self) -> list[str]:
        """The inputs on a log scale: those in `log`, and those with wide bounds."""
        wide = [
            name
            for name, pair in self.by_input()[0].items()
            if _is_range(pair) and 0 < WIDE * pair[0] <= pair[1] and name not in self.free_inputs
        ]
        return list(dict.fromkeys([*_names(self.log), *wide]))

    @property
    def log_notes(self) -> list[str]:
        """A sentence on the inputs whose bounds alone put them on a log scale, if there are any."""
        implied = [name for name in self.logged if name not in _names(self.log)]
        return [f"On a log scale, for their wide bounds: {listed(implied)}."] if implied else []

    @property
    def named_inputs(self) -> list[str]:
        """The inputs that have bounds, levels or a fixed value, or that are free or logged."""
        bounds, levels = self.by_input()
        return [*bounds, *levels, *self.free_inputs, *_names(self.log)]

    def infers(self, names: Iterable[str]) -> bool:
        """Tell whether a rule of the runs about these inputs is to be kept."""
        return self.infer and set(names).isdisjoint(self.free_inputs)

    def through(self, fixed: Mapping[str, Any]) -> "SpaceOptions":
        """Return these options with some inputs fixed, whatever was said of them before."""
        bounds, levels = self.by_input()
        return self._replace(
            bounds={name: pair for name, pair in bounds.items() if name not in fixed},
            levels={name: given for name, given in levels.items() if name not in fixed},
            fixed=fixed,
        )

    def settled(self) -> "SpaceOptions":
        """Return these options with all levels, fixed ones too, in lists that can be read twice."""
        bounds, levels = self.by_input()
        return self._replace(bounds=bounds, levels=levels, fixed=None)

    def by_input(self) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """Return bounds and levels, with each fixed input as one level. Refuse one named twice."""
        bounds, levels, fixed = (
            dict({} if part is None else part) for part in (self.bounds, self.levels, self.fixed)
        )
        named = [*bounds, *levels, *fixed]
        for name in named:
            if named.count(name) > 1:
                raise ParameterError(
                    f"Give {name!r} bounds, levels or a fixed value: only one of them."
                )
        levels |= {name: [value] for name, value in fixed.items()}
        return bounds, {name: _listed(name, given) for name, given in levels.items()}


def read_range(name: str, pair: Any) -> tuple[float, float]:
    """Check one input's bounds."""
    if not (_is_range(pair) and np.isfinite(pair).all() and pair[0] <= pair[1]):
        raise ParameterError(
            f"The bounds of {name!r} must be two finite numbers, (low, high): got {pair!r}."
        )
    return pair[0], pair[1]


def level_array(levels: Collection[Any]) -> Array:
    """Return numbers in ascending order, and labels as objects."""
    if all(isinstance(level, Real) for level in levels):
        return np.sort(list(levels))
    return np.array(levels, dtype=object)


def _is_range(pair: Any) -> bool:
    return np.shape(pair) == (2,) and all(isinstance(end, Real) for end in pair)


def _names(given: str | Collection[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _listed(name: str, given: Any) -> list[Any]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    levels = list(dict.fromkeys(given)) if is_list else []
    if not levels or any(pd.isna(level) or level in (np.inf, -np.inf) for level in levels):
        raise ParameterError(f"The levels of {name!r} must be a list of values: got {given!r}.")
    return levels
