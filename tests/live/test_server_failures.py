"""A server's errors, restarts and recycled connections are results, and never end a live run."""

import contextlib
from pathlib import Path

import numpy as np
import pytest

import vecbed
from servers.start import FORMS, calls, node_server, port_of, python_server
from support import Live, assert_accounted_for, columns, summary_of, wait_for
from vecbed import PolicyError

pytestmark = pytest.mark.live
QUICK = {"vehicles": 1000, "duration": 3, "warmup": 0, "out": "out"}


def undecided(rows):
    return np.char.startswith(rows["outcome"], "decision")


@pytest.mark.parametrize("form", [[], ["--learn-all"], ["--streaming"]], ids=str)
def test_errors_on_every_twentieth_call_are_counted_by_code(form):
    with python_server("--fail-every", "20", *form) as server:
        summary = vecbed.run(policy=server.url, **QUICK).summary
    rows, errors = columns("out"), summary["tasks"] // 20
    assert summary["decision_errors"] == {"INTERNAL": errors}
    assert summary["failed"]["decision_error"] == undecided(rows).sum() == errors > 0
    assert {*rows["failed_at"][undecided(rows)]} == {"orchestrator"}
    assert np.median(rows["decision_s"][undecided(rows)]) < 0.1
    learned = sorted(each.task_id for each in calls(server, "learn"))
    assert learned == rows["task_id"][~undecided(rows)].tolist()
    assert (len(calls(server, "prepare")), len(calls(server, "finish"))) == (1, 1)
    assert (calls(server, "learn")[0].detail == "all") == (form == ["--learn-all"])
    assert "INTERNAL" in Path("out/run.log").read_text()
    assert_accounted_for("out")


@FORMS
@pytest.mark.parametrize("language", ["python", "node"])
def test_recycled_connections_cost_no_task_and_no_state(form, language):
    start = (
        python_server("--recycle-ms=300", *form)
        if language == "python"
        else node_server("--recycle", *form)
    )
    with start as server:
        summary = vecbed.run(policy=server.url, **QUICK).summary
        assert len(calls(server, "prepare")) == 1
        virtual = vecbed.run(
            policy=server.url, **QUICK | {"clock": "virtual", "duration": 20, "out": "v"}
        )
    assert not undecided(columns("out")).any()
    assert summary["lost_outcomes"] == 0
    assert virtual.summary["complete"]
    if language == "python":
        assert len(calls(server, "learn")) == summary["tasks"] + virtual.summary["tasks"]
    assert_accounted_for("out")


@FORMS
def test_a_server_that_is_killed_and_restarted_is_prepared_again(form):
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(python_server(*form))
        run = stack.enter_context(Live("--policy", first.url, "--duration", "forever"))
        run.wait_until(1)
        first.kill()
        second = stack.enter_context(python_server("--port", port_of(first), *form))
        wait_for(lambda: len(calls(second, "decide")) > 200)
        assert 'vecbed_decision_errors_total{code="UNAVAILABLE",run="out"} 0' not in run.scrape()
        run.process.terminate()
        assert run.finish() == 0, run.stderr
    rows, summary = columns("out"), summary_of("out")
    assert [*summary["decision_errors"]] == ["UNAVAILABLE"]
    assert calls(second, "prepare") == calls(first, "prepare")
    assert not undecided(rows)[np.argsort(rows["created_s"])][-100:].any()
    assert "Lost the server at" in Path("out/run.log").read_text()
    assert_accounted_for("out")


@FORMS
def test_a_server_that_has_lost_its_state_is_prepared_again(form):
    with python_server("--forget-at", "100", *form) as server:
        summary = vecbed.run(policy=server.url, **QUICK | {"duration": 2}).summary
    assert len(calls(server, "prepare")) == 2
    assert 0 < summary["decision_errors"]["FAILED_PRECONDITION"] < summary["tasks"] / 3


@FORMS
def test_a_rolling_restart_of_two_replicas_fails_under_a_thousandth(form):
    with contextlib.ExitStack() as stack:
        old = [stack.enter_context(python_server(*form)) for _ in range(2)]
        replicas = f"policy_options.grpc.replicas=[{old[1].url}]"
        flags = ["--set", replicas, "--scale", "4", "--vehicles", "600", "--duration", "forever"]
        run, new = stack.enter_context(Live("--policy", old[0].url, *flags)), []
        run.wait_until(3)
        regions = [{each.region for each in calls(server, "decide")} for server in old]
        assert regions == [{each.region for each in calls(server, "learn")} for server in old]
        for server in old:
            server.terminate()
            assert server.wait(4) == 0  # it did not have to wait out its grace for our stream
            new.append(stack.enter_context(python_server("--port", port_of(server), *form)))
            wait_for(lambda: len(calls(new[-1], "decide")) > 300)
        run.process.terminate()
        assert run.finish() == 0, run.stderr
    assert regions == [{0, 2}, {1, 3}]
    assert {each.region for each in calls(new[1], "decide")} == {1, 3}
    assert [len(calls(server, "prepare")) for server in new] == [1, 1]
    assert undecided(columns("out")).mean() < 0.001
    assert_accounted_for("out")


def test_a_replica_that_was_restarted_while_idle_is_prepared_before_it_is_used():
    with contextlib.ExitStack() as stack:
        busy, idle = (stack.enter_context(python_server()) for _ in range(2))
        flags = ["--set", f"policy_options.grpc.replicas=[{idle.url}]", "--duration", "forever"]
        run = stack.enter_context(Live("--policy", busy.url, *flags))
        idle.terminate()
        idle.wait()
        back = stack.enter_context(python_server("--port", port_of(idle)))
        wait_for(lambda: calls(back, "prepare"))
        busy.terminate()
        wait_for(lambda: calls(back, "learn"))
        run.process.terminate()
        assert run.finish() == 0
    assert "FAILED_PRECONDITION" not in summary_of("out")["decision_errors"]


def test_thousands_of_time_outs_do_not_make_node_close_the_connection():
    with node_server("--drop") as server:
        summary = vecbed.run(policy=server.url, **QUICK | {"scale": 6, "duration": 4}).summary
    assert summary["failed"]["decision_timeout"] > 2000
    assert summary["failed"]["decision_timeout"] == pytest.approx(2 / 3 * summary["tasks"], abs=2)
    assert (summary["decision_errors"], len(calls(server, "prepare"))) == ({}, 1)


@FORMS
def test_a_server_that_never_answers_is_an_error(form):
    watchdog = {"policy_options.grpc.watchdog": "2 s"}
    with (
        python_server("--mute", *form) as server,
        pytest.raises(PolicyError, match="never answered"),
    ):
        vecbed.run(policy=server.url, set=watchdog, **QUICK | {"duration": 60})
    assert_accounted_for("out")
