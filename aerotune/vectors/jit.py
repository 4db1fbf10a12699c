"""How vector code is compiled."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

from aerotune.hashing import PACKAGE, source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Without its runtime Numba counts no references, and refuses code that would allocate.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "nogil": True}


def piece(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    # Numba notices a change to the function's own file only, so the cache entry is named after all that it may call.
    folders = Path(__file__).parent, PACKAGE / Path(inspect.getfile(function)).relative_to(PACKAGE).parts[0]
    function.__qualname__ += "".join(f"_{source_digest(folder)}" for folder in folders)
    return cast(Function, njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def loops(function: Function) -> Function:
    """Compile plain loops, whose sums may be reordered and vectorised, and cache them on disk."""
    fast = {"reassoc", "contract", "nsz", "nnan"}
    return cast(Function, njit(cache=True, error_model="numpy", fastmath=fast)(function))
