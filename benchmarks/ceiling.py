"""The ceiling of a market: what an operator earns who knows the devices' distributions, but no
device's own values.

It makes the offer with the most expected revenue net of a rent on capacity, and that rent is tuned
on another seed. Where capacity binds, this is the best that was found, and not a proven optimum.
"""

import argparse
from functools import cache
from itertools import product
from math import ceil
from pathlib import Path

import numpy as np

from cells import CELLS, each, virtual
from means import print_table
from vecbed import Arrival, MarketSetup, MarketView, Offer, PricingPolicy, Reply
from vecbed.running import in_memory
from vecbed_core.market.terms import SOLD
from vecbed_core.market.world import MarketWorld
from vecbed_loadgen.market.device import Population

DEVICES = 20_000  # drawn to stand for the distributions
# Each is a level, and a power of utilisation.
RENTS = [(0, 1), *product([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2], [1, 2, 3, 4, 6])]
TUNING, SCORING = {"seed": 2001, "arrivals": 100_000}, {"seed": 2002, "arrivals": 500_000}


@cache
def menus(cell: str) -> list[np.ndarray]:
    """For each app, a column for each offer on a grid: its compute, bandwidth and price, and then
    its expected revenue and hold time for each GI."""
    world = MarketWorld(virtual(cell, {"seed": 2000}))
    population, low, high = Population(world.scenario), world.least, world.most
    devices = [population.device_of(Arrival(n, world.apps[0], 0, 0, 1)) for n in range(DEVICES)]
    holds_s = np.array([1 / device.speed_gips for device in devices])
    prices = np.linspace(low.price, high.price, 100)
    allocations = product(
        np.geomspace(low.compute_gips, high.compute_gips, 7),
        np.geomspace(low.bandwidth_mhz, high.bandwidth_mhz, 30),
    )
    found: list[list[np.ndarray]] = [[] for _ in world.apps]
    for (gips, mhz), app in product(allocations, world.apps):
        free = Offer(gips, mhz, 0)
        worth = [
            x.reservation_price(app.complexity, free)
            if x.respond(app.complexity, free) == SOLD
            else 0
            for x in devices
        ]
        accepts = prices[:, None] <= np.array(worth)
        terms = np.broadcast_arrays(gips, mhz, prices)
        found[app.index].append([*terms, prices * accepts.mean(1), (accepts * holds_s).mean(1)])
    return [np.hstack(columns) for columns in found]


class Informed(PricingPolicy):
    def __init__(self, cell: str, level: float, power: float) -> None:
        self.menus, self.power = menus(cell), power
        apps = virtual(cell, {}).apps.values()
        self.rates = np.array([1 / app.gap_s for app in apps])
        self.work_gi = np.array([1e-3 * app.complexity * app.input_kb.mean for app in apps])
        unbound = (self.rates * self.work_gi) @ [menu[3].max() for menu in self.menus]
        self.rent_per_s = level * unbound
        self.expected, self.arrivals = np.zeros((2, len(apps)))
        self.best = cache(self.search)

    def prepare(self, setup: MarketSetup) -> None:
        self.capacity = np.array([[setup.compute_gips], [setup.bandwidth_mhz]])

    def search(self, app: int, *used_pct: int) -> tuple[Offer | None, float]:
        menu, used = self.menus[app], np.array(used_pct)[:, None] / 100
        shares = menu[:2] / self.capacity
        rent_per_s = self.rent_per_s * ((used + shares / 2) ** self.power * shares).sum(0)
        gains = np.where((used + shares <= 1).all(0), menu[3] - rent_per_s * menu[4], 0)
        *terms, revenue, _ = menu[:, gains.argmax()].tolist()
        return (Offer(*terms), revenue) if gains.max() > 0 else (None, 0)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer | None:
        used = view.compute_utilisation, view.bandwidth_utilisation
        offer, revenue = self.best(arrival.profile.index, *(ceil(100 * x - 1e-9) for x in used))
        self.expected[arrival.profile.index] += revenue
        return offer

    def learn(self, reply: Reply) -> None:
        self.arrivals[reply.arrival.profile.index] += 1

    def revenue_per_arrival(self) -> float:
        """Expected, and at the apps' true rates: what is really paid varies far more by seed."""
        return np.average(self.work_gi * self.expected / self.arrivals, weights=self.rates)


def ceiling(cell: str) -> float:
    def earned(rent: tuple[float, float], run: dict) -> float:
        policy = Informed(cell, *rent)
        in_memory.summary_of(virtual(cell, run | {"policy": "ceiling:Informed"}), policy)
        return policy.revenue_per_arrival()

    return earned(max(RENTS, key=lambda rent: earned(rent, TUNING)), SCORING)


def ceilings(out: Path) -> dict[str, float]:
    return dict(zip(CELLS, each(ceiling, [(cell,) for cell in CELLS], out), strict=True))


if __name__ == "__main__":
    from ceiling import ceilings  # by this name, its workers can import it

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/market")
    found = ceilings(parser.parse_args().out)
    print_table(["", *CELLS], [["$ for each arrival", *(f"{x:.4g}" for x in found.values())]])
