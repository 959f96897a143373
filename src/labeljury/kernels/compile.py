"""How kernels are compiled and cached."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
_LAST_TRIED_NUMBA = (0, 68)
"""`_QuickCache` relies on numba's internals, so later versions use numba's own loader."""


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL.

    Threads come from the engine's pool. numba's own `parallel=True` aborts under concurrent
    calls, dies after a fork and makes sums depend on the thread count.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write the cache
        if numba.config.DISABLE_JIT:
            return function
        compiled.enable_caching()
        if numba.version_info.short <= _LAST_TRIED_NUMBA:
            compiled._cache.__class__ = _QuickCache
    return cast(Function, compiled)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing numba's compiler and SciPy, as numba would. Those
    imports take a third of a small run, and compiled code needs only the runtime."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)


def vectorised(function: Function) -> Function:
    """Compile a loop that a kernel calls, allowing its sums to be reordered for SIMD."""
    return cast(
        Function,
        numba.njit(error_model="numpy", fastmath={"contract", "reassoc", "nsz", "nnan"})(function),
    )


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it.

    numba's cache watches only a kernel's own file: after editing a helper that lives in another,
    delete `kernels/__pycache__`.
    """
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@intrinsic  # type: ignore[untyped-decorator]
def stack_floats(typing_context: Any, width: Any) -> Any:
    """Allocate `len(width)` floats on the stack, which the compiler can keep in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(numba.float64), len(width) or 1)

    return numba.types.CPointer(numba.float64)(width), generate


@intrinsic  # type: ignore[untyped-decorator]
def float_of_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.float64))

    return numba.float64(numba.int64), generate


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Tells a user at a terminal, once, that the pause is for compiling."""

    shown = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("labeljury.") and not self.shown:
            self.shown = True
            if sys.stderr is not None and sys.stderr.isatty():
                print("Compiling for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
