"""The ways in which a call to a vendor fails, and which of them may pass if it is made again."""

from ..http.decoding import quoted
from ..sdk.errors import Failure, NodeError
from ..sdk.values import Value, is_array, is_object, stringify

_PASSING_STATUSES = (408, 409, 429)
"""These and those from 500 on are the ones that both SDKs would try again."""
_PASSING_CODES = ("ECONNREFUSED", "ECONNRESET", "ETIMEDOUT")
_LASTING_WORDS = ("invalid", "authentication", "permission", "not_found", "quota", "exceeded")
"""In the type or code of an error that has no status, they blame the request or the account."""


def may_pass(failure: Failure) -> bool:
    details = failure.details or {}
    if "mayPass" in details:
        return details["mayPass"]
    return _is_passing(details.get("status", 0)) or details.get("code") in _PASSING_CODES


def _is_passing(status: int) -> bool:
    return status in _PASSING_STATUSES or status >= 500


def passing(message: str, description: str | None = None) -> NodeError:
    """For a generation that went wrong, and that the model may get right the next time."""
    return NodeError(message, description=description, details={"mayPass": True})


def broken_off() -> NodeError:
    return passing("The model's reply ended before it was complete")


def error_in(body: Value) -> Value:
    """The error that a reply or an event holds, if any."""
    body = body[0] if is_array(body) and body else body  # as Gemini sends it
    return body.get("error") if is_object(body) else None


def words_of(error: Value) -> str:
    message = error.get("message") if is_object(error) else error
    return quoted(message if isinstance(message, str) else stringify(error))


def reported(error: Value) -> NodeError:
    """For an error that came after the status 200, when the server had begun to answer."""
    fields = error if is_object(error) else {}
    code = str(fields.get("code"))
    if code.isdecimal() and 400 <= int(code) < 600:
        is_passing = _is_passing(int(code))
    else:
        kind = f"{fields.get('type')} {code}"
        is_passing = "rate_limit" in kind or not any(word in kind for word in _LASTING_WORDS)
    message = "The model's server reported an error in place of an answer"
    return NodeError(message, description=words_of(error), details={"mayPass": is_passing})
