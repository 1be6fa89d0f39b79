"""Sends spans to a collector by OTLP, as OpenTelemetry's usual variables say."""

import os
from weakref import WeakKeyDictionary

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, StatusCode, TraceFlags
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ...engine.events import Entry
from ...runs.run import StoredRun
from .context import span_id_of, trace_id_of
from .spans import RUN, Span, Spans

QUEUED_SPANS = 65_536
"""One commit can end thousands. The SDK would keep 2,048, and drop the rest."""
NS_PER_MS = 1_000_000

_propagator = TraceContextTextMapPropagator()


class _GivenIds(IdGenerator):
    """The SDK has no other way to make a span with ids that are known beforehand."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class Traces:
    """It has a provider of its own, so that an application's own spans keep their random ids."""

    def __init__(self) -> None:
        self._ids = _GivenIds()
        service = Resource({SERVICE_NAME: "stepfold"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(
            resource=Resource.create(service.attributes), id_generator=self._ids
        )
        queued = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else QUEUED_SPANS
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), queued))
        self._tracer = self._provider.get_tracer("stepfold")
        self._runs = WeakKeyDictionary[StoredRun, tuple[Spans, SpanContext] | None]()
        """Those that this process has in memory. None stands for one that is not sampled."""

    def hear(self, run: StoredRun, entries: list[Entry]) -> None:
        if not entries or run.payloads.is_erased:
            return
        if run not in self._runs:
            own = self._context_of(run)
            self._runs[run] = (Spans(run, entries[0]), own) if own.trace_flags.sampled else None
        if traced := self._runs[run]:
            for span in traced[0].ended_by(entries):
                self._send(run, traced[1], span)

    def traceparent_at(self, run: StoredRun, span: int) -> str | None:
        """For a run that is started within that span of this one."""
        return _traceparent(_within(run, self._context_of(run), span))

    @staticmethod
    def current_traceparent() -> str | None:
        """Of the span that the application has open."""
        return _traceparent(None)

    def close(self) -> None:
        """It blocks until the last spans are sent, or the exporter gives up."""
        self._provider.shutdown()

    def _context_of(self, run: StoredRun) -> SpanContext:
        """The usual samplers decide by the caller and the trace's id, so all processes agree."""
        caller = _caller_of(run)
        trace_id = trace.get_current_span(caller).get_span_context().trace_id
        trace_id = trace_id or trace_id_of(run.identity)
        sampled = self._provider.sampler.should_sample(caller, trace_id, run.identity.workflow_name)
        flags = TraceFlags.SAMPLED if sampled.decision.is_sampled() else TraceFlags.DEFAULT
        return SpanContext(trace_id, span_id_of(run.id, RUN), False, TraceFlags(flags))

    def _send(self, run: StoredRun, own: SpanContext, span: Span) -> None:
        self._ids.trace_id, self._ids.span_id = own.trace_id, span_id_of(run.id, span.name)
        made = self._tracer.start_span(
            span.title,
            _caller_of(run) if span.parent is None else _within(run, own, span.parent),
            SpanKind.CLIENT if span.is_call else SpanKind.INTERNAL,
            span.attributes | {"stepfold.run.id": run.id},
            start_time=span.start * NS_PER_MS,
        )
        if span.has_failed:
            made.set_status(StatusCode.ERROR)
        made.end(max(span.start, span.end) * NS_PER_MS)


def _caller_of(run: StoredRun) -> Context:
    return _propagator.extract({"traceparent": run.state.start.traceparent or ""}, Context())


def _within(run: StoredRun, own: SpanContext, name: int) -> Context:
    parent = SpanContext(own.trace_id, span_id_of(run.id, name), False, own.trace_flags)
    return trace.set_span_in_context(NonRecordingSpan(parent), Context())


def _traceparent(context: Context | None) -> str | None:
    headers: dict[str, str] = {}
    _propagator.inject(headers, context)
    return headers.get("traceparent")
