"""The descriptor of a run in which a policy chooses each task's route."""

from vecbed.kind import Figures, Headline, Kind, Objective
from vecbed.offloading import figures
from vecbed.offloading.aggregator import OffloadingAggregator
from vecbed.report import formatting
from vecbed.report.formatting import number
from vecbed_core.offloading.rows import STAGES
from vecbed_deploy.node_kinds import NODE_KINDS


def _cells(row: Figures) -> list[str]:
    return [
        f"{row['tasks']:,}",
        number(row["failure_pct"], ".2f", "%"),
        number(row["service_time_s"], ",.0f", " ms", 1000),
        number(row["qoe_pct"], ".2f", "%"),
        number(row["energy_j"], ",.1f", " mJ", 1000),
    ]


OFFLOADING = Kind(
    nodes=NODE_KINDS["offloading"],
    objective=Objective(
        column="qoe_pct",
        figure="qoe_pct",
        settled_after="service_time_s",
        name="QoE",
        title="Quality of experience",
        note="Failures count as 0.",
        axis="QoE (%)",
        shown=lambda value: number(value, "z.1f"),
        loss_unit="QoE points",
        loss_form=".2f",
        poor=50,
    ),
    aggregator=OffloadingAggregator,
    metrics="vecbed_services.offloading.metrics:OffloadingMetrics",
    resources=[
        *(f"{link}_{way}" for link in ("wlan", "man", "wan", "cellular") for way in ("up", "down")),
        *("edge_vm", "cloud_vm"),
    ],
    later_stages=[*STAGES][2:],
    subject=formatting.vehicles,
    headings=["Tasks", "Failed", "Service time", "QoE", "Energy"],
    cells=_cells,
    failed="Failed",
    plots_of_tasks=figures.of_tasks,
    plots_over_time=figures.over_time,
    headlines={
        "qoe_pct": Headline("Quality of experience", "QoE (%)", ".2f"),
        "failure_pct": Headline("Failure rate", "Failed (%)", ".2f"),
        "service_time_s": Headline("Service time", "Service time (ms)", ",.0f", 1000),
        "energy_j": Headline("Vehicle energy", "Energy (mJ)", ",.1f", 1000),
    },
    other_figures=[],
    first_cause_colour=0,
    check_preset="highway",
    check_events=[{"what": "cloud-down"}, {"what": "link-down", "link": "cellular"}],
    check_settings={"onboard.open": True},
    steady_settings={"workload.start_from": 0, "workload.start_until": 0},
)
