"""Simulated vehicles call real services, and the twin of such a run behaves as it did."""

import hashlib
import json
import socket
import ssl
import sys
import threading
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
import trustme
from pyarrow import csv

import vecbed
from servers import light as service
from support import (
    LIGHT,
    REPOSITORY,
    Live,
    always,
    assert_accounted_for,
    cli,
    columns,
    free_port,
    real_app,
    rendered,
    served,
    summary_of,
    wait_for,
)
from vecbed import InputError, RunError
from vecbed.inputs import scenario_file
from vecbed_proto import testbed_pb2
from vecbed_services.real import bodies

QUICK = {"warmup": 0, "out": "out", "quiet": True}


def calls_of(folder):
    table = csv.read_csv(Path(folder) / "calls.csv").sort_by("task_id")
    return {name: np.array(values) for name, values in table.to_pydict().items()}


@pytest.mark.live
@pytest.mark.browser
def test_a_run_calls_each_kind_of_service_and_its_twin_matches(light):
    Path("frames/night").mkdir(parents=True)
    frames = {f"frames/{'night/' * (n % 2)}{n}.jpg": bytes([n]) * 30_000 * n for n in range(1, 5)}
    for name, content in (frames | {"frames/.DS_Store": b"not a frame"}).items():
        Path(name).write_bytes(content)
    share = {"share": "25%", "deadline": "2 s"}
    apps = {
        "web": real_app(f"{light.http}/sleep/20/{{rsu}}", payloads="frames", **share),
        "rpc": real_app(f"{light.grpc}/light.Light/Echo", **share),
        "code": real_app(f"{LIGHT}:reverse", workers=1, **share),
        "broken": real_app(f"{light.http}/status/307", share="25%", gap="5 s"),
    }
    routes = always(web="edge", rpc="cloud_cellular", code="cloud_rsu", broken="edge")
    scenario = {"apps": apps, "vehicles": 100, "edge": {"slowdown": 3}, **routes}
    result = vecbed.run(scenario, duration=8, require="real_services.web.edge.calls>50", **QUICK)
    assert result.passed
    assert_accounted_for("out")
    rows, calls = columns("out"), calls_of("out")
    called = np.isin(rows["task_id"], calls["task_id"])
    slowdown = np.where(calls["tier"] == "edge", 3, 1)
    assert rows["compute_s"][called] == pytest.approx(slowdown * calls["call_s"])
    assert (calls["call_s"][np.isin(calls["app"], ["web", "code"])] >= 0.02).all()
    assert (rows["output_kb"] == rows["input_kb"])[called].all()
    assert {*rows["outcome"][called & (rows["app"] == "broken")]} == {"service_error"}
    assert "broken at edge failed a call: status 307" in Path("out/run.log").read_text()
    seen = json.load(build_opener(ProxyHandler({})).open(f"{light.http}/seen"))
    seen, web = [each for each in seen if "sleep" in each[0]], calls["app"] == "web"
    assert {each[2] for each in seen} == {hashlib.sha256(f).hexdigest() for f in frames.values()}
    sent = zip(calls["server_rsu"][web], 1000 * calls["input_kb"][web], strict=True)
    assert sorted(each[:2] for each in seen) == sorted([f"/sleep/20/{r}", n] for r, n in sent)

    with pytest.raises(InputError, match="broken has 0 calls that succeeded"):
        vecbed.calibrate(result, out="twin.yaml")
    lines = Path("out/calls.csv").read_text().replace("error_status", "ok", 15)
    Path("out/calls.csv").write_text(lines)
    done = cli("calibrate", "out", "--out", "twin.yaml")
    assert done.returncode == 0, done.stderr
    assert "light.py:reverse at cloud runs 1 call at full speed, and more wait" in done.stdout
    assert rendered(Path("twin.html").resolve()).count('js-plotly-plot"') == 8
    twin = vecbed.run("twin.yaml", out="virtual", quiet=True).summary
    for app in ("web", "rpc", "code"):
        ours, theirs = twin["apps"][app], result.summary["apps"][app]
        assert ours["service_time_s"] == pytest.approx(theirs["service_time_s"], rel=0.15)
    assert twin["apps"]["broken"]["failed"]["service_error"] > 0
    again = cli("calibrate", "out", "--out", "twin.yaml")
    assert (again.returncode, "exists" in again.stderr) == (2, True)
    with pytest.raises(InputError, match="had no real service"):
        vecbed.calibrate("virtual", out="other.yaml")


@pytest.mark.live
def test_the_run_goes_on_when_its_service_dies_and_comes_back():
    port = free_port()
    settings = {"apps": {"web": real_app(f"http://127.0.0.1:{port}", share="100%")}}
    Path("s.yaml").write_text(json.dumps(settings | always(web="edge") | {"vehicles": 50}))
    with (
        served(sys.executable, LIGHT, str(port)) as first,
        Live("s.yaml", "--duration=forever") as run,
    ):
        run.wait_until(0.5)
        first.kill()
        run.wait_until(run.time_s() + 0.5)
        with served(sys.executable, LIGHT, str(port)):
            run.wait_until(run.time_s() + 1)
            run.process.terminate()
            assert run.finish() == 0, run.stderr
    rows = columns("out")
    assert summary_of("out")["failed"]["service_error"] > 5
    assert {*rows["failed_at"][rows["outcome"] == "service_error"]} == {"edge"}
    assert "service_error" not in rows["outcome"][np.argsort(rows["created_s"])][-10:]
    assert_accounted_for("out")


@pytest.mark.live
def test_https_needs_a_trusted_certificate_and_carries_the_token(monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    tokens = set()

    class Noting(service.Handler):
        def serve(self):
            tokens.add(self.headers["Authorization"])
            super().serve()

    with service.Server(("127.0.0.1", 0), Noting) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        app = real_app(f"https://localhost:{server.server_port}", share="100%", token_env="MINE")
        monkeypatch.setenv("MINE", "SECRET")
        with pytest.raises(InputError, match="TLS failed"):
            vecbed.run({"apps": {"web": app}}, **QUICK)
        monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
        result = vecbed.run({"apps": {"web": app}}, vehicles=20, duration=1, **QUICK)
        server.shutdown()
    assert (tokens, result.summary["failed"]) == ({"Bearer SECRET"}, {})
    assert [path for path in Path("out").iterdir() if b"SECRET" in path.read_bytes()] == []


@pytest.mark.live
def test_a_function_that_cannot_be_loaded_is_refused_before_anything_runs():
    Path("mine.py").write_text("import nothing_of_the_kind")
    with pytest.raises(RunError, match=r"(?s)mine.py:f cannot be loaded.*nothing_of_the_kind"):
        vecbed.run({"apps": {"code": real_app("mine.py:f", share="100%")}}, **QUICK)
    assert not Path("out").exists()


@pytest.mark.live
def test_a_clients_port_is_closed_until_the_run_can_serve_it_and_after():
    port = free_port()
    Path("s.yaml").write_text(json.dumps({"clients": [{"port": port, "app": "traffic"}]}))
    run, statuses = Live("s.yaml", "--duration=2s", "--vehicles=1", "--set=apps.traffic.gap=1h"), []

    def is_closed_again():
        try:
            statuses.append(build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}").status)
        except OSError as error:
            if not (statuses or isinstance(error.reason, ConnectionRefusedError)):
                raise
            return statuses

    wait_for(is_closed_again)
    assert run.finish() == 0, run.stderr
    assert summary_of("out")["clients"][str(port)]["succeeded"] == len(statuses) > 3


@pytest.mark.slow
def test_a_service_that_is_down_or_a_port_that_is_taken_is_refused():
    down = real_app(f"grpc://127.0.0.1:{free_port()}/a.B/C", share="100%")
    with pytest.raises(InputError, match=r"apps\.web\.service: cannot reach 127"):
        vecbed.run({"apps": {"web": down}}, **QUICK)
    with pytest.raises(InputError, match="there is no file"):
        vecbed.run({"apps": {"web": down | {"service": "gone.py:f"}}}, **QUICK)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        vecbed.run({"clients": [{"port": taken.getsockname()[1], "app": "danger"}]}, **QUICK)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"clock": "virtual"}, "vecbed calibrate"),
        ({"apps.web.service": "127.0.0.1:8080"}, "expected http://host"),
        ({"apps.web.service": "grpc://127.0.0.1:1"}, "package.Service/Method"),
        ({"apps.web.service": "http://127.0.0.1:80{rsu}"}, "for cloud: expected"),
        ({"apps.web.service": "http://me:SECRET@127.0.0.1"}, "no credentials"),
        ({"apps.web.service": "http://127.0.0.1/?api_key=SECRET"}, "no credentials"),
        ({"apps.web.service": {"egde": "a.py:f"}}, "Did you mean 'edge'"),
        ({"apps.web.payloads": "nowhere"}, "no file or folder"),
        ({"apps.web.payloads": "."}, "has no files"),
        ({"apps.web.input": "101 MB"}, "limit on a body"),
        ({"speed": 2}, r"edge.slowdown \(1\) is below speed"),
        ({"clients": [{"port": 9000, "app": "wbe"}]}, "Did you mean 'web'"),
        ({"clients": [{"port": 9000, "app": "web", "vehicle": 1700}]}, "0 to 1699"),
        ({"clients": [{"port": 9000, "app": "web"}] * 2}, "two clients have port"),
        ({"clients": [{"app": "web"}]}, "needs port"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises(InputError, match=message) as raised:
        scenario_file.load({"apps": {"web": real_app("a.py:f", share="100%")}}, changes.items())
    assert "SECRET" not in str(raised.value)


def test_a_scenario_keeps_its_services_when_it_is_written_and_moved():
    Path("here").mkdir()
    edge = ["a.py:f", "http://127.0.0.1:90{rsu:02d}"]
    app = real_app({"Edge": edge, "cloud": "b.py:g"}, share="100%")
    Path("here/s.yaml").write_text(json.dumps({"apps": {"web": app}, "scale": 2}))
    scenario = scenario_file.load("here/s.yaml")
    assert scenario.service_at("web", "edge", 40).source == str(Path("here/a.py").resolve())
    assert [scenario.service_at("web", "edge", rsu).port for rsu in (1, 41)] == [9001, 9041]
    Path("again.yaml").write_text(scenario_file.dump(scenario))
    assert scenario_file.load("again.yaml") == scenario
    one = {"apps": {"web": real_app("a.py:f", share="100%")}}
    changed = scenario_file.load(one, [("apps.web.service.edge", "b.py:g")])
    assert [changed.service_at("web", tier, 0).name for tier in ("edge", "cloud")] == ["g", "f"]


def test_generated_bodies_have_the_tasks_size_and_are_valid_messages():
    for size in (0, 9, 137, 20_000, 2_500_000):
        assert len(bodies.generated(size / 1000, "http")) == size
        assert len(message := bodies.generated(size / 1000, "grpc")) == size
        assert testbed_pb2.Start.FromString(message).ListFields() == []


def test_large_bodies_leave_room_for_small_ones_and_give_theirs_back(monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BYTES_IN_FLIGHT", 212_000_000)
    budget = bodies.Budget()
    held = [bodies.Body(budget) for _ in range(4)]
    for body, size in zip(held, [5, 5, 5, 3], strict=True):
        body.add(bytes(size * 10**6))
    assert ([each.is_shed for each in held], budget.held) == ([False, False, True, False], 13e6)
    del held, body
    assert budget.held == 0


def test_the_examples_scenario_loads():
    Path("frame.jpg").write_bytes(bytes(40_000))
    example = REPOSITORY / "examples" / "classifier" / "scenario.yaml"
    scenario = scenario_file.load(example, [("apps.detect.payloads", "frame.jpg")])
    assert (scenario.apps["detect"].input_kb, scenario.clients[0].port) == (40, 9000)
