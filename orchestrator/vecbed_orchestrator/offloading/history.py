"""Recorded tasks, as what learners are fitted to."""

from itertools import repeat

import numpy as np

from vecbed_core.arrays import Array, Columns
from vecbed_core.errors import InputError
from vecbed_core.physical.outcomes import TESTBED_OVERLOAD
from vecbed_orchestrator.offloading.recent_tasks import RecentTasks

COLUMNS = ["created_s", "region", "warmup", "route", "outcome", "service_time_s", "length_mi"]
COLUMNS += ["input_kb", "output_kb", "seen_up_s", "seen_down_s", "seen_edge_utilisation"]


def on_route(run: Columns, route: int) -> tuple[Array, Array]:
    """The rows that took it, and for each, how many of its region's had lately."""
    if "route" not in run:
        raise InputError("these are the rows of a market, and not of an offloading run.")
    chosen = np.flatnonzero((run["route"] == route) & (run["outcome"] < TESTBED_OVERLOAD))
    chosen = chosen[np.lexsort([run["created_s"][chosen], run["region"][chosen]])]
    regions, times_s = run["region"][chosen].tolist(), run["created_s"][chosen].tolist()
    return chosen, np.fromiter(map(RecentTasks().add, regions, repeat(route), times_s), np.intp)
