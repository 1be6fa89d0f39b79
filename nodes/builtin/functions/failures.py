"""Between Python's exceptions and the failures that the log keeps."""

import traceback

from ...sdk.errors import EXCEPTION, Failure, NodeError
from ...sdk.raised import rebuild_exception, record_exception

IS_FINAL = "isFinal"
"""In the details of a failure: the function is not to be tried again."""


class StepFailed(Exception):
    """A step or a child has failed, and there is no exception of its own to raise."""


def failure_of(error: BaseException, *, is_final: bool = False) -> NodeError:
    theirs = error.__traceback__
    while theirs and theirs.tb_frame.f_globals.get("__name__", "").startswith("stepfold."):
        theirs = theirs.tb_next
    trace = "".join(traceback.format_exception(type(error), error, theirs)).rstrip()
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


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
