"""Runs as OpenTelemetry traces, as a collector gets them."""

import json

import pytest

from stepfold import Flow, Runtime, step, workflow
from stepfold.scheduler.tracing.context import kept_of
from support import chain, node, wait_until
from support.http import Answer, Server, request_node
from support.server import Served, webhook
from support.webhooks import callback_wait

service = pytest.importorskip(
    "opentelemetry.proto.collector.trace.v1.trace_service_pb2", reason="needs the extra `otel`"
)

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SECRET = "ann@example.com"


@pytest.fixture
def collector(monkeypatch):
    with Server(lambda _: Answer(b"")) as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
        yield server


def spans_in(collector):
    sent = (service.ExportTraceServiceRequest.FromString(r.body) for r in collector.requests[:])
    return [s for r in sent for of in r.resource_spans for in_ in of.scope_spans for s in in_.spans]


def tree(spans, parent):
    """Each span under that one, with a `!` if it failed, and with those under it."""
    own = [each for each in spans if each.parent_span_id.hex() == parent]
    return sorted(
        (each.name + "!" * (each.status.code == 2), *tree(spans, each.span_id.hex()))
        for each in own
    )


def test_a_run_is_one_trace_under_its_caller_through_a_kill_and_a_retry(collector, stepfold):
    inner = json.dumps(chain(node("Inner"), name="Child"))
    call = node("Call", "executeWorkflow", 1, {"source": "parameter", "workflowJson": inner})
    replies = iter([Answer(SECRET.encode(), 404), {}])
    with Server(lambda _: next(replies)) as shop:
        order = request_node(shop.url)
        document = chain(call, callback_wait(), order, start=webhook(), name="Orders", active=True)
        stepfold("deploy", stepfold.file(document))
        with Served(stepfold) as server:
            for flags in ("00", "01"):  # the first caller's trace is not sampled
                headers = {"traceparent": f"00-{TRACE}-{CALLER}-{flags}"}
                reply = server.request("POST", "/webhook/hook", None, headers, json={"to": SECRET})
            run = reply.headers["Stepfold-Run"]
            wait_until(lambda: any(each.name == "Call" for each in spans_in(collector)))
            wait_until(
                lambda: len(stepfold.json("runs", "--node", "Wait", "--status", "waiting")) == 2
            )
        stepfold("resume", run, "--data", "{}", status=1)
        stepfold("retry", run)

    spans = spans_in(collector)
    child = ("Child", ("Inner",), ("Start",))
    first = ("Orders!", ("Call", child), ("Fetch!", ("http!",)), ("Wait",), ("Webhook",))
    assert tree(spans, CALLER) == [("Orders", ("Fetch", ("http",))), first]
    assert (len(spans), {each.trace_id.hex() for each in spans}) == (12, {TRACE})
    assert not any(SECRET.encode() in each.body for each in collector.requests)

    by_id = {each.span_id: each for each in spans}
    for span in spans:
        around = by_id.get(span.parent_span_id, span)
        assert around.start_time_unix_nano <= span.start_time_unix_nano
        assert span.start_time_unix_nano <= span.end_time_unix_nano <= around.end_time_unix_nano
    stepfold("verify", run)


@step
def double(number: int) -> int:
    return 2 * number


@workflow
async def doubling(flow: Flow, number: int) -> int:
    return await flow.run(double, await flow.run(double, number))


def test_a_python_workflow_joins_the_span_that_the_application_has_open(tmp_path, collector):
    from opentelemetry.sdk.trace import TracerProvider

    with Runtime(tmp_path / "test.db", [doubling]) as runtime:
        with TracerProvider().get_tracer("shop").start_as_current_span("checkout") as checkout:
            runtime.result(runtime.start(doubling, 1))
        runtime.result(runtime.start(doubling, 2))

    spans = spans_in(collector)
    assert len({each.trace_id for each in spans}) == 2
    [(name, *steps)] = tree(spans, f"{checkout.get_span_context().span_id:016x}")
    assert name == "doubling"
    assert ("doubling", ("double", ("function",)), ("double", ("function",))) in steps
    assert tree(spans, "") == [(name, *steps)]


@pytest.mark.parametrize(
    "given", [f"00-{TRACE}-{CALLER}-01 {SECRET}", SECRET, f"ff-{TRACE}-{CALLER}-01"]
)
def test_no_other_text_of_a_callers_header_is_kept(given):
    assert kept_of(given) is None
    assert kept_of(f"01-{TRACE}-{CALLER}-01-{given}") == f"00-{TRACE}-{CALLER}-01"
