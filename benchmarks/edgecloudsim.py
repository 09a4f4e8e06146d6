"""The `edgecloudsim` preset beside results measured with EdgeCloudSim itself."""

import argparse
import csv
from pathlib import Path
from statistics import fmean

import vecbed
from means import print_table, values
from measure import for_this_code

POLICIES = ["random", "predictive", "game-theory", "mab"]
VEHICLES = [500, 900, 1300, 1700]
# Our column, the reference's, a factor and a format.
MEASURES = [
    ("failure_pct", "failed_pct", 1, ".2f"),
    ("qoe_pct", "qoe_pct", 1, ".1f"),
    ("service_time_s", "service_time_s", 1000, ".0f"),
]


def line(rows: list[dict], reference: list[dict], policy: str, vehicles: int) -> list[str]:
    key = policy.upper().replace("-", "_"), str(vehicles)
    runs = [row for row in reference if (row["policy"], row["vehicles"]) == key]
    points, ratio = (5, 0.10) if policy == "mab" else (2, 0.05)
    cells, met = [], True
    for metric, column, factor, form in MEASURES:
        ours = [factor * value for value in values(rows, metric, policy=policy, vehicles=vehicles)]
        theirs = [factor * float(row[column]) for row in runs]
        allowed = points if factor == 1 else ratio * fmean(theirs)
        met &= abs(fmean(ours) - fmean(theirs)) <= allowed
        outside = any(not min(ours) <= value <= max(ours) for value in theirs)
        cells.append(f"{fmean(ours):{form}} / {fmean(theirs):{form}}{' †' * outside}")
    return [f"`{policy}`", f"{vehicles:,}", *cells, "yes" if met else "NO"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="a CSV file with a row for each of its runs")
    parser.add_argument("--out", type=Path, default="runs/edgecloudsim")
    options = parser.parse_args()
    reference = list(csv.DictReader(options.reference.read_text().splitlines()))
    rows = vecbed.sweep(
        "edgecloudsim", policy=POLICIES, vehicles=VEHICLES, seeds=3, out=for_this_code(options.out)
    ).rows
    print("\nOurs / theirs. †: one of their runs lies outside the range of our three seeds.")
    print("Targets: 2 points, and 5% on service time; for mab, 5 points and 10%.")
    print_table(
        ["Policy", "Vehicles", "Failed (%)", "QoE", "Service time (ms)", "Met"],
        (line(rows, reference, policy, vehicles) for policy in POLICIES for vehicles in VEHICLES),
    )


if __name__ == "__main__":
    main()
