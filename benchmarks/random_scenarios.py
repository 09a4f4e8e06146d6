"""`toll` against the best fixed split in hindsight, on scenarios drawn at random.

docs/validation.md says which scenarios tuned `toll`. The default ones did not.
"""

import argparse
import random
from math import exp, log
from statistics import fmean

from loky import get_reusable_executor

from vecbed.inputs import scenario_file
from vecbed.running import in_memory

ROUTES = "edge", "cloud_rsu", "cloud_cellular"
LEAST_GAIN = 0.02
Split = tuple[tuple[int, ...], ...]  # for each app, the twentieths of it on each route


def draw(number: int) -> dict:
    """Either preset, with 2 to 5 apps of its own, and capacities a half to twice the preset's."""
    rng = random.Random(number)

    def between(low: float, high: float) -> float:
        return round(exp(rng.uniform(log(low), log(high))), 2)

    weights = [rng.randint(1, 4) for _ in range(rng.randint(2, 5))]
    apps = {}
    for index, weight in enumerate(weights):
        length = between(2000, 25_000)
        apps[f"app{index}"] = {
            "share": f"{100 * weight / sum(weights):.4f}%",
            "gap": f"{between(3, 15)} s",
            "input": f"{between(10, 80)} KB",
            "output": f"{between(10, 80)} KB",
            "length": f"{length} MI",
            "edge_share": f"{length / 500:.1f}%",
            "cloud_share": f"{length / 2500:.1f}%",
            "deadline": f"{between(0.4, 2)} s",
            "sensitivity": round(rng.uniform(0.2, 0.9), 2),
        }
    preset = ("highway", "edgecloudsim")[number % 2]
    base = scenario_file.load(preset)
    return {
        "preset": preset,
        "clock": "virtual",
        "vehicles": rng.randint(600, 2100),
        "duration": "180 s",
        "warmup": "60 s",
        "apps": apps,
        "links": {
            name: {
                "bandwidth": f"{getattr(base.links, name).bandwidth_mbps * between(0.5, 2)} Mbps"
            }
            for name in ("wlan", "wan", "cellular")
        },
        "edge": {"speed": f"{base.edge.speed_mips * between(0.5, 2)} MIPS"},
        "cloud": {"vms": round(20 * between(0.5, 2))},
    }


def qoe(scenario: dict, policy: str, seed: int, options: dict | None = None) -> float:
    changes = {"policy": policy, "seed": seed, "policy_options": {policy: options or {}}}
    return in_memory.summary_of(scenario_file.load(scenario | changes))["qoe_pct"]


def best_split(scenario: dict, seed: int, hint: Split | None = None) -> tuple[float, Split]:
    """Coordinate search on the run's own tasks: move some of one app from one route to another.

    `hint`, the best split for another seed, saves the coarse steps.
    """
    scores: dict[Split, float] = {}

    def score(split: Split) -> float:
        if split not in scores:
            rows = [dict(zip(ROUTES, (n / 20 for n in row), strict=True)) for row in split]
            options = {"probabilities": dict(zip(scenario["apps"], rows, strict=True))}
            scores[split] = qoe(scenario, "fixed", seed, options)
        return scores[split]

    starts = [(20, 0, 0), (8, 9, 3), (0, 14, 6)]
    best = hint or max(((row,) * len(scenario["apps"]) for row in starts), key=score)
    moves = [(a, b) for a in range(3) for b in range(3) if a != b]
    for step in (3, 1) if hint else (20, 8, 3, 1):
        before = None
        while best != before and score(best) < 100 - LEAST_GAIN:
            before = best
            for app in range(len(best)):
                for source, target in moves:
                    row = list(best[app])
                    moved = min(step, row[source])
                    row[source] -= moved
                    row[target] += moved
                    trial = (*best[:app], tuple(row), *best[app + 1 :])
                    best = trial if score(trial) > score(best) + LEAST_GAIN else best
    return score(best), best


def contest(number: int, seeds: int) -> tuple[float, float]:
    scenario, ours, theirs, split = draw(number), [], [], None
    for seed in range(1, seeds + 1):
        ours.append(qoe(scenario, "toll", seed))
        score, split = best_split(scenario, seed, split)
        theirs.append(score)
    return fmean(ours), fmean(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    numbers = range(options.first, options.first + options.count)
    gaps = []
    print("scenario   toll  best split")
    results = get_reusable_executor().map(contest, numbers, [options.seeds] * len(numbers))
    for number, (ours, split) in zip(numbers, results, strict=True):
        gaps.append(ours - split)
        print(f"{number:8} {ours:6.2f} {split:11.2f}", flush=True)
    print(f"toll less the best split: mean {fmean(gaps):+.2f}, worst {min(gaps):+.2f} (target: -1)")


if __name__ == "__main__":
    main()
