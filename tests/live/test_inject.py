"""`vecbed inject`. An injected event must do just what it would have done from the scenario."""

import json
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest

import vecbed
from support import IDENTITY, Live, assert_accounted_for, cli, columns, summary_of
from vecbed import InputError
from vecbed.inputs import scenario_file
from vecbed.results.summary import new_aggregator
from vecbed.results.task_table import unpack
from vecbed.running.injection import with_event
from vecbed_deploy.virtual import assembled
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.runners.inline import PolicyRunner

EVENTS = [
    {"what": "rsu-down", "rsus": [3, 4], "for": "1 s"},
    {"what": "surge", "rate": 3, "for": "2 s", "ramp": "0.5 s"},
    {"what": "pause", "for": "0.5 s"},
    {"what": "regions", "active": 1.5, "for": "1 s"},
]
OFFLOADING_EVENTS = [
    {"what": "mix", "shares": {"danger": "100%"}, "for": "1 s"},
    {"what": "cloud-down", "for": "1 s"},
    {"what": "link", "link": "wlan", "rsus": [1], "delay": "30 ms", "bandwidth": "10%"},
    {"what": "link-down", "link": "wan", "for": "0.3 s"},
]


def rows_and_events(scenario, injected=()):
    """Each event is injected half a second before its start, which is a second after the last's."""
    on_one_host = scenario.model_copy(update={"clock": "virtual"})
    runtime, nodes = assembled(on_one_host, PolicyRunner(registry.create(scenario)))
    aggregator, chunks = new_aggregator(scenario), []
    runtime.start()
    for time_s, event in [*enumerate(injected, 2), (60, None)]:
        runtime.advance(time_s, 10**9)
        chunks.append(nodes.progress(False).rows)
        aggregator.add_rows(unpack(chunks[-1], scenario))
        if event is not None:
            scenario = with_event(scenario, event, time_s + 0.5)
            nodes.inject(scenario.events[-1])
            aggregator.add_event(scenario)
    rows = unpack(b"".join(chunks), scenario)
    order = np.argsort(rows["task_id"])
    return scenario, {name: each[order] for name, each in rows.items()}, aggregator.impact.figures()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "settings", "events"),
    [
        ("highway", {"vehicles": 300}, EVENTS + OFFLOADING_EVENTS),
        (
            "highway",
            {"vehicles": 300, "apps.danger.gap": "lognormal 2 s sigma 1"},
            OFFLOADING_EVENTS[:1] + EVENTS,
        ),
        ("city", {}, EVENTS + OFFLOADING_EVENTS),
        ("highway-market", {"policy": "mrok"}, EVENTS),
    ],
)
def test_injected_events_give_the_rows_of_the_same_events_in_the_scenario(preset, settings, events):
    common = {"duration": "12 s", "warmup": 0, "scale": 2, "clock": "live", "policy": "random"}
    plain = scenario_file.load(preset, (common | settings).items())
    scenario, injected, figures = rows_and_events(plain, events)
    _, planned, planned_figures = rows_and_events(scenario)
    assert len(injected["task_id"]) == len(planned["task_id"]) > 100
    for name, column in planned.items():
        np.testing.assert_allclose(injected[name], column, 1e-9, 1e-9, err_msg=name)
    for found, expected in zip(figures, planned_figures, strict=True):
        assert found | {"overlaps": 0} == pytest.approx(expected | {"overlaps": 0})


@pytest.mark.live
def test_a_live_run_takes_events_and_its_scenario_repeats_them(virtual):
    with Live("--duration", "forever", "--policy", "random", "--vehicles", "600") as run:
        run.wait_until(1)
        assert cli("inject", "out", "{what: surge, rate: 2, for: 1 min}").returncode == 0
        down = vecbed.inject("out", {"what": "cloud-down", "for": "1 s"})
        for event, message in [
            ("{what: clod-down}", "Did you mean 'cloud-down'"),
            ("{what: rsu-down, rsus: [40]}", "^RSUs are numbered from 0 to 39"),
            ("{what: pause, for: 1 s, at: 0 s}", "the earliest is"),
            ("cloud-down", "expected one event"),
        ]:
            with pytest.raises(InputError, match=message):
                vecbed.inject("out", event)
        with pytest.raises(HTTPError, match="401"):
            build_opener(ProxyHandler({})).open(
                Request(run.listing["events"], b'{"what": "cloud-down"}')
            )
        run.wait_until(float(down["at"].split()[0]) + 2)
        run.process.terminate()
        assert run.finish() == 0
    summary, rows = summary_of("out"), columns("out")
    assert [event["what"] for event in summary["events"]] == ["surge", "cloud-down"]
    assert summary["events"][1]["during"] < 70
    assert summary["failed"]["outage"] > 30
    assert Path("out/run.log").read_text().count("Injected") == 2
    again = columns(virtual("out/scenario.yaml", duration=summary["duration_s"]).folder)
    for name in IDENTITY:
        assert rows[name].tolist() == pytest.approx(again[name].tolist())
    assert ((rows["outcome"] == "outage") == (again["outcome"] == "outage")).mean() > 0.98
    ended = cli("inject", "out", "{what: cloud-down}")
    assert (ended.returncode, ended.stderr) == (2, "Error: no live run is under way in out.\n")


@pytest.mark.live
def test_a_service_that_is_killed_by_injection_comes_back_knowing_the_events():
    with Live("--duration", "forever", "--vehicles", "300") as run:
        vecbed.inject("out", {"what": "surge", "rate": 3})
        vecbed.inject("out", {"what": "kill", "service": "fleet-0"})
        pids = {each["pid"] for each in run.listing["services"]}
        while {x["pid"] for x in json.loads(Path("out/live.json").read_text())["services"]} == pids:
            run.wait_until(run.time_s())
        run.wait_until(run.time_s() + 2)
        run.process.terminate()
        assert run.finish() == 0
    assert summary_of("out")["failed"]["testbed_lost"]
    assert_accounted_for("out")
