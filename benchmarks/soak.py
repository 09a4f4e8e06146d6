"""A long live run: memory and lateness in each fifth of it. Run it on an otherwise idle machine."""

import argparse

from measure import require_compiled, run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--scale", default="1")
    options = parser.parse_args()
    require_compiled()
    found = run("--duration", f"{options.minutes} min", "--scale", options.scale, parts=5)
    print("Targets: memory flat within 10%, and no drift in lateness.")
    print("RSS, MB:         ", *(f"{each:7,.0f}" for each in found.rss_by_part_mb))
    print("p50 lateness, ms:", *(f"{each[0]:7.2f}" for each in found.lateness_by_part_ms))
    print("p99 lateness, ms:", *(f"{each[1]:7.2f}" for each in found.lateness_by_part_ms))
    print("Faithful" if found.summary["faithful"] else "UNFAITHFUL")
