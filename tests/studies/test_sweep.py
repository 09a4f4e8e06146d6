import csv
import json
import os
import re
import signal
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy import stats

import vecbed
from support import ISOLATED, VECBED, Always, alive, cli, rendered, skip_unless_isolated, wait_for
from vecbed import InputError, Route
from vecbed_deploy.live.plan import QUIET_RAY

BRIEF = {"duration": 5, "warmup": 0, "quiet": True, "out": "out"}
FLAGS = ["--duration", "5s", "--warmup", "0s", "--out", "out"]


def table(name, **wanted):
    with open(name) as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


@pytest.mark.browser
def test_a_sweeps_rows_are_those_of_single_runs_with_the_right_intervals(virtual):
    key, point = "links.cellular.bandwidth", {"vehicles": "900", "app": "(all)"}
    arguments = ["--policy", "fixed,random", "--vehicles", "100,900", "--seeds", "3"]
    done = cli("sweep", *arguments, "--set", f"{key}=5Mbps,20Mbps", "--set", "edge.vms=1", *FLAGS)
    assert done.returncode == 0, done.stderr
    assert len(table("out/results.csv")) == 2 * 2 * 2 * 3 * 4
    point[key], settings = "5Mbps", {key: "5 Mbps", "edge.vms": 1}
    qoe = {
        policy: [
            virtual(policy=policy, vehicles=900, seed=seed, duration=5, set=settings).summary[
                "qoe_pct"
            ]
            for seed in (1, 2, 3)
        ]
        for policy in ("fixed", "random")
    }
    rows = table("out/results.csv", policy="random", **point)
    assert [float(row["qoe_pct"]) for row in rows] == pytest.approx(qoe["random"])
    for name, test in [
        ("intervals", stats.ttest_1samp(qoe["random"], 0)),
        ("differences", stats.ttest_rel(qoe["random"], qoe["fixed"])),
    ]:
        (row,) = table(f"out/{name}.csv", policy="random", metric="qoe_pct", **point)
        assert (float(row["low"]), float(row["high"])) == pytest.approx(test.confidence_interval())
    page = rendered(Path("out/report.html").resolve())
    assert page.count('js-plotly-plot"') == page.count("<figure") == 4 * 7


@pytest.mark.slow
def test_a_sweep_resumes_and_extends_but_never_mixes_settings():
    policies = [Always(Route.EDGE), Always(Route.CLOUD_RSU)]
    vecbed.sweep(policy=policies, vehicles=50, seeds=1, **BRIEF)
    before = {path: path.stat().st_mtime_ns for path in Path("out/cells").iterdir()}
    rows = vecbed.sweep(policy=policies, vehicles=50, seeds=2, **BRIEF).rows
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert [row["edge_pct"] for row in rows if row["app"] == "(all)"] == [100, 100, 0, 0]
    with pytest.raises(InputError, match="4 results of other settings"):
        vecbed.sweep(policy=policies, vehicles=60, seeds=2, **BRIEF)


@pytest.mark.slow
def test_a_cell_that_raises_or_crashes_loses_no_other():
    Path("=p.py").write_text(
        "import os, vecbed\nclass P(vecbed.Policy):\n"
        " def prepare(self, setup):\n"
        "  with open('cells so far', 'a') as file: n = file.write('x') * file.tell()\n"
        "  1 / (n - 2); n == 3 and os._exit(9)\n"
        " def decide(self, task, view): return vecbed.Route.EDGE"
    )
    done = cli("sweep", "--policy", "=p.py:P", "--vehicles", "50", "--jobs", "1", *FLAGS)
    assert done.returncode == 1
    assert "2 cells failed" in done.stderr
    assert "ZeroDivisionError" in done.stderr
    rows = table("out/results.csv", app="(all)")
    assert [(row["policy"], row["seed"]) for row in rows] == [("'=p.py:P", seed) for seed in "145"]
    assert "Incomplete: 3 of 5" in Path("out/report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_keeps_its_cells_and_leaves_no_worker(number):
    arguments = ["sweep", "--policy", "fixed", "--seeds", "12", *FLAGS, "--duration", "200s"]
    process = subprocess.Popen([VECBED, *arguments], stderr=subprocess.DEVNULL)
    wait_for(lambda: list(Path("out").glob("cells/*.json")))
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    assert process.wait() == (130 if number == signal.SIGINT else -9)
    wait_for(lambda: not any(map(alive, family)), seconds=15)
    assert len(list(Path("out").glob("cells/*.json"))) < 12
    assert cli(*arguments).returncode == 0
    assert len(table("out/results.csv", app="(all)")) == 12


@pytest.mark.parametrize(
    "arguments",
    [["--policy", "fixed,randm"], ["--vehicles", "100,0"], ["--seeds", "0"], ["--set", "seed=1,2"]],
)
def test_a_bad_sweep_is_refused_before_any_cell_runs(arguments):
    done = cli("sweep", *arguments, *FLAGS)
    assert (done.returncode, "Traceback" in done.stderr, os.listdir()) == (2, False, [])


CLUSTER = """
import os, subprocess, sys, ray
ray.init(address="local", num_cpus=2, resources={"TPU": 0}, include_dashboard=False,
         object_store_memory=80 * 2**20)
address = ray.get_runtime_context().gcs_address
del os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"]
# Ray knows `uv run` by the command line of any ancestor.
uv = ["uv", "run", *sys.argv[1:], "--ray-address", address]
sys.exit(subprocess.run(uv, executable="/bin/sh").returncode)
"""


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["", '{"scenario": {', "null"])
def test_a_damaged_cell_is_run_again_and_no_file_is_left_empty(damage):
    rows = vecbed.sweep(policy="fixed", vehicles=50, seeds=2, **BRIEF).rows
    next(Path("out/cells").iterdir()).write_text(damage)
    Path("out/cells/.0.json.part").touch()
    assert vecbed.sweep(policy="fixed", vehicles=50, seeds=2, **BRIEF).rows == rows
    assert all(path.stat().st_size for path in Path("out").rglob("*"))


@pytest.mark.slow
def test_a_dead_cluster_is_refused_at_once():
    for flag, environ in [("127.0.0.1:9", {}), ("auto", {"RAY_ADDRESS": "127.0.0.1:9"})]:
        done = cli("sweep", "--ray-address", flag, *FLAGS, env=os.environ | environ)
        assert (done.returncode, "cannot reach" in done.stderr, os.listdir()) == (2, True, [])


@pytest.mark.live
def test_a_sweep_runs_on_a_ray_cluster_and_uploads_nothing_under_uv(tmp_path):
    skip_unless_isolated("true")
    Path("ray_bootstrap_config.yaml").write_text("{}")
    Path("run").write_text('"$@"; exit $?')
    Path("p.py").write_text(
        "import ray, vecbed\nclass P(vecbed.Policy):\n"
        " def prepare(self, setup): assert not ray.get_runtime_context().runtime_env\n"
        " def decide(self, task, view): return vecbed.Route(int(ray.is_initialized()))"
    )
    environ = os.environ | QUIET_RAY | {"HOME": str(tmp_path), "RAY_AUTH_MODE": "disabled"}
    sweep = [VECBED, "sweep", "--policy", "p.py:P,toll", "--vehicles", "50", "--seeds", "2", *FLAGS]
    subprocess.run([*ISOLATED, sys.executable, "-c", CLUSTER, *sweep], check=True, env=environ)
    rows = table("out/results.csv", app="(all)")
    assert [row["policy"] for row in rows] == ["p.py:P", "p.py:P", "toll", "toll"]
    assert float(rows[0]["cloud_rsu_pct"]) == 100


@pytest.mark.slow
def test_report_compares_run_folders(virtual):
    runs = [
        virtual(policy=policy, seed=seed, vehicles=300, duration=5)
        for policy in ("fixed", "random")
        for seed in (1, 2)
    ]
    folders = [str(run.folder) for run in runs]
    assert cli("report", *folders, "--out", "out").returncode == 0
    (row,) = table("out/differences.csv", app="(all)", metric="service_time_s")
    times_s = [run.summary["service_time_s"] for run in runs]
    assert (row["policy"], row["baseline"], row["seeds"]) == ("random", "fixed", "2")
    assert float(row["mean"]) == pytest.approx((sum(times_s[2:]) - sum(times_s[:2])) / 2)
    assert "not a run's folder" in cli("report", "absent").stderr


@pytest.mark.slow
def test_repeated_flags_add_up_and_quantities_are_plotted_in_order():
    key = "links.wan.bandwidth"
    arguments = ["--policy", "fixed", "--policy", "by chance=random", "--seeds", "4,9"]
    arguments += ["--set", f"{key}=50Mbps,1Gbps", "--set", f"{key}=500kbps", "--vehicles", "50"]
    assert cli("sweep", *arguments, *FLAGS).returncode == 0
    rows = table("out/results.csv", app="(all)")
    assert {(row["policy"], row["seed"]) for row in rows} == {
        *product(["fixed", "by chance"], "49")
    }
    figure = json.loads(re.search(r"data-figure='(.*?)'>", Path("out/report.html").read_text())[1])
    for trace in figure["data"]:
        assert trace["x"] == [0.5, 50, 1000]
        assert max(np.add(trace["y"], trace["error_y"]["array"])) <= 100
