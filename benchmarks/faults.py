"""The WAN loses half its bandwidth: `toll` against the best fixed split for what is left."""

from itertools import product
from statistics import fmean

import numpy as np
from loky import get_reusable_executor

from means import print_table
from random_scenarios import best_split
from vecbed.inputs import scenario_file
from vecbed.running import in_memory

PRESETS, SEEDS = ["edgecloudsim", "highway"], range(1, 6)
FAULT_S = 240
WINDOWS_S = [(10, 30), (10, 180)]  # after the fault


def toll(preset: str, seed: int) -> list[float]:
    fault = {"at": f"{FAULT_S} s", "what": "link", "link": "wan", "bandwidth": "50%"}
    settings = {"clock": "virtual", "seed": seed, "duration": f"{FAULT_S + 180} s"}
    chunks = list(
        in_memory.rows_of(scenario_file.load(preset, [*settings.items(), ("events", [fault])]))
    )
    since_s, qoe = (np.concatenate([c[name] for c in chunks]) for name in ("created_s", "qoe_pct"))
    since_s -= FAULT_S
    return [qoe[(since_s >= start) & (since_s < end)].mean() for start, end in WINDOWS_S]


def split(preset: str, seed: int) -> float:
    base = scenario_file.load(preset)
    degraded = {"preset": preset, "clock": "virtual", "duration": "180 s", "warmup": "60 s"}
    degraded["links"] = {"wan": {"bandwidth": f"{base.links.wan.bandwidth_mbps / 2} Mbps"}}
    return best_split(degraded | {"apps": dict.fromkeys(base.apps)}, seed)[0]


def main() -> None:
    cases, lines = list(zip(*product(PRESETS, SEEDS), strict=True)), []
    ours, theirs = (list(get_reusable_executor().map(job, *cases)) for job in (toll, split))
    for index, preset in enumerate(PRESETS):
        runs = slice(index * len(SEEDS), (index + 1) * len(SEEDS))
        figures = [*np.mean(ours[runs], axis=0), fmean(theirs[runs])]
        lines.append([f"`{preset}`", *(f"{figure:.2f}" for figure in figures)])
    print("QoE, means of five seeds. Target: toll is at most 2 points under the split.")
    windows = [f"`toll`, {start} to {end} s after" for start, end in WINDOWS_S]
    print_table(["Preset", *windows, "Best fixed split"], lines)


if __name__ == "__main__":
    main()
