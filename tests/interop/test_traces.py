"""Spans, as OpenTelemetry's own protobuf definitions read them."""

import os
import time

from collector import Collector, attributes
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from receiver import Receiver
from tenant import QUICK_RETRIES, Tenant


def test_each_attempt_is_linked_to_the_request_that_made_its_job(
    tenant: Tenant, receiver: Receiver, collector: Collector
) -> None:
    receiver.statuses, began = [503], time.time_ns()
    attempts = collector.attempts(tenant.run(url=receiver.url, retry=QUICK_RETRIES))
    request = collector.parent_of(attempts[0])

    assert (request.name, request.kind) == ("POST /v1/jobs", Span.SPAN_KIND_SERVER)
    assert (request.parent_span_id, attributes(request)["http.response.status_code"]) == (b"", 201)
    assert [attributes(span)["duehook.attempt"] for span in attempts] == [1, 2]
    assert [attributes(span)["http.response.status_code"] for span in attempts] == [503, 200]
    codes = [span.status.code for span in attempts]
    assert codes == [Status.STATUS_CODE_ERROR, Status.STATUS_CODE_UNSET]
    origin = (request.trace_id, request.span_id)
    for span, delivery in zip(attempts, receiver.deliveries):
        assert (span.kind, span.trace_id, span.parent_span_id) == (Span.SPAN_KIND_CLIENT, *origin)
        assert [(link.trace_id, link.span_id) for link in span.links] == [origin]
        assert delivery.headers["traceparent"] == f"00-{origin[0].hex()}-{span.span_id.hex()}-01"
    for span in (request, *attempts):
        assert (len(span.trace_id), len(span.span_id)) == (16, 8)
        assert began <= span.start_time_unix_nano <= span.end_time_unix_nano <= time.time_ns()


def test_the_callers_trace_is_continued(
    tenant: Tenant, receiver: Receiver, collector: Collector
) -> None:
    trace, caller = os.urandom(16), os.urandom(8)
    traceparent = f"00-{trace.hex()}-{caller.hex()}-01"
    job = tenant.call("POST", "/v1/jobs", {"url": receiver.url}, traceparent=traceparent)
    [attempt] = collector.attempts(tenant.finished(job))
    request = collector.parent_of(attempt)
    assert (request.trace_id, request.parent_span_id) == (trace, caller)


def test_a_trace_that_is_not_sampled_is_passed_on_without_spans(
    tenant: Tenant, receiver: Receiver, collector: Collector
) -> None:
    trace = os.urandom(16)
    traceparent = f"00-{trace.hex()}-{os.urandom(8).hex()}-00"
    tenant.finished(tenant.call("POST", "/v1/jobs", {"url": receiver.url}, traceparent=traceparent))
    collector.attempts(tenant.run(url=receiver.url))  # Earlier spans would have come before these.
    assert receiver.deliveries[0].headers["traceparent"] == traceparent
    assert trace not in [span.trace_id for span in collector.spans()]


def test_every_field_is_one_that_the_protocol_defines(
    tenant: Tenant, receiver: Receiver, collector: Collector
) -> None:
    receiver.statuses = [500]
    collector.attempts(tenant.run(url=receiver.url, retry=QUICK_RETRIES))
    for export in list(collector.exports):
        size = export.ByteSize()
        export.DiscardUnknownFields()
        assert export.ByteSize() == size
        assert attributes(export.resource_spans[0].resource)["service.name"] == "duehook"
