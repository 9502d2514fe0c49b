"""Compiling with Numba."""

from collections.abc import Callable
from typing import Any

import numba


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the GIL, cached beside the source or else in the user's cache folder."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # neither is writable, as for a container's user who has no home
            return numba.njit(nogil=True, **options)(function)

    return decorate
