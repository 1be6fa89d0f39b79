"""The workflows of `features.py` that take more than a line to build."""

from typing import Any

import service
from workflows import (
    Json,
    assign,
    condition,
    hooked,
    http,
    link,
    node,
    signed_in,
    split,
    workflow,
)

ROWS = split("body.rows")
CITIES = service.CITIES[:3]
DUE = assign("Due", due=("number", "={{ $json.amount * 2 }}"))
CALLEE = workflow(
    "callee", node("Start", "executeWorkflowTrigger", 1.1, inputSource="passthrough"), DUE
)


def over(name: str, *nodes: Json) -> Json:
    return hooked(name, ROWS, *nodes)


def joining(name: str, join: Json, *after: Json) -> Json:
    """The node's second input has each row's id, and twice its amount as `due`."""
    dues = assign(
        "Dues", id=("number", "={{ $json.id }}"), due=("number", "={{ $json.amount * 2 }}")
    )
    return link(link(over(name, join, *after), ROWS, dues), dues, join, index=1)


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


_AI = "@n8n/n8n-nodes-langchain."
_MODEL_NAME = {"__rl": True, "mode": "id", "value": "gpt-4o-mini"}
_MODEL = signed_in(node("Model", f"{_AI}lmChatOpenAi", 1.2, model=_MODEL_NAME), "openAiApi")


def asking_an_agent() -> Json:
    """For each row, the model is asked twice and the calculator once."""
    agent = node("Agent", f"{_AI}agent", 3, promptType="define", text="={{ $json.id }} + 1")
    document = link(over("agent", agent), _MODEL, agent, kind="ai_languageModel")
    return link(document, node("Calculator", f"{_AI}toolCalculator"), agent, kind="ai_tool")


def streaming_an_answer() -> Json:
    """The model says the rows' names, a word at a time and as fast as it can."""
    names = "={{ $json.body.rows.map(row => row.name).join(' ') }}"
    agent = node("Agent", f"{_AI}agent", 3, promptType="define", text=names)
    hook = node("Hook", "webhook", 2.1, httpMethod="POST", path="stream", responseMode="streaming")
    document = workflow("stream", hook | {"webhookId": "stream"}, agent)
    return link(document, _MODEL, agent, kind="ai_languageModel")
