"""Each feature on a small and on a large input, through a webhook.

The request holds rows from `service.row`, and the reply holds every item of the last node. So each
time includes reading and writing those, which the feature `pass` measures alone.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import service
from client import Exchange, StreamedText, post
from feature_workflows import (
    CALLEE,
    CITIES,
    DUE,
    asking_an_agent,
    calling,
    comparing,
    joining,
    over,
    paginating,
    read,
    streaming_an_answer,
    switching,
    using_a_table,
    write,
)
from figures import Figure, Repeats, latency
from workflows import (
    Json,
    assign,
    code,
    code_for_each,
    condition,
    github,
    node,
    split,
)

TARGET = 2
SMALL = 10
LARGE = 10_000
SMALL_WARM_UP = Repeats(10, 1)
SMALL_REPEATS = Repeats(21, 1)
LARGE_WARM_UP = Repeats(0, 0)
"""The small input has warmed the engine up."""
LARGE_REPEATS = Repeats(3, 3)

Rows = list[Json]


class Feature(NamedTuple):
    document: Json
    wanted: Callable[[Rows], Any]
    large: int = LARGE
    small: int = SMALL
    needs: Sequence[Json] = ()

    def call(self, count: int) -> Callable[[int], Exchange]:
        def make(seed: int) -> Exchange:
            rows = service.rows(seed * LARGE, count)
            return post(self.document["id"], {"rows": rows}, self.wanted(rows))

        return make

    def figures(self) -> Iterator[Figure]:
        name, documents = self.document["id"], [*self.needs, self.document]
        for count, repeats, warm_up in [
            (self.small, SMALL_REPEATS, SMALL_WARM_UP),
            (self.large, LARGE_REPEATS, LARGE_WARM_UP),
        ]:
            measure = latency(self.call(count), repeats, warm_up)
            title = f"{count:,} {'row' if count == 1 else 'rows'}, ms"
            yield Figure(name, title, measure, TARGET, documents)


def each(**fields: Callable[[Json], Any]) -> Callable[[Rows], Rows]:
    return lambda rows: [{key: value(row) for key, value in fields.items()} for row in rows]


def as_text(rows: Rows) -> Rows:
    return [{key: str(value) for key, value in row.items()} for row in rows]


def day(row: Json, later: int) -> str:
    return f"{datetime.fromisoformat(row['placed']) + timedelta(days=later):%Y-%m-%d}"


DUES = each(due=lambda row: 2 * row["amount"])
GATHER = node("Gather", "aggregate", aggregate="aggregateAllItemData")
TEXT = (
    "=## {{ $json.name }}\n\nLives in **{{ $json.city }}**.\n\n"
    "- [Mail](mailto:{{ $json.email }})\n- Owes {{ $json.amount }}"
)
PAGE = (
    "=<h2>{{ $json.name }}</h2><p>Lives in <b>{{ $json.city }}</b>.</p>"
    "<ul><li>Owes {{ $json.amount }}</li></ul>"
)
LUXON = "={{ DateTime.fromISO($json.placed).plus({days: 45}).toFormat('yyyy-MM-dd') }}"
BY_AMOUNT = {"sortField": [{"fieldName": "amount"}, {"fieldName": "id"}]}
SUM = {"values": [{"aggregation": "sum", "field": "amount"}]}
QUERY = "SELECT a.name, b.due FROM input1 a JOIN input2 b ON a.id = b.id ORDER BY a.id"


def summed(rows: Rows) -> Rows:
    cities = dict.fromkeys(row["city"] for row in rows)
    return [
        {"city": city, "sum_amount": sum(r["amount"] for r in rows if r["city"] == city)}
        for city in cities
    ]


def first_of_each_amount(rows: Rows) -> Rows:
    firsts: dict[int, Json] = {}
    return [row for row in rows if firsts.setdefault(row["amount"], row) is row]


FEATURES = [
    Feature(over("pass"), list),
    Feature(over("csv", write("csv"), read("csv", options={"enableBOM": True})), as_text),
    Feature(over("json", write("toJson"), read("fromJson"), split("data", "Again")), list),
    Feature(
        over("xml", node("Write", "xml", mode="jsonToxml"), node("Read", "xml")),
        lambda rows: [{"root": row} for row in as_text(rows)],
        large=2000,
    ),
    Feature(
        over("markdown", node("Render", "markdown", mode="markdownToHtml", markdown=TEXT)),
        each(data=lambda row: lambda html: f"<strong>{row['city']}</strong>" in html),
        large=2000,
    ),
    Feature(
        over("html-to-markdown", node("Convert", "markdown", html=PAGE)),
        each(data=lambda row: lambda text: text.startswith(f"## {row['name']}")),
        large=2000,
    ),
    Feature(
        over("crypto", node("Hash", "crypto", type="SHA256", value="={{ $json.email }}")),
        each(data=lambda row: hashlib.sha256(row["email"].encode()).hexdigest()),
    ),
    Feature(
        over(
            "date-time",
            node(
                "Add",
                "dateTime",
                2,
                operation="addToDate",
                magnitude="={{ $json.placed }}",
                duration=45,
            ),
        ),
        each(newDate=lambda row: lambda text: text.startswith(day(row, 45))),
    ),
    Feature(
        over(
            "compression",
            write("toJson"),
            node(
                "Pack",
                "compression",
                1.1,
                operation="compress",
                outputFormat="zip",
                fileName="a.zip",
            ),
            node("Unpack", "compression", 1.1),
            read("fromJson", binaryPropertyName="file_0"),
        ),
        lambda rows: [{"data": rows}],
    ),
    Feature(
        over("sort", node("Sort", "sort", sortFieldsUi=BY_AMOUNT)),
        lambda rows: sorted(rows, key=lambda row: row["amount"]),
    ),
    Feature(over("aggregate", GATHER), lambda rows: [{"data": rows}]),
    Feature(over("split-out", GATHER, split("data", "Again")), list),
    Feature(
        over(
            "summarize",
            node("Sum", "summarize", 1.1, fieldsToSummarize=SUM, fieldsToSplitBy="city"),
        ),
        summed,
    ),
    Feature(
        over(
            "remove-duplicates",
            node("Once", "removeDuplicates", 2, compare="selectedFields", fieldsToCompare="amount"),
        ),
        first_of_each_amount,
    ),
    Feature(
        joining(
            "merge-fields", node("Merge", "merge", 3.2, mode="combine", fieldsToMatchString="id")
        ),
        DUES,
        large=2000,
    ),
    Feature(
        joining("merge-sql", node("Merge", "merge", 3.2, mode="combineBySql", query=QUERY)),
        DUES,
        large=2000,
    ),
    Feature(comparing(), each(keys=lambda row: {"id": row["id"]}), large=2000),
    Feature(switching(), lambda rows: [r for city in CITIES for r in rows if r["city"] == city]),
    Feature(
        over(
            "filter",
            node("Filter", "filter", 2.2, conditions=condition("={{ $json.amount }}", "gt", 3000)),
        ),
        lambda rows: [row for row in rows if row["amount"] > 3000],
    ),
    Feature(
        over("javascript", assign("Shout", name=("string", "={{ $json.name.toUpperCase() }}"))),
        each(name=lambda row: row["name"].upper()),
    ),
    Feature(
        over("luxon", assign("Due", day=("string", LUXON))), each(day=lambda row: day(row, 45))
    ),
    Feature(
        over(
            "paired-item", DUE, assign("Back", name=("string", "={{ $('Rows').item.json.name }}"))
        ),
        each(name=lambda row: row["name"]),
    ),
    Feature(
        over("code", code("Due", "return $input.all().map(({json}) => ({due: json.amount * 2}));")),
        DUES,
    ),
    Feature(
        over("code-each", code_for_each("Due", "return {...$json, due: $json.amount * 2};")),
        DUES,
        large=3000,
    ),
    Feature(calling("sub-workflow", "once"), DUES, needs=[CALLEE]),
    Feature(calling("sub-workflow-each", "each"), DUES, large=100, needs=[CALLEE]),
    Feature(paginating(), list, large=5000),
    Feature(
        over("respond", node("Respond", "respondToWebhook", 1.1, respondWith="allIncomingItems")),
        list,
    ),
    Feature(
        over("hosted-read", github("Get", operation="get", issueNumber="={{ $json.id }}")),
        each(title=lambda row: row["name"]),
        large=200,
        small=1,
    ),
    Feature(using_a_table(), each(name=lambda row: row["name"]), large=1000),
    Feature(
        asking_an_agent(),
        each(output=lambda row: lambda text: str(row["id"] + 1) in text),
        large=30,
        small=1,
    ),
    Feature(
        streaming_an_answer(),
        lambda rows: StreamedText(" ".join(row["name"] for row in rows)),
        large=2000,
    ),
]

FIGURES = [figure for feature in FEATURES for figure in feature.figures()]
