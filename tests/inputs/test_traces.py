"""Traces and sites. The files in traces/ are SUMO's own output, from examples/sumo/make.sh."""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import vecbed
from support import Always, Hosts, Seller, assert_accounted_for, columns, one_app, rendered
from vecbed import InputError, Route
from vecbed.inputs import cache, fcd, scenario_file
from vecbed.inputs.table_file import Table
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_orchestrator.loading.registry import POLICY_KINDS

TRACES = Path(__file__).parent / "traces"


def load(trace, duration=20, **road):
    return scenario_file.load(
        {"duration": f"{duration} s", "warmup": 0, "road": {"trace": str(trace), **road}}
    )


def write_trace(tracks, name="t.csv"):
    """`tracks` maps each vehicle to its (time, x, y)."""
    rows = [f"{t},{vehicle},{x},{y}" for vehicle, track in tracks.items() for t, x, y in track]
    Path(name).write_text("\n".join(["time,id,x,y", *rows]))
    return name


def write_sites(text):
    Path("sites.csv").write_text(text)
    return "sites.csv"


@pytest.mark.parametrize("name", ["block.csv.gz", "block.parquet", "block-geo.xml.gz"])
def test_every_form_of_sumos_output_gives_the_same_vehicles(name):
    xml, other = fcd.read(TRACES / "block.xml.gz"), fcd.read(TRACES / name)
    assert xml["names"].tolist() == ["taxi", "van", "car.0", "car.1", "car.2"]  # and no people
    assert all((xml[key] == other[key]).all() for key in ("names", "vehicle", "time_s"))
    x, y = other["x"], other["y"]
    plane = load(TRACES / name).arrays["plane"]
    assert plane[0] == ("geo" in name)
    from_first_m = np.hypot((x - x[0]) * plane[3], (y - y[0]) * plane[4])
    assert from_first_m == pytest.approx(
        np.hypot(xml["x"] - xml["x"][0], xml["y"] - xml["y"][0]), abs=0.3
    )


@pytest.mark.slow
def test_vehicles_create_tasks_only_while_they_are_on_the_road(virtual):
    tracks = {"early": [(100 + t, t, 0) for t in range(50)]}
    tracks["twice"] = [(100 + t, 5, t) for t in [*range(20, 60), *range(150, 200)]]
    scenario = one_app(gap="0.05 s", edge_share="1%") | {"road": {"trace": write_trace(tracks)}}
    result = virtual(scenario, duration=200, scale=2)
    rows = columns(result.folder)
    for vehicle, expected in enumerate([[20, 30, 0, 0, 0], [0, 30, 10, 0, 50]] * 2):
        counts = np.histogram(
            rows["created_s"][rows["vehicle"] == vehicle], [0, 20, 50, 60, 150, 200]
        )[0]
        assert counts / 20 == pytest.approx(expected, rel=0.2)
    assert scenario_file.load(result.folder / "scenario.yaml").tasks_per_s == pytest.approx(
        2 * 20 * 0.7
    )
    assert_accounted_for(result.folder)


def test_a_vehicle_keeps_its_site_by_the_hysteresis_and_loses_it_in_a_gap():
    there_and_back = [(t, 1200 - abs(1200 - 10 * t), 0) for t in range(0, 241, 20)]
    jumper = [(0, 0, 0), (20, 0, 0), (40, 9000, 0), (60, 9000, 0)]
    trace = write_trace({"car": there_and_back, "teleported": jumper})
    sites = write_sites("x,y,range_m\n0,0,\n400,0,300\n1200,0,100\n")
    road = OffloadingWorld(load(trace, sites=sites, hysteresis="100 m")).road
    time_s, changes = 0, []
    while time_s < np.inf:
        site, time_s = road.locate(0, time_s)
        changes.append((site, time_s))
    assert [site for site, _ in changes] == [0, 1, -1, 2, -1, 1, 0]
    assert [time for _, time in changes[:-1]] == pytest.approx(
        [25, 70, 110, 130, 170, 225], abs=1e-6
    )
    assert [road.locate(1, 0), road.locate(1, 40)] == [(0, 40), (-1, np.inf)]
    assert road.neighbours(2) == (1, 0)


@pytest.mark.parametrize("seed", range(5))
def test_with_no_hysteresis_it_is_the_nearest_site_in_range(seed):
    rng = np.random.default_rng(seed)
    points, sites = rng.uniform(-500, 3000, (300, 2)), rng.uniform(0, 2500, (30, 3))
    sites[:, 2] = rng.choice([80, 300, 900], 30)
    trace = write_trace({n: [(0, *point), (30, *point)] for n, point in enumerate(points)})
    table = write_sites("x,y,range\n" + "\n".join(",".join(map(str, site)) for site in sites))
    road = OffloadingWorld(load(trace, sites=table, hysteresis=0)).road
    distances = np.linalg.norm(points[:, None] - sites[:, :2], axis=2)
    distances[distances > sites[:, 2]] = np.inf
    expected = np.where(distances.min(axis=1) < np.inf, distances.argmin(axis=1), -1)
    assert [road.locate(vehicle, 5)[0] for vehicle in range(300)] == expected.tolist()


@pytest.mark.browser
def test_placed_sites_cover_what_is_asked_and_can_be_given_back(virtual):
    whole = virtual("city", set={"road.cover": "100%"})
    assert (columns(whole.folder)["rsu"] >= 0).all()
    part = virtual("city", set={"road.cover": "60%"})
    assert 0.6 < np.mean(columns(part.folder)["rsu"] >= 0) < 0.75
    again = virtual("city", set={"road.sites": str(part.folder / "sites.csv")})
    assert again.tasks() == part.tasks()
    assert (
        Table(part.folder / "sites.csv").numbers("tasks").sum()
        == (columns(part.folder)["rsu"] >= 0).sum()
    )
    assert "were created out of range" in rendered(part.report)


@pytest.mark.parametrize("placement", ["nearest", "round-robin"])
def test_each_site_has_its_own_vms_and_link(virtual, placement):
    trace = write_trace({n: [(0, 5000 * n, 0), (999, 5000 * n, 0)] for n in range(2)})
    sites = write_sites("X;Y;VMs;Speed_MIPS;Bandwidth\n0;0;3;;8\n5000;0;1;60000;\n")
    scenario = one_app() | {
        "road": {"trace": trace, "sites": sites},
        "edge": {"placement": placement},
    }
    policy = Always(Route.EDGE)
    rows = columns(virtual(scenario, policy=policy, duration=900).folder)
    assert [np.median(rows["upload_s"][rows["rsu"] == n]) for n in (0, 1)] == pytest.approx(
        [0.1, 0.008]
    )
    assert [np.median(rows["compute_s"][rows["server_rsu"] == n]) for n in (0, 1)] == pytest.approx(
        [0.3, 0.1]
    )
    share = 0.75 if placement == "round-robin" else np.mean(rows["rsu"] == 0)
    assert np.mean(rows["server_rsu"] == 0) == pytest.approx(share, abs=0.01)
    assert {(each.rsu, each.vms) for each in policy.views[0].candidates} == {(0, 3), (1, 1)}


@pytest.mark.slow
@pytest.mark.parametrize("name", POLICY_KINDS["offloading"].built_in)
def test_every_policy_keeps_to_the_open_routes_with_any_number_of_apps(virtual, name):
    apps = {f"app {n}": one_app(share="12.5%", input="9 KB")["apps"]["only"] for n in range(8)}
    scenario = {"preset": "city", "apps": apps, "onboard": {"open": name < "r"}}
    rows = columns(virtual(scenario, policy=name, duration=15).folder)
    assert {*rows["route"][rows["rsu"] < 0]} - {"local"} == {"cloud_cellular"}
    assert "route_closed" not in rows["outcome"]


@pytest.mark.slow
def test_a_closed_route_is_named_and_hosts_agree_with_the_virtual_clock(virtual):
    policy = Always(Route.EDGE)
    rows = columns(virtual("city", policy=policy).folder)
    assert ((rows["outcome"] == "route_closed") == (rows["rsu"] < 0)).all()
    assert "mobility" in rows["outcome"]
    assert {len(view.routes) for view in policy.views} == {1, 3}
    settings = {"policy": "fixed", "duration": "4 s", "warmup": 0}
    live = Hosts(settings, "city").run(0.002, until_s=7)
    expected = columns(virtual({"preset": "city", **settings}, duration=4).folder)
    assert live["service_time_s"] == pytest.approx(expected["service_time_s"], abs=0.01)


@pytest.mark.slow
def test_a_market_on_a_trace(virtual):
    road = {"trace": "builtin:city", "range": "200 m", "cover": "70%"}
    result = virtual({"preset": "highway-market", "road": road}, duration=5)
    rows = columns(result.folder)
    assert ((rows["outcome"] == "uncovered") == (rows["rsu"] < 0)).all()
    assert result.summary["ledger"]["balanced"]
    assert "were created out of range." in result.report.read_text()


def test_a_market_reads_only_places_from_sites_and_tells_of_prices_that_were_cut(virtual):
    road = {"trace": str(TRACES / "block.xml.gz"), "sites": write_sites("x,y,vms\n50,50,3")}
    market = {"preset": "highway-market", "road": road}
    result = virtual(market, policy=Seller(vecbed.Offer(300, 8, 5)))
    assert result.summary["top_price_pct"] == 100
    assert "100% of the offers were at the top" in result.report.read_text()
    assert Table(result.folder / "sites.csv").texts("vms") == [""]
    write_sites("x,y,bandwidth_mhz\n50,50,3")
    with pytest.raises(InputError, match=r"every site has cell\.compute"):
        virtual(market)


def test_results_open_and_compare_after_the_trace_is_gone(virtual):
    trace = shutil.copy(TRACES / "block.parquet", "gone.parquet")
    runs = [virtual({"road": {"trace": trace}}, policy=name) for name in ("toll", "random")]
    os.remove(trace)
    assert (vecbed.compare(runs, quiet=True) / "report.html").exists()


def test_the_cache_follows_the_content_and_outlives_damage(monkeypatch):
    monkeypatch.setattr(cache, "_LEAST_BYTES", 0)
    reads = []

    def xs(x):
        path = Path(write_trace({"a": [(0, x, 0)]}))
        return cache.cached(path, cache.digest_of(path), lambda p: reads.append(x) or fcd.read(p))[
            "x"
        ]

    assert [*xs(1), *xs(2), *xs(1)] == [1, 2, 1]
    for kept in Path(os.environ["XDG_CACHE_HOME"], "vecbed").iterdir():
        kept.write_bytes(kept.read_bytes()[:200])
    assert ([*xs(1)], reads) == ([1], [1, 2, 1])


XML = gzip.decompress((TRACES / "block.xml.gz").read_bytes())
CSV = gzip.decompress((TRACES / "block.csv.gz").read_bytes())
BOMB = b'<?xml version="1.0"?>\n<!DOCTYPE a [<!ENTITY e SYSTEM "file:///none">]><fcd-export>&e;'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (XML[:9000], r"line \d+: the file is cut short"),
        (gzip.compress(XML)[:3000], "it is cut short"),
        (CSV[: CSV.index(b"30.89") + 3], "line 10 has 3 cells"),
        ((TRACES / "block.parquet").read_bytes()[:5000], "may be cut short"),
        (XML.replace(b'time="3602.00"', b'time="3000"'), "line 51: the time 3000 comes after 3600"),
        (
            CSV.replace(b"3602.00;taxi;30", b"3600;taxi;930"),
            "line 10: the vehicle 'taxi' is in two",
        ),
        (XML.replace(b' x="30.89"', b""), "line 52: a <vehicle> has no 'x'"),
        (XML.replace(b'x="30.89"', b'x="nan"'), "line 52: x and y must be finite"),
        (CSV.replace(b"vehicle_y", b"why"), "no column 'vehicle_y or y"),
        (BOMB, "line 2: it has a DOCTYPE"),
        (b"<routes/>", "its root is <routes>"),
        (b"<fcd-export/>", "has no vehicles"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_trace_is_named_with_its_line(content, message):
    Path("trace").write_bytes(content)
    with pytest.raises(InputError, match=f"trace.*{message}"):
        load("trace")


@pytest.mark.parametrize(
    ("trace", "sites", "road", "message"),
    [
        ("block.xml.gz", "x,y\n90000,0\n", {}, "no site .* covers any of the trace"),
        (
            "block.xml.gz",
            "x,y\n13.4,52.5\n13.41,52.5\n",
            {},
            "seems to be in degrees, and the trace",
        ),
        ("block-geo.xml.gz", "x,y\n100,200\n", {}, "seems to be in metres"),
        ("block-geo.xml.gz", "lon,lat\n52.5,13.4\n", {}, "The sites are at x 52.5"),
        ("block-geo.xml.gz", None, {"coordinates": "metres"}, "which must be degrees"),
        ("block.xml.gz", None, {"coordinates": "degrees"}, "which must be metres"),
        ("block.xml.gz", "x,y,vms\n0,0,1.5\n", {}, "line 2: vms must be a whole number"),
        ("block.xml.gz", "x,y,range_km\n0,0,1\n", {}, "meant to be range_m"),
        ("block.xml.gz", None, {"skip": "110 s"}, "the trace ends after 10 s"),
        ("none.xml", None, {}, "cannot read"),
    ],
)
def test_sites_and_settings_that_do_not_fit_the_trace_are_refused(trace, sites, road, message):
    with pytest.raises(InputError, match=message):
        load(TRACES / trace, sites=sites and write_sites(sites), **road)


@pytest.mark.slow
def test_a_trace_sets_the_number_of_vehicles_and_the_end_of_forever():
    assert scenario_file.load("city", [("duration", "forever")]).duration_s == 300
    with pytest.raises(InputError, match="vehicles: the trace and its sites make this"):
        vecbed.run("city", vehicles=100)


def test_a_runs_own_scenario_refuses_a_file_that_has_changed(virtual):
    road = {
        "trace": write_trace({"a": [(0, 0, 0), (30, 300, 0)]}),
        "sites": write_sites("x,y\n0,0"),
    }
    saved = virtual({"road": road}).folder / "scenario.yaml"
    assert scenario_file.load(saved, [("road.range", "50 m")]).notes == []
    write_sites("x,y\n0,0\n300,0")
    with pytest.raises(InputError, match=r"road\.sites: .*sites\.csv has changed since the run"):
        virtual(saved)
    assert scenario_file.load(saved, [("road.sites", "sites.csv")]).road.rsus == 2
