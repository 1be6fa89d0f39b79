"""Each feature on a small and on a large input, through a webhook.

The request holds rows from `service.row`, and the reply holds every item of the last node. So each
time includes reading and writing those, which the feature `pass` measures alone.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import service
from client import Exchange, post
from figures import Figure, Repeats, latency
from workflows import (
    Json,
    assign,
    code,
    code_for_each,
    condition,
    github,
    hooked,
    http,
    link,
    node,
    signed_in,
    split,
    workflow,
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


ROWS = split("body.rows")


def over(name: str, *nodes: Json) -> Json:
    return hooked(name, ROWS, *nodes)


def joining(name: str, join: Json, *after: Json) -> Json:
    """The node's second input has each row's id, and twice its amount as `due`."""
    dues = assign(
        "Dues", id=("number", "={{ $json.id }}"), due=("number", "={{ $json.amount * 2 }}")
    )
    return link(link(over(name, join, *after), ROWS, dues), dues, join, index=1)


def each(**fields: Callable[[Json], Any]) -> Callable[[Rows], Rows]:
    return lambda rows: [{key: value(row) for key, value in fields.items()} for row in rows]


def as_text(rows: Rows) -> Rows:
    return [{key: str(value) for key, value in row.items()} for row in rows]


def day(row: Json, later: int) -> str:
    return f"{datetime.fromisoformat(row['placed']) + timedelta(days=later):%Y-%m-%d}"


def write(operation: str) -> Json:
    return node("Write", "convertToFile", 1.1, operation=operation)


def read(operation: str, **parameters: Any) -> Json:
    return node("Read", "extractFromFile", 1, operation=operation, **parameters)


def calling(name: str, mode: str) -> Json:
    callee = {"__rl": True, "mode": "id", "value": CALLEE["id"]}
    return over(name, node("Call", "executeWorkflow", 1.2, workflowId=callee, mode=mode))


def switching() -> Json:
    """Each of three cities has an output, and Merge lines the outputs up."""
    rules = [{"conditions": condition("={{ $json.city }}", "equals", city)} for city in CITIES]
    switch = node("Switch", "switch", 3.2, rules={"values": rules})
    merge = node("Merge", "merge", 3.2, numberInputs=len(CITIES))
    document = over("switch", switch)
    for number in range(len(CITIES)):
        link(document, switch, merge, number, number)
    return document


def comparing() -> Json:
    """Every pair of rows differs, and so leaves by the third output."""
    fields = {"values": [{"field1": "id", "field2": "id"}]}
    compare = node("Compare", "compareDatasets", 2.3, mergeByFields=fields)
    return link(joining("compare", compare), compare, node("Different", "noOp"), output=2)


def paginating() -> Json:
    page = {"parameters": [{"name": "page", "value": "={{ $pageCount }}"}]}
    end = {"paginationCompleteWhen": "other", "completeExpression": "={{ !$response.body.more }}"}
    path = "/rows?first={{ $json.body.rows[0].id }}&count={{ $json.body.rows.length }}"
    span = assign("Span", path=("string", f"={path}"))
    pages = http(
        "Pages",
        "{{ $json.path }}",
        options={"pagination": {"pagination": {"parameters": page} | end}},
    )
    return hooked("pagination", span, pages, split("rows"))


def using_a_table() -> Json:
    """It empties a table, inserts the rows, and reads them all."""
    name = {"__rl": True, "mode": "name", "value": "customers"}
    columns = [{"name": "name", "type": "string"}, {"name": "amount", "type": "number"}]
    values = {"name": "={{ $json.name }}", "amount": "={{ $json.amount }}"}
    schema = [{"id": each["name"], "type": each["type"]} for each in columns]
    mapping = {"mappingMode": "defineBelow", "value": values, "schema": schema}

    def table(title: str, **parameters: Any) -> Json:
        return node(title, "dataTable", 1.1, **parameters)

    return hooked(
        "data-table",
        table(
            "Create",
            resource="table",
            operation="create",
            tableName="customers",
            columns={"column": columns},
            options={"createIfNotExists": True},
        ),
        table("Clear", resource="table", operation="clear", dataTableId=name),
        assign("Given", rows=("array", "={{ $('Hook').first().json.body.rows }}")),
        split("rows"),
        table("Insert", dataTableId=name, columns=mapping),
        table("Get", operation="get", dataTableId=name, returnAll=True) | {"executeOnce": True},
    )


def asking_an_agent() -> Json:
    """For each row, the model is asked twice and the calculator once."""
    ai = "@n8n/n8n-nodes-langchain."
    agent = node("Agent", f"{ai}agent", 3, promptType="define", text="={{ $json.id }} + 1")
    name = {"__rl": True, "mode": "id", "value": "gpt-4o-mini"}
    model = signed_in(node("Model", f"{ai}lmChatOpenAi", 1.2, model=name), "openAiApi")
    document = link(over("agent", agent), model, agent, kind="ai_languageModel")
    return link(document, node("Calculator", f"{ai}toolCalculator"), agent, kind="ai_tool")


CITIES = service.CITIES[:3]
DUE = assign("Due", due=("number", "={{ $json.amount * 2 }}"))
DUES = each(due=lambda row: 2 * row["amount"])
CALLEE = workflow(
    "callee", node("Start", "executeWorkflowTrigger", 1.1, inputSource="passthrough"), DUE
)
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
]

FIGURES = [figure for feature in FEATURES for figure in feature.figures()]
