"""What the items of a review's step come to. The toolbox and the views of a run both read them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...sdk.values import JsonObject, Value, is_object, stringify

UNANSWERED: JsonObject = {"answered": False}
"""The step's item if the wait has ended without an answer."""


class Verdict(NamedTuple):
    outcome: Literal["approved", "not approved", "not answered"]
    words: str = ""
    """What the reviewer wrote."""

    def denial(self, tool: str) -> str | None:
        """What the model is told, unless the tool may run."""
        if self.outcome == "approved":
            return None
        if self.outcome == "not answered":
            return f"Nobody approved this call of {tool} in time, so the tool did not run."
        refusal = f"The reviewer did not approve this call of {tool}, so the tool did not run."
        if self.words:
            return f"{refusal} The reviewer said: {stringify(self.words)}"
        return f"{refusal} Do not call it again unless the user tells you to."


def verdict_of(answers: Sequence[Value]) -> Verdict:
    """It is an approval only if every answer says `approved: true`, and says nothing else of it."""
    if list(answers) == [UNANSWERED]:
        return Verdict("not answered")
    if answers and all(map(_approves, answers)):
        return Verdict("approved")
    parts = (part for answer in answers for part in _parts(answer))
    said = (part.get(key) for part in parts for key in ("chatInput", "text"))
    return Verdict("not approved", next((w for w in said if w and isinstance(w, str)), ""))


def _approves(answer: Value) -> bool:
    given = [part["approved"] for part in _parts(answer) if "approved" in part]
    return bool(given) and all(each is True for each in given)


def _parts(answer: Value) -> list[JsonObject]:
    """Most nodes put the answer under `data`."""
    if not is_object(answer):
        return []
    return [answer, data] if is_object(data := answer.get("data")) else [answer]
