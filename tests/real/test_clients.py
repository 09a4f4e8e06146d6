"""Unmodified clients call through one run, whose rows the last test reads."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

import vecbed
from support import (
    LIGHT,
    Live,
    always,
    assert_accounted_for,
    columns,
    free_port,
    one_app,
    real_app,
    rendered,
    summary_of,
    wait_for,
)
from vecbed_proto.channels import CHANNEL_OPTIONS, listening

pytestmark = pytest.mark.live
ROUTES = {"web": "edge", "rpc": "cloud_rsu", "code": "local", "only": "edge", "half": "cloud_rsu"}
ANSWERED = {}  # by task: the outcome and the total time that its client was told


@pytest.fixture(scope="module")
def run(light, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    apps = one_app(length="100 MI")["apps"] | {
        "web": real_app(light.http),
        "rpc": real_app(f"{light.grpc}/light.Light/Echo"),
        "code": real_app(f"{LIGHT}:reverse"),
        "half": real_app({"edge": light.http}, output="1 KB", length="1 MI"),
    }
    clients = {name: {"app": name} for name in apps} | {"bridge": {"app": "rpc"}}
    clients["rpc"]["protocol"] = "grpc"
    for vehicle, client in enumerate(clients.values()):
        client |= {"port": free_port(), "vehicle": 50 * vehicle}
    settings = {"apps": apps, "clients": [*clients.values()], "vehicles": 300, **always(**ROUTES)}
    wide = {"bandwidth": "2 Gbps", "propagation": "10 ms"}
    settings |= {"links": {"wlan": wide, "wan": wide}, "timeouts": {"task": "5 s"}}
    settings |= {"onboard": {"open": True}, "duration": "forever", "live": {"rsus": 2}}
    settings |= {"road": {"speeds": ["1 km/h"]}, "edge": {"placement": "round-robin"}}
    (folder / "s.yaml").write_text(json.dumps(settings))
    with Live(folder / "s.yaml", out=folder / "out") as live:
        live.ports = {name: client["port"] for name, client in clients.items()}
        assert [listening("127.0.0.1", port, 20) for port in live.ports.values()] == [None] * 6
        yield live


def noted(headers):
    timings = dict(each.split(";dur=") for each in headers["server-timing"].split(", "))
    ANSWERED[int(headers["vecbed-task-id"])] = headers["vecbed-outcome"], float(timings["total"])
    return {name: float(ms) for name, ms in timings.items()}


def call(run, app, target="/", body=b"", method="POST", headers=None):
    connection, began_s = http.client.HTTPConnection("127.0.0.1", run.ports[app]), time.monotonic()
    connection.request(method, target, body, headers or {})
    response = connection.getresponse()
    found = SimpleNamespace(body=response.read(), ms=1000 * (time.monotonic() - began_s))
    connection.close()
    vars(found).update(status=response.status, reason=response.reason, headers=response.headers)
    found.timings = noted(response.headers)
    return found


def raw(run, request):
    with socket.create_connection(("127.0.0.1", run.ports["web"])) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def test_a_request_and_its_answer_pass_unchanged(run):
    headers = {"Authorization": "Bearer SECRET", "x-Odd-CASE": "a:b", "X-None": "", "Host": "there"}
    hops = {"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "5"}
    target = "/mirror/../%2e/x?q=SECRET&r=%20"
    got = call(run, "web", target, b"SECRET", "PATCH", headers | hops)
    seen = json.loads(got.body)
    assert (seen["method"], seen["target"], seen["body"]) == ("PATCH", target, "SECRET")
    assert dict(seen["headers"]) == headers | {"Accept-Encoding": "identity", "Content-Length": "6"}
    assert (got.status, got.reason, got.headers["X-Empty"]) == (200, "As asked", "")
    assert got.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert (got.headers["Vecbed-Route"], got.headers["Vecbed-Outcome"]) == ("edge", "success")
    assert got.ms >= got.timings["total"] > 30
    head = call(run, "web", "/size/123", None, "HEAD")
    assert (head.body, head.headers["Content-Length"]) == (b"", "123")


def test_trailers_and_pipelined_requests_pass(run):
    chunked = b"POST /mirror HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
    chunked += b"2\r\nhi\r\n0\r\nX-Sum: 3\r\n\r\n"
    answers = raw(run, chunked + b"GET /trailers HTTP/1.1\r\nHost: x\r\n\r\n")
    assert b'"trailers": ["X-Sum: 3"], "body": "hi"}HTTP/1.1 200' in answers
    assert answers.endswith(b"\r\n2\r\nok\r\n0\r\nX-Sum: 7\r\n\r\n")
    assert raw(run, b"GET /trailers HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\nok")


def test_it_calls_only_the_apps_own_service(run):
    with socket.create_server(("127.0.0.1", 0)) as other:
        elsewhere = f"127.0.0.1:{other.getsockname()[1]}"
        got = call(run, "web", f"http://{elsewhere}/mirror?a", headers={"Host": elsewhere})
        assert json.loads(got.body)["target"] == "/mirror?a"
        assert call(run, "web", f"//{elsewhere}/").status == 200
        assert b" 405 " in raw(run, f"CONNECT {elsewhere} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    moved = call(run, "web", "/status/302")
    assert (moved.status, moved.headers["Vecbed-Outcome"]) == (302, "success")


def test_a_large_body_takes_its_time_on_the_links(run):
    body = os.urandom(64_000_000)
    got = call(run, "web", body=body)
    assert got.body == body
    assert got.timings["upload"] == pytest.approx(256, rel=0.02)
    assert got.timings["download"] == pytest.approx(256, rel=0.02)
    too_large = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 100000001\r\n\r\n"
    assert raw(run, too_large).startswith(b"HTTP/1.1 413")
    assert raw(run, b"\x16\x03\x01 hello\r\n\r\n").startswith(b"HTTP/1.1 400")


def test_a_service_that_errs_resets_or_hangs_fails_only_that_task(run):
    erred = call(run, "web", "/status/500", b"its own words")
    assert (erred.status, erred.body) == (500, b"its own words")
    assert erred.headers["Vecbed-Outcome"] == "service_error"
    reset = call(run, "web", "/reset", b"once")
    assert (reset.status, json.loads(reset.body)["cause"]) == (503, "service_error")
    assert [each[0] for each in json.loads(call(run, "web", "/seen").body)].count("/reset") == 1
    with ThreadPoolExecutor() as threads:
        hung = [
            threads.submit(call, run, *each)
            for each in [("web", "/sleep/9000"), ("code", "/", b"hang")]
        ]
        assert call(run, "web", "/sleep/50").timings["compute"] >= 50
        for got in (each.result() for each in hung):
            assert (got.status, got.timings["total"], got.ms >= 5000) == (504, 5000, True)


def test_clients_that_stall_or_hang_up_harm_no_other(run):
    address = "127.0.0.1", run.ports["web"]
    with socket.create_connection(address) as slow, socket.create_connection(address) as deaf:
        slow.sendall(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\nsl")
        deaf.sendall(b"GET /size/20000000 HTTP/1.1\r\nHost: x\r\n\r\n")
        with socket.create_connection(address) as gone:
            gone.sendall(b"GET /sleep/100 HTTP/1.1\r\nHost: x\r\n\r\n")
        with ThreadPoolExecutor(20) as threads:
            bodies = [os.urandom(40_000 * n) for n in range(20)]
            got = threads.map(lambda body: call(run, "web", body=body).body, bodies)
            assert [*got] == bodies
        slow.sendall(b"ow")
        answer = http.client.HTTPResponse(slow)
        answer.begin()
        assert answer.read() == b"slow"


def test_a_function_runs_in_workers_that_come_back(run):
    got = call(run, "code", body=b"abc")
    assert (got.body, got.headers["Vecbed-Route"]) == (b"cba", "local")
    assert got.timings["compute"] >= 20
    pid = json.loads(call(run, "code", body=b"who").body)["pid"]
    assert pid in [each.pid for each in run.family]
    assert pid not in [each["pid"] for each in run.services.values()]
    for body, why in [(b"raise SECRET", "raised ValueError"), (b"die", "process died")]:
        got = call(run, "code", body=body)
        assert (got.status, why in got.body.decode()) == (503, True)
    assert call(run, "code", body=b"ab").body == b"ba"


def test_grpc_passes_its_method_metadata_and_status(run):
    with grpc.insecure_channel(f"127.0.0.1:{run.ports['rpc']}", CHANNEL_OPTIONS) as channel:
        method, sent = (
            channel.unary_unary("/any.Service/Method"),
            [("x-a", "1"), ("x-b-bin", b"\xff")],
        )
        for message in (b"", os.urandom(3_000_000)):
            answer, done = method.with_call(message, metadata=sent)
            assert answer == message
        headers = dict(done.initial_metadata())
        assert {*sent, ("x-method", "/any.Service/Method")} <= headers.items()
        assert [*map(tuple, done.trailing_metadata())] == [("x-sum-bin", b"\0\xff")]
        assert (headers["vecbed-route"], noted(headers)["propagation"]) == ("cloud_rsu", 40)
        for message, code, details in [
            (b"fail", grpc.StatusCode.NOT_FOUND, "no such frame: \u00e9"),
            (b"hang", grpc.StatusCode.DEADLINE_EXCEEDED, "timeout at cloud"),
        ]:
            with pytest.raises(grpc.RpcError) as raised:
                method(message)
            assert (raised.value.code(), raised.value.details()) == (code, details)


def test_a_request_that_cannot_be_passed_on_ends_no_run(run):
    with grpc.insecure_channel(f"127.0.0.1:{run.ports['rpc']}", CHANNEL_OPTIONS) as channel:
        for method in ("/a\0b/c", "/a b/c", "no-slash"):
            with contextlib.suppress(grpc.RpcError):
                channel.unary_unary(method)(b"", timeout=5)
        assert channel.unary_unary("/a.B/C")(b"still here") == b"still here"


def test_a_client_may_speak_another_protocol_or_call_a_modelled_app(run):
    assert call(run, "bridge", body=b"as a message").body == b"as a message"
    assert b"status NOT_FOUND" in call(run, "bridge", body=b"fail").body
    assert len(call(run, "only").body) == 50_000
    closed = call(run, "half")
    assert (closed.status, b"half has no service" in closed.body) == (503, True)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_meets_an_outage(run):
    def curl():
        url = f"http://127.0.0.1:{run.ports['web']}/"
        command = ["curl", "-si", "--noproxy", "*", "--http2", "--data-binary", "@-", url]
        return subprocess.run(command, input=b"x" * 2_000_000, capture_output=True).stdout

    assert curl().endswith(b"\r\n\r\n" + b"x" * 2_000_000)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(call, run, "web", "/sleep/4500")
        vecbed.inject(run.folder, {"what": "rsu-down", "for": "1 s"})
        assert json.loads(running.result().body)["error"] == "outage at edge"
    assert b"Vecbed-Outcome: outage" in curl()
    wait_for(lambda: b" 200 " in curl())


@pytest.mark.browser
def test_each_request_left_its_row_and_no_body_or_credential(run):
    with ThreadPoolExecutor() as threads:
        last = threads.submit(call, run, "web", "/sleep/1000", b"last")
        wait_for(lambda: b"/sleep/1000" in call(run, "web", "/seen").body)
        run.process.terminate()
        assert last.result().body == b"last"
    assert run.finish() == 0, run.stderr
    assert_accounted_for(run.folder)
    rows, summary = columns(run.folder), summary_of(run.folder)
    for task_id, (outcome, total_ms) in ANSWERED.items():
        (row,) = (rows["task_id"] == task_id).nonzero()[0]
        assert rows["outcome"][row] == outcome
        assert 1000 * rows["service_time_s"][row] == pytest.approx(total_ms, abs=1e-3)
        assert rows["client"][row] in run.ports.values()
    assert sum(each["tasks"] for each in summary["clients"].values()) == (rows["client"] > 0).sum()
    assert [path.name for path in run.folder.iterdir() if b"SECRET" in path.read_bytes()] == []
    assert "web at edge" in rendered(run.folder / "report.html")
