"""Loading large traces, and running on one. It writes its own, in the form of SUMO's."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import samples
from measure import require_compiled, run

LOAD = """
import resource, sys, time
started_s = time.monotonic()
from vecbed_core import scenario_file
scenario = scenario_file.load({"road": {"trace": sys.argv[1]}})
peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
print(f"{time.monotonic() - started_s:.1f} s and {peak_mb:.0f} MB", end="")
"""


def main() -> None:
    require_compiled()
    print(
        "Targets: 300 MB in 30 s and 500 MB, and again in 2 s; half of highway's speed; faithful."
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"], path = folder, Path(folder, "trace.xml")
        for seconds in (70, 210):
            samples.trace(path, 10_000, seconds)
            times = [
                subprocess.check_output([sys.executable, "-c", LOAD, path], text=True)
                for _ in range(2)
            ]
            print(
                f"{path.stat().st_size / 1e6:.0f} MB: {times[0]}; from the cache, {times[1]}",
                flush=True,
            )
        # The backbone grows with the vehicles, so that about as many tasks succeed.
        wide = ["links.wan.bandwidth=300Mbps", "links.cellular.bandwidth=120Mbps", "cloud.vms=120"]
        traced = [f"--set={each}" for each in [f"road.trace={path}", *wide]]
        runs = [
            run(*traced, "--clock", "virtual", "--duration=210s"),
            run("--clock", "virtual", "--duration=1235s"),
        ]
        ours, ring = (each.rows / each.cpu_s for each in runs)
        print(f"Virtual, loading included: {ours:,.0f} tasks/CPU-s, {ours / ring:.0%} of highway's")
        live = run(*traced, "--duration=30s").summary
        print(f"Live: p99 lateness {live['lateness_ms']['p99']} ms; faithful: {live['faithful']}")


if __name__ == "__main__":
    main()
