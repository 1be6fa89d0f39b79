"""The views of a run that the inspector is made of."""

from typing import Annotated

from msgspec import Meta, field

from ...audit.views.canvas import Canvas, canvas
from ...audit.views.comparison import Comparison, comparison
from ...audit.views.excerpts import Contents, ItemPage, contents, item_page, whole
from ...audit.views.log import Log
from ...audit.views.moment import Moment, moment
from ...audit.views.node_run import NodeRun, node_run
from ...audit.views.outline import Outline, outline
from ...audit.views.timeline import PeriodCache, Timeline, timeline
from ...audit.why import Explanation, why
from ...runs.payloads import Payloads
from ...runs.run import StoredRun, check_step, find_run
from ...store.interface import Store
from ...store.rows import RunRow
from .operation import BytesInPieces, Operations, RequestData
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


class WindowQuery(RequestData, frozen=True):
    since: Annotated[Step, Meta(description="Milliseconds after the run's start.")] = 0
    until: Annotated[Step, Meta(description="The default is the end.")] | None = None


class DiffQuery(RequestData, frozen=True):
    other: Annotated[str, Meta(description="The run that is B.")] = field(name="with")
    offset: Annotated[Step, Meta(description="By default, just before they part.")] | None = None
    limit: Limit = 25


class BytesQuery(RequestData, frozen=True):
    item: Annotated[Step, Meta(description="Only that item's JSON. The first is 0.")] | None = None
    laid_out: Annotated[bool, Meta(description="Indent JSON of up to 4 MB.")] = False


@OPERATIONS.add("GET", "/runs/{run}/outline", "read")
def run_outline(log: Log) -> Outline:
    """Get how a run stands, the steps that failed, and its children and forks."""
    return outline(log)


@OPERATIONS.add("GET", "/runs/{run}/canvas", "read")
def run_canvas(log: Log, query: ReplayQuery) -> Canvas:
    """Get the nodes, connections and notes of the workflow that a run had at a step."""
    check_step(log.row, query.step)
    return canvas(log, query.step)


@OPERATIONS.add("GET", "/runs/{run}/moment", "read")
def run_moment(log: Log, query: ReplayQuery) -> Moment:
    """Get the stack, the waiting area and the events at a step, without the data."""
    check_step(log.row, query.step)
    return moment(log, query.step)


@OPERATIONS.add("GET", "/runs/{run}/node", "read")
def run_node(log: Log, query: NodeRunQuery) -> NodeRun:
    """Get a node's latest run as of a step, with a page of its calls."""
    check_step(log.row, query.step)
    return node_run(log, query.node, query.step, query.offset, query.limit)


@OPERATIONS.add("GET", "/runs/{run}/why", "read")
def run_why(log: Log, query: WhyQuery) -> Explanation:
    """Say why a node ran when it did, or did not run."""
    check_step(log.row, query.step)
    run = StoredRun(log.store, log.row.identity)
    return why(run, query.node, query.step, query.item, query.output)


@OPERATIONS.add("GET", "/runs/{run}/timeline", "read")
def run_timeline(store: Store, periods: PeriodCache, run: RunRow, query: WindowQuery) -> Timeline:
    """Get a run's steps, waits and calls as bars along the time, with idle time folded."""
    with periods.lend(store, run.identity.id) as lent:
        return timeline(lent, store.now(), query.since, query.until)


@OPERATIONS.add("GET", "/runs/{run}/diff", "read")
def run_diff(store: Store, run: RunRow, query: DiffQuery) -> Comparison:
    """Get where two runs part, and a page of their steps in pairs."""
    return comparison(store, run, find_run(store, query.other), query.offset, query.limit)


@OPERATIONS.add("GET", "/runs/{run}/payloads/{payload}", "read")
def run_payload(store: Store, run: RunRow, payload: str) -> Contents:
    """Get the beginning of a request, a reply, an error or a file, as text."""
    return contents(Payloads(store, run.identity), payload)


@OPERATIONS.add("GET", "/runs/{run}/payloads/{payload}/bytes", "read")
def run_payload_bytes(store: Store, run: RunRow, payload: str, query: BytesQuery) -> BytesInPieces:
    """Download the whole of a file, of an item, or of any other payload."""
    payloads = Payloads(store, run.identity)
    return BytesInPieces(whole(payloads, payload, query.item, laid_out=query.laid_out))


@OPERATIONS.add("GET", "/runs/{run}/payloads/{payload}/items", "read")
def run_items(store: Store, run: RunRow, payload: str, query: ItemQuery) -> ItemPage:
    """Get a page of the items of an input or an output, as text."""
    return item_page(Payloads(store, run.identity), payload, query.offset, query.limit)
