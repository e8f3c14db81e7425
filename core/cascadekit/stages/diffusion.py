"""What an equation of drug release must provide."""

from collections.abc import Callable, Mapping
from inspect import signature
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError

Bounds = Mapping[str, tuple[float, float]]


class DiffusionModel:
    """An equation for the fraction of a drug released by a time. Write `parameters` and `release`.

        class Hyperbolic(DiffusionModel):
            parameters = {"half_time": (0, np.inf)}

            def release(self, t, half_time):
                return t / (half_time + t)

    No start values, derivatives or units are needed.

    Attributes:
        parameters: Each parameter's name, with its lowest and highest value.
        release: The equation: `release(t, *parameters)` gives the fraction released, where 1 is
            the whole dose. `t` and each parameter are 1-D arrays of one length, since many
            profiles are fitted in one call: work element by element, with `np.where` for `if`.
        amounts: The parameters that set the height of a curve that does not level off at 1,
            such as `k` in `k * t`. They are reported in percent for a table in percent.
        diffusivity: The parameter, if any, that is a diffusivity over the squared size of the
            device. It is reported as a diffusivity where the size is given.
        valid_up_to: The fraction released up to which the equation holds, if not to the end. It is
            then fitted to the points before release first passes that fraction.
    """

    parameters: Bounds
    release: Callable[..., Array]
    amounts: tuple[str, ...] = ()
    diffusivity: str | None = None
    valid_up_to: float | None = None

    def curve(self, t: ArrayLike, *values: ArrayLike, **named: ArrayLike) -> Array:
        """Evaluate the equation on numbers or on arrays of any shapes that broadcast.

        Args:
            t: The times.
            values: The parameters, in their order.
            named: Or by their names.

        Returns:
            The fraction released.

        Raises:
            ParameterError: If a parameter is missing, unknown or given twice.
        """
        given = dict(zip(self.parameters, values, strict=False), **named)
        if given.keys() != self.parameters.keys() or len(values) + len(named) != len(given):
            raise ParameterError(
                f"{self!r} takes one value for each of {', '.join(self.parameters)}: "
                f"got {len(values)} by position and {', '.join(named) or 'none'} by name."
            )
        arrays = np.broadcast_arrays(t, *(given[name] for name in self.parameters))
        with np.errstate(all="ignore"):
            flat = self.evaluate(*(array.astype(float).ravel() for array in arrays))
        return flat.reshape(arrays[0].shape)

    def evaluate(self, t: Array, *values: Array) -> Array:
        """Call `release` on 1-D arrays of one length. An undefined value at time zero is 0."""
        # Copies, since `t[t == 0] = tiny` in an equation must not change the caller's data.
        named = {name: value.copy() for name, value in zip(self.parameters, values, strict=True)}
        result = np.asarray(self.release(t.copy(), **named))
        if result.shape != t.shape:
            raise ParameterError(
                f"{self!r}.release must return one value for each time: "
                f"got shape {result.shape} for {len(t)} times."
            )
        undefined = np.isnan(result)
        return np.where(undefined & (t == 0), 0.0, result) if undefined.any() else result

    def bounds(self, replaced: Bounds) -> Bounds:
        """Return each parameter's checked bounds, with `replaced` in place of the model's own."""
        bounds = {name: replaced.get(name, pair) for name, pair in self.parameters.items()}
        for name, pair in bounds.items():
            if not _is_range(pair):
                raise ParameterError(
                    f"The bounds of {name!r} in {self!r} must be two numbers (low, high) in "
                    f"order, with np.inf for no limit: got {pair!r}."
                )
        return bounds

    def check(self) -> None:
        """Raise a `ParameterError` if the declarations do not match the equation."""
        parameters = getattr(self, "parameters", None)
        if not isinstance(parameters, Mapping) or not parameters or not hasattr(self, "release"):
            raise ParameterError(
                f"{self!r} needs `parameters`, such as {{'k': (0, np.inf)}}, "
                "and a method `release(self, t, k)`."
            )
        self.bounds({})
        try:
            signature(self.release).bind(None, **parameters)
        except TypeError as error:
            raise ParameterError(
                f"{self!r}.release must take the time, then {', '.join(parameters)}: {error}."
            ) from None
        for name in (*self.amounts, self.diffusivity):
            if name is not None and name not in parameters:
                raise ParameterError(
                    f"{self!r} names {name!r} as an amount or diffusivity, but not as a parameter."
                )

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


def _is_range(pair: tuple[float, float]) -> bool:
    if np.shape(pair) != (2,) or not all(isinstance(end, Real) for end in pair):
        return False
    low, high = pair
    return low <= high and low < np.inf and high > -np.inf
