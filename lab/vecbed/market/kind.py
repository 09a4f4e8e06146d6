"""The descriptor of a run in which a policy sells each arrival compute and bandwidth."""

from vecbed.kind import Figures, Headline, Kind, Objective
from vecbed.market import figures
from vecbed.market.aggregator import MarketAggregator
from vecbed.report import formatting
from vecbed.report.formatting import dollars, number
from vecbed_core.config.scenario import Scenario
from vecbed_core.market.rows import OFFERED
from vecbed_deploy.node_kinds import NODE_KINDS


def _cells(row: Figures) -> list[str]:
    return [
        f"{row['tasks']:,}",
        number(row["offload_pct"], ".1f", "%"),
        dollars(row["revenue_per_arrival"]),
        dollars(row["consumer_surplus"]),
        number(row["offered_price"], ".3g"),
        number(row["offered_compute_gips"], ",.0f"),
        number(row["offered_bandwidth_mhz"], ".1f"),
    ]


def _subject(scenario: Scenario) -> str:
    """A lone cell's source of arrivals is no vehicle."""
    is_lone = scenario.road.rsus == 1 and not scenario.road.trace
    return formatting.plural(scenario.scale, "cell") if is_lone else formatting.vehicles(scenario)


MARKET = Kind(
    nodes=NODE_KINDS["market"],
    objective=Objective(
        column="payment",
        figure="revenue_per_arrival",
        settled_after="decision_s",
        name="Revenue",
        title="Revenue",
        note="For each arrival.",
        axis="Revenue ($)",
        shown=dollars,
        loss_unit="$/arrival",
        loss_form=".4g",
        poor=0,
    ),
    aggregator=MarketAggregator,
    metrics="vecbed_services.market.metrics:MarketMetrics",
    resources=["compute", "bandwidth"],
    later_stages=["held_s"],
    subject=_subject,
    headings=["Arrivals", "Sold", "Revenue each", "Surplus each", "$/GI", "GIPS", "MHz"],
    cells=_cells,
    failed="Not sold",
    plots_of_tasks=figures.of_tasks,
    plots_over_time=figures.over_time,
    headlines={
        "revenue_per_arrival": Headline("Revenue", "Revenue ($/arrival)", ".4g"),
        "offload_pct": Headline("Offloading", "Offloaded (%)", ".1f"),
        "consumer_surplus": Headline("Consumer surplus", "Surplus ($/arrival)", ".4g"),
    },
    other_figures=["acceptance_pct", "price_paid", *(f"offered_{name}" for name in OFFERED)],
    first_cause_colour=1,
    check_preset="cell-v",
    check_events=[],
    check_settings={},
    steady_settings={},
)
