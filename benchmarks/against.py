"""CPU time for each task beside another install's, such as the last release's.

Virtual runs go at the same time, so that both meet the same noise. Live ones take turns.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import measure

CASES = {
    "virtual, toll": "--clock virtual --duration 1h",
    "virtual, fixed": "--clock virtual --duration 1h --policy fixed",
    "virtual, market": "cell-v --clock virtual --arrivals 500000 --policy mrok",
    "live, toll": "--scale 60 --duration 20s",
}


def cpu_us(command: str, flags: str, seed: int) -> float:
    """Live, of the services and the driver while the run goes; virtual, of the whole command."""
    run = measure.run(*flags.split(), "--seed", str(seed), command=command)
    live_s = run.driver_cpu_s + sum(each["cpu_s"] for each in run.summary["services"])
    return 1e6 * (live_s or run.cpu_s) / run.rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the path of the other install's `vecbed`")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="the start of the cases' names")
    options, ours = parser.parse_args(), measure.VECBED
    measure.require_compiled()
    for name, flags in CASES.items():
        if name.startswith(options.only):
            with ThreadPoolExecutor(2 if "virtual" in flags else 1) as threads:
                pairs = [
                    [*threads.map(partial(cpu_us, flags=flags, seed=seed), [ours, options.other])]
                    for seed in range(1, options.repeats + 1)
                ]
            here, there = map(median, zip(*pairs, strict=True))
            ratios = sorted(f"{a / b:.3f}" for a, b in pairs)
            print(f"{name:<16}{here:6.2f} us against {there:6.2f}; ratios", *ratios, flush=True)


if __name__ == "__main__":
    main()
