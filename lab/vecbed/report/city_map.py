"""The map of a run on a trace, and the table of its sites."""

import numpy as np

from vecbed import storage
from vecbed.aggregation.aggregator import Aggregator
from vecbed.aggregation.timeline import ratio
from vecbed.inputs.plane import Plane
from vecbed.inputs.sites import COLUMNS
from vecbed.report.plots import Figure, plot, values
from vecbed_core.arrays import Array, Columns

_MOST_RINGS = 300


def table(arrays: Columns, aggregator: Aggregator) -> str:
    """It can be edited and given back as `road.sites`."""
    outcomes, more = aggregator.by_site.counts, aggregator.site_columns()
    sites, plane = arrays["sites"].copy(), Plane(*arrays["plane"])
    sites[:, 0], sites[:, 1] = plane.coordinates(*sites.T[:2])
    names = [*(["lon", "lat"] if plane.degrees else COLUMNS[:2]), *COLUMNS[2:]]
    return storage.as_csv(
        [
            {"rsu": rsu}
            | {
                name: None if np.isnan(value) else value
                for name, value in zip(names, site, strict=True)
            }
            | {"tasks": counts.sum(), "succeeded": counts[0]}
            | {name: column[rsu] for name, column in more.items()}
            for rsu, (site, counts) in enumerate(zip(sites.tolist(), outcomes, strict=False))
        ]
    )


def figure(arrays: Columns, outcomes: Array, missed: str) -> Figure:
    """The last row of `outcomes` is of tasks that no site covered. `missed` names a non-success."""
    sites, streets = arrays["sites"], arrays["streets"]
    corner = np.minimum(streets.min(axis=0), sites[:, :2].min(axis=0))
    corner *= Plane(*arrays["plane"]).degrees  # a trace in metres keeps its own coordinates
    (x, y), tasks = (sites[:, :2] - corner).T, outcomes.sum(axis=1)
    failed = 100 * ratio(tasks - outcomes[:, 0], tasks)
    roads = dict(zip("xy", (streets - corner).round().T.tolist(), strict=True))
    marker = {
        "size": values(5 + 25 * np.sqrt(tasks[:-1] / max(1, tasks[:-1].max()))),
        "color": values(np.nan_to_num(failed[:-1])),
        "colorscale": [[0, "#56B4E9"], [0.5, "#E69F00"], [1, "#8f2410"]],
        "cmin": 0,
        "cmax": max(1.0, float(np.nan_to_num(failed[:-1]).max())),
        "colorbar": {"title": {"text": f"{missed} (%)"}, "thickness": 12},
        "line": {"color": "#fff", "width": 1},
        "opacity": 0.9,
    }
    about = [
        f"RSU {rsu}: {count:,} tasks, {np.nan_to_num(share):.1f}% {missed.lower()}"
        for rsu, (count, share) in enumerate(zip(tasks[:-1], failed, strict=False))
    ]
    traces: list[Figure] = [
        roads
        | {"mode": "markers", "marker": {"size": 2.5, "color": "#9aa3af"}, "hoverinfo": "skip"},
        {"x": x.round().tolist(), "y": y.round().tolist(), "mode": "markers", "marker": marker}
        | {"text": about, "hoverinfo": "text"},
    ]
    rings = [
        {"type": "circle", "x0": east - reach, "x1": east + reach, "y0": north - reach}
        | {"y1": north + reach, "layer": "below", "line": {"width": 0}}
        | {"fillcolor": "rgba(86,180,233,0.10)"}
        for east, north, reach in np.column_stack([x, y, sites[:, 2]]).tolist()
        if len(sites) <= _MOST_RINGS
    ]
    note = "Grey is where vehicles drove. A site's area follows the tasks created in its cell."
    if tasks[-1]:
        note += f" {tasks[-1] / tasks.sum():.1%} were created out of range"
        note += f", and {failed[-1]:.1f}% of those failed." if missed == "Failed" else "."
    if idle := int((tasks[:-1] == 0).sum()):
        note += f" {idle:,} of the {len(sites):,} sites had none."
    axes: Figure = {"xaxis": {}, "yaxis": {"scaleanchor": "x", "rangemode": "normal"}}
    drawn = plot("Map", note, traces, "East (m)", "North (m)", shapes=rings, height=560, **axes)
    return drawn | {"wide": True}
