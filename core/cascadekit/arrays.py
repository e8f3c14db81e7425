"""Array types, and the compiler for hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Index = NDArray[np.intp]

F = TypeVar("F", bound=Callable[..., Any])


def kernel(*, allocates: bool = True, **options: Any) -> Callable[[F], F]:
    """Compile a function with numba: without the GIL, and cached on disk where that is possible.

    Args:
        allocates: False if it makes and returns no array. It then counts no references to those
            that it is given, so it is quicker to compile and to call.
        options: Keywords of `numba.njit`.

    Returns:
        A decorator.
    """
    from numba import njit

    # The wrapper for callers in C takes time to compile, and there are none.
    defaults = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates}
    options = defaults | options

    def compile_(function: F) -> F:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Neither the install folder nor the home folder is writable.
            return njit(**options)(function)

    return compile_
