"""Pickles from release 0.1.0, such as a policy's table of routes, look for these here."""

from vecbed_core.offloading.task import App, Route, Task

__all__ = ["App", "Route", "Task"]
