"""The ways in which a node says no: before the run, and during it."""

from typing import Any

from msgspec import Struct

EXCEPTION = "exception"
"""In the details of a failure: the Python exception behind it, as `raised.py` records it."""


class UnsupportedError(Exception):
    """The node asks for something that stepfold cannot do. The run is refused before it starts."""


class UnavailableError(Exception):
    """This process lacks code that the node needs. The run is held, and not failed.

    The message names what is missing. It goes into the log, so it holds no user data.
    """


class MisfitError(UnavailableError):
    """The application's code does not fit what the log has, so the run is held.

    The message names the function, as for its base. Only `details` may hold user data.
    """

    def __init__(
        self,
        missing: str,
        details: str,
        *,
        expected: str | None = None,
        found: str | None = None,
        step: int = 0,
    ) -> None:
        super().__init__(missing)
        self.details, self.expected, self.found, self.step = details, expected, found, step


class NotInstalledError(UnsupportedError, UnavailableError):
    """A package is missing. A new run is refused, and one that has begun is held."""

    def __init__(self, subject: str, command: str, package: str = "") -> None:
        super().__init__(f"{subject} is not installed. Add it with `{command}`")
        self.command, self.package = command, package


class Failure(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """An error as it is stored and shown."""

    message: str
    description: str | None = None
    item_index: int | None = None
    details: dict[str, Any] | None = None


class NodeError(Exception):
    """An expected failure of a node, or of one of its items."""

    is_final = False
    """Another try would be of no use."""
    causes: tuple[int, ...] = ()
    """For a body: the requests whose failures it has ended with."""

    def __init__(
        self,
        message: str,
        *,
        description: str | None = None,
        item_index: int | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.description = description
        self.item_index = item_index
        self.details = details

    @classmethod
    def of(cls, failure: Failure) -> "NodeError":
        return cls(
            failure.message,
            description=failure.description,
            item_index=failure.item_index,
            details=failure.details,
        )

    @property
    def failure(self) -> Failure:
        return Failure(self.message, self.description, self.item_index, self.details)
