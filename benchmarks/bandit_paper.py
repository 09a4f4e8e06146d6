"""Repeats the study of Al-Tarawneh and Alnawayseh, and sets its claims beside our figures.

The sweep's report has the paper's Figures 4 to 11. Run it again to resume.
"""

import argparse
from functools import partial
from pathlib import Path

import vecbed
from means import mean, print_table
from measure import for_this_code

PROPOSED = ["ucb", "softmax", "ucb-app", "softmax-app", "sgd-arm", "sgd-app"]
BASELINES = ["mab", "game-theory", "predictive", "ml-based"]
VEHICLES = range(100, 1701, 200)


def claims(rows: list[dict]) -> list[tuple[str, str, str]]:
    def at(metric: str, policy: str, vehicles: int = 1700, app: str = "(all)") -> float:
        return mean(rows, metric, policy=policy, vehicles=vehicles, app=app)

    qoe, failed = partial(at, "qoe_pct"), partial(at, "failure_pct")

    def fewer(app: str) -> str:
        ours, theirs = failed("sgd-app", app=app), failed("mab", app=app)
        return f"{100 * (1 - ours / theirs):.1f}% ({ours:.1f} against {theirs:.1f})"

    def more(policy: str, app: str) -> str:
        ours, theirs = qoe(policy, app=app), qoe("mab", app=app)
        return f"{100 * (ours / theirs - 1):+.1f}% ({ours:.1f} against {theirs:.1f})"

    def least(policy: str, up_to: int) -> str:
        return f"{min(qoe(policy, count) for count in VEHICLES if count <= up_to):.1f}"

    def share(policy: str, app: str) -> str:
        return f"{at('edge_pct', policy, app=app):.0f}%"

    def quickest() -> str:
        return min(BASELINES, key=partial(at, "service_time_s"))

    return [
        ("`sgd-app` fails less than `mab`", "73.4%", fewer("(all)")),
        ("The same, for `traffic`", "87.5%", fewer("traffic")),
        ("The same, for `infotainment`", "55.4%", fewer("infotainment")),
        ("`sgd-app` has more QoE than `mab`", "+21.7%", more("sgd-app", "(all)")),
        ("The same, for `traffic`", "+18.7%", more("sgd-app", "traffic")),
        ("The same, for `infotainment`", "+29.02%", more("sgd-app", "infotainment")),
        ("`softmax-app` has more QoE than `mab`", "+12.05%", more("softmax-app", "(all)")),
        ("The best QoE of the ten", "`sgd-app`", f"`{max(PROPOSED + BASELINES, key=qoe)}`"),
        ("The least service time of the baselines", "`mab`", f"`{quickest()}`"),
        ("`sgd-app`'s least QoE up to 1,100 vehicles", "100", least("sgd-app", 1100)),
        ("`sgd-arm`'s least QoE up to 1,100 vehicles", "100", least("sgd-arm", 1100)),
        ("`ucb`'s least QoE below 700 vehicles", "100", least("ucb", 500)),
        ("`mab`'s least QoE below 700 vehicles", "100", least("mab", 500)),
        (
            "`predictive`'s best QoE at any load",
            "at most 90",
            f"{max(qoe('predictive', count) for count in VEHICLES):.1f}",
        ),
        ("`sgd-app` sends to the edge", "about half", share("sgd-app", "(all)")),
        ("Of `traffic`", "the vast majority", share("sgd-app", "traffic")),
        ("Of `infotainment`", "few", share("sgd-app", "infotainment")),
        ("`mab` sends to the edge, of `traffic`", "about half", share("mab", "traffic")),
        ("Of `infotainment`", "none", share("mab", "infotainment")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/bandit-paper")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    rows = vecbed.sweep(
        "edgecloudsim",
        policy=BASELINES + PROPOSED,
        vehicles=VEHICLES,
        seeds=options.seeds,
        out=for_this_code(options.out),
    ).rows
    print_table(["At 1,700 vehicles, unless it says otherwise", "The paper", "Ours"], claims(rows))


if __name__ == "__main__":
    main()
