"""The one way that this package compiles a function."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, while NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A damaged cache file, or a full disk, costs a compilation and no more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a cut file raises many types
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on first call, without the GIL, cached on disk wherever a cache can be written."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the package nor the home folder is writable
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once a process. Numba sends this event only after a cache miss."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("clusterbcs"):
            self.said = True
            logging.getLogger("clusterbcs").warning("clusterbcs is compiling; later runs will start at once.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
