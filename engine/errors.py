"""The errors that every layer may raise, or must let through."""


class Refusal(Exception):
    """What was asked cannot be done, and nothing has changed. The message names the cause."""


class NotFound(Refusal):
    """The run or the workflow that was named does not exist."""


class Interruption(Exception):
    """The store stands in the way. It is no failure of the node at work, which is entered again."""
