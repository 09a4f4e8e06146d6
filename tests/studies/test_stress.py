"""`vecbed stress`. Its accuracy on real queues needs a quiet host, so that is in benchmarks/."""

import csv
import json
import math
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import vecbed
from servers.start import python_server
from support import Live, cli, columns, rendered
from vecbed import InputError
from vecbed.inputs import scenario_file
from vecbed.results import requirements
from vecbed.studies.stress import ramp, verdict
from vecbed.studies.stress.levels import LEAD_IN_S, Level, LevelMonitor, Limits, settings_for
from vecbed_core.engine.progress import Progress
from vecbed_core.physical.outcomes import DECISION_TIMEOUT

LIMITS = Limits(0.05, 0.001)


def queue(service_rate, lateness_s=lambda rate: 0.002, seed=0, stall=None, we_stall=None):
    """Stands in for live runs against an M/M/1 server, by Lindley's recursion.

    The server stalls for 2 s, or the testbed for 0.3 s, at a run's number and a time.
    """
    rng, scenario, runs = np.random.default_rng(seed), scenario_file.load(), []

    def run(levels, most_failed):
        monitor = LevelMonitor(scenario, levels, LIMITS, most_failed, lambda level: None)
        runs.append(monitor.figures)
        start_s, free_s = LEAD_IN_S, 0
        for rate, hold_s in levels:
            created_s = start_s + hold_s * np.sort(rng.random(rng.poisson(rate * hold_s)))
            sent_s, waits_s = created_s.copy(), []
            if we_stall and we_stall[0] == len(runs):
                sent_s[(we_stall[1] < sent_s) & (sent_s < we_stall[1] + 0.3)] = we_stall[1] + 0.3
            for time_s in sent_s:
                if stall and stall[0] == len(runs) and 0 < time_s - stall[1] < 2:
                    free_s = max(free_s, stall[1] + 2)
                free_s = max(free_s, time_s) + rng.exponential(1 / service_rate)
                waits_s.append(free_s - time_s)
            late = np.array(waits_s) > 0.99
            rows = {"created_s": created_s, "decision_s": np.minimum(waits_s, 0.99)}
            rows |= {
                "outcome": DECISION_TIMEOUT * late,
                "qoe_pct": 100.0 * ~late,
                "error_code": 0 * late,
            }
            monitor.add_rows(rows | {"lateness_s": sent_s - created_s + lateness_s(rate)})
            for now_s in np.arange(
                start_s - LEAD_IN_S * (start_s == LEAD_IN_S), start_s + hold_s, 0.25
            ):
                if monitor.stop_because(Progress(0, now_s, b"", 0, 0, 0, False, []), now_s):
                    return monitor.figures
            start_s += hold_s
        monitor.finish()
        return monitor.figures

    run.runs = runs
    return run


def search(run, top=50_000, hold_s=10):
    return ramp.search(run, ramp.rates_between(50, top), hold_s)


def outcome_of(run, min_rate=None, require=(), **settings):
    highest, saturated = search(run, **settings)
    summary = {"shape": "ramp", "kind": "offloading", "incomplete_because": None, "runs": run.runs}
    summary |= {"highest_rate": highest, "saturated": saturated, "min_rate": min_rate}
    of_levels = verdict.figures_of_a_level(scenario_file.load())
    required = requirements.parse(require, ["highest_rate", *of_levels])
    return summary | verdict.judged(summary, required, of_levels, [])


@pytest.mark.slow
@pytest.mark.parametrize("service_rate", [500, 1300, 4000])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_an_mm1_queues_highest_rate(service_rate, seed):
    highest, saturated = search(queue(service_rate, seed=seed))
    assert highest == pytest.approx(service_rate - math.log(100) / LIMITS.p99_s, rel=0.1)
    assert saturated == "orchestrator"


@pytest.mark.slow
def test_it_tells_a_saturated_testbed_and_the_ends_of_the_ramp():
    assert search(queue(9000, lambda rate: 0.025 * rate / 700)) == (
        pytest.approx(700, rel=0.05),
        "testbed",
    )
    assert search(queue(9000), top=300) == (pytest.approx(300, rel=0.1), None)
    assert search(queue(40)) == (None, "orchestrator")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stall", "hold_s"), [((1, 7), 10), ((1, 13), 10), ((2, 11), 10), ((2, 3.5), 1), ((1, 3), 1)]
)
def test_one_stall_is_the_servers_fault_and_no_capacity_figure(stall, hold_s):
    found = outcome_of(queue(1300, stall=stall), hold_s=hold_s)
    assert found["highest_rate"] == pytest.approx(1208, rel=0.2)
    assert (found["passed"], found["inconclusive"]) == (False, False)
    assert "It stalled in run" in found["remarks"][0]


def test_each_requests_delay_is_judged_by_whose_it_is():
    def verdict_on(service_rate=2000, **faults):
        return queue(service_rate, **faults)([Level(1000, 10)], 1)[0]["verdict"]

    assert verdict_on(stall=(1, 5), lateness_s=lambda rate: 0.2) == "orchestrator"
    assert verdict_on(we_stall=(1, 5)) == "testbed"  # its burst made the queue
    assert verdict_on(50_000, we_stall=(1, 5)) == "held"  # though 3% were late


@pytest.mark.slow
def test_a_ramp_that_the_testbed_cuts_short_passes_only_if_it_reached_what_was_asked():
    def outcome(**asked):
        found = outcome_of(queue(9000, lambda rate: 0.025 * rate / 300), hold_s=3, **asked)
        return found["passed"], found["inconclusive"]

    assert (
        outcome() == outcome(min_rate=500) == outcome(require="highest_rate>500") == (False, True)
    )
    assert outcome(min_rate=200) == outcome(require="highest_rate>200") == (True, False)
    assert outcome(min_rate=200, require="decision_ms.p50<0.001") == (False, False)


@pytest.mark.live
@pytest.mark.browser
def test_a_stall_is_blamed_on_the_server_and_two_builds_compare_level_by_level():
    flags = ["--shape", "soak", "--rate", "300", "--duration", "6s", "--hold", "3s"]
    with python_server("--stall-at", "5.5") as server:
        stalled = cli("stress", "--policy", server.url, *flags, "--out", "old", "--junit", "j.xml")
    with python_server("--route", "3") as server:
        slow_link = ["--set", "links.cellular.bandwidth=0.01Mbps", "--set", "timeouts.task=1s"]
        poor = cli(
            "stress",
            "--policy",
            server.url,
            *flags,
            *slow_link,
            "--limit",
            "500ms",
            "--out",
            "new",
            "--require",
            "qoe_pct>50",
        )
    [levels] = json.loads(Path("old/stress.json").read_text())["runs"]
    assert (stalled.returncode, levels[1]["verdict"]) == (3, "orchestrator")
    assert "<failure" in Path("j.xml").read_text()
    assert poor.returncode == 3
    assert "NOT MET: qoe_pct > 50 (it is 0)" in poor.stdout
    assert "its decisions are poor" in poor.stdout or "TESTBED LATE" in poor.stdout
    assert cli("report", "old", "new", "--out", "both").returncode == 0
    with open("both/levels.csv") as file:
        rows = list(csv.DictReader(file))
    assert [(row["test"], row["from_s"]) for row in rows] == [
        (n, s) for s in ("2.0", "5.0") for n in ("old", "new")
    ]
    assert float(rows[3]["p99_change_ms"]) < -400
    assert rendered(Path("both/report.html").resolve()).count('class="main-svg"') >= 4
    assert cli("report", "old", "old/run-1").returncode == 2


@pytest.mark.live
def test_time_in_which_the_testbed_was_not_listening_is_not_the_servers():
    with python_server() as server, Live("--policy", server.url, "--duration", "5s") as run:
        orchestrator = psutil.Process(run.services["orchestrator"]["pid"])
        run.wait_until(1)
        for _ in range(10):
            server.send_signal(signal.SIGSTOP)  # so that some requests are open as it stops
            time.sleep(0.02)
            orchestrator.suspend()
            server.send_signal(signal.SIGCONT)
            time.sleep(0.25)
            orchestrator.resume()
            time.sleep(0.05)
        assert run.finish() == 0
    rows = columns("out")
    held_up = (rows["lateness_s"] > 0.24) & (rows["decision_s"] > 0.005)
    assert held_up.sum() > 10
    assert np.median(rows["decision_s"][held_up]) < 0.12


@pytest.mark.slow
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
    said = {3: "is under the 150 required", 4: "Inconclusive"}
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
        ({"require": "highest>1"}, "Did you mean highest_rate"),
        ({"require": "highest_rate>1", "shape": "soak", "rate": 9}, "no figure"),
        ({"scenario": "outage"}, "steady scenario"),
        ({"ray_address": "nowhere", "out": "out"}, "ray-address: "),
        ({"policy": "tol"}, "Did you mean 'toll'"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(settings, message):
    with pytest.raises(InputError, match=message):
        vecbed.stress(**settings)
    assert not list(Path().iterdir())
