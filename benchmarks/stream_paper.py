"""Repeats Al-Tarawneh's study of stream classifiers, and sets its winners beside ours.

Run it again to resume. It needs the `streams` extra.
"""

import argparse
import shutil
from pathlib import Path
from time import monotonic

from means import print_table
from measure import for_this_code
from vecbed import streams

# First under the most combinations, by the paper's own tables and Pareto sets.
PAPERS = {"edge": "LB+ARF", "cloud_rsu": "LB+EFDT", "cloud_cn": "LB+EFDT"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/stream-paper")
    out, started_s, lines = for_this_code(parser.parse_args().out), monotonic(), []
    if not (out / "streams").exists():
        streams.record(out=out / "streams")
    for name, winner in PAPERS.items():
        table = out / f"{name}.csv"
        rows = {
            r["algorithm"]: r for r in streams.evaluate(out / "streams" / f"{name}.csv", out=table)
        }
        ranking = streams.rank(table)
        shutil.rmtree(out / f"{name}-ranking", ignore_errors=True)
        ranking.write(out / f"{name}-ranking")
        ours = ", ".join(f"{row['name']} ({row['first']})" for row in ranking.table()[:3])
        best = max(rows.values(), key=lambda row: row["accuracy"])
        accuracies = (
            f"{best['accuracy']:.3f} ({best['algorithm']})",
            f"{rows['LB+EFDT']['accuracy']:.3f}",
        )
        baseline = f"{best['no_change_accuracy']:.3f}"
        lines.append([f"`{name}`", winner, ours, *accuracies, baseline])
    headings = ["The paper's first", "Ours (first places of 38)", "Best accuracy", "LB+EFDT's"]
    print_table(["Stream", *headings, "No change"], lines)
    print(f"\n{(monotonic() - started_s) / 60:.1f} minutes (target: 15). Reports are in {out}.")


if __name__ == "__main__":
    main()
