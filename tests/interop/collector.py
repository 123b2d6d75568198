"""An OTLP collector that decodes with OpenTelemetry's own message definitions."""

from __future__ import annotations

from typing import Any

from flask import Flask, request
from loopback import eventually
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

PROTOBUF = "application/x-protobuf"


class Collector:
    def __init__(self) -> None:
        self.url = ""
        self.exports: list[ExportTraceServiceRequest] = []
        self.app = Flask(__name__)
        self.app.post("/v1/traces")(self._take)

    def spans(self) -> list[Span]:
        resources = (resource for export in self.exports for resource in export.resource_spans)
        return [span for each in resources for scope in each.scope_spans for span in scope.spans]

    def attempts(self, job: dict[str, Any]) -> list[Span]:
        """Waits for a span for each of a finished job's attempts."""

        def so_far() -> list[Span]:
            return [s for s in self.spans() if attributes(s).get("duehook.job.id") == job["id"]]

        eventually(lambda: len(so_far()) >= len(job["tries"]))
        return sorted(so_far(), key=lambda span: span.start_time_unix_nano)

    def parent_of(self, child: Span) -> Span:
        wanted = (child.trace_id, child.parent_span_id)
        return eventually(lambda: [s for s in self.spans() if (s.trace_id, s.span_id) == wanted])[0]

    def _take(self) -> tuple[bytes, dict[str, str]]:
        assert request.content_type == PROTOBUF
        self.exports.append(ExportTraceServiceRequest.FromString(request.get_data()))
        return b"", {"content-type": PROTOBUF}


def attributes(owner: Any) -> dict[str, object]:
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in owner.attributes}
