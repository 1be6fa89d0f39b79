"""The errors that every layer may raise, or must let through."""

from collections.abc import Iterable
from difflib import get_close_matches


class Refusal(Exception):
    """What was asked cannot be done, and nothing has changed. The message names the cause."""


class NotFound(Refusal):
    """The run or the workflow that was named does not exist."""


class Interruption(Exception):
    """The store stands in the way. It is no failure of the node at work, which is entered again."""


class errors_about:
    """A `with` block that says what a refusal in it is about, such as a file. With `kinds`, it
    does so for those errors instead, and makes refusals of them."""

    def __init__(self, subject: object, *kinds: type[Exception]) -> None:
        self._subject, self._kinds = subject, kinds or (Refusal,)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, self._kinds):
            kind = NotFound if isinstance(error, NotFound) else Refusal
            raise kind(f"{self._subject}: {error}") from None


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to end a refusal with, or nothing if no name is like the one that was typed."""
    similar = get_close_matches(typed, [*known], n=1)
    return f". Did you mean {similar[0]!r}?" if similar else ""
