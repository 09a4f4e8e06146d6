"""`report.html`: one file that opens offline."""

from importlib import resources
from typing import Any

import jinja2

from vecbed.aggregation.aggregator import Aggregator
from vecbed.inputs import scenario_file
from vecbed.report import city_map, formatting
from vecbed.report.plots import OverTime
from vecbed_core.config.scenario import Scenario

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("vecbed.report"), autoescape=True, undefined=jinja2.StrictUndefined
)


def page(template: str, **content: object) -> str:
    plotly_js = resources.files("plotly") / "package_data" / "plotly.min.js"
    return _TEMPLATES.get_template(template).render(
        plotly_js=plotly_js.read_text(encoding="utf-8"), formatting=formatting, **content
    )


def render(scenario: Scenario, summary: dict[str, Any], aggregator: Aggregator) -> str:
    kind = aggregator.kind
    policy = formatting.policy_label(scenario.policy)
    draw = OverTime(summary, aggregator.timeline)
    lateness = [draw.lateness()] if scenario.clock == "live" else []
    of_tasks = kind.plots_of_tasks(summary, aggregator) if summary["tasks"] else []
    if of_tasks and scenario.road.trace:
        of_tasks.insert(0, city_map.figure(scenario.arrays, aggregator.by_site.counts, kind.failed))
    return page(
        f"{scenario.kind}.html",
        s=summary,
        kind=kind,
        policy=policy,
        scenario=scenario,
        scenario_yaml=scenario_file.dump(scenario.model_copy(update={"policy": policy})),
        step_s=aggregator.timeline.step_s,
        of_tasks=of_tasks,
        over_time=kind.plots_over_time(aggregator, draw) + lateness if aggregator.ended else [],
    )
