"""A twin's stand-ins against closed forms, and the fit that finds how a service slows."""

import numpy as np
import pytest

from support import Always, always, assert_accounted_for, columns, one_app
from vecbed import Route
from vecbed.studies.calibration import contention


def stood_in(stand_in, **app):
    """100 vehicles call 20 times a second, and each call takes 25 ms alone."""
    return one_app(**{"length": "500 MI", "stand_in": stand_in} | app) | always(only="edge")


def successes(result):
    rows = columns(result.folder)
    return {name: column[rows["outcome"] == "success"] for name, column in rows.items()}


@pytest.mark.parametrize(
    ("stand_in", "mean_s"),
    [
        ({"factor": 2}, 0.05),
        ({"at_once": 1, "order": "fcfs", "shared_as": "one"}, 0.025 * 1.5),  # Pollaczek-Khinchine
        ({"at_once": 1, "order": "sharing", "shared_as": "one"}, 0.025 * 2),
    ],
)
def test_a_stand_in_queues_as_theory_says_at_half_load(virtual, stand_in, mean_s):
    scenario = stood_in({"edge": stand_in}) | {"edge": {"slowdown": 3}}
    rows = successes(virtual(scenario, vehicles=100, duration=600))
    assert rows["compute_s"].mean() == pytest.approx(3 * mean_s, rel=0.04)


def test_a_stand_ins_job_holds_its_share_until_it_ends_times_out_or_meets_an_outage(virtual):
    slow = stood_in({"edge": {"errors": "25%"}}, length="0 GI to 60 GI", edge_share="50%")
    slow |= {"timeouts": {"task": "2 s"}, "road": {"rsus": 1}}
    slow |= {"events": [{"what": "rsu-down", "at": f"{at} s", "for": "1 s"} for at in (50, 99)]}
    result = virtual(slow, vehicles=15, duration=400)
    assert_accounted_for(result.folder)
    rows, failed = columns(result.folder), result.summary["failed"]
    assert {*failed} == {"capacity", "timeout", "outage", "service_error"}
    assert {*rows["failed_at"][rows["outcome"] != "success"]} == {"edge"}
    answered = failed["service_error"] + result.summary["succeeded"]
    assert failed["service_error"] / answered == pytest.approx(0.25, abs=0.05)
    # Erlang's loss formula, for 4 places and 3 calls a second that each stay 4/3 s on average.
    assert failed["capacity"] / result.summary["tasks"] == pytest.approx(0.311, abs=0.04)


def test_on_board_it_costs_the_energy_of_its_own_time(virtual):
    scenario = stood_in({"onboard": {"factor": 0.1}}) | always(only="local")
    rows = successes(virtual(scenario | {"onboard": {"open": True}}, vehicles=10))
    assert (rows["compute_s"], rows["energy_j"]) == (pytest.approx(0.05), pytest.approx(0.25))


def test_a_twins_policy_is_told_only_what_the_runs_was(virtual):
    real = {"length": ["100 MI", "900 MI"], "output": ["1 KB", "9 KB"]}
    scenario = stood_in({"edge": {}}, told={"output": "2 KB", "length": "7 MI"}, **real)
    rows = successes(virtual(scenario, policy=(policy := Always(Route.EDGE)), vehicles=100))
    assert {(each.task.length_mi, each.task.output_kb) for each in policy.outcomes} == {(7, 2)}
    assert {*rows["output_kb"]} == {1, 9}
    assert rows["compute_s"] == pytest.approx(0.005 * rows["output_kb"])


def test_a_task_takes_a_call_that_was_measured_near_its_own_input(virtual):
    sizes = [f"{kb} KB" for kb in range(1000)]
    told = {"told": {"output": "2 KB", "length": "7 MI"}, "measured_inputs": sizes}
    scenario = stood_in({"edge": {}}, input="0 KB to 999 KB", output=sizes, **told)
    rows = successes(virtual(scenario, vehicles=100))
    assert rows["output_kb"] == pytest.approx(rows["input_kb"], abs=3)
    assert rows["compute_s"] == pytest.approx(0.025)


def test_samples_of_one_length_are_drawn_together(virtual):
    sizes = {"input": ["1 KB", "2 KB", "6 KB"], "output": ["10 KB", "20 KB", "60 KB"]}
    rows = columns(virtual(one_app(**sizes), vehicles=1000).folder)
    assert (rows["output_kb"] == 10 * rows["input_kb"]).all()
    assert rows["input_kb"].mean() == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("length", ["lognormal 500 MI sigma 0.1", "exponential 500 MI"])
@pytest.mark.parametrize(
    ("at_once", "order"), [(None, None), (1, "fcfs"), (3, "fcfs"), (1, "sharing"), (2, "sharing")]
)
def test_the_fit_finds_how_a_service_slows(virtual, length, at_once, order):
    stand_in = {"at_once": at_once, "order": order, "shared_as": "one"}
    scenario = stood_in({"edge": stand_in}, length=length, edge_share="1%")
    rows = successes(virtual(scenario, vehicles=100 * (at_once or 2), duration=30))
    starts_s = rows["created_s"] + 0.012 + rows["upload_s"]
    zeros = np.zeros(len(starts_s), int)
    fit = contention.fitted(starts_s, rows["compute_s"], zeros, zeros)
    assert (fit.at_once, fit.order) == (at_once, order)
    assert fit.alone_s.mean() == pytest.approx(rows["length_mi"].mean() / 20_000, rel=0.01)
