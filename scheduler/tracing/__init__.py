"""Runs as OpenTelemetry traces.

A run may go through many processes and weeks, so no span is kept open. Each is made from the log,
by the process that commits its end, and its id follows from the run's id and the step's number.

- `context` is the `traceparent` that joins a run to its caller, and the ids that follow from a run.
- `spans` says which spans each event ends. `exporter` sends them, and needs the extra `otel`.
- `choice` says whether this process traces at all.
"""
