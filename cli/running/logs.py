"""The log of `serve` and `worker`: a line for each thing that the operator should know of."""

import logging
import sys
from typing import Any

import msgspec

from ...audit.phrases import clock_time
from ...audit.words import describe
from ...engine import events as e
from ...nodes.sdk.moments import iso
from ...runs.run import StoredRun
from ...scheduler import Listener
from ..terminal import ignoring_write_errors, note

logger = logging.getLogger("stepfold")

_ROUTINE = (e.RunStarted, e.RunSuspended, e.RunResumed, e.RunReleased, e.RunFinished)
_TROUBLE = (e.RunRecovered, e.RunHeld)


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        at = int(record.created * 1000)
        facts: dict[str, Any] = getattr(record, "facts", {})
        if not self._as_json:
            about = f"{facts['run']}  " if "run" in facts else ""
            note(f"{clock_time(at)}  {about}{self.format(record)}")
            return
        line = {"at": iso(at), "level": record.levelname.lower(), "text": self.format(record)}
        with ignoring_write_errors(sys.stdout):
            sys.stdout.buffer.write(msgspec.json.encode(line | facts) + b"\n")
            sys.stdout.buffer.flush()


def start_log(as_json: bool) -> None:
    logger.handlers = [_Lines(as_json)]
    logger.propagate = False
    logger.setLevel(logging.INFO)


def run_reporter(verbose: bool) -> Listener:
    def report(run: StoredRun, entries: list[e.Entry]) -> None:
        for entry in entries:
            event = entry.event
            failed = type(event) is e.RunFinished and event.status == "error"
            is_trouble = failed or type(event) in _TROUBLE
            if is_trouble or (verbose and type(event) in _ROUTINE):
                facts = {
                    "run": run.id,
                    "workflow": run.identity.workflow,
                    "type": type(event).__name__,
                }
                level = logging.WARNING if is_trouble else logging.INFO
                logger.log(level, "%s", describe(run, entry), extra={"facts": facts})

    return report
