"""`vecbed monitor`, with a real Prometheus. Grafana's SDK stands in for Grafana."""

import contextlib
import json
import math
import shutil
import socket
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models import dashboard
from prometheus_client.parser import text_string_to_metric_families

from support import REPOSITORY, VECBED, Live, alive, cli, columns, rendered, summary_of, wait_for
from vecbed import InputError
from vecbed.inputs import scenario_file
from vecbed.results.summary import new_aggregator
from vecbed.results.task_table import unpack
from vecbed_core.engine.meter import merged
from vecbed_deploy.monitoring.dashboards import dashboards
from vecbed_deploy.virtual import VirtualRun
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.runners.inline import PolicyRunner
from vecbed_services.metrics.exporter import Metrics
from vecbed_services.metrics.rsus import RsuMetrics
from vecbed_services.offloading.metrics import OffloadingMetrics

needs_prometheus = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(each.getsockname()[1]) for each in held]


def fetch(url):
    return build_opener(ProxyHandler({})).open(url).read()


def within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(within, part, whole, strict=True))
    return part == whole


@pytest.mark.parametrize("ours", dashboards(), ids=lambda each: each["uid"])
def test_grafanas_sdk_knows_every_key_of_a_dashboard(ours):
    register_default_plugins()
    model = dashboard.Dashboard.from_json(ours)
    assert within(ours, json.loads(JSONEncoder().encode(model)))
    assert {
        type(panel.targets[0]).__module__.split(".")[-1]
        for panel in model.panels
        if panel.type_val != "row"
    } == {"prometheus"}
    dashboard.VariableType(ours["templating"]["list"][0]["type"])


@needs_prometheus
def test_the_rules_pass_their_tests():
    subprocess.run(["promtool", "test", "rules", REPOSITORY / "tests/rules_test.yml"], check=True)


def test_the_set_up_stays_on_loopback_and_keeps_the_users_edits():
    assert cli("monitor", "--using", "nothing").returncode == 0
    services = yaml.safe_load(Path("monitor/compose.yaml").read_text())["services"]
    assert [each["network_mode"] for each in services.values()] == ["host", "host"]
    assert "--web.listen-address=127.0.0.1:9090" in services["prometheus"]["command"]
    assert services["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    Path("monitor/rules.yml").write_text("groups: []")
    assert "Keeping your own rules.yml" in cli("monitor", "--using=nothing", "--scrape=7777").stdout
    assert Path("monitor/rules.yml").read_text() == "groups: []"
    assert "127.0.0.1:7777" in Path("monitor/prometheus.yml").read_text()
    assert cli("monitor", ".").returncode == 2
    missing = cli("monitor", env={"PATH": ""})
    assert (missing.returncode, "It needs Docker Compose" in missing.stderr) == (1, True)


def test_the_containers_can_read_the_set_up_and_a_visitor_can_only_look():
    assert cli("monitor", "--using", "nothing", umask=0o077).returncode == 0
    for path in [Path("monitor"), *Path("monitor").rglob("[!.]*")]:
        assert path.stat().st_mode & 0o007 == (5 if path.is_dir() else 4), path
    grafana = yaml.safe_load(Path("monitor/compose.yaml").read_text())["services"]["grafana"]
    assert grafana["environment"]["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"


def stand_in(**scripts):
    """Returns an environment that has these programs, and no others."""
    Path("bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}")
        Path("bin", name).chmod(0o755)
    return {"PATH": str(Path("bin").resolve())}


@pytest.mark.live
def test_compose_is_used_only_with_a_daemon():
    ports = [
        f"--{name}-port={n}"
        for name, n in zip(["prometheus", "grafana"], free_ports(2), strict=True)
    ]
    without = cli("monitor", *ports, env=stand_in(docker='[ "$*" = "compose version" ]'))
    assert "It needs Docker Compose with a running daemon" in without.stderr
    assert "compose up" in cli("monitor", *ports, env=stand_in(docker='echo "$@"')).stderr


@pytest.mark.live
def test_a_packaged_grafana_is_given_a_configuration_that_it_can_read():
    ports = [
        f"--{name}-port={n}"
        for name, n in zip(["prometheus", "grafana"], free_ports(2), strict=True)
    ]
    wrapper = 'echo --config=/etc/grafana/grafana.ini "$@"'
    done = cli("monitor", *ports, env=stand_in(prometheus="exec /bin/sleep 60", grafana=wrapper))
    assert Path(done.stderr.split("--config=")[-1].strip()).samefile("monitor/grafana.ini")


@pytest.mark.slow
def test_the_number_of_series_does_not_grow_with_scale():
    def series(scale):
        """Once every region has had tasks, and every link and VM has reported its load."""
        settings = {"scale": scale, "duration": "1 s", "warmup": 0, "clock": "virtual"}
        scenario = scenario_file.load(settings | {"vehicles": 200, "policy": "random"})
        with contextlib.closing(Metrics(0)) as metrics:
            aggregator = new_aggregator(scenario)
            results = [OffloadingMetrics(scenario, aggregator.totals), RsuMetrics(scenario, [])]
            metrics.begin('a "run"\n', scenario, results, aggregator.errors, [])
            for progress in VirtualRun(scenario, PolicyRunner(registry.create(scenario))):
                metrics.add(progress)
                aggregator.add_rows(rows := unpack(progress.rows, scenario))
                metrics.add_rows(rows)
            families = text_string_to_metric_families(fetch(metrics.url).decode())
            return [sample for family in families for sample in family.samples]

    one, many = series(1), series(60)
    assert [(x.name, x.labels) for x in one] == [(x.name, x.labels) for x in many]
    assert {x.labels["run"] for x in many} == {'a "run"\n'}
    assert sum(x.value for x in many if x.name == "vecbed_tasks_total") > 2000
    assert any(x.value for x in many if x.name == "vecbed_link_utilisation_ratio")


@pytest.mark.slow
def test_each_rsu_has_its_own_load_and_very_many_are_grouped():
    def samples(rsus, **more):
        settings = {
            "road.rsus": rsus,
            "duration": "4 s",
            "warmup": 0,
            "scale": 2,
            "clock": "virtual",
            "policy": "fixed",
        }
        scenario = scenario_file.load("highway", (settings | more).items())
        metrics, loads = RsuMetrics(scenario, ["qoe_pct"]), []
        for progress in VirtualRun(scenario, PolicyRunner(registry.create(scenario))):
            metrics.add_rows(unpack(progress.rows, scenario))
            loads += progress.loads * (progress.time_s == 4)
        return [x for family in metrics.collect(merged(loads)) for x in family.samples], merged(
            loads
        )

    found, loads = samples(4, events=[{"at": 0, "what": "rsu-down", "rsus": [2]}])
    vms = {x.labels["rsu"]: x.value for x in found if x.labels.get("resource") == "edge_vm"}
    assert [rsu for rsu, load in vms.items() if not load] == ["2"]
    assert sum(vms.values()) / 4 == pytest.approx(loads["edge_vm"].mean)
    labels = [*dict.fromkeys(x.labels["rsu"] for x in samples(1001)[0])]
    assert (len(labels), labels[0], labels[-1]) == (126, "0-7", "1000")


def test_metrics_listen_where_they_are_told():
    with contextlib.closing(Metrics(0, "127.0.0.2")) as metrics:
        assert metrics.url.startswith("http://127.0.0.2:")
        assert fetch(metrics.url) == b""
    with pytest.raises(InputError, match="no address of this machine"):
        Metrics(None, "192.0.2.1")


@pytest.mark.live
@needs_prometheus
def test_every_panel_has_data_and_the_counters_equal_the_rows():
    prometheus, *ports = free_ports(3)
    command = [VECBED, "monitor", "--using=binaries", f"--prometheus-port={prometheus}"]
    command += [f"--scrape={port}" for port in ports]

    def query(expression):
        url = f"http://127.0.0.1:{prometheus}/api/v1/query?{urlencode({'query': expression})}"
        found = json.loads(fetch(url))["data"]["result"]
        return [(each["metric"], float(each["value"][1])) for each in found]

    def empty_panels():
        def has_data(board, panel):
            run = "market" if board["title"] == "Market" else "road"
            text = panel["targets"][0]["expr"].replace("$run", run)
            found = query(text.replace("$__rate_interval", "8s"))
            return any(math.isfinite(value) for _, value in found)

        return [
            p["title"]
            for b in dashboards()
            for p in b["panels"]
            if "targets" in p and not has_data(b, p)
        ]

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as monitor:
        try:
            assert any("Ctrl-C stops" in line for line in iter(monitor.stdout.readline, ""))
            family = psutil.Process(monitor.pid).children()
            flags = ["--duration", "forever", "--metrics-port"]
            road = Live(*flags, ports[0], "--policy", "random", out="road")
            market = Live("cell-v", *flags, ports[1], out="market")
            with road, market:
                road.wait_until(8)
                wait_for(lambda: query('count(rate(vecbed_tasks_total{run="market"}[8s]))'))
                with contextlib.suppress(AssertionError):
                    wait_for(lambda: not empty_panels(), seconds=30)
                assert empty_panels() == []
                assert query('run:vecbed_qoe_per_task:ratio_rate30s{run="road"}')
                for run in (road, market):
                    subprocess.run(
                        ["promtool", "check", "metrics"],
                        input=fetch(run.listing["metrics"]),
                        check=True,
                    )
                    run.process.terminate()
                assert (road.finish(), market.finish()) == (0, 0)
            for name, labels in [
                ("road", ["app", "route", "outcome"]),
                ("market", ["app", "outcome"]),
            ]:
                rows = columns(name)
                last = query(f'last_over_time(vecbed_tasks_total{{run="{name}"}}[5m]) > 0')
                counted = {tuple(series[label] for label in labels): n for series, n in last}
                assert counted == Counter(zip(*(rows[label] for label in labels), strict=True))
                assert summary_of(name)["complete"]
                last = query(f'last_over_time(vecbed_rsu_tasks_total{{run="{name}"}}[5m]) > 0')
                counted = {(int(x["rsu"]), x["result"] == "success"): n for x, n in last}
                assert counted == Counter(
                    zip(rows["rsu"], rows["outcome"] == "success", strict=True)
                )
            [(_, revenue)] = query(
                "sum(last_over_time(vecbed_revenue_dollars_total{run='market'}[5m]))"
            )
            assert revenue == pytest.approx(summary_of("market")["revenue"], rel=1e-12)
        finally:
            monitor.terminate()
    assert monitor.returncode == 0
    assert not any(map(alive, family))


@pytest.mark.browser
def test_an_endless_virtual_run_keeps_its_timeline():
    flags = ["--clock", "virtual", "--duration", "forever", "--vehicles", "100", "--out", "out"]
    with subprocess.Popen([VECBED, "run", *flags], stdout=subprocess.PIPE, text=True) as run:
        assert any("running" in line for line in iter(run.stdout.readline, ""))
        run.terminate()
        run.communicate()
    summary = summary_of("out")
    assert (run.returncode, summary["complete"]) == (0, True)
    assert 100 < summary["duration_s"] == pytest.approx(columns("out")["created_s"].max(), abs=1)
    assert 0 < summary["load_pct"]["wlan_up"] < 1
    assert rendered(Path("out/report.html").resolve()).count('class="main-svg"') >= 10
