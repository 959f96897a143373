"""How kernels are compiled and cached."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils, event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL.

    Threads come from the engine's pool. numba's own `parallel=True` aborts under concurrent
    calls, dies after a fork and makes sums depend on the thread count.
    """
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to write the cache
        return cast(Function, numba.njit(**options)(function))


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it.

    numba's cache watches only a kernel's own file: after editing a helper that lives in another,
    delete `kernels/__pycache__`.
    """
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@intrinsic  # type: ignore[untyped-decorator]
def stack_floats(typing_context: Any, width: Any) -> Any:
    """A pointer to `len(width)` floats on the stack, which the compiler can keep in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(numba.float64), len(width) or 1)

    return numba.types.CPointer(numba.float64)(width), generate


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, to someone at a terminal."""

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
