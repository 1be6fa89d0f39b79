"""The error that every layer raises for bad input."""


class Refusal(Exception):
    """What was asked cannot be done, and nothing has changed. The message names the cause."""
