"""`--otlp`: a sample of the tasks as OpenTelemetry traces, made from their rows."""

import logging
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from time import time_ns
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from vecbed import __version__
from vecbed.kinds import KINDS
from vecbed.results.task_table import labels_of
from vecbed_core.arrays import Columns
from vecbed_core.config import units
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.trace_ids import TraceIds
from vecbed_core.errors import InputError
from vecbed_orchestrator.options import quantity
from vecbed_proto.channels import listening

_USUAL_PER_S, _MOST_PER_S = 20, 500  # traces; each takes about half a millisecond to make
_GRPC_PORT = 4317
_TIMEOUT_S = 5
_ATTRIBUTES = ["task_id", "vehicle", "region", "app", "rsu", "server_rsu", "route", "outcome"]
_ATTRIBUTES += ["failed_at", "error_code", "qoe_pct", "payment", "warmup"]


class _Ids(RandomIdGenerator):
    """The SDK's way to give a span the ids that the server has been told."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id or super().generate_span_id()


class _Counting(SpanExporter):
    def __init__(self, inner: SpanExporter) -> None:
        self._inner = inner
        self.delivered = 0
        self.is_ending = self._has_given_up = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = SpanExportResult.FAILURE if self._has_given_up else self._inner.export(spans)
        self.delivered += len(spans) * (result is SpanExportResult.SUCCESS)
        self._has_given_up = self.is_ending and result is SpanExportResult.FAILURE
        return result

    def shutdown(self) -> None:
        self._inner.shutdown()


class Tracing:
    """Construct it before the run, `begin` it, and always `close` it."""

    def __init__(self, url: str, sample: str | float | None, scenario: Scenario) -> None:
        per_s = scenario.tasks_per_s * scenario.speed
        share = min(1.0, _USUAL_PER_S / per_s)
        if sample is not None:
            share = quantity("otlp-sample", sample, units.FRACTION, 0, 1)
        if share * per_s > _MOST_PER_S:
            raise InputError(
                f"otlp-sample: that is {share * per_s:,.0f} traces a second, and the limit is "
                f"{_MOST_PER_S}. Give at most {0.99 * _MOST_PER_S / per_s:.2%}."
            )
        self.ids = TraceIds(secrets.token_bytes(16), share)
        self._scenario, self._labels = scenario, labels_of(scenario)
        self._exporter, self._generator = _Counting(_exporter(url)), _Ids()
        self._provider: TracerProvider | None = None
        self._made = 0
        # What is not delivered is counted, and said once.
        logging.getLogger("opentelemetry").addHandler(logging.NullHandler())

    def begin(self, run: str, time_s: Callable[[], float]) -> None:
        """`time_s()` is the model's time now."""
        name = os.environ.get("OTEL_SERVICE_NAME", "vecbed")
        resource = Resource.create({"service.name": name, "vecbed.run": run})
        self._provider = TracerProvider(ALWAYS_ON, resource, False, id_generator=self._generator)
        self._provider.add_span_processor(BatchSpanProcessor(self._exporter, 50_000, 1000))
        self._tracer, self._time_s = self._provider.get_tracer("vecbed", __version__), time_s

    def add_rows(self, rows: Columns) -> None:
        epoch_ns = time_ns() - self._ns(self._time_s())
        for index in np.flatnonzero(self.ids.is_sampled(rows["task_id"])):
            row = {name: column[index].item() for name, column in rows.items()}
            row |= {name: labels[row[name]] for name, labels in self._labels.items()}
            self._trace(row, epoch_ns + self._ns(row["created_s"]))

    def close(self) -> list[str]:
        """Returns a note on what the receiver did not get, if there is anything."""
        self._exporter.is_ending = True
        if self._provider is not None:
            self._provider.shutdown()
            self._provider = None
        lost = self._made - self._exporter.delivered
        return [f"The OTLP receiver did not take {lost:,} of {self._made:,} spans."] * (lost > 0)

    def _trace(self, row: dict[str, Any], start_ns: int) -> None:
        task_id, ids = row["task_id"], self._generator
        ids.trace_id, ids.span_id = self.ids.trace_id(task_id), 0
        attributes = {f"vecbed.{name}": row[name] for name in _ATTRIBUTES if name in row}
        task = self._tracer.start_span(
            "task", Context(), attributes=attributes, start_time=start_ns
        )
        if row["outcome"] != "success":
            task.set_status(StatusCode.ERROR, row["outcome"])
        within, end_ns = set_span_in_context(task), start_ns + self._ns(row["service_time_s"])
        for name, time_s in self._stages(row):
            is_decision = name == "decision"
            ids.span_id = self.ids.decision_span_id(task_id) if is_decision else 0
            kind = SpanKind.CLIENT if is_decision else SpanKind.INTERNAL
            span = self._tracer.start_span(name, within, kind, start_time=start_ns)
            span.end(start_ns := min(end_ns, start_ns + self._ns(time_s)))
            self._made += 1
        task.end(end_ns)
        self._made += 1

    def _stages(self, row: dict[str, Any]) -> Iterator[tuple[str, float]]:
        latency_s = self._scenario.control.latency_s
        yield from [("request", latency_s), ("decision", row["decision_s"]), ("reply", latency_s)]
        for column in KINDS[self._scenario.kind].later_stages:
            if row[column]:
                yield column.removesuffix("_s"), row[column]

    def _ns(self, model_s: float) -> int:
        return round(1e9 * model_s / self._scenario.speed)


def _exporter(url: str) -> SpanExporter:
    """OTLP over gRPC if the scheme or the port says so, and otherwise over HTTP."""
    try:
        parts = urlsplit(url)
        is_secure = {"http": False, "https": True, "grpc": False, "grpcs": True}[parts.scheme]
        host, port = parts.hostname, parts.port or (443 if is_secure else 80)
    except ValueError, KeyError:
        host = None
    if not host or "@" in parts.netloc:
        raise InputError(
            "otlp: expected a URL such as http://localhost:4318 or grpc://localhost:4317. "
            "Credentials go in OTEL_EXPORTER_OTLP_HEADERS."
        )
    if why := listening(host, port, 1.0):
        raise InputError(f"otlp: cannot reach {parts.netloc}: {why}.")
    if parts.scheme.startswith("grpc") or port == _GRPC_PORT:
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter(parts.netloc, not is_secure, timeout=_TIMEOUT_S)
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    path = parts.path.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    return over_http.OTLPSpanExporter(parts._replace(path=path).geturl(), timeout=_TIMEOUT_S)
