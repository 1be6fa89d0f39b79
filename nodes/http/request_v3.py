import asyncio
from collections.abc import Iterable

from ...engine.workflow import Node
from ..context import Context
from ..each_item import each_item, error_item
from ..errors import NodeError, UnsupportedError
from ..fields import get_field
from ..items import Item, Outputs
from ..node_type import Need, NodeType
from ..parameters import Parameters
from ..values import JsonObject, is_object
from .addresses import parse_url
from .authentication import credential_type
from .building_v3 import build_request
from .calls import Batches, Caller
from .decoding import failure_fields
from .pagination import Pagination
from .reading_v3 import items_of, read_page
from .settings_v3 import Batch, Batching, Settings, shown_parameters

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
        self._credential_type = credential_type(raw)
        self._settings = Parameters(Settings, shown_parameters(raw))
        self._batching = Parameters(Batching, get_field(raw, "options.batching") or {})
        self._format = get_field(raw, "options.response.response.responseFormat") or "autodetect"
        paging = get_field(raw, "options.pagination.pagination")
        paged = is_object(paging) and paging.get("paginationMode") != "off"
        self._pagination = Pagination(paging, node.version) if paged else None

    def needs(self) -> Iterable[Need]:
        return [Need("credential", self._credential_type)] if self._credential_type else []

    async def run(self, context: Context) -> Outputs:
        caller = Caller(context, self._credential_type)
        batch = (await self._batching.for_item(context)).batch or NO_BATCHES
        batches = Batches(caller, batch.batch_size, batch.batch_interval)

        async def fetch(index: int, item: Item, settings: Settings) -> list[Item]:
            await batches.admit(index)
            return await self._fetch(context, caller, index, item, settings)

        return [await each_item(context, self._settings, fetch, self._failed, batches.concurrency)]

    async def _fetch(
        self, context: Context, caller: Caller, index: int, item: Item, settings: Settings
    ) -> list[Item]:
        request = build_request(settings, item, self.node.version)
        parse_url(request.url)
        reading = settings.options.response.response
        if self._pagination:
            pages = await self._pagination.pages(context, caller, index, request, reading)
        else:
            response = await caller.fetch(index, request, any_status=reading.never_error)
            pages = [await asyncio.to_thread(read_page, response, reading, reading.never_error)]

        def items() -> list[Item]:
            payloads = context.run.payloads
            return [
                each for page in pages for each in items_of(page, reading, index, item, payloads)
            ]

        return await asyncio.to_thread(items)

    def _failed(self, index: int, item: Item, error: NodeError) -> Item:
        """A request that failed is described by an object, and any other fault by a message."""
        if error.details is None:
            return error_item(index, item, error)
        fields: JsonObject = {"error": failure_fields(error, self._format)}
        if self.node.version >= 4.5:
            fields["details"] = {
                "message": error.message,
                **({"description": error.description} if error.description else {}),
                "httpCode": str(error.details.get("status") or error.details.get("code")),
                "body": error.details.get("body"),
                "context": {"itemIndex": index},
            }
        return Item(fields, index)
