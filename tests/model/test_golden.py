"""Short virtual runs give the rows that they always have, compiled or interpreted.

After a change that is meant to alter them, say so in the changelog and run `make golden`.
"""

import hashlib
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

import vecbed

HERE = Path(__file__).resolve().parent
DIGESTS = HERE / "golden.json"
APPS = ["traffic", "danger", "infotainment"]
FAULTS = [
    {"at": "1 s", "for": "1 s", "what": "rsu-down", "rsus": [0, 1, 2]},
    {"at": "2 s", "for": "1 s", "what": "link", "link": "wan", "bandwidth": "20%", "loss": "5%"},
    {"at": "3 s", "for": "1 s", "what": "pause"},
    {"at": "4 s", "for": "2 s", "what": "surge", "rate": 3, "ramp": "0.5 s"},
    {"at": "5 s", "for": "1 s", "what": "cloud-down"},
    {"at": "6 s", "for": "1 s", "what": "link-down", "link": "cellular"},
    {"at": "6 s", "what": "mix", "shares": {"traffic": "100%"}},
]
SLOW = {"links.wan.bandwidth": "2 Mbps", "links.wan.buffer": "9 s", "timeouts.task": "2 s"}
RUNS = {
    "highway": ("highway", {"duration": "8 s"}),
    "edgecloudsim": ("edgecloudsim", {"duration": "25 s", "policy": "mab", "vehicles": 900}),
    "rush-hour": ("rush-hour", {"duration": "5 s", "events": [], "policy": "sgd-app"}),
    "outage": ("outage", {"vehicles": 100, "policy": "ucb-app"}),
    "city": ("city", {"duration": "20 s", "policy": "least-delay"}),
    "faults": ("highway", {"duration": "8 s", "events": FAULTS, "onboard.open": True}),
    "time-outs": ("highway", {"duration": "5 s", "policy": "predictive", "scale": 2, **SLOW}),
    "replay": ("highway", {"workload.tasks": "tasks.csv", "policy": "game-theory"}),
    "ml-based": ("highway", {"duration": "5 s", "policy": "ml-based.json", "scale": 2}),
    "stream": ("highway", {"duration": "4 s", "policy": "stream"}),
    "cell-1": ("cell-1", {"arrivals": 500}),
    "cell-2": ("cell-2", {"arrivals": 500, "policy": "mrok"}),
    "cell-3": ("cell-3", {"arrivals": 500, "policy": "random-offer"}),
    "cell-4": ("cell-4", {"arrivals": 500, "policy": "fixed-price"}),
    "cell-5": ("cell-5", {"arrivals": 500, "policy": "mrok"}),
    "cell-v": ("cell-v", {"arrivals": 500, "policy": "adrap.json"}),
    "highway-market": ("highway-market", {"arrivals": 500, "policy": "random-offer"}),
}


def digest(name, float_type="float32"):
    """Single precision leaves out the last digits, in which two machines' libraries may differ."""
    with tarfile.open(HERE.parent / "stored" / "0.1.0.tar.gz") as archive:
        archive.extractall()
    tasks = [f"{n * n % 997 / 200},{n % 300},{APPS[n % 3]},{10 + n % 70}" for n in range(1500)]
    Path("tasks.csv").write_text("\n".join(["time_s,vehicle,app,input_kb", *tasks]))
    preset, settings = RUNS[name]
    result = vecbed.run(preset, set=settings, clock="virtual", warmup=0, quiet=True)
    table, found = result.tasks().sort_by("task_id"), hashlib.sha256()
    for column, values in zip(table.column_names, table.columns, strict=True):
        values = values.cast(float_type) if values.type == "double" else values
        found.update(repr([column, values.to_pylist()]).encode())
    return f"{len(table)} rows, {found.hexdigest()[:16]}"


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_its_golden_rows(name):
    assert digest(name) == json.loads(DIGESTS.read_text())[name]


@pytest.mark.slow
def test_the_interpreted_source_gives_the_same_rows_to_the_last_bit():
    roots = os.pathsep.join(str(path.parent) for path in HERE.parents[1].glob("*/vecbed*"))
    command = [sys.executable, __file__, "float64"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": roots})
    assert json.loads(printed) == {name: digest(name, "float64") for name in RUNS}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(json.dumps({name: digest(name, *sys.argv[1:]) for name in RUNS}, indent=2))
