"""Recorded tasks, as what learners are fitted to."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vecbed.result import Result
from vecbed.task_table import Columns, columns_of
from vecbed_core.errors import InputError
from vecbed_core.task import OUTCOME_NAMES, ROUTE_NAMES, TESTBED_OVERLOAD
from vecbed_orchestrator.policies.ml_based import RECENT_S

COLUMNS = ["created_s", "region", "warmup", "route", "outcome", "service_time_s", "length_mi"]
COLUMNS += ["input_kb", "output_kb", "seen_up_s", "seen_down_s", "seen_edge_utilisation"]


def recorded(folder: Path) -> Columns:
    try:
        table = Result.open(folder).tasks(warmup=True).select(COLUMNS)
    except OSError, ValueError, KeyError, pa.ArrowException:
        raise InputError(f"{folder} has no readable tasks.parquet of an offloading run.") from None
    return columns_of(table, {"route": ROUTE_NAMES, "outcome": OUTCOME_NAMES})


def on_route(run: Columns, route: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The rows that took it, and for each, how many of its region's had in the second up to it."""
    chosen = np.flatnonzero((run["route"] == route) & (run["outcome"] < TESTBED_OVERLOAD))
    # Setting the regions far apart in time lets one sorted search count each one's recent tasks.
    apart_s = run["created_s"].max(initial=0) + 2 * RECENT_S
    times_s = run["created_s"][chosen] + apart_s * run["region"][chosen]
    order = np.argsort(times_s)
    chosen, times_s = chosen[order], times_s[order]
    recent = np.arange(1, len(chosen) + 1) - np.searchsorted(times_s, times_s - RECENT_S, "right")
    return chosen, recent
