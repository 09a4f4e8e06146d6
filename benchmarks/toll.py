"""`toll` against the bandit paper's ten policies, on both presets. Run it again to resume."""

import argparse
from functools import partial
from pathlib import Path

import vecbed
from bandit_paper import BASELINES, PROPOSED
from means import mean, print_table
from measure import for_this_code

VEHICLES = range(100, 2101, 400)


def standing(rows: list[dict], vehicles: int) -> list[str]:
    def qoe(policy: str) -> float:
        return mean(rows, "qoe_pct", policy=policy, vehicles=vehicles)

    best = max(BASELINES + PROPOSED, key=qoe)
    lost, their_lost = 100 - qoe("toll"), 100 - qoe(best)
    met = lost <= (their_lost / 2 if their_lost > 1 else their_lost + 0.3)
    failed = mean(rows, "failure_pct", policy="toll", vehicles=vehicles)
    figures = f"{failed:.2f}", f"{qoe('toll'):.2f}", f"{qoe(best):.2f} (`{best}`)"
    return [f"{vehicles:,}", *figures, f"{qoe('least-delay'):.2f}", "yes" if met else "NO"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/toll")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    out = for_this_code(options.out)
    sweep = partial(vecbed.sweep, seeds=options.seeds)
    everyone = ["toll", *BASELINES, *PROPOSED, "least-delay"]
    hour = {"policy": everyone, "vehicles": VEHICLES, "duration": "60 min", "warmup": "180 s"}
    results = {
        preset: sweep(preset, **hour, out=out / preset).rows
        for preset in ("edgecloudsim", "highway")
    }
    # The preset's vehicles start between 10 and 20 s, so its first 30 s of load end at 40 s.
    cold = sweep("edgecloudsim", policy="toll", duration=40, warmup=0, out=out / "cold")
    print("\nTargets: half the best's lost QoE if it loses over 1 point, else within 0.3 of it;")
    print("on edgecloudsim at 1,700 vehicles, 0.5% failures and QoE 99, and QoE 95 from cold.")
    print_table(
        ["Preset", "Vehicles", "Failed (%)", "QoE", "Best of the ten", "`least-delay`", "Met"],
        (
            [f"`{preset}`", *standing(rows, vehicles)]
            for preset, rows in results.items()
            for vehicles in VEHICLES
        ),
    )
    print(f"\nFrom cold: QoE {mean(cold.rows, 'qoe_pct'):.2f}")


if __name__ == "__main__":
    main()
