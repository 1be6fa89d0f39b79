"""n8n's pages. A cursor is JSON in base64, and its limit counts for more than the query's."""

from base64 import b64decode, b64encode
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...nodes.builtin.web.listening import Rejection
from ..api.operation import RequestData

MAX_LIMIT = 250
BAD_CURSOR = "An invalid cursor was provided"

Count = Annotated[int, Meta(ge=0, le=10**15)]


class N8nData(RequestData, frozen=True, forbid_unknown_fields=False):
    """A query or a body. n8n passes over the fields that it does not know."""


class Cursor(Struct, frozen=True, rename="camel", omit_defaults=True):
    last_id: str | None = None
    limit: Count = 0
    offset: Count = 0

    def encoded(self) -> str:
        return b64encode(msgspec.json.encode(self)).decode()


class PageQuery(N8nData, frozen=True):
    limit: Count = 100
    offset: Count = 0
    cursor: str = ""

    def place(self) -> Cursor:
        try:
            # A `+` that a script has not escaped arrives as a space.
            data = b64decode(self.cursor.replace(" ", "+") + "==")
            given = (
                msgspec.json.decode(data, type=Cursor)
                if self.cursor
                else Cursor(offset=self.offset)
            )
        except (ValueError, msgspec.DecodeError):
            raise Rejection(400, BAD_CURSOR) from None
        limit = min(given.limit or self.limit or MAX_LIMIT, MAX_LIMIT)
        return Cursor(given.last_id, limit, given.offset)
