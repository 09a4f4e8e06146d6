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

from support import REPOSITORY, VECBED, Live, alive, cli, columns, rendered, summary_of, wait_for
from vecbed_core import scenario_file
from vecbed_deploy.monitoring.dashboards import dashboards
from vecbed_services.metrics import Metrics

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
    assert {type(panel.targets[0]).__module__.split(".")[-1] for panel in model.panels} == {
        "prometheus"
    }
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
    assert (missing.returncode, "It needs Docker Compose or" in missing.stderr) == (1, True)


def test_the_number_of_series_does_not_grow_with_scale():
    def series(scale):
        scenario = scenario_file.load("highway", [("scale", scale)])
        with contextlib.closing(Metrics(scenario, 0)) as metrics:
            metrics.begin('a "run"\n', scenario)
            return fetch(metrics.url).count(b"\nvecbed_")

    assert 200 < series(1) == series(60) < 500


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

        return [p["title"] for b in dashboards() for p in b["panels"] if not has_data(b, p)]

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
            [(_, revenue)] = query(
                "sum(last_over_time(vecbed_revenue_dollars_total{run='market'}[5m]))"
            )
            assert revenue == pytest.approx(summary_of("market")["revenue"], rel=1e-12)
        finally:
            monitor.terminate()
    assert monitor.returncode == 0
    assert not any(map(alive, family))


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
