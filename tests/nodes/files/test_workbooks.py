import io
import zipfile
from xml.etree import ElementTree

import pytest

from support import chain, node, run
from support.files import bytes_of, carrying, convert, extract, run_on

ROWS = [{"id": 123456789012, "name": "Zoë", "ok": True}, {"id": 2.5, "zip": "00420"}]


def made(kind, items):
    return bytes_of(run(chain(convert(kind)), items).items()[0])


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods", "html"])
def test_a_table_is_read_back_as_it_was_written(kind):
    rows = [*ROWS, {"name": "=1+1" + "x" * 300}]
    assert run(chain(convert(kind), extract(kind)), rows).json() == rows


@pytest.mark.parametrize(
    ("kind", "member"), [("xlsx", "xl/worksheets/sheet1.xml"), ("ods", "content.xml")]
)
def test_text_in_a_workbook_is_no_formula(kind, member):
    data = made(kind, [{"=A1": "=1+1", "b": "</v><f>A1</f>"}])
    elements = list(ElementTree.fromstring(zipfile.ZipFile(io.BytesIO(data)).read(member)).iter())
    assert {"=A1", "=1+1", "</v><f>A1</f>"} <= {element.text for element in elements}
    names = [name for element in elements for name in (element.tag, *element.attrib)]
    assert not [name for name in names if name.endswith(("}f", "}formula"))]


def test_text_in_html_and_rtf_is_no_markup():
    assert b"<script" not in made("html", [{"<script>": '"><script>'}])
    assert rb"\{\\b Zo\u235?\}" in made("rtf", [{"a": r"{\b Zoë}"}])


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"range": "B1:B2"}, [{"name": "Zoë"}]),
        ({"range": "2", "headerRow": False}, [{"row": [2.5, None, None, "00420"]}]),
        ({"range": "C1:D2", "includeEmptyCells": True}, [{"ok": True, "zip": ""}]),
    ],
)
def test_part_of_a_sheet(options, rows):
    assert run(chain(convert("xlsx"), extract("xlsx", **options)), ROWS).json() == rows


def test_a_missing_sheet_names_those_that_are_there():
    nodes = convert("xlsx", sheetName="March"), extract("xlsx", sheetName="April")
    assert 'no sheet "April". It has: March' in run(chain(*nodes), ROWS).error


def test_spreadsheet_file_tells_the_format_itself():
    write = node("Write", "spreadsheetFile", 2, {"operation": "toFile"})
    finished = run(chain(write, node("Read", "spreadsheetFile", 2)), ROWS)
    assert finished.items("Write")[0]["binary"]["data"]["fileName"] == "spreadsheet.xls"
    assert finished.json() == ROWS


def test_a_table_too_wide_for_its_format_is_refused_and_not_cut():
    wide = {f"c{n}": n for n in range(257)}
    assert "at most 65,536 rows of 256 cells" in run(chain(convert("xls")), [wide]).error


def test_a_cell_that_is_repeated_billions_of_times_is_refused():
    content = (
        '<table:table-row table:number-rows-repeated="1000000">'
        '<table:table-cell table:number-columns-repeated="10000" office:value-type="string"/>'
        "</table:table-row>"
    )
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", content)
    assert "20,000,000 cells" in run_on(carrying(packed.getvalue()), extract("ods")).error


def test_a_damaged_workbook_is_an_error():
    cut = made("xlsx", ROWS)[:500]
    assert "cannot be read" in run_on(carrying(cut, "a.xlsx"), extract("xlsx")).error
