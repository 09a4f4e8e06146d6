"""However a live run ends, it leaves readable results and no process."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

import vecbed
from support import Live, alive, assert_accounted_for, cli, columns, summary_of, wait_for

LONG = ["--duration", "5min", "--policy", "fixed"]


@pytest.mark.live
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_drains_the_run(number):
    with Live(*LONG) as run:
        run.wait_until(1)
        ray_folder = Path(psutil.Process(run.services["cloud"]["pid"]).environ()["HOME"])
        os.killpg(run.process.pid, number)  # as a terminal does
        assert run.finish() == 128 + number
    summary = summary_of("out")
    assert (summary["complete"], "testbed_lost" in summary["failed"]) == (False, False)
    assert "INCOMPLETE" in run.stdout
    assert "<b>Incomplete.</b>" in Path("out/report.html").read_text()
    assert not run.stderr
    assert not ray_folder.exists()
    assert_accounted_for("out")


@pytest.mark.live
def test_ctrl_c_while_ray_starts_leaves_nothing():
    run = Live(*LONG)
    driver = psutil.Process(run.process.pid)
    family = wait_for(lambda: len(found := driver.children(recursive=True)) > 3 and found)
    run.process.send_signal(signal.SIGINT)
    assert run.finish() == 130
    assert not any(map(alive, family))
    assert not run.stderr
    assert not os.listdir()


@pytest.mark.live
@pytest.mark.parametrize("name", ["fleet-0", "rsus", "orchestrator"])
def test_a_dead_actor_ends_the_run_with_every_task_accounted_for(name):
    with Live(*LONG) as run:
        run.wait_until(2)
        os.kill(run.services[name]["pid"], signal.SIGKILL)
        assert run.finish() == 1
    summary = summary_of("out")
    assert run.stderr == f"Error: the {name} actor died.\n"
    assert (summary["complete"], summary["faithful"]) == (False, False)
    assert summary["failed"]["testbed_lost"] > 0
    assert summary["succeeded"] > 200
    assert_accounted_for("out")


@pytest.mark.live
def test_a_killed_driver_leaves_its_journal_and_no_process():
    with Live(*LONG) as run:
        run.wait_until(2)
        run.process.kill()
        run.finish()
        wait_for(lambda: not any(map(alive, run.family)), seconds=20)
    assert not summary_of("out")["complete"]
    result = vecbed.Result.open("out")
    assert len(result.tasks()) == result.summary["tasks"] > 200
    assert "out is incomplete" in cli("report", "out").stdout


@pytest.mark.live
@pytest.mark.parametrize(
    ("name", "cause"), [("orchestrator", "decision_timeout"), ("rsus", "timeout")]
)
def test_a_frozen_service_is_the_testbeds_fault_and_not_the_policys(name, cause):
    with Live("--duration", "5s", "--policy", "fixed", "--set", "timeouts.task=2s") as run:
        run.wait_until(1)
        service = psutil.Process(run.services[name]["pid"])
        service.suspend()
        run.wait_until(7.5)  # after every task has timed out
        service.resume()
        assert run.finish() == 0
    summary = summary_of("out")
    assert summary["failed"][cause] > 500
    assert summary["dropped"] > 0
    assert not summary["faithful"]
    assert_accounted_for("out")


@pytest.mark.live
@pytest.mark.parametrize("method", ["decide", "__init__"])
def test_an_exception_in_a_policy_shows_the_users_own_traceback(method):
    Path("p.py").write_text(
        "from vecbed import Policy, Route\n"
        "class P(Policy):\n"
        f"    def __init__(self): 1 / {int(method != '__init__')}\n"
        "    def decide(self, task, view): return [Route.EDGE][task.created_s > 1]\n"
    )
    environ = os.environ | {"STARTED_IN": os.getcwd()}
    done = cli("run", "--policy", "p.py:P", "--warmup", "0s", "--out", "out", env=environ)
    assert done.returncode == 1
    assert done.stderr.count("  File ") == 1
    assert f'p.py", line {4 if method == "decide" else 3}, in {method}' in done.stderr
    environs = [each.info["environ"] or {} for each in psutil.process_iter(["environ"])]
    assert os.getcwd() not in [each.get("STARTED_IN") for each in environs]
    if method == "decide":
        assert not summary_of("out")["complete"]
        assert_accounted_for("out")


@pytest.mark.live
def test_each_kind_of_service_is_killed_restarted_and_rejoined():
    names = ["cloud", "rsus", "orchestrator", "fleet-0"]
    kills = [
        f"{{at: {2 + 1.5 * i} s, what: kill, service: {name}}}" for i, name in enumerate(names)
    ]
    flags = ["--set", f"events=[{', '.join(kills)}]", "--set", "timeouts.task=3s"]
    with Live(*LONG, *flags, "--vehicles", "500") as run:

        def pids():
            return [
                each["pid"] for each in json.loads(Path("out/live.json").read_text())["services"]
            ]

        first = {service["pid"] for service in run.services.values()}
        wait_for(lambda: not first & {*pids()})
        run.family += map(psutil.Process, pids())
        assert not any(alive(member) for member in run.family if member.pid in first)
        stale_s = run.time_s()  # the clock is the fleet's, and stood still while that was down
        wait_for(lambda: run.time_s() > stale_s)
        run.wait_until(run.time_s() + 4)
        run.process.terminate()
        run.finish()
    summary, rows = summary_of("out"), columns("out")
    assert_accounted_for("out")
    assert not run.stderr
    assert [event["label"] for event in summary["events"]] == [f"{n} killed" for n in names]
    assert {"timeout", "decision_timeout", "testbed_lost"} <= {*summary["failed"]}
    assert summary["dropped"] == 0
    after = rows["created_s"] > max(event["until_s"] for event in summary["events"]) + 0.5
    for route in ["edge", "cloud_rsu", "cloud_cellular"]:
        assert (rows["outcome"][after & (rows["route"] == route)] == "success").mean() > 0.95
    assert (rows["seen_up_s"][after] > 0).all()  # the new orchestrator has heard from everyone
