"""The views of a run that the inspector is made of."""

from typing import Annotated

from msgspec import Meta

from ...audit.views.canvas import Canvas, canvas
from ...audit.views.excerpts import Contents, ItemPage, contents, item_page, whole
from ...audit.views.moment import Moment, moment
from ...audit.views.node_run import NodeRun, node_run
from ...audit.views.outline import Outline, outline
from ...audit.why import Explanation, why
from ...runs.payloads import Payloads
from ...runs.run import StoredRun
from ...store.rows import RunRow
from .operation import BytesInPieces, Operations, RequestData
from .reader import Reader
from .run_queries import ReplayQuery, Step

OPERATIONS = Operations()

Offset = Annotated[int, Meta(ge=0, le=10**15, description="How many to leave out.")]
Limit = Annotated[int, Meta(ge=1, le=100, description="At most so many on the page.")]


class NodeQuery(RequestData, frozen=True):
    node: str
    step: Annotated[Step, Meta(description="The default is the end.")] | None = None


class NodeRunQuery(NodeQuery, frozen=True):
    offset: Offset = 0
    limit: Limit = 25


class WhyQuery(NodeQuery, frozen=True):
    item: Annotated[Step, Meta(description="Follow that item back. The first is 0.")] | None = None
    output: Annotated[Step, Meta(description="The item's output. The first is 0.")] | None = None


class ItemQuery(RequestData, frozen=True):
    offset: Offset = 0
    limit: Limit = 25


@OPERATIONS.add("GET", "/runs/{run}/outline", "read")
async def run_outline(reader: Reader, run: RunRow) -> Outline:
    """Get how a run stands, the steps that failed, and its children and forks."""
    return await reader.view(run, None, outline)


@OPERATIONS.add("GET", "/runs/{run}/canvas", "read")
async def run_canvas(reader: Reader, run: RunRow, query: ReplayQuery) -> Canvas:
    """Get the nodes and connections of the workflow that a run had at a step."""
    return await reader.view(run, query.step, lambda log: canvas(log, query.step))


@OPERATIONS.add("GET", "/runs/{run}/moment", "read")
async def run_moment(reader: Reader, run: RunRow, query: ReplayQuery) -> Moment:
    """Get the stack, the waiting area and the events at a step, without the data."""
    return await reader.view(run, query.step, lambda log: moment(log, query.step))


@OPERATIONS.add("GET", "/runs/{run}/node", "read")
async def run_node(reader: Reader, run: RunRow, query: NodeRunQuery) -> NodeRun:
    """Get a node's latest run as of a step, with a page of its calls."""
    asked = (query.node, query.step, query.offset, query.limit)
    return await reader.view(run, query.step, lambda log: node_run(log, *asked))


@OPERATIONS.add("GET", "/runs/{run}/why", "read")
async def run_why(reader: Reader, run: RunRow, query: WhyQuery) -> Explanation:
    """Say why a node ran when it did, or did not run."""
    asked = (query.node, query.step, query.item, query.output)
    return await reader.view(
        run, query.step, lambda log: why(StoredRun(log.store, run.identity), *asked)
    )


@OPERATIONS.add("GET", "/runs/{run}/payloads/{payload}", "read")
async def run_payload(reader: Reader, run: RunRow, payload: str) -> Contents:
    """Get the beginning of a request, a reply, an error or a file, as text."""
    return await reader.read(lambda store: contents(Payloads(store, run.identity), payload))


@OPERATIONS.add("GET", "/runs/{run}/payloads/{payload}/bytes", "read")
async def run_payload_bytes(reader: Reader, run: RunRow, payload: str) -> BytesInPieces:
    """Download the whole of a file, or of any other payload."""
    return BytesInPieces(whole(Payloads(reader.store, run.identity), payload))


@OPERATIONS.add("GET", "/runs/{run}/payloads/{payload}/items", "read")
async def run_items(reader: Reader, run: RunRow, payload: str, query: ItemQuery) -> ItemPage:
    """Get a page of the items of an input or an output, as text."""
    asked = (payload, query.offset, query.limit)
    return await reader.read(lambda store: item_page(Payloads(store, run.identity), *asked))
