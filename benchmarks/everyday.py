"""The work that people most often give to n8n: calls, pages, files, sheets and orders."""

from collections.abc import Callable
from typing import Any

import service
from client import Exchange, median_ms, post
from engines import Engine
from figures import Figure, Repeats, Sample, latency, rate
from processes import forget_peak, peak_mb
from workflows import (
    Json,
    assign,
    code,
    code_for_each,
    condition,
    download,
    github,
    go_round,
    hooked,
    http,
    node,
    split,
    upload,
)

WARM_UP = Repeats(2, 2)
REPEATS = Repeats(5, 4)
FILE_MB = 30
ORDER_CALLERS = 16


def _over_rows(
    document: Json, title: str, count: int, target: float, wanted: Callable[[Json], Any]
) -> Figure:
    """The request has so many rows, and the reply has an item for each."""

    def call(seed: int) -> Exchange:
        rows = service.rows(seed * count, count)
        return post(document["id"], {"rows": rows}, list(map(wanted, rows)))

    measure = latency(call, REPEATS, WARM_UP)
    return Figure(document["id"], f"{title}, ms", measure, target, [document])


ROWS = split("body.rows")

FILE = hooked("file", download("Get", f"/files/{{{{ $json.body.n }}}}?mb={FILE_MB}"), upload("Put"))


def _file(seed: int) -> Exchange:
    return post("file", {"n": seed}, [service.receipt(service.file(seed, FILE_MB))])


def _peak_for_a_file(engine: Engine) -> Sample:
    forget_peak(engine.server.pid)
    median_ms(engine.server.port, _file, 1)
    return Sample(peak_mb(engine.server.pid))


SLOW_HTTP = hooked("http-slow", ROWS, http("Get", "/rows/{{ $json.id }}?ms=200"))
QUICK_HTTP = hooked("http", ROWS, http("Get", "/rows/{{ $json.id }}"))
HOSTED = hooked("hosted-calls", ROWS, github("Create", title="={{ $json.name }}"))

SELECTORS = [
    {"key": "heading", "cssSelector": "h1"},
    {"key": "price", "cssSelector": "main .price"},
    {"key": "links", "cssSelector": "li.card a", "returnArray": True}
    | {"returnValue": "attribute", "attribute": "href"},
]
HTML = hooked(
    "html",
    ROWS,
    http("Get", "/pages/{{ $json.id }}"),
    node(
        "Pick", "html", 1.2, operation="extractHtmlContent", extractionValues={"values": SELECTORS}
    ),
)


def _picked(row: Json) -> Json:
    links = [f"/pages/{row['id'] + each}" for each in range(service.LINKS_PER_PAGE)]
    return {"heading": f"Shelf {row['id']}", "price": f"{row['id'] % 997}.50", "links": links}


EACH = node("Loop", "splitInBatches", 3, batchSize=1)
LOOP = go_round(
    hooked("loop-calls", ROWS, EACH, node("Done", "noOp")),
    EACH,
    http("Get", "/rows/{{ $json.id }}"),
    code("Double", "return $input.all().map(({json}) => ({id: json.id, due: json.amount * 2}));"),
)

XLSX = hooked(
    "xlsx",
    ROWS,
    node("Write", "convertToFile", 1.1, operation="xlsx"),
    node("Read", "extractFromFile", 1, operation="xlsx"),
)

ORDER = hooked(
    "order",
    code(
        "Clean",
        "const {id, email, lines} = $input.first().json.body;"
        "return [{id, email: email.trim().toLowerCase(), lines}];",
    ),
    code_for_each(
        "Total",
        "return {...$json, total: $json.lines.reduce((sum, l) => sum + l.price * l.count, 0)};",
    ),
    node("Payable", "if", 2.2, conditions=condition("={{ $json.total }}", "gt", 0)),
    http(
        "Charge",
        "/orders",
        method="POST",
        sendBody=True,
        specifyBody="json",
        jsonBody="={{ JSON.stringify($json) }}",
    ),
    assign(
        "Confirm",
        text=("string", "={{ $json.receipt }} for {{ $('Clean').item.json.email }}"),
        total=("number", "={{ $json.total }}"),
    ),
)


def _order(seed: int) -> Exchange:
    lines = [{"sku": f"S{seed + n}", "price": 1 + (seed + n) % 97, "count": n} for n in (1, 2, 3)]
    total = sum(line["price"] * line["count"] for line in lines)
    body = {"id": seed, "email": f" Buyer{seed}@Example.com", "lines": lines}
    return post("order", body, [{"text": f"R-{seed} for buyer{seed}@example.com", "total": total}])


FIGURES = [
    Figure(
        "file", "30 MB, downloaded and uploaded, ms", latency(_file, REPEATS, WARM_UP), 1, [FILE]
    ),
    Figure("file", "memory at the peak, MB", _peak_for_a_file, 1, [FILE]),
    _over_rows(SLOW_HTTP, "200 items, each answered after 200 ms", 200, 1, dict),
    _over_rows(HTML, "extraction from 200 pages", 200, 2, _picked),
    _over_rows(HOSTED, "GitHub makes 200 quick calls", 200, 2, lambda row: {"title": row["name"]}),
    _over_rows(QUICK_HTTP, "1,000 items, answered at once", 1000, 2, dict),
    _over_rows(
        LOOP, "300 rounds with a call and Code", 300, 2, lambda row: {"due": 2 * row["amount"]}
    ),
    _over_rows(XLSX, "10,000 rows, written and read", 10_000, 2, dict),
    Figure("order", "16 callers, runs/s", rate(_order, ORDER_CALLERS), 6, [ORDER], True),
]
