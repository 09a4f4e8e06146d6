"""Virtual speed and memory: 1,700 vehicles for 60 minutes, start-up and results included."""

import argparse
import shlex
import subprocess
from statistics import median

from measure import require_compiled, run
from vecbed_orchestrator.loading.registry import POLICY_KINDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--yardstick", help="a command that prints a peer's tasks per CPU-second")
    parser.add_argument("--scenario", default="highway")
    parser.add_argument(
        "--policy", default=",".join(POLICY_KINDS["offloading"].built_in), help="A,B"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-long", action="store_true", help="skip the ten-hour run")
    options = parser.parse_args()
    require_compiled()
    policies = options.policy.split(",")
    flags = [options.scenario, "--clock", "virtual", "--vehicles", "1700", "--warmup", "180s"]
    print("Targets: 3 times the yardstick, in 350 MB, and no more memory at ten times the length")
    for policy in policies:
        ours, theirs = [], []
        for seed in range(1, options.repeats + 1):  # in turn, so that both meet the same noise
            if options.yardstick:
                theirs.append(float(subprocess.check_output(shlex.split(options.yardstick))))
            ours.append(run(*flags, "--policy", policy, "--duration", "1h", "--seed", str(seed)))
        speed = median(each.rows / each.cpu_s for each in ours)
        line = f"{policy:<12}{speed:9,.0f} tasks/CPU-s  {max(e.peak_mb for e in ours):4.0f} MB"
        if theirs:
            line += f"  yardstick {median(theirs):,.0f}: {speed / median(theirs):.1f} times"
        print(line, flush=True)
    if not options.no_long:
        long = run(*flags, "--policy", policies[0], "--duration", "10h")
        speed = long.rows / long.cpu_s
        print(f"{policies[0]}, 10 hours: {speed:,.0f} tasks/CPU-s, {long.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
