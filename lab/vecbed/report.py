"""`report.html`: one file that opens offline."""

from importlib import resources
from typing import Any

import jinja2

from vecbed import city_map, wording
from vecbed.figures import OverTime
from vecbed.market import figures as market
from vecbed.offloading import figures as offloading
from vecbed.tally import Tally
from vecbed_core import scenario_file
from vecbed_core.inputs import store
from vecbed_core.scenario import Scenario

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("vecbed"), autoescape=True, undefined=jinja2.StrictUndefined
)


def page(template: str, **content: object) -> str:
    plotly_js = resources.files("plotly") / "package_data" / "plotly.min.js"
    return _TEMPLATES.get_template(template).render(
        plotly_js=plotly_js.read_text(encoding="utf-8"), wording=wording, **content
    )


def render(scenario: Scenario, summary: dict[str, Any], tally: Tally) -> str:
    policy = wording.policy_label(scenario.policy)
    figures: Any = {"offloading": offloading, "market": market}[scenario.kind]
    draw = OverTime(summary, tally.timeline)
    lateness = [draw.lateness()] if scenario.clock == "live" else []
    of_tasks = figures.of_tasks(summary, tally) if summary["tasks"] else []
    if of_tasks and scenario.road.trace:
        missed = "Not sold" if scenario.kind == "market" else "Failed"
        of_tasks.insert(0, city_map.figure(store.arrays_of(scenario), tally.by_site, missed))
    return page(
        f"{scenario.kind}.html",
        s=summary,
        policy=policy,
        scenario=scenario,
        scenario_yaml=scenario_file.dump(scenario.model_copy(update={"policy": policy})),
        step_s=tally.timeline.step_s,
        of_tasks=of_tasks,
        over_time=figures.over_time(tally, draw) + lateness if tally.ended else [],
    )
