import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepfold.nodes.builtin.files.formats.csv import Dialect, read_csv, write_csv
from stepfold.nodes.sdk.errors import NodeError
from support import chain, node, run
from support.files import bytes_of, carrying, convert, extract, run_on

SKIP = {"value": {"enabled": True}}


def read(data, **options):
    return run_on(carrying(data, "rows.csv", "text/csv"), extract("csv", **options))


def written(items, **options):
    return bytes_of(run(chain(convert("csv", **options)), items).items()[0]).decode("utf-8-sig")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("id,name\n007,Zoë\n", {}),
        ("\ufeffid,name\n007,Zoë", {}),
        ("id,name\r\n\r\n007,Zoë\r  \n", {}),
        ('"id","name"\n"007","Zoë"\n', {}),
        ("id,name\n007,Zoë\n".encode("utf-16"), {}),
        ("sep=;\r\nid;name\r\n007;Zoë\r\n", {}),
        ("id,name\n007,Zoë\n".encode("latin-1"), {"encoding": "latin1"}),
        ("id,name\n007,Zoë,\n", {}),
        ("id,name\n007,Zoë,, \n", {}),
        ("id,name,\n007,Zoë\n", {}),
        ("id,name,\n007,Zoë,\n", {}),
        ("id||name\n007||Zoë\n", {"delimiter": "||"}),
        ("Report\n\nid,name\n007,Zoë\n8,Bo\n", {"fromLine": 3, "maxRowCount": 1}),
    ],
)
def test_each_way_of_saving_a_table_gives_the_same_row(data, options):
    assert read(data, **options).json() == [{"id": "007", "name": "Zoë"}]


def test_rows_without_a_header():
    assert read("a,,c", headerRow=False).json() == [{"row": {"0": "a", "2": "c"}}]
    assert read("a,,c", headerRow=False, includeEmptyCells=True).json() == [{"row": ["a", "", "c"]}]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('a,b\n"1\n1",2\n3\n', "Line 4 of the CSV file cannot be read: it has 1 cells"),
        ('a,b\n1,"2\n', "Line 2 of the CSV file cannot be read: a quote is not closed"),
        ("a,b\n1,2,extra,\n", "it has 4 cells"),
        ('a,b\n1,x"y\n', "a quote stands inside a cell"),
        (b"\xef\xbb\xbfa\nZo\xeb\n", "not UTF-8 text (line 2)"),
    ],
)
def test_a_bad_row_is_named(data, cause):
    assert cause in read(data).error


@pytest.mark.parametrize(
    ("data", "options", "rows", "warning"),
    [
        ("a;b\n1;2", {}, [{"a;b": "1;2"}], "separated by ';'"),
        ("a,a\n1,2", {}, [{"a": "2"}], "named 'a'"),
        ("Title,,\na,b,c", {}, [{"Title": "a", "": "c"}], "Starting Line"),
        ("Title,\na,b", {}, [{"Title": "a", "": "b"}], "Starting Line"),
        ("a,b\n1,2\n,", {}, [{"a": "1", "b": "2"}, {}], "no values"),
        ("a,b\nx,2\nTotal,2", {}, [{"a": "x", "b": "2"}, {"a": "Total", "b": "2"}], "totals"),
        ("a,b\n1,\n2,5,", {}, [{"a": "1"}, {"a": "2", "b": "5"}], "Line 3"),
        ("a, b\n1,2", {}, [{"a": "1", " b": "2"}], "' b'"),
        ("a,b\n1\n2,3", {"skipRecordsWithErrors": SKIP}, [{"a": "2", "b": "3"}], "Line 2"),
    ],
)
def test_a_doubtful_table_gives_n8ns_rows_and_a_warning(data, options, rows, warning):
    finished = read(data, **options)
    assert finished.json() == rows
    [printed] = finished.tasks["Extract"][0]["console"]
    assert warning in printed


def test_a_table_with_too_many_cells_is_refused():
    dialect = Dialect(",", True, 0, None, False, 0, keeps_empty_cells=False)
    with pytest.raises(NodeError, match="more than 20,000,000 cells"):
        read_csv(",\n" * 10_000_001, dialect, pytest.fail)


def test_version_1_of_spreadsheet_file_keeps_codes_dates_and_accents():
    data = "n,name,zip,paid,day,us\n1.50,Zoë,00420,TRUE,2024-03-09,9/3/24\n"
    finished = run_on(carrying(data, "rows.csv", "text/csv"), node("Read", "spreadsheetFile", 1))
    assert finished.json() == [
        {"n": 1.5, "name": "Zoë", "zip": "00420", "paid": True, "day": "2024-03-09", "us": "9/3/24"}
    ]


def test_numbers_are_written_in_full():
    row = {"id": 123456789012, "long": 1234567890123456, "sum": 0.1 + 0.2, "tiny": 1e-7}
    assert written([row]).split("\n")[1] == "123456789012,1234567890123456,0.30000000000000004,1e-7"


def test_nested_fields_become_columns():
    items = [{"a": {"b": [1, True]}, "c": None}, {"d": "x;y"}]
    assert written(items, delimiter=";") == 'a.b.0;a.b.1;c;d\n1;TRUE;;\n;;;"x;y"'


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", '=A1&",x"'])
def test_text_that_a_spreadsheet_would_evaluate_stays_text(text):
    rows = csv.reader(io.StringIO(written([{text: text}]), newline=""))
    assert list(rows) == [[f"'{text}"], [f"'{text}"]]


def test_signed_numbers_are_no_formulas():
    assert written([{"a": -5, "b": "-5.5", "c": "+49 30 1234"}], headerRow=False) == (
        "-5,-5.5,+49 30 1234"
    )


@pytest.mark.parametrize(
    "reader", [extract("csv"), *(node("Read", "spreadsheetFile", version) for version in (1, 2))]
)
def test_every_reader_takes_the_guard_off_again(reader):
    texts = ["=1+1", "'=1+1", "''@a", "'tis", "'", "+1-555-0100", "- a list", "'-5", "\ta"]
    rows = [{"=name": text, "id": 2**53 + 1} for text in texts]
    assert run(chain(convert("csv"), reader), rows).json() == [
        row | {"id": "9007199254740993"} for row in rows
    ]


@pytest.mark.parametrize(
    ("data", "values"),
    [
        ("k;v\na;1.200\n \nb;3", ["1.200", 3]),
        ("k;v\na;1.200\nb;2.5", [1.2, 2.5]),
        ("k\tv\n2,5\t1,200", ["1,200"]),
        ('k,v\na,"1,200"\nb,(3.5),\nc,50%', [1200, -3.5, 0.5]),
    ],
)
def test_version_1_of_spreadsheet_file_does_not_guess_at_a_number(data, values):
    finished = run_on(carrying(data, "rows.csv", "text/csv"), node("Read", "spreadsheetFile", 1))
    assert [row["v"] for row in finished.json()] == values


CELLS = st.text("a1,;\"\r\n\t é'=+-@", max_size=5) | st.sampled_from(["ID", "sep=", "sep=;"])


@settings(max_examples=200)
@given(
    st.integers(1, 3).flatmap(
        lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), min_size=1)
    ),
    st.sampled_from([",", ";", "\t"]),
)
def test_what_is_written_is_read_back(rows, delimiter):
    text = b"".join(write_csv(rows, delimiter)).decode("utf-8-sig")
    dialect = Dialect(delimiter, has_header=False, keeps_empty_cells=True)
    assert read_csv(text, dialect, pytest.fail) == rows


def test_an_error_does_not_cut_a_cell_within_a_word_that_may_be_a_key():
    dialect = Dialect(",", True, 1, None, False, 0, keeps_empty_cells=False)
    with pytest.raises(NodeError, match="which begins 'key ',"):
        read_csv(f"key {'abcdefghij' * 5},b\n1,2,3\n", dialect, lambda _: None)
