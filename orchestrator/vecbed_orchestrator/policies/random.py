"""`random`: every open route is equally likely."""

from __future__ import annotations

from typing import final

from vecbed_core.task import Route, Task
from vecbed_orchestrator.policy import NativePolicy, Setup, View


@final
class Random(NativePolicy):
    def prepare(self, setup: Setup) -> None:
        self._setup = setup

    def decide(self, task: Task, view: View) -> Route:
        return view.routes[int(self._setup.draw(task) * len(view.routes))]
