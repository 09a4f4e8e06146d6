"""CPU time for each task beside another install's, such as the last release's, run in turn."""

import argparse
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
    measure.VECBED = command
    run = measure.run(*flags.split(), "--seed", str(seed))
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
            seeds = range(1, options.repeats + 1)
            pairs = [(cpu_us(ours, flags, n), cpu_us(options.other, flags, n)) for n in seeds]
            here, there = map(median, zip(*pairs, strict=True))
            ratios = sorted(f"{a / b:.3f}" for a, b in pairs)
            print(f"{name:<16}{here:6.2f} us against {there:6.2f}; ratios", *ratios, flush=True)


if __name__ == "__main__":
    main()
