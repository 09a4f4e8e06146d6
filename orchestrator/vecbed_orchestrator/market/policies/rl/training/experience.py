"""A batch of real arrivals, as arrays."""

import numpy as np

from vecbed_core.arrays import Array
from vecbed_orchestrator.market.policies.rl.trainer import COLUMNS
from vecbed_orchestrator.market.policy import MarketSetup


class Experience:
    """In order of cell, then time. An offer is NaN if none was answered, a hold until it ends."""

    def __init__(self, batch: bytes, setup: MarketSetup) -> None:
        rows = np.frombuffer(batch).reshape(-1, len(COLUMNS) + len(setup.apps) + 3)
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        self.setup = setup
        self.rsu, self.time_s, self.work_gi, self.revenue, self.held_s = rows[:, :5].T
        self.offers, self.actions, self.seen = np.split(rows[:, 5:], [3, 6], axis=1)
        self.app = self.seen[:, :-3].argmax(axis=1)
        self.answered = ~np.isnan(self.offers[:, 0])
        self.continues = np.append(self.rsu[1:] == self.rsu[:-1], False)  # in the next row
        self.least, self.most = (
            np.array([end.compute_gips, end.bandwidth_mhz, end.price])
            for end in (setup.least, setup.most)
        )
        complexity = np.array([app.complexity for app in setup.apps])[self.app]
        self.usual_link = float(np.median(complexity)) * (self.least[1] + self.most[1]) / 2
        self.capacity = np.array([setup.compute_gips, setup.bandwidth_mhz])

    def offers_of(self, actions: Array, utilisations: Array) -> tuple[Array, Array]:
        """The offers as the orchestrator would send them, and whether it would."""
        offers = self.least + (actions.clip(-1, 1) + 1) / 2 * (self.most - self.least)
        free = (1 - utilisations) * self.capacity + 1e-6
        offers[:, :2] = np.minimum(offers[:, :2], np.maximum(free, self.least[:2]))
        return offers, (free >= self.least[:2]).all(axis=1)
