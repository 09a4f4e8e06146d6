"""The market's baselines against their references, and `thompson` against its targets.

Run it again to resume.
"""

import argparse
from itertools import product
from pathlib import Path
from statistics import fmean, median

from ceiling import ceilings
from cells import CELLS, REFERENCE, each, virtual
from means import print_table
from vecbed.running import in_memory
from vecbed.studies.training import learned

CHECKPOINTS = dict.fromkeys(CELLS, 3000) | dict.fromkeys(CELLS[1:4], 1000)
COMMON_TRACE = {"seed": 1000, "arrivals": 300_000}
SHORT = 30_000  # arrivals
PRICES = [2e-5 * 1.15**step for step in range(28)]


def revenue(cell: str, settings: dict) -> float:
    return in_memory.summary_of(virtual(cell, settings))["revenue_per_arrival"]


def frozen(cell: str, seed: int) -> float:
    model = learned(virtual(cell, {"seed": seed, "arrivals": CHECKPOINTS[cell]}), lambda *_: None)
    return revenue(cell, COMMON_TRACE | {"policy_options.thompson.model": model})


def unseen(cell: str) -> dict[str, dict]:
    half_way = f"{SHORT / 2 / virtual(cell, {}).tasks_per_s} s"
    return {
        "A tenth of the valuations": {"devices.energy_price": "0.001 $/J"},
        "Log-normal valuations": {"devices.energy_price": "lognormal 0.005 $/J sigma 0.6"},
        "Valuations halve mid-run": {"devices.shifts": [{"at": half_way, "valuations": 0.5}]},
    }


def hindsight(cell: str, demand: str, seed: int) -> tuple[float, float]:
    """`thompson`, and the best price for this very trace at the preset's tuned allocation."""
    run = unseen(cell)[demand] | {"seed": seed, "arrivals": SHORT}

    def at(price: float) -> float:
        fixed = {"policy": "fixed-price", "policy_options.fixed-price.price": f"{price} $/GI"}
        return revenue(cell, run | fixed)

    near = PRICES.index(max(PRICES[1::3], key=at))
    return revenue(cell, run), max(map(at, PRICES[max(0, near - 2) : near + 3]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/market")
    ceiling = ceilings(out := parser.parse_args().out)
    lines = [["The ceiling ($ for each arrival)", "", *(f"{x:.3g}" for x in ceiling.values())]]

    def over_seeds(settings: dict, seeds: int) -> dict[str, float]:
        cases = [(cell, settings | {"seed": s}) for cell, s in product(CELLS, range(1, seeds + 1))]
        found = each(revenue, cases, out)
        return {cell: fmean(found[i * seeds :][:seeds]) for i, cell in enumerate(CELLS)}

    for policy in ("fixed-price", "random-offer", "mrok"):
        found = over_seeds({"policy": policy, "arrivals": 1_000_000}, 5)
        gaps = [f"{found[cell] / REFERENCE[policy][cell] - 1:+.1%}" for cell in CELLS]
        lines.append([f"`{policy}` against its reference", "±2%", *gaps])
    medians = [median(each(frozen, [(cell, s) for s in range(1, 21)], out)) for cell in CELLS]
    shares = [f"{value / ceiling[cell]:.1%}" for cell, value in zip(CELLS, medians, strict=True)]
    lines.append(["`thompson` frozen at its checkpoint, of the ceiling", "95%", *shares])
    luck = each(revenue, [(cell, COMMON_TRACE | {"policy": "fixed-price"}) for cell in CELLS], out)
    shares = [
        f"{value / ceiling[cell] * REFERENCE['fixed-price'][cell] / fixed:.1%}"
        for cell, value, fixed in zip(CELLS, medians, luck, strict=True)
    ]
    lines.append(["The same, corrected by `fixed-price`'s luck on that trace", "", *shares])
    found = over_seeds({"arrivals": SHORT}, 40)
    shares = [f"{found[cell] / ceiling[cell]:.1%}" for cell in CELLS]
    lines.append(["`thompson` over its first 30,000 arrivals, of the ceiling", "93%", *shares])
    for demand in unseen(CELLS[0]):
        pairs = [each(hindsight, [(cell, demand, s) for s in range(1, 6)], out) for cell in CELLS]
        shares = [f"{sum(a for a, _ in runs) / sum(b for _, b in runs):.0%}" for runs in pairs]
        lines.append([f"{demand}, of the best fixed price", "90%", *shares])
    print_table(["", "Target", *(f"`{cell}`" for cell in CELLS)], lines)


if __name__ == "__main__":
    main()
