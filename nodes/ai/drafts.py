"""A model's answer while it is being written. Nothing of a draft is recorded."""

import codecs
from collections.abc import Mapping

from ..sdk.step_host import Draft

_STREAMS = ("text/event-stream", "application/x-ndjson")


class Sending:
    """The `Draft` of one sending, which sees to it that the pieces add up to the answer."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.restart()

    def restart(self) -> None:
        self._pieces: list[str] = []
        self._decoder = codecs.getincrementaldecoder("utf-16-le")("replace")
        self._draft.restart()

    def add(self, text: str) -> None:
        """Half of a surrogate pair is held back until the other half has come."""
        if text := self._decoder.decode(text.encode("utf-16-le", "surrogatepass")):
            self._pieces.append(text)
            self._draft.add(text)

    def finish(self, text: str) -> None:
        """Adds what did not come in pieces, which is all of it if the server does not stream."""
        if not text.startswith("".join(self._pieces)):
            self.restart()
        self._decoder.reset()
        self.add(text[sum(map(len, self._pieces)) :])


def is_stream(headers: Mapping[str, str]) -> bool:
    """Whether a reply comes in pieces. A server may answer at once, whatever it was asked."""
    return headers.get("content-type", "").lower().startswith(_STREAMS)
