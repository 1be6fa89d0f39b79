"""The error that every layer raises for bad input."""


class Refusal(Exception):
    """What was asked cannot be done, and nothing has changed. The message names the cause."""


class NotFound(Refusal):
    """The run or the workflow that was named does not exist."""
