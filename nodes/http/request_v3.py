from functools import partial

from msgspec import structs

from ...engine.workflow import Node
from ..sdk.context import Context
from ..sdk.each_item import error_item
from ..sdk.errors import NodeError, UnsupportedError
from ..sdk.items import Item, Outputs
from ..sdk.node_type import NodeType
from ..sdk.parameters import Parameters
from ..sdk.paths import get_field
from ..sdk.values import JsonObject, is_object
from .addresses import href_of
from .authentication import credential_type, required_fields
from .batches import Batches
from .building_v3 import build_request
from .calls import Caller
from .decoding import failure_fields
from .messages import Response
from .pagination import Pagination
from .reading_v3 import Page, items_of, limit_of, read_page
from .room import rough_size
from .settings_v3 import Batch, Batching, Reading, Settings

NO_BATCHES = Batch(batch_interval=0)


class HttpRequest(NodeType):
    """Calls a URL for each item. Each request is recorded, and is not made again once it worked."""

    title = "HTTP Request"
    versions = (3, 4, 4.1, 4.2, 4.3, 4.4, 4.5)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        if raw.get("provideSslCertificates"):
            raise UnsupportedError("client certificates (httpSslAuth) are not supported")
        self.credential_type = credential_type(raw)
        self.required_fields = required_fields(raw)
        self._settings = Parameters(Settings, raw)
        self._batching = Parameters(Batching, get_field(raw, "options.batching") or {})
        self._reading = Parameters(Reading, get_field(raw, "options.response.response") or {})
        paging = get_field(raw, "options.pagination.pagination")
        paged = is_object(paging) and paging.get("paginationMode") != "off"
        self._pagination = Pagination(paging, node.version) if paged else None

    async def run(self, context: Context) -> Outputs:
        caller = Caller(context, self.credential_type)
        batch = (await self._batching.for_item(context)).batch or NO_BATCHES
        batches = Batches(context, caller, batch.batch_size, batch.batch_interval)
        # The first item decides how all replies are read.
        reading = await self._reading.for_item(context)
        limit = partial(limit_of, reading)

        async def fetch(index: int, item: Item, settings: Settings) -> list[Item]:
            body = settings.json_body or settings.body or settings.body_parameters
            size = rough_size(body) if settings.send_body else 0
            request = await caller.room.work_on(
                size, build_request, settings, item, self.node.version
            )
            never_error = settings.options.response.never_error
            own = structs.replace(reading, never_error=never_error)
            href_of(request.url)

            def items(pages: list[Page]) -> list[Item]:
                payloads = context.run.payloads
                return [e for page in pages for e in items_of(page, own, index, item, payloads)]

            def read(response: Response) -> list[Item]:
                return items([read_page(response, own, never_error)])

            if not self._pagination:
                return await caller.fetch(index, request, read, never_error, limit)
            pages = await self._pagination.pages(context, caller, index, request, own)
            size = sum(page.response.size for page in pages)
            return await caller.room.work_on(size, items, pages)

        failed = partial(self._failed, reading)
        return [await batches.each_item(self._settings, fetch, failed)]

    def _failed(self, reading: Reading, index: int, item: Item, error: NodeError) -> Item:
        """A request that failed is described by an object, and any other fault by a message."""
        if error.details is None:
            return error_item(index, item, error)
        fields: JsonObject = {"error": failure_fields(error, reading.response_format)}
        if self.node.version >= 4.5:
            fields["details"] = {
                "message": error.message,
                **({"description": error.description} if error.description else {}),
                "httpCode": str(error.details.get("status") or error.details.get("code")),
                "body": error.details.get("body"),
                "context": {"itemIndex": index},
            }
        return Item(fields, index)
