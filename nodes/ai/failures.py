"""The ways in which a call to a vendor fails, and which of them may pass if it is made again.

The verdict is recorded in the failure's details. So a node that is entered again takes the same
path through its tries, whatever the rules here say by then.
"""

from typing import Any

from msgspec import structs

from ...engine.data import Millis
from ..http.decoding import quoted
from ..http.messages import Head
from ..http.retry_after import wait_asked_ms
from ..sdk.errors import Failure, NodeError
from ..sdk.values import Value, is_array, is_object, stringify

_PASSING_STATUSES = (408, 409, 429)
"""These and those from 500 on are the ones that both SDKs would try again."""
_PASSING_CODES = ("ECONNREFUSED", "ECONNRESET", "ETIMEDOUT")

_WHATEVER_THE_STATUS = {"insufficient_quota": False, "tool_use_failed": True}
"""OpenAI answers 429 when the credit is used up, and Groq 400 for a malformed call of a tool."""

_LASTING_WORDS = ("invalid", "authentication", "permission", "not_found", "billing", "policy")
"""In the type or code of an error that has no status, they blame the request or the account."""


def may_pass(failure: Failure) -> bool:
    details = failure.details or {}
    if "mayPass" in details:
        return details["mayPass"]
    return _is_passing(details.get("status", 0)) or details.get("code") in _PASSING_CODES


def _is_passing(status: int) -> bool:
    return status in _PASSING_STATUSES or status >= 500


# What a generation can come to


def failed_generation(reason: str) -> NodeError:
    """The model may well get it right the next time."""
    message = "The model failed in the middle of its reply"
    return NodeError(message, description=quoted(reason), details={"mayPass": True})


def broken_off() -> NodeError:
    return NodeError("The model's reply ended before it was complete", details={"mayPass": True})


def refused(reason: str | None) -> NodeError:
    return NodeError("The model refused to answer", description=reason and quoted(reason))


def filtered(reason: str | None = None) -> NodeError:
    message = "The vendor's content filter withheld the model's reply"
    return NodeError(message, description=reason and quoted(reason))


# What a server can say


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
    if len(code) == 3 and code.isdecimal():
        is_passing = _is_passing(int(code))
    else:
        is_passing = not any(word in f"{fields.get('type')} {code}" for word in _LASTING_WORDS)
    return NodeError(
        "The model's server reported an error in place of an answer",
        description=words_of(error),
        details={"mayPass": is_passing} | _verdict(error),
    )


def _verdict(error: Value) -> dict[str, Any]:
    code = str(error.get("code")) if is_object(error) else ""
    return {"mayPass": _WHATEVER_THE_STATUS[code]} if code in _WHATEVER_THE_STATUS else {}


def advised(failure: Failure, head: Head, error: Value, now: Millis) -> Failure:
    """With what the reply says about trying again: whether to, and when."""
    details = (failure.details or {}) | _verdict(error)
    if (wait_ms := wait_asked_ms(head, error, now)) is not None:
        details |= {"retryAfterMs": round(wait_ms), "retryAt": now + round(wait_ms)}
    return structs.replace(failure, details=details or None)


def within_patience(failure: Failure, longest_wait_ms: int) -> Failure:
    """A server that asks for a longer wait is not asked again at all, and the failure says so."""
    details = failure.details or {}
    if (wait_ms := details.get("retryAfterMs", 0)) <= longest_wait_ms or not may_pass(failure):
        return failure
    message = (
        f"{failure.message}, and asked for a wait of {wait_ms / 1000:,.0f} s. "
        f"A call waits {longest_wait_ms // 1000} s at most"
    )
    return structs.replace(failure, message=message, details=details | {"mayPass": False})
