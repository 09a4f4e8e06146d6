"""Runs `vecbed run` as a user would, and measures it from outside."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
import pyarrow.parquet as pq

from vecbed_deploy import version_check

VECBED = str(Path(sys.executable).with_name("vecbed"))


@dataclass
class Measured:
    summary: dict[str, Any]
    rows: int
    cpu_s: float  # of the command itself, which on the virtual clock is everything
    peak_mb: float  # likewise
    lateness_by_part_ms: list[Any]  # p50 and p99 in equal parts of the run
    rss_by_part_mb: list[float] = field(default_factory=list)
    scrape_ms: float = 0.0  # live: the slowest of one every two seconds
    stolen_ms: float = (
        0.0  # live: by a virtual machine's host, from all cores, after the first task
    )
    driver_cpu_s: float = 0.0  # live: while the run went
    first_task_s: float = 0.0  # live: from the command until /metrics shows a task
    rss_mb: float = 0.0  # live: summed over every process, so shared pages count many times
    pss_mb: float = 0.0  # live: shared pages count once


def for_this_code(out: Path) -> Path:
    """A folder under `out` for results that a study resumes from. Any edit gives another."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return (
        out / hashlib.sha256(repr([version_check.installed(), sources]).encode()).hexdigest()[:12]
    )


def require_compiled() -> None:
    version = subprocess.check_output([VECBED, "--version"], text=True).strip()
    if "compiled" not in version:
        sys.exit(f"{version}: benchmark a compiled install, as `make install` gives.")
    print(f"{version}, Python {sys.version.split()[0]}, {os.cpu_count()} cores", flush=True)


def run(*flags: str, parts: int = 0, command: str = VECBED) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        started_s = time.monotonic()
        process = subprocess.Popen(
            [command, "run", "--out", out, *flags], stdout=subprocess.DEVNULL
        )
        live = {} if "virtual" in flags else _watch(process, out, started_s, parts)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            sys.exit(f"vecbed run {' '.join(flags)} failed")
        return Measured(
            json.loads((out / "summary.json").read_text()),
            pq.read_metadata(out / "tasks.parquet").num_rows,
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss * 1024 / 1e6,
            _lateness_ms(out, parts) if parts else [],
            **live,
        )


def _lateness_ms(out: Path, parts: int) -> list[Any]:
    lateness_s = pq.read_table(out / "tasks.parquet", columns=["lateness_s"])[0].to_numpy()
    return [1000 * np.percentile(part, [50, 99]) for part in np.array_split(lateness_s, parts)]


def _watch(process: subprocess.Popen[bytes], out: Path, started_s: float, parts: int) -> dict:
    driver, listing = psutil.Process(process.pid), out / "live.json"
    while not listing.exists():
        if driver.status() == psutil.STATUS_ZOMBIE:
            return {}
        time.sleep(0.05)
    url, opener = json.loads(listing.read_text())["metrics"], build_opener(ProxyHandler({}))
    while re.search(rb"\nvecbed_tasks_in_flight\S* 0.0\n", opener.open(url).read()):
        time.sleep(0.05)
    found = {"first_task_s": time.monotonic() - started_s}
    before_s, stolen_s = sum(driver.cpu_times()[:2]), psutil.cpu_times().steal
    family = [driver, *driver.children(recursive=True)]
    # Reading PSS walks a process's pages and stalls it, so that is done once, in the warm-up.
    time.sleep(3)
    readings = [member.memory_full_info() for member in family]
    shared_mb = sum(reading.rss - reading.pss for reading in readings) / 1e6
    rss_mb, scrapes_s = [], []
    with contextlib.suppress(psutil.NoSuchProcess, OSError):
        while listing.exists():
            rss_mb.append(sum(member.memory_info().rss for member in family) / 1e6)
            found["driver_cpu_s"] = sum(driver.cpu_times()[:2]) - before_s
            asked_s = time.monotonic()
            opener.open(url).read()
            scrapes_s.append(time.monotonic() - asked_s)
            time.sleep(2)
    found["stolen_ms"] = 1000 * (psutil.cpu_times().steal - stolen_s)
    found["scrape_ms"] = 1000 * max(scrapes_s)
    found["rss_by_part_mb"] = [np.median(part) for part in np.array_split(rss_mb, parts or 1)]
    return found | {"rss_mb": max(rss_mb), "pss_mb": max(rss_mb) - shared_mb}
