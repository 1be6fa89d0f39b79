"""Whether a process traces its runs. OpenTelemetry is imported only if it does."""

import logging
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .exporter import Traces

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")

logger = logging.getLogger("stepfold")


def traces_if_wanted() -> "Traces | None":
    """They are if OpenTelemetry's usual variables name a collector."""
    exporters = os.environ.get("OTEL_TRACES_EXPORTER") or "otlp"
    if not any(map(os.environ.get, _ENDPOINTS)) or "otlp" not in exporters:
        return None
    try:
        from .exporter import Traces
    except ModuleNotFoundError:
        logger.warning("Runs are not traced, since that needs the extra: pip install '.[otel]'")
        return None
    return Traces()
