"""How the loops are compiled and cached.

Numba checks a cached loop against its own file alone, so no loop calls one in another file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(arguments: str, any_order: bool = False) -> Callable[[Function], Function]:
    """Compile now, for these types alone, so that no later call can start the compiler.

    Args:
        arguments: Their types. `f8[2]` is a C-ordered float64 array with two axes.
        any_order: Whether sums may be reordered, which lets them use vector instructions.
    """
    for axes in (1, 2, 3):
        arguments = arguments.replace(f"[{axes}]", f"[{':,' * (axes - 1)}::1]")
    options = {
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"} if any_order else False,
    }

    def compile_(function: Function) -> Function:
        try:
            return cast(Function, njit(f"({arguments},)", cache=True, **options)(function))
        except Exception:  # no folder takes the cache, or it is damaged; a real fault recurs here
            return cast(Function, njit(f"({arguments},)", **options)(function))

    return compile_
