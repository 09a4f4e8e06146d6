"""Small inputs that once gave wrong numbers, in cases/, and others of their kinds."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import vecbed
from support import Always, Hosts, assert_accounted_for, cli, columns, one_app
from vecbed import InputError, Route
from vecbed.inputs import scenario_file
from vecbed.inputs.table_file import Table

CASES = Path(__file__).parent / "cases"
PARKED = {"road": {"rsus": 1}}


def run(case, **settings):
    return vecbed.run(CASES / case / "scenario.yaml", quiet=True, **settings)


@pytest.mark.parametrize(
    ("case", "tasks"),
    [
        ("replay-time-zero", 3),
        ("replay-cut-short", 3),
        ("replay-off-road", 3),
        ("irregular-fixes", 610),
        ("iso-timestamps", 30),
        ("newest-first", 30),
    ],
)
def test_every_task_is_there(case, tasks):
    result = run(case)
    assert result.summary["tasks"] == tasks
    assert_accounted_for(result.folder)


def test_a_live_fleet_replays_time_zero_too():
    tasks = str(CASES / "replay-time-zero" / "tasks.csv")
    rows = Hosts({"workload.tasks": tasks, "policy": "fixed"}).run(0.01, until_s=3)
    assert sorted(rows["created_s"]) == [0, 0, 1]


@pytest.mark.slow
def test_rows_that_are_left_out_are_counted_with_their_reasons():
    done = cli("run", CASES / "replay-off-road" / "scenario.yaml", "--out", "out")
    note = (
        "2 of the 5 rows to replay were left out: 1 from a vehicle that was not on the road and 1"
    )
    assert note in done.stdout
    assert note in Path("out/report.html").read_text()
    cut = run("replay-cut-short", duration=70, warmup=20).summary
    assert cut["tasks"] == 0
    assert "2 at or after the run's end (70 s)" in cut["notes"][0]
    assert "has 1 replayed" in cut["notes"][1]
    assert run("replay-cut-short").summary["notes"] == []


@pytest.mark.parametrize(
    ("case", "at_first_rsu"), [("handover-late", 64), ("diagonal-teleport", 0)]
)
def test_a_vehicle_is_attached_only_where_it_is(case, at_first_rsu):
    attached = (columns(run(case).folder)["rsu"] == 0).sum()
    assert attached == pytest.approx(at_first_rsu, abs=bool(at_first_rsu))


def test_a_site_may_be_named_total():
    assert Table(run("site-named-total").folder / "sites.csv").rows == 2


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("a,1,2.5\nb,3,4\nTotal,4,6.5", 2),
        ("a,1,2.5\nb,3,4\nTOTAL,,6.5\n,,\n", 2),
        ("a,1,2.5\nb,3,4\nTotal", 2),
        ("a,1,2.5\nb,3,4\nTotal,4,7", 3),
        ("a,1,2\nTotal,1,2\nb,3,4", 3),
        ("Total,1,2", 1),
        ("a,1,2\nb,3,4\n#3,5,\n# a comment, with a comma", 3),
        ('a,1,2\n"two\nlines",3,4', 2),
    ],
)
def test_only_totals_and_comments_are_passed_over(rows, kept):
    Path("t.csv").write_text(f"name,x,y\n{rows}")
    assert Table("t.csv").rows == kept


def test_a_radius_is_a_range_and_an_unused_column_is_named():
    result = run("radius-column")
    assert Table(result.folder / "sites.csv").numbers("range_m") == [1500]
    assert (columns(result.folder)["rsu"] == 0).all()
    Path("sites.csv").write_text("name,x,y,footprint\nA,600,50,1500")
    notes = run("radius-column", set={"road.sites": "sites.csv"}).summary["notes"]
    assert notes == ["sites.csv: these columns were not used: footprint."]


@pytest.mark.parametrize(
    "rest", ["", '\n5,a,traffic,7"\n6,a,traffic,x', 20_000 * "\n5,a,traffic,x"], ids=len
)
def test_an_unclosed_quote_is_refused_with_its_line(rest):
    Path("t.csv").write_text((CASES / "unclosed-quote" / "tasks.csv").read_text().strip() + rest)
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        run("unclosed-quote", set={"workload.tasks": "t.csv"})


def test_a_transfer_larger_than_the_buffer_crosses_an_idle_link():
    summary = run("big-task-idle-link").summary
    assert (summary["tasks"], summary["succeeded"]) == (6, 6)


@pytest.mark.slow
def test_large_transfers_share_a_lightly_loaded_link_with_small_ones(virtual):
    large = one_app(share="10%", gap="400 s", input="8 MB", output="8 MB")["apps"]["only"]
    small = one_app(share="90%", input="10 KB", output="10 KB")["apps"]["only"]
    scenario = {"apps": {"large": large, "small": small}, "timeouts": {"task": "60 s"}}
    result = virtual(scenario, policy=Always(Route.CLOUD_CELLULAR), vehicles=60, duration=2000)
    assert result.summary["apps"]["large"]["tasks"] > 10
    assert result.summary["failed"] == {}


@pytest.mark.slow
def test_an_events_loss_counts_the_tasks_that_it_killed_in_flight():
    result = run("fault-kills-in-flight")
    [event], rows = result.summary["events"], columns(result.folder)
    met = (rows["created_s"] < 20) & (rows["created_s"] + rows["service_time_s"] >= 15)
    assert (rows["outcome"][met] == "outage").sum() == 24
    assert event["during"] == pytest.approx(rows["qoe_pct"][met].mean())
    assert event["loss"] >= 24 * 100 / met.sum() - 0.1
    assert event["recovery_s"] > 0


@pytest.mark.slow
def test_an_event_is_not_charged_with_anothers_harm(virtual):
    surge, dip = run("harmless-overlap").summary["events"]
    assert (dip["loss"], dip["recovery_s"], dip["overlaps"]) == (None, None, [1])
    assert surge["loss"] > 20
    harmless = {"at": "10 s", "for": "25 s", "what": "link", "link": "man", "bandwidth": "99%"}
    harmful = {"at": "20 s", "for": "5 s", "what": "rsu-down"}
    result = virtual({"events": [harmless, harmful]}, duration=40)
    outer, inner = result.summary["events"]
    assert (outer["loss"], outer["recovery_s"]) == (pytest.approx(0, abs=0.2), 0)
    assert inner["loss"] > 20
    assert "(overlaps 1)" in result.report.read_text()
    together = virtual({"events": [harmless | {"at": "20 s"}, harmful]}, duration=30)
    assert [each["loss"] for each in together.summary["events"]] == [None, None]


def test_the_time_out_follows_a_long_deadline_unless_it_is_given(virtual):
    scenario = one_app(deadline="20 s", length="300000 MI", gap="1000 s") | PARKED  # 15 s each
    settings = {"policy": Always(Route.EDGE), "vehicles": 1, "duration": 5000}
    assert virtual(scenario, **settings).summary["qoe_pct"] == 100
    cut = virtual(scenario, set={"timeouts.task": "10 s"}, **settings).summary
    assert cut["qoe_pct"] == 0
    assert "deadline (20 s) is longer than timeouts.task (10 s)" in cut["notes"][0]


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["highway", "edgecloudsim"])
@pytest.mark.parametrize("route", list(Route)[:3])
def test_a_task_that_times_out_is_charged_its_radio_time_until_then(virtual, preset, route):
    """Servers are not told of a time-out, so a patient run shows what each task went through."""
    scenario = one_app(input="150 KB", output="150 KB", gap="4 s", length="4000 MI") | PARKED
    scenario |= {"preset": preset, "control": {"latency": 0}, "edge": {"vms": 9}}
    scenario["links"] = {name: {"bandwidth": "8 Mbps"} for name in ("wlan", "cellular")}
    scenario["workload"] |= {"start_from": 0, "start_until": 0}

    def rows_with(timeout_s):
        limits = {"timeouts.task": f"{timeout_s} s", "timeouts.decision": "1 ms"}
        return columns(virtual(scenario, policy=Always(route), vehicles=15, set=limits).folder)

    whole = rows_with(100)
    ended = whole["outcome"] == "success"
    links = scenario_file.load(scenario).links
    leg_s = (links.cellular if route == Route.CLOUD_CELLULAR else links.wlan).propagation_s
    download_from_s = whole["service_time_s"] - leg_s - whole["download_s"]
    send_w, receive_w = (3, 1.5) if route == Route.CLOUD_CELLULAR else (1.5, 1)
    for timeout_s in (0.25, 0.5, round(np.median(whole["service_time_s"][ended]), 2)):
        rows = rows_with(timeout_s)
        late = ended & (rows["outcome"] == "timeout")
        expected_j = send_w * np.minimum(whole["upload_s"], timeout_s - leg_s)
        expected_j += receive_w * (timeout_s - download_from_s).clip(0, whole["download_s"])
        assert late.sum() > 5
        assert rows["energy_j"][late] == pytest.approx(expected_j[late])


def test_hosts_joined_by_the_wire_charge_a_time_out_as_the_virtual_clock_does(virtual):
    settings = {"policy": "random", "duration": "3 s", "warmup": 0, "timeouts.task": "1 s"}
    rows = Hosts(settings).run(0.001, until_s=5)
    expected = columns(virtual(set=settings, duration=3).folder)
    late = expected["outcome"] == "timeout"
    assert late.sum() > 20
    assert rows["energy_j"][late].mean() == pytest.approx(
        expected["energy_j"][late].mean(), rel=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "route", "line"),
    [
        ({"links.wan.bandwidth": "2 Mbps"}, 1, "at the WAN: .* links.wan.bandwidth = 2 Mbps"),
        ({"links.wlan.bandwidth": "0.2 Mbps"}, 1, "WLANs: .* links.wlan.bandwidth = 0.2 Mbps"),
        ({"links.cellular.loss": "30%"}, 2, "cellular link: .* links.cellular.loss = 30%"),
        (
            {"edge.speed": "1500 MIPS", "edge.vms": 1, "timeouts.task": "1 h", "road.rsus": 4},
            0,
            "edge servers: no VM had room. .* edge.speed = 1500 MIPS",
        ),
        ({"cloud.speed": "100 MIPS"}, 1, "the cloud: no result .* cloud.speed = 100 MIPS"),
        ({"events": [{"at": 0, "what": "cloud-down"}]}, 2, r"the cloud: .* \(cloud down\)"),
        ({}, 3, "closed route. See onboard.open = False"),
    ],
)
def test_a_run_that_mostly_fails_names_the_place_and_its_settings(virtual, settings, route, line):
    result = virtual(policy=Always(Route(route)), vehicles=200, set=settings)
    rows = columns(result.folder)
    assert re.search(line, result.summary["diagnosis"][0])
    assert ((rows["failed_at"] == "none") == (rows["outcome"] == "success")).all()
    worst = Counter(zip(rows["outcome"], rows["failed_at"], strict=True))
    del worst["success", "none"]
    assert result.summary["diagnosis"][0].startswith(
        f"{max(worst.values()) / len(rows['app']):.1%}"
    )


@pytest.mark.slow
def test_the_closing_lines_have_the_diagnosis_and_a_sound_run_has_none(virtual):
    flags = ["--clock", "virtual", "--duration", "15s", "--policy"]
    assert (
        "links.cellular.bandwidth = 5 Mbps"
        in cli("run", *flags, "random", "--set", "links.cellular.bandwidth=5Mbps").stdout
    )
    assert (
        "cell.compute = 200 GIPS"
        in cli("run", "cell-v", *flags, "fixed-price", "--set", "cell.compute=200GIPS").stdout
    )
    assert virtual().summary["diagnosis"] == virtual("cell-v").summary["diagnosis"] == []
