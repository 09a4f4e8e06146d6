"""Live lateness, start-up, memory and agreement with the virtual clock, at rising scales.

A scale counts as faithful only if every repeat is. It stops at the first that is not, so the scale
that it ends with is this machine's size. Run it on an otherwise idle machine.
"""

import argparse

import unary_baseline
from measure import Measured, require_compiled, run

TASKS_PER_S_AT_SCALE_1 = 1700 * (0.30 / 3 + 0.35 / 5 + 0.35 / 15)


def against_virtual(ours: dict, model: dict) -> str:
    if ours["kind"] == "market":
        return f"revenue {ours['revenue_per_arrival'] / model['revenue_per_arrival'] - 1:+.2%}"
    return (
        f"failed {ours['failure_pct'] - model['failure_pct']:+.3f}, "
        f"QoE {ours['qoe_pct'] - model['qoe_pct']:+.3f}, "
        f"service time {ours['service_time_s'] / model['service_time_s'] - 1:+.2%}"
    )


def describe(scale: int, live: Measured, virtual: Measured) -> str:
    ours = live.summary
    cpu_s = {each["name"]: each["cpu_s"] for each in ours["services"]} | {
        "driver": live.driver_cpu_s
    }
    costs = ", ".join(f"{name} {1e6 * each / live.rows:.1f}" for name, each in cpu_s.items())
    return (
        f"{scale:5} {ours['vehicles'] * scale:8,} {live.rows / ours['duration_s']:7,.0f} "
        f"{ours['lateness_ms']['p50']:6.1f} {ours['lateness_ms']['p99']:6.1f} "
        f"{'yes' if ours['faithful'] else 'NO':>8} {live.first_task_s:7.1f} "
        f"{live.pss_mb:6,.0f} {live.rss_mb:6,.0f}  {against_virtual(ours, virtual.summary)}"
        f"\n      slowest scrape {live.scrape_ms:.0f} ms; stolen {live.stolen_ms:.0f} ms; "
        f"CPU for each task, us: {costs}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="highway")
    parser.add_argument("--scales", default="1,30,60,90,120,150,175,200,250,300,400,600")
    parser.add_argument("--policy", help="default: the scenario's")
    parser.add_argument("--duration", default="60s")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()
    require_compiled()
    print("Targets: at scale 1, p99 lateness of 5 ms and a first task in 10 s; scale 60 faithful")
    print("in 1,500 MB; within 1 point of virtual on failures and QoE, and 3% on service time;")
    print("15 times the unary baseline; a scrape in 100 ms.\n")
    print(f"{'':23}{'lateness, ms':>13}{'first':>17}{'memory, MB':>14}")
    print("scale vehicles tasks/s    p50    p99 faithful task, s    PSS    RSS", end="")
    print("  live less virtual")
    largest = 0
    for scale in map(int, options.scales.split(",")):
        faithful = True
        for seed in range(1, options.repeats + 1):
            flags = [options.scenario, "--duration", options.duration]
            flags += ["--policy", options.policy] if options.policy else []
            flags += ["--scale", str(scale), "--seed", str(seed)]
            live = run(*flags)
            print(describe(scale, live, run(*flags, "--clock", "virtual")), flush=True)
            if not (faithful := live.summary["faithful"]):
                break
        if not faithful:
            break
        largest = scale
    print(f"\nLargest faithful scale: {largest}\n")
    if options.scenario == "highway" and not options.no_baseline:
        scale = unary_baseline.largest_faithful_rate() / TASKS_PER_S_AT_SCALE_1
        ratio = f"; vecbed is {largest / scale:.0f} times that" if scale else ""
        print(f"Unary baseline: scale {scale:.2f} ({1700 * scale:,.0f} vehicles){ratio}")


if __name__ == "__main__":
    main()
