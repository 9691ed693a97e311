"""Runs a user's torch code in double precision. It never imports torch itself."""

import contextlib
import functools
import sys
from typing import Any


def double_precision() -> contextlib.AbstractContextManager[Any]:
    """Return a context in which torch treats this thread's float32 tensors as float64."""
    return _double_precision_mode()()  # type: ignore[no-any-return]


@functools.cache
def _double_precision_mode() -> Any:
    torch = sys.modules["torch"]

    def widened(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(widened, value))
        is_single = isinstance(value, torch.Tensor) and value.dtype is torch.float32
        return value.double() if is_single else value

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined, misc]
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            name = getattr(func, "__name__", "")
            if name == "__setitem__" or (name.endswith("_") and not name.endswith("__")):
                return func(*args, **(kwargs or {}))  # a write must not go to a copy
            return widened(func(*widened(args), **(kwargs or {})))

    return Mode
