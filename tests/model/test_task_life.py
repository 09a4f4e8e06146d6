"""One task's path, on systems simple enough to work out by hand."""

import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vecbed
from support import Always, assert_accounted_for, columns, one_app
from vecbed import Route
from vecbed.inputs import scenario_file
from vecbed_core.offloading.rows import STAGES
from vecbed_core.offloading.world import OffloadingWorld

# So few tasks that they do not meet.
LONELY = {"vehicles": 1, "duration": 400_000}
RARE = one_app(gap="20000 s")
FAST_ROAD = {"road.segment": "100 m", "road.speeds": ["50 m/s"]}  # 2 s in each cell


@pytest.mark.parametrize(
    ("route", "stages", "energy_j"),
    [
        (
            Route.EDGE,
            {"upload_s": 0.008, "propagation_s": 0.004, "compute_s": 0.3, "download_s": 0.004},
            1.5 * 0.008 + 1 * 0.004,
        ),
        (
            Route.CLOUD_RSU,
            {"upload_s": 0.008, "backhaul_s": 0.024, "propagation_s": 0.304}
            | {"compute_s": 0.08, "download_s": 0.004},
            1.5 * 0.008 + 1 * 0.004,
        ),
        (
            Route.CLOUD_CELLULAR,
            {"upload_s": 0.04, "propagation_s": 0.32, "compute_s": 0.08, "download_s": 0.02},
            3 * 0.04 + 1.5 * 0.02,
        ),
        (Route.LOCAL, {"compute_s": 6}, 5 * 6),
    ],
)
def test_an_idle_system_gives_the_sum_of_its_parts(virtual, route, stages, energy_j):
    result = virtual(
        RARE, policy=Always(route), set={"road.rsus": 1, "onboard.open": True}, **LONELY
    )
    rows, expected = columns(result.folder), dict.fromkeys(STAGES, 0) | stages | {"control_s": 0.01}
    assert len(rows["task_id"]) > 10
    for stage in STAGES:
        assert rows[stage] == pytest.approx(expected[stage], abs=1e-9), stage
    assert result.summary["service_time_s"] == pytest.approx(sum(expected.values()))
    assert result.summary["energy_j"] == pytest.approx(energy_j)


@pytest.mark.parametrize(("deadline_s", "qoe_pct"), [(0.4, 100), (0.25, 34.8), (0.16, 0)])
def test_qoe_drops_at_the_deadline_and_is_gone_at_twice_it(virtual, deadline_s, qoe_pct):
    settings = {"road.rsus": 1, "apps.only.deadline": f"{deadline_s} s"}
    result = virtual(RARE, policy=Always(Route.EDGE), set=settings, **LONELY)  # 326 ms each
    assert result.summary["qoe_pct"] == pytest.approx(qoe_pct)


@pytest.mark.slow
def test_jitter_is_uniform_on_top_of_the_propagation_delay(virtual):
    settings = {"links.cellular.jitter": "60 ms"}
    result = virtual(policy=Always(Route.CLOUD_CELLULAR), vehicles=200, duration=200, set=settings)
    extra_s = columns(result.folder)["propagation_s"] - 0.32
    assert 0 <= extra_s.min() < extra_s.max() <= 0.12
    assert (extra_s.mean(), extra_s.var()) == pytest.approx((0.06, 2 * 0.06**2 / 12), rel=0.04)


@pytest.mark.slow
def test_each_transfer_is_lost_independently(virtual):
    settings = {"links.wlan.loss": "10%", "links.wan.loss": "5%", "road.rsus": 1}
    summary = virtual(
        policy=Always(Route.CLOUD_RSU), vehicles=400, duration=300, set=settings
    ).summary
    assert set(summary["failed"]) == {"loss"}
    assert summary["failure_pct"] == pytest.approx(100 * (1 - 0.9**2 * 0.95**2), abs=0.8)


@pytest.mark.slow
def test_an_overloaded_link_sheds_only_the_excess(virtual):
    # 50 tasks a second of 100 KB are twice the 20 Mbps.
    policy = Always(Route.CLOUD_CELLULAR)
    summary = virtual(one_app(), policy=policy, vehicles=250, duration=400, warmup=20).summary
    assert set(summary["failed"]) == {"network"}
    assert summary["succeeded"] / 380 == pytest.approx(25, rel=0.005)


@pytest.mark.slow
def test_leaving_the_cell_fails_the_transfer_under_way(virtual):
    # The upload is exposed for its 2 ms of travel and 200 ms on the air; the download for 100 ms.
    scenario = one_app(gap="200 s", input="2500 KB", output="1250 KB")
    result = virtual(
        scenario, policy=Always(Route.EDGE), vehicles=40, duration=100_000, set=FAST_ROAD
    )
    rows = columns(result.folder)
    assert set(result.summary["failed"]) == {"mobility"}
    going_up = (rows["outcome"] == "mobility") & (rows["compute_s"] == 0)
    assert going_up.mean() == pytest.approx(0.202 / 2, abs=0.006)
    assert result.summary["failure_pct"] == pytest.approx(100 * 0.302 / 2, abs=0.8)
    assert rows["upload_s"][going_up].mean() == pytest.approx(0.1, rel=0.05)  # cut off, not ended


def test_a_result_follows_its_vehicle_over_the_man(virtual):
    scenario = one_app(gap="500 s", length="10000 MI")  # half a second, of two in each cell
    result = virtual(
        scenario, policy=Always(Route.EDGE), vehicles=20, duration=100_000, set=FAST_ROAD
    )
    rows = columns(result.folder)
    succeeded = rows["outcome"] == "success"
    followed = succeeded & (rows["backhaul_s"] > 0)
    assert followed.sum() / len(followed) == pytest.approx(0.25, abs=0.02)
    assert np.median(rows["backhaul_s"][followed]) == pytest.approx(0.0004)
    assert np.median(rows["propagation_s"][followed]) == pytest.approx(0.014)
    assert succeeded.mean() > 0.985


@pytest.mark.slow
def test_a_full_rsu_forwards_once_to_a_neighbour_and_pays_the_man_both_ways(virtual):
    scenario = one_app(edge_share="100%", gap="1 s")
    result = virtual(
        scenario, policy=Always(Route.EDGE), vehicles=200, set={"road.speeds": ["0.001 km/h"]}
    )
    rows = columns(result.folder)
    succeeded = rows["outcome"] == "success"
    hops = (rows["server_rsu"] - rows["rsu"])[succeeded] % 40
    assert set(hops) == {0, 1, 39}
    assert rows["propagation_s"][succeeded] == pytest.approx(np.where(hops, 0.024, 0.004))
    refused = rows["outcome"] == "capacity"
    assert refused.any()
    assert rows["propagation_s"][refused] == pytest.approx(0.012)


@pytest.mark.slow
def test_the_fallback_is_the_less_loaded_neighbour(virtual):
    # Vehicles crowd into RSU 1, and fewer into RSU 2, so RSU 0 is the one with room.
    road = {"road.rsus": 3, "road.speeds": ["100 km/h", "0.1 km/h", "0.3 km/h"]}
    settings = road | {"control.report_period": "0 s"}
    scenario = one_app(edge_share="50%", gap="8 s")
    rows = columns(
        virtual(
            scenario, policy=Always(Route.EDGE), vehicles=100, duration=600, set=settings
        ).folder
    )
    servers = rows["server_rsu"][rows["rsu"] == 1]
    assert (servers == 0).sum() > 1.3 * (servers == 2).sum() > 0


def test_round_robin_walks_every_edge_vm_of_the_region(virtual):
    settings = {"edge.placement": "round-robin"}
    result = virtual(policy=Always(Route.EDGE), vehicles=100, scale=2, duration=60, set=settings)
    rows = columns(result.folder)
    second = np.flatnonzero(rows["region"] == 1)
    servers = rows["server_rsu"][second[np.argsort(rows["created_s"][second])]]
    ran = servers >= 0
    assert servers[ran].tolist() == (40 + np.arange(len(servers)) // 2 % 40)[ran].tolist()


def test_a_closed_route_is_a_named_failure_that_costs_nothing(virtual):
    policy = Always(Route.LOCAL)
    summary = virtual(policy=policy, vehicles=10).summary
    assert summary["failed"] == {"route_closed": summary["tasks"]}
    assert (summary["energy_j"], summary["service_time_s"]) == (0, None)
    assert Route.LOCAL not in policy.views[0].routes


@pytest.mark.parametrize(
    ("route", "energy_j"), [(Route.LOCAL, 5 * 1.99), (Route.EDGE, 1.5 * 0.008)]
)
def test_a_task_times_out_in_the_vehicle_and_its_late_result_is_ignored(virtual, route, energy_j):
    settings = {"onboard.open": True, "timeouts.task": "2 s", "apps.only.length": "50000 MI"}
    policy = Always(route)
    result = virtual(RARE, policy=policy, set=settings | {"road.rsus": 1}, **LONELY)
    assert result.summary["failed"] == {"timeout": len(policy.outcomes)}
    assert result.summary["energy_j"] == pytest.approx(energy_j)
    assert columns(result.folder)["service_time_s"] == pytest.approx(2)


def test_the_view_is_as_stale_as_the_reports(virtual):
    def changes_s(period):
        policy = Always(Route.EDGE)
        virtual(policy=policy, duration=5, set={"control.report_period": period})
        pairs = zip(policy.views, policy.views[1:], strict=False)
        return [(a.time_s, b.time_s) for a, b in pairs if a.edge_utilisation != b.edge_utilisation]

    slow = changes_s("1 s")
    assert len(slow) == 4
    assert all(before < second + 1.005 <= after for second, (before, after) in enumerate(slow))
    assert len(changes_s("0 s")) > 5 * 100


def test_the_view_of_an_idle_system_quotes_the_mean_tasks_delays(virtual):
    policy = Always(Route.LOCAL)
    virtual(one_app(), policy=policy, duration=1)
    view = policy.views[0]
    assert (view.wlan_up_s, view.wlan_down_s) == pytest.approx((0.010, 0.006))
    assert (view.wan_up_s, view.wan_down_s) == pytest.approx((0.166, 0.158))
    assert (view.cellular_up_s, view.cellular_down_s) == pytest.approx((0.2, 0.18))


def test_vehicles_cross_the_segments_at_their_speeds():
    road = OffloadingWorld(scenario_file.load()).road
    rsu, time_s = road.locate(7, 0.0)
    crossings = {}
    for _ in range(40):
        following, leaves_s = road.locate(7, time_s + 1e-6)
        assert following == (rsu + 1) % 40
        rsu, crossings[following], time_s = following, leaves_s - time_s, leaves_s
    half = [24] * 5 + [36] * 4 + [72] * 2 + [36] * 4 + [24] * 5
    assert [crossings[segment] for segment in range(40)] == pytest.approx(half * 2)


@pytest.mark.parametrize(("start", "share"), [("stationary", 4 * 72 / 1344), ("uniform", 0.1)])
def test_starting_density(start, share):
    road = OffloadingWorld(scenario_file.load({"vehicles": 40_000, "road": {"start": start}})).road
    slow = [road.locate(vehicle, 0.0)[0] % 20 in (9, 10) for vehicle in range(40_000)]
    assert np.mean(slow) == pytest.approx(share, abs=0.006)


def any_of(unit, *values):
    return st.sampled_from([f"{value} {unit}" for value in values])


ODD_SETTINGS = {
    "seed": st.integers(0, 2**40),
    "scale": st.integers(1, 3),
    "vehicles": st.sampled_from([1, 40, 300]),
    "road.rsus": st.sampled_from([1, 2, 7]),
    "road.segment": any_of("m", 1, 20, 400),
    "edge.placement": st.sampled_from(["nearest", "round-robin"]),
    "cloud.placement": st.sampled_from(["least-loaded", "round-robin"]),
    "cloud.speed": any_of("MIPS", 500, 75000),
    "road.handover": st.sampled_from(["follow", "origin"]),
    "links.man.scope": st.sampled_from(["rsu", "region"]),
    "workload.start_from": st.just("0 s"),
    "workload.start_until": any_of("s", 0, 3),
    "onboard.open": st.booleans(),
    "control.latency": any_of("ms", 0, 5, 90),
    "control.report_period": any_of("ms", 0, 100),
    "timeouts.decision": any_of("ms", 200, 300),
    "timeouts.task": any_of("s", 0.3, 10),
    "workload.spread": any_of("%", 0, 100),
    **{
        f"links.{link}.{key}": values
        for link in ("wlan", "man", "wan", "cellular")
        for key, values in {
            "bandwidth": any_of("Mbps", 100, 1),
            "propagation": any_of("ms", 0, 30),
            "jitter": any_of("ms", 0, 200),
            "loss": any_of("%", 0, 10),
        }.items()
    },
}


@pytest.mark.slow
@settings(max_examples=40)
@given(st.sampled_from(["highway", "edgecloudsim"]), st.fixed_dictionaries(ODD_SETTINGS))
def test_every_task_has_exactly_one_outcome_and_its_stages_add_up(preset, changes):
    with tempfile.TemporaryDirectory() as out:
        vecbed.run(
            preset,
            policy="random",
            clock="virtual",
            duration=8,
            warmup=1,
            set=changes,
            out=out,
            quiet=True,
        )
        assert_accounted_for(out)
