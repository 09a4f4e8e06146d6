"""All that vecbed changes in Ray's private modules, for want of a public setting.

Each patch fails at once if Ray no longer has what it replaces, and `test_ray_private.py`
fails if Ray no longer uses it.
"""

import contextlib
from collections.abc import Iterator
from unittest.mock import patch


@contextlib.contextmanager
def without_idle_processes() -> Iterator[None]:
    """A private Ray needs no autoscaler, log monitor or usage server. They would take a quarter
    of the start-up."""
    names = "start_monitor", "start_log_monitor", "start_api_server"
    nothing = dict.fromkeys(names, lambda *arguments, **options: None)
    with patch.multiple("ray._private.node.Node", **nothing):  # type: ignore[call-overload]
        yield


@contextlib.contextmanager
def without_uploads() -> Iterator[None]:
    """Under `uv run`, Ray uploads the working folder. It reads the variable that turns this off
    only when it is imported, which the user may have done already."""
    with patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
        yield
