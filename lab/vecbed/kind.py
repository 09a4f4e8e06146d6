"""What differs between the kinds of run. `offloading/kind.py` and `market/kind.py` each fill it in.

The layers below cannot import this, so each has its own part: the `Scenario` subclass in the core,
`PolicyKind` in the orchestrator, and `NodeKind` in deploy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from vecbed_core.config.scenario import Scenario
from vecbed_deploy.node_kinds import NodeKind

type Figures = dict[str, Any]  # a summary, or its part for one app, route or level


class Headline(NamedTuple):
    title: str
    heading: str
    form: str
    scale: float = 1


class Objective(NamedTuple):
    """What a policy is judged by, for each task."""

    column: str
    figure: str  # its mean's key in a summary
    settled_after: str  # the column with the time from which nothing can change it
    name: str
    title: str
    note: str
    axis: str
    shown: Callable[[float | None], str]
    loss_unit: str
    loss_form: str
    poor: float  # a stress test remarks on a mean that is no higher


class Kind(NamedTuple):
    nodes: NodeKind
    objective: Objective
    aggregator: Callable[[Any, Kind], Any]
    metrics: str  # `module:Class`, as the Prometheus client is slow to import
    resources: list[str]  # whose loads are metered
    later_stages: list[str]  # the columns with the times that follow a task's decision
    # A run's report.
    subject: Callable[[Scenario], str]
    headings: list[str]
    cells: Callable[[Figures], list[str]]
    failed: str  # the word for a task that is no success
    plots_of_tasks: Callable[[Figures, Any], list[Any]]
    plots_over_time: Callable[[Any, Any], list[Any]]
    # Comparisons. Paired differences are drawn for the first headline.
    headlines: dict[str, Headline]
    other_figures: list[str]
    first_cause_colour: int  # as in a run's report
    # The conformance suite, and stress tests.
    check_preset: str
    check_events: list[dict[str, object]]
    check_settings: dict[str, object]
    steady_settings: dict[str, object]  # with which the load is level from time 0

    @property
    def labels(self) -> dict[str, list[str]]:
        """The names for which some columns' numbers stand."""
        return {column.name: column.labels for column in self.nodes.columns if column.labels}
