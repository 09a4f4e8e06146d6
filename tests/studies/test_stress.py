"""`vecbed stress`. Its accuracy on real queues needs a quiet host, so that is in benchmarks/."""

import json
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import vecbed
from support import cli, columns, rendered
from vecbed import InputError
from vecbed.inputs import scenario_file
from vecbed.studies.stress import trial
from vecbed.studies.stress.levels import LEAD_IN_S, Level, LevelMonitor, Limits, settings_for
from vecbed_core.physical.outcomes import DECISION_TIMEOUT

LIMITS = Limits(0.05, 0.001)


def queue(service_rate, lateness_s=lambda rate: 0.002, seed=0):
    """Stands in for a live run against an M/M/1 server, by Lindley's recursion."""
    rng, scenario = np.random.default_rng(seed), scenario_file.load()

    def run(levels, patience):
        monitor = LevelMonitor(scenario, levels, LIMITS, patience, lambda level: None)
        start_s, free_s = LEAD_IN_S, 0
        for rate, hold_s in levels:
            created_s = start_s + hold_s * np.sort(rng.random(rng.poisson(rate * hold_s)))
            waits_s = []
            for time_s in created_s:
                free_s = max(free_s, time_s) + rng.exponential(1 / service_rate)
                waits_s.append(free_s - time_s)
            start_s += hold_s
            late = np.array(waits_s) > 0.99
            rows = {"created_s": created_s, "decision_s": np.minimum(waits_s, 0.99)}
            rows |= {"outcome": DECISION_TIMEOUT * late, "qoe_pct": 100.0 * ~late}
            monitor.add_rows(rows | {"lateness_s": np.full(len(late), lateness_s(rate))})
            recorder = SimpleNamespace(
                settled_s=start_s + 1e-9, aggregator=SimpleNamespace(dropped=0)
            )
            if monitor.stop_because(recorder):
                break
        return monitor.figures

    return run


def search(run, top=None):
    return trial._search(run, trial._levels("ramp", top, None, None, 10, None), 10)


@pytest.mark.parametrize("service_rate", [500, 1300, 4000])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_an_mm1_queues_highest_rate(service_rate, seed):
    highest, saturated = search(queue(service_rate, seed=seed))
    assert highest == pytest.approx(service_rate - math.log(100) / LIMITS.p99_s, rel=0.1)
    assert saturated == "orchestrator"


def test_it_tells_a_saturated_testbed_and_the_ends_of_the_ramp():
    assert search(queue(9000, lambda rate: 0.025 * rate / 700)) == (
        pytest.approx(700, rel=0.05),
        "testbed",
    )
    assert search(queue(9000), top=300) == (pytest.approx(300, rel=0.1), None)
    assert search(queue(40)) == (None, "orchestrator")


def test_load_is_added_by_regions(virtual):
    rate = scenario_file.load().tasks_per_s
    settings = settings_for([Level(100, 20), Level(1000, 20)], rate)
    rows = columns(virtual(settings, duration=42).folder)
    first = rows["created_s"] < 22
    assert (first.sum() / 22, (~first).sum() / 20) == pytest.approx((100, 1000), rel=0.06)
    assert not rows["region"][first].any()
    assert np.bincount(rows["region"][~first]).max() / 20 < 1.06 * rate


SLOW = """
import time, vecbed
class Slow(vecbed.Policy):
    def decide(self, task, view):
        time.sleep(0.02)
        return vecbed.Route.EDGE
"""


@pytest.mark.live
@pytest.mark.browser
def test_a_ramp_stops_above_the_limit_and_a_threshold_sets_the_exit_code():
    Path("p.py").write_text(SLOW)
    flags = ["--limit", "500ms", "--base-rate", "20", "--rate", "300", "--hold", "1s"]
    done = cli("stress", "--policy", "p.py:Slow", *flags, "--min-rate", "150", "--out", "out")
    summary = json.loads(Path("out/stress.json").read_text())
    assert done.returncode == {"orchestrator": 3, "testbed": 4}[summary["saturated"]]
    assert summary["highest_rate"] < 100  # it serves 50 a second
    said = {3: "is under the 150 required", 4: "its limit is not known"}
    assert said[done.returncode] in done.stdout
    assert not done.stderr
    assert rendered(Path("out/report.html").resolve()).count('class="main-svg"') >= 4


@pytest.mark.live
def test_every_level_is_judged_though_the_run_is_shorter_than_a_tasks_time_out():
    result = vecbed.stress(policy="fixed", shape="step", rate=400, hold=1.5, quiet=True)
    [levels] = result.summary["runs"]
    assert [each["rate"] for each in levels] == pytest.approx([100, 400, 400, 100], rel=0.3)


@pytest.mark.live
def test_closed_routes_fail_and_a_crash_leaves_the_levels_so_far():
    Path("p.py").write_text(
        "import vecbed\nclass P(vecbed.Policy):\n"
        " def decide(self, task, view): return vecbed.Route.LOCAL if view.time_s < 5 else 1 / 0"
    )
    flags = ["--shape", "soak", "--rate", "100", "--duration", "9s", "--hold", "1s", "--out", "out"]
    done = cli("stress", "--policy", "p.py:P", *flags)
    summary = json.loads(Path("out/stress.json").read_text())
    assert (done.returncode, summary["passed"]) == (1, False)
    assert "ZeroDivisionError" in summary["incomplete_because"]
    assert {level["verdict"] for level in summary["runs"][0]} == {"orchestrator"}
    assert "Incomplete" in Path("out/report.html").read_text()
    assert "lost" not in str(vecbed.Result.open("out/run-1").summary["unfaithful_because"])


@pytest.mark.live
def test_a_burst_that_is_sustained_passes():
    for _ in range(3):  # a host that stalls makes it inconclusive, and it says to try again
        result = vecbed.stress("cell-v", shape="burst", rate=100, hold=1, limit=0.5, quiet=True)
        if result.summary["saturated"] != "testbed":
            break
    [levels] = result.summary["runs"]
    assert (result.passed, result.summary["saturated"]) == (True, None)
    assert [(each["verdict"], each["timeouts_pct"]) for each in levels] == [("held", 0)] * 9
    assert sum(each["rate"] for each in levels[1::2]) > 2 * sum(e["rate"] for e in levels[2::2])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": "sok"}, "Did you mean 'soak'"),
        ({"shape": "soak"}, "needs --rate"),
        ({"limit": "2 s"}, "limit: "),
        ({"limit": "50"}, "limit: "),
        ({"rate": math.nan}, "rate: "),
        ({"rate": 10, "min_rate": 20}, "cannot exceed"),
        ({"duration": 60}, "only a soak"),
        ({"scenario": "outage"}, "steady scenario"),
        ({"ray_address": "nowhere", "out": "out"}, "ray-address: "),
        ({"policy": "tol"}, "Did you mean 'toll'"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(settings, message):
    with pytest.raises(InputError, match=message):
        vecbed.stress(**settings)
    assert not list(Path().iterdir())
