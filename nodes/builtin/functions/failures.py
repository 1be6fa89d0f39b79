"""Between Python's exceptions and the failures that the log keeps."""

import os
from pathlib import Path
from traceback import TracebackException

from ...sdk.errors import EXCEPTION, Failure, NodeError
from ...sdk.raised import rebuild_exception, record_exception

IS_FINAL = "isFinal"
"""In the details of a failure: the function is not to be tried again."""

_OWN_CODE = tuple(f"{Path(__file__).parents[3] / each}{os.sep}" for each in ("library", "nodes"))


class StepFailed(Exception):
    """A step or a child has failed, and there is no exception of its own to raise."""


def failure_of(error: BaseException, *, is_final: bool = False) -> NodeError:
    trace = _trace_of(error)
    message = f"{type(error).__name__}: {_text_of(error)}".removesuffix(": ")
    message, trace = (each.encode(errors="backslashreplace").decode() for each in (message, trace))
    details = {EXCEPTION: record_exception(error)} | ({IS_FINAL: True} if is_final else {})
    return NodeError(message, description=trace, details=details)


def exception_of(failure: Failure, step: str) -> Exception:
    recorded = (failure.details or {}).get(EXCEPTION)
    error = rebuild_exception(recorded) if recorded else None
    if error is None or isinstance(error, StopIteration):  # which cannot pass through an await
        error = StepFailed(failure.message)
    if failure.description:
        # A frozen dataclass would refuse `add_note`.
        vars(error)["__notes__"] = [f"It was raised in {step}:\n{failure.description}"]
    return error


def _trace_of(error: BaseException) -> str:
    """With the application's frames alone, also for its causes and the members of a group."""
    parts = [TracebackException.from_exception(error, compact=True)]
    for part in parts:  # which grows meanwhile
        part.stack[:] = [each for each in part.stack if not each.filename.startswith(_OWN_CODE)]
        parts += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return "".join(parts[0].format()).rstrip()


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
