"""Links and VMs against closed forms, through whole runs and on a bench of their own."""

from math import factorial, inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import Always, columns, one_app
from vecbed import Route
from vecbed.inputs import scenario_file
from vecbed_core.engine.meter import Meter
from vecbed_core.offloading.task import CLOUD_CELLULAR
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.job import CELLULAR_UP, Job
from vecbed_core.physical.outcomes import NETWORK, SUCCESS
from vecbed_services.offloading.cloud import Cloud
from vecbed_services.transport.live_runtime import LiveRuntime

ONE_RSU = {"road.rsus": 1, "edge.vms": 1, "timeouts.task": "1 h"}


def uploads(transfers, buffer="1 h"):
    """Put (start_s, size_kb) transfers on a 10 Mbps link; return (outcome, seconds on it)."""

    link = {"bandwidth": "10 Mbps", "buffer": buffer}
    world = OffloadingWorld(
        scenario_file.load(one_app(cloud_share="0%"), [("links.cellular", link)])
    )
    runtime = LiveRuntime(world, [0] * world.layout.nodes, 1, 1)  # all but the cloud are elsewhere
    runtime.add(Cloud(runtime, world, 0, Meter(0), None))
    jobs = []
    for start_s, size_kb in transfers:
        job = Job(world.layout.cloud_address(0), len(jobs), 0.0, 0.0)
        job.step, job.route, job.input_kb = CELLULAR_UP, CLOUD_CELLULAR, float(size_kb)
        runtime.send(job, float(start_s))
        jobs.append(job)
    assert runtime.advance(1e6, 10**6)
    return [(job.outcome, job.upload_s) for job in jobs]


def test_ten_1_mb_transfers_on_10_mbps_each_end_at_8_s():
    assert uploads([(0, 1000)] * 10, buffer="8 s") == [(SUCCESS, pytest.approx(8.0))] * 10


def test_a_transfer_that_would_overfill_the_buffer_is_refused():
    # The buffer holds 1,250 KB. After 0.2 s, 950 KB of the first four transfers are left.
    ends = uploads([*[(0, 300)] * 4, (0, 51), (0.2, 301), (0.2, 300)], buffer="1 s")
    assert [outcome for outcome, _ in ends] == [*[SUCCESS] * 4, NETWORK, NETWORK, SUCCESS]
    assert [ends[0][1], ends[6][1]] == pytest.approx([1.15, 1.0])


def test_a_large_transfer_takes_a_quarter_of_the_buffer():
    ends = uploads([(0, 5000)] * 5, buffer="1 s")
    assert ends == [*[(SUCCESS, pytest.approx(16))] * 4, (NETWORK, 0)]


@given(st.lists(st.tuples(st.floats(0, 3), st.floats(0, 2000)), min_size=1, max_size=15))
def test_a_link_agrees_with_a_fluid_computed_the_slow_way(transfers):
    waiting, left, ends, now = sorted(enumerate(transfers), key=lambda t: t[1][0]), {}, {}, 0.0
    while waiting or left:
        to_arrival = waiting[0][1][0] - now if waiting else inf
        to_end = min(left.values()) * len(left) / 1250 if left else inf
        step = min(to_arrival, to_end)
        left = {key: size - step * 1250 / len(left) for key, size in left.items()}
        now += step
        if to_arrival < to_end:
            key, (_, left[key]) = waiting.pop(0)
        else:
            key = min(left, key=left.get)
            del left[key]
            ends[key] = now - transfers[key][0]
    expected = [ends[key] for key in range(len(transfers))]
    assert [time_s for _, time_s in uploads(transfers)] == pytest.approx(expected, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(("load", "spread"), [(0.3, "0%"), (0.7, "0%"), (0.7, "100%")])
def test_a_link_is_an_m_g_1_processor_sharing_queue(virtual, load, spread):
    # Mean time is S / (1 - load) whatever the distribution of sizes. S is 8 ms.
    settings = ONE_RSU | {"workload.spread": spread, "apps.only.edge_share": "0%"}
    result = virtual(
        one_app(gap=f"{100 * 0.008 / load} s", length="1 MI"),
        policy=Always(Route.EDGE),
        vehicles=100,
        duration=1500,
        set=settings,
    )
    upload_s = result.tasks()["upload_s"].to_numpy()
    assert upload_s.mean() == pytest.approx(0.008 / (1 - load), rel=0.04)
    assert result.summary["load_pct"]["wlan_up"] == pytest.approx(100 * load, rel=0.015)
    assert result.summary["load_pct"]["wlan_down"] == pytest.approx(50 * load, rel=0.015)


def offered(erlangs, share):
    """Tasks that take 0.3 s alone on a core, with no time on the link."""
    return one_app(gap=f"{100 * 0.3 / erlangs} s", input="0 KB", output="0 KB", edge_share=share)


def run_on_edge(virtual, scenario, **settings):
    return virtual(
        scenario, policy=Always(Route.EDGE), vehicles=100, duration=15_000, set=ONE_RSU | settings
    )


@pytest.mark.slow
def test_a_vm_with_two_shared_cores_has_the_mean_time_of_m_m_2(virtual):
    result = run_on_edge(virtual, offered(1.4, "0%"))
    assert result.tasks()["compute_s"].to_numpy().mean() == pytest.approx(
        0.3 / (1 - 0.7**2), rel=0.04
    )


@pytest.mark.slow
@pytest.mark.parametrize(("vms", "share", "slots"), [(1, "20%", 5), (1, "40%", 2), (3, "50%", 6)])
def test_admission_loses_what_erlang_b_says(virtual, vms, share, slots):
    result = run_on_edge(virtual, offered(4, share), **{"edge.vms": vms, "edge.cores": 8})
    terms = [4**n / factorial(n) for n in range(slots + 1)]
    blocked = terms[-1] / sum(terms)
    assert set(result.summary["failed"]) == {"capacity"}
    assert result.summary["failure_pct"] == pytest.approx(100 * blocked, abs=0.4)
    carried_pct = 4 * (1 - blocked) * float(share[:-1]) / vms
    assert result.summary["load_pct"]["edge_vm"] == pytest.approx(carried_pct, rel=0.01)


@pytest.mark.slow
def test_sharing_and_admission_together_follow_the_birth_death_chain(virtual):
    weights = np.cumprod([1, *(2.5 / min(n, 2) for n in range(1, 6))])
    states = weights / weights.sum()
    mean_s = states @ np.arange(6) / (2.5 / 0.3 * (1 - states[-1]))  # Little's law
    result = run_on_edge(virtual, offered(2.5, "20%"))
    rows = columns(result.folder)
    assert result.summary["failure_pct"] == pytest.approx(100 * states[-1], abs=0.6)
    assert rows["compute_s"][rows["outcome"] == "success"].mean() == pytest.approx(mean_s, rel=0.01)
