import json

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.builtin.tables import table
from support import chain, run, run_node
from support.agents import Rig, with_model
from support.models import calls, in_turn
from support.tables import cells_of, rows_of, table_node, with_table

NOON = "2030-01-01T12:00:00.000Z"
MISSING = "={{ $json.missing }}"
EMPTY = dict.fromkeys(("name", "price", "ripe", "picked"))


def ids(finished):
    return [row["id"] for row in finished.json()]


def paired(finished, **which):
    return [item["pairedItem"]["item"] for item in finished.items(**which)]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (("name", "eq", "Apple"), [1]),
        (("name", "neq", "Apple"), [2, 3, 4, 5]),
        (("name", "eq", "={{ null }}"), [4]),
        (("name", "eq", MISSING), []),
        (("name", "isEmpty", "={{ $('Gone').item }}"), [3, 4]),
        (("name", "isNotEmpty"), [1, 2, 5]),
        (("name", "like", "App"), [1]),
        (("name", "ilike", "APP"), [1, 5]),
        (("name", "like", "a%e"), [5]),
        (("name", "like", "banana%a"), []),
        (("name", "like", "_"), [5]),
        (("price", "eq", "1"), [1, 5]),
        (("price", "lt", "1"), [3]),
        (("price", "gte", "={{ 2.5 }}"), [2]),
        (("price", "isEmpty"), [4]),
        (("ripe", "isTrue"), [1, 4]),
        (("ripe", "isFalse"), [2]),
        (("picked", "eq", "2024-01-15T11:00:00+01:00"), [1]),
        (("picked", "gt", "={{ DateTime.fromISO('2024-02-01') }}"), [2]),
        (("picked", "lte", "15 Jan 2024 10:00 GMT"), [1]),
        (("id", "gt", "3"), [4, 5]),
    ],
)
def test_a_condition_finds_its_rows(db, condition, expected):
    assert ids(run_node(table_node("get", condition), db=db)) == expected


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, [1, 4, 5]),
        ({"matchType": "allConditions"}, [1]),
        ({"limit": 2}, [1, 4]),
        ({"limit": 2, "returnAll": True}, [1, 4, 5]),
        ({"orderBy": True}, [5, 4, 1]),
        ({"orderBy": True, "orderByColumn": "price"}, [1, 5, 4]),
        ({"orderBy": True, "orderByColumn": "name", "orderByDirection": "ASC", "limit": 2}, [4, 1]),
    ],
)
def test_get_joins_conditions_then_orders_then_limits(db, parameters, expected):
    getting = table_node("get", ("price", "eq", "1"), ("ripe", "isTrue"), **parameters)
    assert ids(run_node(getting, db=db)) == expected


def test_insert_converts_to_the_columns_types_and_leaves_out_an_items_own_id(db):
    items = [{"id": 1, "name": 7, "price": "1e3", "ripe": "TRUE", "picked": "2024-02-03 09:00"}, {}]
    document = chain(table_node("insert"), settings={"timezone": "Asia/Tokyo"})
    finished = run(document, items, db=db)
    first = {"name": "7", "price": 1000, "ripe": True, "picked": "2024-02-03T00:00:00.000Z"}
    times = {"createdAt": NOON, "updatedAt": NOON}
    assert finished.json() == [first | {"id": 6} | times, EMPTY | {"id": 7} | times]
    assert paired(finished) == [0, 1]


@pytest.mark.parametrize(
    ("tested", "message"),
    [
        (table_node("insert", values={"price": "cheap"}), "cannot be read as a number"),
        (table_node("insert", values={"price": "Infinity"}), "cannot hold Infinity"),
        (table_node("insert", values={"picked": "soon"}), "cannot be read as a date"),
        (table_node("insert", values={"name": "={{ [1] }}"}), "cannot hold an array"),
        (table_node("insert", values={"colour": "red"}), "has no column 'colour'"),
        (table_node("insert", values={"id": 9}), "'id' cannot be set"),
        (table_node("update", ("id", "eq", "1"), values={}), "No values"),
        (table_node("deleteRows"), "Add a condition"),
        (table_node("rowExists"), "Add a condition"),
        (table_node("deleteRows", ("price", "gt", MISSING)), "has no value"),
        (table_node("get", ("price", "like", "1")), "holds no text"),
        (table_node("get", dataTableId={"mode": "name", "value": "fru"}), "no data table 'fru'"),
        (table_node("get", dataTableId={}), "No data table is chosen"),
    ],
)
def test_a_bad_request_names_its_fault_and_changes_nothing(db, tested, message):
    before = rows_of(db)
    assert message in run_node(tested, db=db).error
    assert rows_of(db) == before


def test_an_unknown_operation_is_refused_before_the_run():
    with pytest.raises(Refusal, match="row operation 'truncate' is not supported"):
        run_node(table_node("truncate"))


def test_a_node_that_fails_keeps_none_of_its_rows_but_one_that_goes_on_keeps_the_good(db):
    items = [{"price": 7}, {"price": "x"}, {"price": 8}]
    assert run_node(table_node("insert"), items, db=db).status == "error"
    assert len(rows_of(db)) == 5

    lenient = table_node("insert", settings={"onError": "continueErrorOutput"})
    finished = run_node(lenient, items, db=db)
    assert (paired(finished), paired(finished, output=1)) == ([0, 2], [1])
    assert cells_of(db, "price")[5:] == [7, 8]


def test_a_column_named_error_does_not_make_the_node_try_again(tmp_path):
    db = with_table(tmp_path / "test.db", columns={"error": "string"})
    run_node(table_node("insert", settings={"retryOnFail": True}), {"error": "Oops"}, db=db)
    assert cells_of(db, "error") == ["Oops"]


def test_optimize_bulk_gives_only_a_count(db):
    finished = run_node(table_node("insert", options={"optimizeBulk": True}), [{}, {}], db=db)
    assert finished.json() == [{"success": True, "insertedRows": 2}]


def test_each_upsert_sees_those_of_the_items_before_it(db):
    items = [
        {"name": "fig", "price": 1},
        {"name": "fig", "price": 2},
        {"name": "Apple", "ripe": None},
    ]
    finished = run_node(table_node("upsert", ("name", "eq", "={{ $json.name }}")), items, db=db)
    assert (ids(finished), paired(finished)) == ([6, 6, 1], [0, 1, 2])
    assert cells_of(db, "price") == [1, 2.5, 0, None, 1, 2]
    assert cells_of(db, "ripe")[0] is None


def test_update_changes_every_match_and_adds_no_row(db):
    updating = table_node("update", ("price", "eq", "={{ $json.n }}"), values={"name": "one"})
    finished = run_node(updating, [{"n": 9}, {"n": 1}], db=db)
    assert (ids(finished), paired(finished)) == ([1, 5], [1, 1])
    assert cells_of(db) == ["one", "banana", "", None, "one"]
    assert [each == NOON for each in cells_of(db, "updatedAt")] == [True, False, False, False, True]


def test_a_deleted_rows_id_is_not_used_again(db):
    assert ids(run_node(table_node("deleteRows", ("price", "eq", "1")), db=db)) == [1, 5]
    run_node(table_node("insert"), db=db)
    assert cells_of(db, "id") == [2, 3, 4, 6]


@pytest.mark.parametrize(
    ("operation", "id", "before", "after"),
    [
        ("update", 1, (1, "Apple"), (1, "fig")),
        ("upsert", 9, (None, None), (0, "fig")),
        ("deleteRows", 1, (1, "Apple"), (None, None)),
    ],
)
def test_a_dry_run_shows_each_row_before_and_after(db, operation, id, before, after):
    rows = rows_of(db)
    dry = table_node(operation, ("id", "eq", id), options={"dryRun": True})
    shown = run_node(dry, {"name": "fig"}, db=db).json()
    assert [(row["dryRunState"], (row["id"], row["name"])) for row in shown] == [
        ("before", before),
        ("after", after),
    ]
    assert rows_of(db) == rows


@pytest.mark.parametrize(("operation", "kept"), [("rowExists", "Apple"), ("rowNotExists", "fig")])
def test_a_test_for_a_row_passes_the_item_on(db, operation, kept):
    testing = table_node(operation, ("name", "eq", "={{ $json.n }}"))
    assert run_node(testing, [{"n": "Apple"}, {"n": "fig"}], db=db).json() == [{"n": kept}]


@pytest.mark.parametrize(
    "locator",
    [
        {"mode": "id", "value": "={{ 'Fr' + 1 }}"},
        {"mode": "name", "value": "FRUIT"},
        {"mode": "list", "value": "Fr1", "cachedResultName": "other"},
        {"mode": "list", "value": "FromElsewhere", "cachedResultName": "fruit"},
    ],
)
def test_a_table_is_found_by_its_id_or_else_its_name(db, locator):
    with_table(db, name="other")
    assert len(run_node(table_node("get", dataTableId=locator), db=db).json()) == 5


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 6), ("MAX_BYTES", 800)])
def test_a_full_table_refuses_more_and_can_still_be_emptied(db, monkeypatch, limit, value):
    monkeypatch.setattr(table, limit, value)
    assert "is full" in run_node(table_node("insert"), [{"name": "x" * 100}] * 2, db=db).error
    assert len(run_node(table_node("deleteRows", ("id", "gt", "0")), db=db).json()) == 5


def test_tables_are_created_listed_renamed_cleared_and_deleted(db):
    def do(operation, **parameters):
        finished = run_node(table_node(operation, resource="table", **parameters), db=db)
        return finished.error or finished.json()

    def creating(column, **options):
        columns = {"column": [{"name": column, "type": "date"}]}
        return do("create", tableName="Nuts", columns=columns, options=options)

    assert "cannot name a column" in creating("best before")
    assert "use that name themselves" in creating("ID")
    [nuts] = creating("best_before")
    assert nuts["columns"] == [{"name": "best_before", "type": "date", "index": 0}]
    assert "named 'Nuts' already" in creating("other")
    assert creating("other", createIfNotExists=True) == [nuts]
    assert do("list", options={"filterName": "nut"}) == [nuts]

    assert do("clear") == [{"success": True, "deletedCount": 5}]
    assert "already" in do("update", newName="Nuts")
    assert do("update", newName="veg") == [{"success": True, "name": "veg"}]
    by_name = do("list", options={"sortField": "name", "sortDirection": "desc"})
    assert [each["name"] for each in by_name] == ["veg", "Nuts"]
    deleted = do("delete", dataTableId={"mode": "id", "value": "Fr1"})
    assert deleted == [{"success": True, "deletedTableId": "Fr1"}]
    assert do("list") == [nuts]


def test_an_agent_writes_and_reads_a_table_through_tools(db):
    asked = "={{ $fromAI('name', 'A fruit') }}"
    tools = [
        each | {"type": "n8n-nodes-base.dataTableTool"}
        for each in (
            table_node("insert", values={"name": asked, "price": 3}, name="Add"),
            table_node("get", ("name", "eq", asked), name="Find"),
        )
    ]
    script = in_turn(calls(("Add", {"name": "fig"})), calls(("Find", {"name": "fig"})), "Done")
    with Rig(db) as rig:
        assert rig.run(with_model(tool=tools), script).json() == [{"output": "Done"}]
        assert [row["price"] for row in json.loads(rig.results[-1])] == [3]
    assert cells_of(db)[5:] == ["fig"]


def test_a_long_id_keeps_every_digit_and_one_that_was_stored_rounded_is_still_found(tmp_path):
    db = with_table(tmp_path / "stepfold.db", [{"price": float(2**60)}])
    run(chain(table_node("insert")), [{"price": 2**53}, {"price": 2**53 + 1}], db=db)
    run(chain(table_node("insert")), [{"price": str(2**53 + 3)}], db=db)
    assert cells_of(db, "price")[1:] == [2**53, 2**53 + 1, 2**53 + 3]
    for price, id in (2**53 + 1, 3), (2**60 + 1, 1):
        assert ids(run_node(table_node("get", ("price", "eq", str(price))), db=db)) == [id]
