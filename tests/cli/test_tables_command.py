import json
import re
import shlex

import pytest
from click.testing import CliRunner

from stepfold.cli.main import main
from support import chain
from support.tables import table_node

FROM_N8N = (
    "id,name,price,ripe,picked,createdAt,updatedAt\n"
    '7,"Fig, dried",1.5,true,2024-06-01T00:00:00.000Z,'
    "2025-01-01T00:00:00.000Z,2025-02-01T00:00:00.000Z\n"
    "3,=1+1,,false,,2025-01-01T00:00:00.000Z,2025-01-01T00:00:00.000Z"
)


@pytest.fixture
def tables(tmp_path):
    def call(*words, status=0, input=None):
        done = CliRunner().invoke(main, ["tables", *words, "--db", f"{tmp_path}/t.db"], input)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in words else done

    return call


def types_of(summary):
    return {column["name"]: column["type"] for column in summary["columns"]}


def test_a_table_is_created_listed_and_deleted(tables):
    assert tables("list", "--json") == []
    tables("create", "fruit", "--id", "Fr1", "-c", "name", "-c", "price:number")
    assert tables("list").stdout.split()[4:] == [
        "fruit",
        "Fr1",
        "0",
        "name:string,",
        "price:number",
    ]
    assert "already" in tables("create", "other", "--id", "Fr1", status=2).stderr
    assert "'money' is not one of" in tables("create", "other", "-c", "a:money", status=2).stderr
    tables("delete", "Fr1")
    assert "no data table 'fruit'" in tables("show", "fruit", status=2).stderr


def test_an_export_of_n8n_keeps_its_ids_and_times_and_survives_a_round_trip(tables, tmp_path):
    summary = tables("import", "fruit", "-", "--json", input=FROM_N8N)
    assert list(types_of(summary).values()) == ["string", "number", "boolean", "date"]
    rows = tables("show", "fruit", "--json")
    assert [(row["id"], row["name"], row["price"]) for row in rows] == [
        (3, "=1+1", None),
        (7, "Fig, dried", 1.5),
    ]
    assert rows[1]["updatedAt"] == "2025-02-01T00:00:00.000Z"

    file = tmp_path / "fruit.csv"
    tables("export", "fruit", "-o", str(file))
    assert "3,'=1+1," in file.read_text()
    assert "--new-ids" in tables("import", "fruit", str(file), status=2).stderr
    tables("import", "fruit", str(file), "--replace")
    assert tables("export", "fruit", "--json") == rows
    tables("import", "fruit", str(file), "--new-ids")
    assert [row["id"] for row in tables("show", "fruit", "--json")] == [3, 7, 8, 9]
    assert "3 of 4 rows" in tables("show", "fruit", "--limit", "3").stderr


def test_a_spreadsheets_file_loses_nothing(tables):
    saved = (
        "First Name;zip;card;sum;day;n;\r\n"
        "José;00420;4111111111111111;1.50;01/02/2030;1;\r\n;;;;;;\r\n"
    ).encode("cp1252")
    tables("import", "t", "-", "-c", "n:string", input=saved)
    [row] = tables("show", "t", "--json")
    assert list(row.items())[:6] == [
        ("First_Name", "José"),
        ("zip", "00420"),
        ("card", "4111111111111111"),
        ("sum", 1.5),
        ("day", "01/02/2030"),
        ("n", "1"),
    ]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a\n1.10\n1.2", [{"a": "1.10"}, {"a": "1.2"}]),
        ("a\n1.10\n2.25\n3", [{"a": 1.1}, {"a": 2.25}, {"a": 3}]),
        ("a\n1.0\n2.25", [{"a": 1}, {"a": 2.25}]),
        ('"a, b, c";Größe;Имя\nx;y;z', [{"a_b_c": "x", "Grosse": "y", "Imya": "z"}]),
        ("a;b\n12,50;1.200", [{"a": 12.5, "b": "1.200"}]),
        (",ID,Café,2024\n0,x,y,z", [{"column_1": 0, "ID_": "x", "Cafe": "y", "column_2024": "z"}]),
    ],
)
def test_a_new_table_takes_cells_and_headings_as_they_were_meant(tables, text, rows):
    tables("import", "t", "-", input=text)
    assert [dict(list(row.items())[:-3]) for row in tables("show", "t", "--json")] == rows


def test_a_heading_finds_its_column_in_any_case_and_a_blank_is_no_zero(tables):
    tables("create", "t", "-c", "name", "-c", "price:number")
    tables("import", "t", "-", input='Name,PRICE\nfig," "')
    [row] = tables("show", "t", "--json")
    assert (row["name"], row["price"]) == ("fig", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "The file is empty"),
        ("price\n1\nfree", "Row 3: The column 'price' needs a number"),
        ("price\n0x10", "needs a number"),
        ("price\n12345678901234567890", "at most 15 digits"),
        ("price;name\n1.200;a", "thousands"),
        ("Fruit of 2030,\nname,price", "Column 2 has no heading"),
        ("picked\n01/02/2030", "needs a date such as"),
        ("price,colour\n1,red", "has no column 'colour'"),
        ("price,price\n1,2", "Two columns"),
        ("price,name\n1", "Line 2"),
        ("id,name\nSKU-1,a", "--new-ids"),
    ],
)
def test_a_bad_file_adds_and_replaces_nothing(tables, text, message):
    tables("import", "fruit", "-", input=FROM_N8N)
    assert message in tables("import", "fruit", "-", "--replace", input=text, status=2).stderr
    assert len(tables("show", "fruit", "--json")) == 2


def test_a_cell_cannot_act_on_the_terminal(tables):
    tables("import", "t", "-", input="a\n\x1b[2Jgone")
    assert "\\x1b[2Jgone" in tables("show", "t").stdout


def test_check_names_the_command_that_supplies_a_missing_table(stepfold):
    locator = {"mode": "list", "value": "Fr1", "cachedResultName": "My fruit"}
    schema = [{"id": "name", "type": "string"}, {"id": "picked", "type": "dateTime"}]
    columns = {"mappingMode": "autoMapInputData", "schema": schema}
    file = stepfold.file(chain(table_node("insert", dataTableId=locator, columns=columns)))
    [need] = stepfold.json("check", file)[0]["needs"]
    stepfold(*shlex.split(re.search("`stepfold (.*?)`", need)[1]))
    assert stepfold.json("check", file)[0]["needs"] == []
    stepfold("run", file, "--input", '{"name": "fig", "picked": "2030-01-31T00:00Z"}')
    assert stepfold.json("tables", "show", "Fr1")[0]["picked"] == "2030-01-31T00:00:00.000Z"

    creating = table_node("create", name="Create", resource="table", tableName="fruit")
    file = stepfold.file(chain(creating, table_node("get")))
    assert stepfold.json("check", file)[0]["needs"] == []
