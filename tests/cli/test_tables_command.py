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


def values_of(tables):
    return [row["v"] for row in tables("show", "t", "--json")]


@pytest.mark.parametrize("words", [(), ("-c", "v:number")])
@pytest.mark.parametrize(
    "text",
    [
        'k,v\na,-12.5\nb,"1,200.75"\nc,"14,000"',
        "k;v\na;-12,5\nb;1.200,75\nc;14.000",
        "k;v\na;\u221212,5;\nb;1\xa0200,75;\nc;14\u202f000;",
        "sep=;\nk;v\na;12.5-\nb;1'200.75\nc;14'000",
        "k\tv\ra\t(12,50)\rb\t1200,75\rc\t14000",
        "k,v\na,-1.25E+01\nb,1.20075E+03\nc,1.4E+04",
        'k, v\n"a, b", -12.5\nb, "1,200.75"\nc, 14000',
    ],
)
def test_numbers_are_read_as_people_write_them(tables, text, words):
    assert tables("import", "t", "-", *words, input=text).stderr == ""
    assert values_of(tables) == [-12.5, 1200.75, 14000]


@pytest.mark.parametrize(
    "days",
    [
        ("2026/11/25", "2026/3/4 14:30"),
        ("2026-11-25", "2026-03-04 14:30:00.000999+00:00"),
        ("25.11.2026", "04.03.2026 14:30:00"),
        ("11/25/2026", "3/4/2026 2:30 PM"),
        ("25 Nov 2026", "March 4th, 2026 at 2:30pm"),
        ("25-NOV-2026", "Wed, 04 Mar 2026 15:30:00 GMT+0100"),
        ("25 de noviembre de 2026", "4. März 2026 14:30 UTC"),
    ],
)
def test_dates_are_read_as_people_write_them(tables, days):
    tables("import", "t", "-", input="k;v\n" + "\n".join(f"a;{day}" for day in days))
    assert values_of(tables) == ["2026-11-25T00:00:00.000Z", "2026-03-04T14:30:00.000Z"]


@pytest.mark.parametrize(
    ("text", "words", "value"),
    [
        ("k;v\na;1.200", ("--decimal-sign", ","), 1200),
        ("k\tv\n2,5\t1.200", ("--decimal-sign", "."), 1.2),
        ("v\n01/02/2030", ("--date-order", "dmy"), "2030-02-01T00:00:00.000Z"),
        ("v\n$12.50", ("--column", "v:number"), 12.5),
        ("v\n192.168.100.200", ("--column", "v:number"), 192168100200),
    ],
)
def test_a_doubtful_column_stays_text_and_names_the_option_that_decides(tables, text, words, value):
    said = tables("import", "t", "-", input=text).stderr
    assert "Line 2" in said and words[0] in said
    assert text.endswith(*values_of(tables))
    tables("delete", "t")
    tables("import", "t", "-", *words, input=text)
    assert values_of(tables) == [value]


def test_a_title_is_skipped_when_the_user_says_so(tables):
    text = "Prices, 2030\n\nk;v;w\na;1,5;2,5"
    assert "--from-line" in tables("import", "t", "-", input=text, status=2).stderr
    tables("import", "t", "-", "--from-line", "3", input=text)
    assert values_of(tables) == [1.5]


def test_long_ids_and_apostrophes_survive_an_export(tables):
    text = "v,name\n9007199254740993,''=1\n1.125,'tis\n"
    tables("import", "t", "-", "-c", "v:number", input=text)
    tables("import", "t", "-", "--replace", input=tables("export", "t").stdout)
    assert [(row["v"], row["name"]) for row in tables("show", "t", "--json")] == [
        (2**53 + 1, "'=1"),
        (1.125, "'tis"),
    ]


def test_a_heading_finds_its_column_in_any_case_and_a_blank_is_no_zero(tables):
    tables("create", "t", "-c", "name", "-c", "price:number")
    tables("import", "t", "-", input='Name,PRICE\nfig," "')
    [row] = tables("show", "t", "--json")
    assert (row["name"], row["price"]) == ("fig", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "The file is empty"),
        ("price\n1\nfree", "Line 3 has 'free' in the column 'price', which is not a number"),
        ("price\n0x10", "not a number"),
        ('name,price\n"a\nb",1\n\nc,12%', "Line 5 has '12%'"),
        ("price\n$1\n€2", "'€2'"),
        ("price\n10²", "not a number"),
        ('price\n"1,20,0"', "not a number"),
        ('price\n"1,200"', "may be 1200 or 1.2"),
        ("price;name\n1.200;a", "may be 1.2 or 1200. Name the decimal sign with --decimal-sign"),
        ("Fruit of 2030,\nname,price", "Column 2 has no heading"),
        ("picked\n01/02/2030", "may be 2030-02-01 or 2030-01-02"),
        ("picked\n25/11/2030\n11/25/2030\n01/02/2030", "Line 4"),
        ("picked\n25/11/30", "four digits"),
        ("picked\n46351", "count of days"),
        ("picked\n31.02.2030", "not a date"),
        ("picked\nNov 2030", "not a date"),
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
