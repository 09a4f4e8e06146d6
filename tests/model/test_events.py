"""Faults and changes on the virtual clock, against closed forms."""

import random

import numpy as np
import pytest

import vecbed
from support import Always, Hosts, assert_accounted_for, columns, one_app, rendered
from vecbed import InputError, Placement, Policy, PolicyError, Route
from vecbed.inputs import scenario_file
from vecbed_core.physical.outcomes import OUTCOME_NAMES

PARKED = {"road": {"rsus": 4, "speeds": ["0.001 km/h"]}}


def during(rows, from_s, until_s):
    return (rows["created_s"] > from_s) & (rows["created_s"] < until_s)


def event(what, at=5, lasting=5, **more):
    return {"what": what, "at": f"{at} s", **({"for": f"{lasting} s"} if lasting else {}), **more}


@pytest.fixture
def rows_with(virtual):
    def run(events, route, scenario=None, **more):
        scenario = (scenario or one_app() | PARKED) | {"events": events}
        result = virtual(scenario, policy=Always(route), **{"vehicles": 40} | more)
        assert_accounted_for(result.folder)
        return columns(result.folder)

    return run


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["highway", "edgecloudsim"])
@pytest.mark.parametrize(
    ("fault", "struck"),
    [
        (event("rsu-down", rsus=[1]), [Route.EDGE, Route.CLOUD_RSU]),
        (event("cloud-down"), [Route.CLOUD_RSU, Route.CLOUD_CELLULAR]),
        (event("link-down", link="wan"), [Route.CLOUD_RSU]),
        (event("link-down", link="cellular"), [Route.CLOUD_CELLULAR]),
    ],
)
def test_an_outage_fails_what_needs_it_and_only_while_it_lasts(rows_with, preset, fault, struck):
    scenario = one_app(input="10 KB", output="10 KB") | PARKED
    scenario |= {"preset": preset, "edge": {"placement": "nearest"}}
    scenario["workload"] |= {"start_from": 0, "start_until": 0}
    for route in list(Route)[:3]:
        rows = rows_with([fault], route, scenario, scale=2)
        there = rows["rsu"] % 4 == 1 if "rsus" in fault else rows["rsu"] >= 0
        inside = during(rows, 5, 9.5) & there & (route in struck)
        assert (rows["outcome"][inside] == "outage").all()
        assert inside.any() == (route in struck)
        spared = ~(during(rows, 4, 10) & there) | (route not in struck)
        assert (rows["outcome"][spared] == "success").all()


def test_going_down_fails_the_tasks_that_are_running_and_shows_in_the_view(virtual):
    policy = Always(Route.EDGE)
    scenario = one_app(length="40000 MI") | PARKED | {"events": [event("rsu-down")]}
    rows = columns(virtual(scenario, policy=policy, vehicles=20).folder)
    running = during(rows, 3.1, 4.9)
    ended_s = (rows["created_s"] + rows["service_time_s"])[running]
    assert len(ended_s)
    assert ended_s == pytest.approx(5.005)
    for view in policy.views:
        if 5.11 < view.time_s < 10 or view.time_s > 10.11:
            assert (view.wlan_up_s == 10) == (view.rsu_utilisation == 1) == (view.time_s < 10)


def test_a_transfer_that_spans_a_loss_of_bandwidth_takes_each_part_at_its_own_rate(rows_with):
    scenario = one_app(input="1 MB", gap="1000 s") | PARKED
    alone = {"vehicles": 1, "duration": 20_000}
    created_s = rows_with([], Route.CLOUD_CELLULAR, scenario, **alone)["created_s"][0]
    # 0.4 s at 20 Mbps. Half is sent when the rate falls to a half of a half.
    halved = event("link", created_s + 0.17 + 0.2, None, link="cellular", bandwidth="50%")
    rows = rows_with([halved, halved | {"delay": "40 ms"}], Route.CLOUD_CELLULAR, scenario, **alone)
    assert rows["upload_s"][0] == pytest.approx(0.2 + 0.8)
    assert rows["propagation_s"][0] == pytest.approx(0.16 + 0.2)
    assert rows["upload_s"][1] == pytest.approx(1.6)


@pytest.mark.slow
def test_delay_and_loss_affect_the_named_rsus_links(rows_with):
    fault = event("link", 0, None, link="wlan", rsus=[2], delay="30 ms", loss="20%")
    rows = rows_with([fault], Route.EDGE, vehicles=60, duration=600)
    there, succeeded = rows["rsu"] == 2, rows["outcome"] == "success"
    assert succeeded[there].mean() == pytest.approx(0.8**2, abs=0.03)
    assert succeeded[~there].all()
    assert rows["propagation_s"][succeeded] == pytest.approx(0.004 + 0.06 * there[succeeded])


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["highway", "cell-v"])
def test_requests_wait_out_a_pause_or_time_out(virtual, preset):
    rows = columns(virtual({"preset": preset, "events": [event("pause", 5, 2)]}).folder)
    assert (rows["outcome"][during(rows, 5, 5.99)] == "decision_timeout").all()
    waited, latency_s = during(rows, 6.01, 6.99), 0.005 * (preset == "highway")
    assert rows["decision_s"][waited] == pytest.approx(7 - latency_s - rows["created_s"][waited])
    assert not rows["decision_s"][~during(rows, 4.99, 7)].any()


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["highway", "highway-market"])
def test_a_surge_follows_its_ramp_and_leaves_earlier_tasks_alone(virtual, preset):
    is_constant = columns(virtual(preset, duration=40).folder)["created_s"]
    surge = event("surge", 10, 20, rate=3, ramp="5 s")
    times_s = columns(virtual({"preset": preset, "events": [surge]}, duration=40).folder)[
        "created_s"
    ]
    assert times_s[times_s < 10] == pytest.approx(is_constant[is_constant < 10])
    counts = np.histogram(times_s, range(0, 41, 5))[0] / (len(is_constant) / 8)
    assert counts == pytest.approx([1, 1, 2, 3, 3, 2, 1, 1], rel=0.08)


@pytest.mark.slow
def test_a_mix_is_of_vehicles_when_offloading_and_of_arrivals_in_a_market(virtual):
    def shares(preset, mix):
        scenario = {"preset": preset, "events": [event("mix", 10, None, shares=mix)]}
        rows = columns(virtual(scenario, duration=120).folder)
        apps = rows["app"][rows["created_s"] > 10]
        return [np.mean(apps == app) for app in mix], len(apps) / 110

    found, rate = shares("highway", {"traffic": "20%", "infotainment": "80%"})
    assert found == pytest.approx([5 / 9, 4 / 9], abs=0.04)
    assert rate == pytest.approx(1700 * (0.2 / 3 + 0.8 / 15), rel=0.05)
    found, rate = shares("cell-v", {"app1": "10%", "app2": "90%"})
    assert (found, rate) == (pytest.approx([0.1, 0.9], abs=0.02), pytest.approx(35, rel=0.05))


@pytest.mark.slow
def test_active_regions_fill_in_order(rows_with):
    rows = rows_with([event("regions", 0, 200, active=1.5)], Route.EDGE, scale=3, duration=200)
    assert np.bincount(rows["region"], minlength=3) == pytest.approx([1600, 800, 0], rel=0.1)


def test_a_cell_that_is_down_sells_nothing(virtual):
    result = virtual({"preset": "cell-v", "events": [event("rsu-down")]})
    rows = columns(result.folder)
    assert ((rows["outcome"] == "outage") == during(rows, 5, 10)).all()
    assert result.summary["ledger"]["balanced"]
    assert result.summary["events"][0]["during"] == 0


def random_events(rng):
    def one():
        link = rng.choice(["wlan", "man", "wan", "cellular"])
        rsus = {"rsus": rng.sample(range(40), rng.randint(1, 20))}
        what, more = rng.choice(
            [
                ("rsu-down", rng.choice([{}, rsus])),
                ("cloud-down", {}),
                ("link-down", {"link": link, **(rsus if link == "wlan" else {})}),
                ("link", {"link": link, "bandwidth": f"{rng.choice([0, 0.1, 30])}%"}),
                ("link", {"link": link, "delay": f"{rng.choice([0.05, 12])} s", "loss": "10%"}),
                ("pause", {}),
                ("surge", {"rate": rng.uniform(0.1, 3)}),
                ("mix", {"shares": {"danger": "50%", "infotainment": "50%"}}),
            ]
        )
        lasting = rng.choice([1, rng.uniform(0.001, 8), 1 if what == "pause" else None])
        return event(what, rng.choice([0, 11, rng.uniform(0, 24)]), lasting, **more)

    return [one() for _ in range(rng.randint(1, 8))]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(50))
def test_every_task_is_accounted_for_under_a_random_schedule(virtual, seed):
    scenario = {"preset": ["highway", "edgecloudsim"][seed % 2], "vehicles": 300, "seed": seed}
    scenario["events"] = random_events(random.Random(seed))
    result = virtual(scenario, policy=["toll", "random", "sgd-app"][seed % 3], duration=25)
    assert_accounted_for(result.folder)
    assert not {"testbed_lost", "testbed_overload"} & {*result.summary["failed"]}
    assert scenario_file.load(result.folder / "scenario.yaml").events == (
        scenario_file.load(scenario).events
    )


def test_hosts_joined_by_the_wire_agree_with_the_virtual_clock(virtual):
    events = [event("rsu-down", 1, 1, rsus=[9, 10]), event("cloud-down", 2, 0.5)]
    events += [event("pause", 3, 0.2), event("surge", 0.5, 1, rate=2)]
    settings = {"policy": "fixed", "duration": "4 s", "warmup": 0, "events": events}
    rows = Hosts(settings).run(0.002, until_s=7)
    expected = columns(virtual(settings, duration=4).folder)
    assert np.array(OUTCOME_NAMES)[rows["outcome"]].tolist() == expected["outcome"].tolist()
    assert (expected["outcome"] == "outage").sum() > 50


class Sulky(Policy):
    """Stays away from the edge for 7 s after the last outage that it hears of."""

    until_s = 0

    def decide(self, task, view):
        return Route.LOCAL if view.time_s < self.until_s else Route.EDGE

    def learn(self, outcome):
        if outcome.cause == "outage":
            self.until_s = outcome.view.time_s + 7


@pytest.mark.browser
def test_loss_and_time_to_recover_reach_the_summary_the_report_and_a_sweep(virtual):
    scenario = one_app(edge_share="1%", length="100 MI") | PARKED | {"vehicles": 300}
    scenario["events"] = [event("rsu-down", 10, 2), event("link", 30, 5, link="wan", loss="50%")]
    scenario["events"].append(event("link-down", 50, None, link="wlan"))
    result = virtual(scenario, policy=Sulky, duration=60)
    down, harmless, cut = result.summary["events"]
    assert (down["before"], down["during"], down["loss"]) == (100, 0, 100)
    assert down["recovery_s"] == pytest.approx(7, abs=0.1)
    assert (harmless["loss"], harmless["recovery_s"]) == (0, 0)
    assert (cut["until_s"], cut["recovery_s"]) == (None, None)
    swept = vecbed.sweep(scenario, policy=[Sulky, "random"], seeds=2, warmup=0, quiet=True)
    assert "1. every RSU down,recovery_s,2,2," in (swept.folder / "events.csv").read_text()
    assert "<td>0 of 2</td>" in swept.report.read_text()
    page = rendered(result.report)
    assert "<td>3. wlan cut</td>" in page
    assert page.count('class="annotation"') == 3 * 6


@pytest.mark.parametrize(
    ("preset", "bad", "message"),
    [
        ("highway", event("explode"), "events.0.what: there is no event 'explode'"),
        ("highway", event("link", link="wan"), "needs bandwidth, delay or loss"),
        ("highway", event("pause", lasting=None), "pause needs for"),
        ("highway", event("cloud-down", rsus=[1]), "takes no rsus"),
        ("highway", event("surge", rat=2), "Did you mean 'rate'"),
        ("highway", event("rsu-down", rsus=[40]), "0 to 39"),
        ("highway", event("rsu-down", 60), "the run ends at 60 s"),
        ("highway", event("mix", shares={"trafic": "100%"}), "Did you mean 'traffic'"),
        ("highway", event("mix", shares={"traffic": "90%"}), "add up to 90%"),
        ("highway", event("kill", service="fleet"), "Did you mean 'fleet-0'"),
        ("edgecloudsim", event("kill", service="cloud"), "only a live run"),
        ("cell-v", event("cloud-down"), "not for markets"),
    ],
)
def test_a_bad_event_is_refused_by_name(preset, bad, message):
    with pytest.raises(InputError, match=message):
        scenario_file.load(preset, [("events", [bad])])


class Placer(Policy):
    def __init__(self, place):
        self.place = place

    def decide(self, task, view):
        return self.place(view)


@pytest.mark.slow
def test_a_policy_may_name_the_rsu_or_the_vm(virtual):
    def run(place):
        scenario = one_app(edge_share="100%", length="2000 MI") | PARKED
        return columns(virtual(scenario, policy=Placer(place), vehicles=200, scale=2).folder)

    def blocked(rows):
        return np.mean(rows["outcome"] == "capacity")

    rows = run(lambda view: Placement(Route.EDGE, view.candidates[1].rsu))
    ran = rows["outcome"] == "success"
    assert (rows["server_rsu"] == rows["region"] * 4 + (rows["rsu"] + 1) % 4)[ran].all()
    # Erlang's loss formula, at a load of 1 on each RSU: two servers, and then one.
    assert blocked(rows) == pytest.approx(1 / 5, abs=0.03)
    assert blocked(run(lambda view: Placement(Route.EDGE, vm=1))) == pytest.approx(1 / 2, abs=0.03)
    for place, message in [
        (lambda view: Placement(Route.EDGE, 99), "The view's candidates are"),
        (lambda view: Placement(Route.CLOUD_RSU, vm=20), "from 0 to 19"),
        (lambda view: Placement(Route.CLOUD_RSU, 0), "Only the edge has RSUs"),
    ]:
        with pytest.raises(PolicyError, match=message):
            run(place)
