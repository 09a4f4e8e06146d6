"""`--otlp`, against OTLP's own gRPC service and the OpenTelemetry Collector's receiver."""

import contextlib
import os
import pty
import shutil
import socket
import subprocess
import termios
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

import vecbed
from servers.start import FORMS, calls, python_server
from support import columns, wait_for
from vecbed import InputError
from vecbed_proto.channels import listening


@contextlib.contextmanager
def receiver():
    class Receiver(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            for resource in request.resource_spans:
                for span in (span for scope in resource.scope_spans for span in scope.spans):
                    traces[span.trace_id.hex()].append(span)
            return trace_service_pb2.ExportTraceServiceResponse()

    traces, server = defaultdict(list), grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Receiver(), server)
    url = f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield url, traces
    finally:
        server.stop(0)


@pytest.mark.live
@FORMS
def test_a_traced_tasks_spans_are_its_stages_and_the_server_is_told_its_decisions(form):
    with receiver() as (url, traces), python_server(*form) as server:
        settings = {"duration": 2, "warmup": 0, "out": "out", "otlp_sample": "10%"}
        summary = vecbed.run(policy=server.url, otlp=url, **settings).summary
    rows = columns("out")
    told = {each.task_id: each.detail for each in calls(server, "decide") if each.detail != "-"}
    assert len(told) == len(traces) == pytest.approx(0.1 * summary["tasks"], rel=0.4)
    for task_id, traceparent in told.items():
        _, trace_id, parent_id, _ = traceparent.split("-")
        spans = {span.name: span for span in traces[trace_id]}
        lengths_s = {
            n: 1e-9 * (x.end_time_unix_nano - x.start_time_unix_nano) for n, x in spans.items()
        }
        row = {name: column[rows["task_id"] == task_id][0] for name, column in rows.items()}
        task = spans.pop("task")
        assert spans["decision"].span_id.hex() == parent_id
        assert {span.parent_span_id for span in spans.values()} == {task.span_id}
        assert lengths_s.pop("task") == pytest.approx(row["service_time_s"], abs=1e-8)
        assert sum(lengths_s.values()) == pytest.approx(row["service_time_s"], abs=1e-7)
        for stage in ("decision", "upload", "compute", "download"):
            assert lengths_s.get(stage, 0) == pytest.approx(row[f"{stage}_s"], abs=1e-7)
        assert (task.status.message or "success") == row["outcome"]


@pytest.mark.live
@pytest.mark.skipif(not shutil.which("otel-tui"), reason="needs otel-tui, from conda-forge")
def test_the_collectors_receiver_takes_the_spans_over_http():
    """otel-tui is the Collector with a screen as its exporter."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        http, other = a.getsockname()[1], b.getsockname()[1]
    screen, terminal, shown = *pty.openpty(), bytearray()
    termios.tcsetwinsize(terminal, (50, 200))

    def watch():
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 65536):
                shown.extend(chunk)

    threading.Thread(target=watch, daemon=True).start()
    flags = ["--host=127.0.0.1", f"--http={http}", f"--grpc={other}", "--disable-internal-metrics"]
    command = ["setsid", "--ctty", "otel-tui", *flags]
    with subprocess.Popen(command, stdin=terminal, env=os.environ | {"TERM": "xterm"}) as collector:
        try:
            assert listening("127.0.0.1", http, 30) is None
            result = vecbed.run("cell-v", duration=2, warmup=0, otlp=f"http://127.0.0.1:{http}")
            wait_for(lambda: b"vecbed" in shown, 10)
        finally:
            collector.kill()
    assert result.summary["notes"] == []


@pytest.mark.slow
def test_a_receiver_that_is_not_there_is_refused_before_anything_starts():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        for settings, message in [
            ({"otlp": url}, "cannot reach"),
            ({"otlp": "localhost:4318"}, "expected a URL"),
            ({"otlp": url, "clock": "virtual"}, "only a live run"),
            ({"otlp": url, "otlp_sample": "100%", "scale": 9}, "the limit is 500"),
        ]:
            with pytest.raises(InputError, match=message):
                vecbed.run(**settings)
    assert not os.listdir()
