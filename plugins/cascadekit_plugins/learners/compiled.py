"""Lets a compiled kernel be written as several functions, at no cost in speed."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def subroutine(function: F) -> F:
    """Compile a function into the kernels that call it, with their `fastmath`.

    A kernel that is called by another counts references to each array that it is given, which
    can take longer than its work. A subroutine counts none, so it cannot make or return an array.
    """
    register = register_jitable(
        _nrt=False, forceinline=True, error_model="numpy", no_cfunc_wrapper=True
    )
    return register(function)
