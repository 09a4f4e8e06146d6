"""Repeats the study of Tütüncüoğlu and Dán, and sets its claims beside our figures.

It writes their Figures 1 to 3 to a report. Run it again to resume. It needs the `rl` extra.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np

from ceiling import ceilings
from cells import CELLS, each, virtual
from means import print_table
from vecbed.report import pages
from vecbed.report.plots import COLOURS, plot
from vecbed.running import in_memory
from vecbed.studies.comparison.estimates import interval
from vecbed_core.market.rows import OFFERED
from vecbed_core.market.terms import SOLD

BIN = 10_000  # arrivals
PAPERS_CELLS = CELLS[:4]
# `adrap` with no steps inside its model; and with the paper's discounting, and nothing of ours.
VARIANTS = {"untrained": {"steps": 0}, "as-published": {"rent": 0, "caution": 0, "discount": 0.99}}
RIVALS = ["ppo", "mb-ppo", "mrok"]
POLICIES = ["adrap", *VARIANTS, *RIVALS, "thompson", "random-offer"]
CURVES = {
    "payment": "Revenue ($/arrival)",
    "sold": "Offloading probability",
    "surplus": "Consumer surplus ($/arrival)",
}


def samples(cell: str) -> int:
    return 30_000 if cell == "cell-1" else 10_000


def run(cell: str, policy: str, seed: int, arrivals: int, options: dict) -> dict:
    """One learner from cold."""
    name = "adrap" if policy in VARIANTS else policy
    options = options | {"samples": samples(cell)} | VARIANTS.get(policy, {})
    settings = {"policy": name, "seed": seed, "arrivals": arrivals}
    if name in ("adrap", "mb-ppo"):
        settings[f"policy_options.{name}"] = options
    started_s = time.monotonic()
    chunks = list(in_memory.rows_of(virtual(cell, settings)))
    seconds = time.monotonic() - started_s
    rows = {column: np.concatenate([chunk[column] for chunk in chunks]) for column in chunks[0]}
    rows["sold"] = rows["outcome"] == SOLD
    late = np.arange(arrivals) >= samples(cell)
    return {
        "seconds": seconds,
        **{column: rows[column].reshape(-1, BIN).mean(axis=1).tolist() for column in CURVES},
        **{
            column: [np.nanmean(rows[column][late & (rows["app"] == app)]) for app in range(3)]
            for column in OFFERED
        },
    }


def trace(x: list, by_seed: np.ndarray, name: str, colour: int, **more: object) -> dict:
    bounds = [interval(values) for values in by_seed.T]
    reach = [(each["high"] or each["mean"]) - each["mean"] for each in bounds]
    errors = {"array": reach, "thickness": 0.7, "width": 0}
    y, style = [each["mean"] for each in bounds], {"color": COLOURS[colour]}
    return {"x": x, "y": y, "error_y": errors, "name": name, "marker": style, **more}


def section(cell: str, of: dict[str, dict[str, np.ndarray]], ceiling: float) -> dict:
    plots, note = [], "Means over seeds, with 95% intervals."
    for column, label in CURVES.items():
        counts = np.arange(1, of["adrap"][column].shape[1] + 1)
        traces = [
            trace((BIN * counts).tolist(), runs[column].cumsum(axis=1) / counts, policy, colour)
            for colour, (policy, runs) in enumerate(of.items())
        ]
        plots.append(plot(label.split(" (")[0], f"So far. {note}", traces, "Arrivals", label))
    for column, label in zip(OFFERED, ["GIPS", "MHz", "$/GI"], strict=True):
        bars = [trace(["app1", "app2", "app3"], of["adrap"][column], "adrap", 0, type="bar")]
        plots.append(plot(f"ADRAP's {column.split('_')[0]}", note, bars, "", label))
    means = [[policy, share(cell, runs, ceiling)] for policy, runs in of.items()]
    return {"title": cell, "plots": plots, "means": means, "gaps": []}


def after_training(cell: str, runs: dict[str, np.ndarray]) -> np.ndarray:
    """Each seed's revenue for each arrival, once ADRAP has had its samples."""
    return runs["payment"][:, samples(cell) // BIN :].mean(axis=1)


def share(cell: str, runs: dict[str, np.ndarray] | None, ceiling: float) -> str:
    if runs is None:
        return "-"
    found = interval(100 * after_training(cell, runs) / ceiling)
    return f"{found['mean']:.1f} ± {(found['high'] or found['mean']) - found['mean']:.1f}"


def claims(cell: str, of: dict[str, dict[str, np.ndarray]]) -> list[str]:
    ours = after_training(cell, of["adrap"]).mean()
    gains = [ours / after_training(cell, of[rival]).mean() - 1 for rival in RIVALS]
    # PPO has caught up when, over five bins, it earns 99% of what ADRAP does from those arrivals.
    first = samples(cell) // BIN
    theirs, level = (
        np.convolve(of[name]["payment"].mean(axis=0)[first:], np.ones(5), "valid")
        for name in ("ppo", "adrap")
    )
    caught = np.flatnonzero(theirs >= 0.99 * level)
    times = (first + (caught[0] if len(caught) else len(level) - 1) + 2.5) / first
    faster = f"{times:.1f} times" if len(caught) else f"over {times:.0f} times"
    return [f"`{cell}`", *(f"{gain:+.0%}" for gain in gains), faster]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/pricing-paper")
    parser.add_argument("--full", action="store_true", help="the paper's protocol; takes a day")
    parser.add_argument("--cells", nargs="+", default=CELLS[:5], choices=CELLS)
    parser.add_argument("--policies", nargs="+", default=POLICIES, choices=POLICIES)
    parser.add_argument("--seeds", type=int)
    options = parser.parse_args()
    seeds, arrivals = (10, 1_100_000) if options.full else (3, 300_000)
    seeds, policies = options.seeds or seeds, [*dict.fromkeys(["adrap", *options.policies])]
    networks = {"epochs": 600, "draws": 50} if options.full else {}
    pairs = [
        (cell, name)
        for cell, name in product(options.cells, policies)
        if cell in PAPERS_CELLS or name in ("adrap", *VARIANTS)
    ]
    cases = [(*pair, seed, arrivals, networks) for seed in range(1, seeds + 1) for pair in pairs]
    ceiling, results = ceilings(options.out / "runs"), each(run, cases, options.out / "runs")
    study: dict[str, dict[str, dict[str, np.ndarray]]] = {}
    for index, (cell, policy) in enumerate(pairs):
        runs = results[index :: len(pairs)]
        columns = {key: np.array([one[key] for one in runs]) for key in runs[0]}
        study.setdefault(cell, {})[policy] = columns
    page = pages.page(
        "comparison.html",
        policies=[f"The pricing paper's study: {seeds} seeds of {arrivals:,} arrivals"],
        runs=[],
        notes=[],
        about=[],
        events=[],
        headings=["Policy", "Revenue after ADRAP's samples (% of the ceiling)"],
        sections=[section(cell, of, ceiling[cell]) for cell, of in study.items()],
    )
    (options.out / "report.html").write_text(page, encoding="utf-8")
    print(
        "\nRevenue after ADRAP's samples, in % of the ceiling. Targets: 90; none under 85; 300 s."
    )
    print_table(
        ["Cell", *policies, "`adrap`'s worst seed", "Its longest run (s)"],
        (
            [
                f"`{cell}`",
                *(share(cell, of.get(name), ceiling[cell]) for name in policies),
                f"{100 * after_training(cell, of['adrap']).min() / ceiling[cell]:.1f}",
                f"{of['adrap']['seconds'].max():.0f}",
            ]
            for cell, of in study.items()
        ),
    )
    print("\nThe paper claims 50% more revenue, and learning up to 30 times faster than PPO.")
    print_table(
        ["Cell", "Over `ppo`", "Over `mb-ppo`", "Over `mrok`", "Faster than `ppo`"],
        (claims(cell, of) for cell, of in study.items() if {*RIVALS} <= of.keys()),
    )
    print(f"\nReport: {options.out / 'report.html'}")


if __name__ == "__main__":
    main()
