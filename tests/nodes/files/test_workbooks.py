import io
import re
import zipfile
from functools import cache
from xml.etree import ElementTree

import pytest

from stepfold.nodes.builtin.files import limits
from stepfold.nodes.builtin.files.formats import xlsx_parts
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


@cache
def plain_workbook():
    return made("xlsx", ROWS)


def sheet_of(*rows, date1904=False, strings="", rewrite=str):
    """An XLSX file with these rows. A cell is text, a number, or its own XML."""

    def cell(value, place):
        if isinstance(value, int | float):
            value = f"<c><v>{value}</v></c>"
        elif not value.startswith("<c"):
            value = f'<c t="str"><v>{value}</v></c>' if value else "<c/>"
        return f'<c r="{place}"{value[2:]}'

    def row(number, values):
        cells = (cell(value, f"{'ABCD'[at]}{number}") for at, value in enumerate(values))
        return f'<row r="{number}">{"".join(cells)}</row>'

    cells = "".join(row(*each) for each in enumerate(rows, 1))
    styles = "".join(f'<xf numFmtId="{format}"/>' for format in (0, 14, 20, 31))
    changes = {
        "<dimension [^>]*>": "",
        "<sheetData>.*</sheetData>": f"<sheetData>{cells}</sheetData>",
        "<cellXfs.*</cellXfs>": f"<cellXfs>{styles}</cellXfs>",
        "<workbookPr [^>]*>": f'<workbookPr date1904="{int(date1904)}"/>',
    }
    plain = zipfile.ZipFile(io.BytesIO(plain_workbook()))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as book:
        for name in plain.namelist():
            xml = plain.read(name).decode()
            for pattern, replacement in changes.items():
                xml = re.sub(pattern, replacement, xml)
            book.writestr(name, rewrite(xml) if "sheet1" in name else xml)
        book.writestr("xl/sharedStrings.xml", f"<sst>{strings}</sst>")
    return carrying(packed.getvalue(), "a.xlsx")


@pytest.mark.parametrize(("date1904", "day"), [(False, 46351), (True, 44889)])
def test_a_date_is_the_same_number_in_both_date_systems(date1904, day):
    styled = [
        f'<c s="{style}"><v>{value}</v></c>' for style, value in ((1, day), (2, 0.5), (3, day))
    ]
    file = sheet_of(["day", "time", "chinese", "count"], [*styled, 44889], date1904=date1904)
    assert run_on(file, extract("xlsx")).json() == [
        {"day": 46351, "time": 0.5, "chinese": 46351, "count": 44889}
    ]


@pytest.mark.parametrize(("date1904", "day"), [(False, 46351), (True, 44889)])
def test_a_heading_that_is_a_date_names_its_column_as_it_is_shown(date1904, day):
    file = sheet_of([f'<c s="1"><v>{day}</v></c>', 2026], [1, 2], date1904=date1904)
    assert run_on(file, extract("xlsx")).json() == [{"11/25/26": 1, "2026": 2}]


KEYED = "key " + "abcdefghij" * 5
"""Half of a key would not be masked, so a warning must not cut it."""


@pytest.mark.parametrize(
    ("rows", "items", "warning"),
    [
        ([["a", "b"], ["x", 5]], [{"a": "x", "b": 5}], None),
        ([["Prices"], [], ["a", "b"]], [{"Prices": "a", "__EMPTY": "b"}], "Range to 2"),
        ([[], ["", "a"], ["", 5]], [{"__EMPTY": "a"}, {"__EMPTY": 5}], "Range to 1"),
        ([["a", "b"], ["x", '<c t="e"><v>#DIV/0!</v></c>']], [{"a": "x"}], "B2 holds #DIV/0!"),
        ([["a", "b"], ["x", "<c><f>1+1</f><v/></c>"]], [{"a": "x"}], "no stored result"),
        ([["a"], ["kg"], [5]], [{"a": "kg"}, {"a": 5}], 'A2 is the text "kg"'),
        ([["a"], [KEYED], [5]], [{"a": KEYED}, {"a": 5}], 'A2 is the text "key …"'),
        ([["a"], ["12,5"]], [{"a": "12,5"}], "looks like a number"),
        ([["a", "a"], [1, 2]], [{"a": 1, "a_1": 2}], "named 'a'"),
    ],
)
def test_a_doubtful_sheet_gives_n8ns_items_and_a_warning(rows, items, warning):
    finished = run_on(sheet_of(*rows), extract("xlsx"))
    assert finished.json() == items
    printed = finished.tasks["Extract"][0].get("console", [])
    assert [warning in each for each in printed] == ([True] if warning else [])


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods", "html"])
def test_a_long_id_is_written_with_every_digit(kind):
    finished = run(chain(convert(kind), extract(kind)), [{"id": 2**53 + 1}])
    assert finished.json() == [{"id": "9007199254740993"}]


def test_a_long_id_is_read_with_every_digit():
    file = sheet_of(["id"], [2**53], ['<c s="0" t="n"><v>9007199254740993</v></c>'])
    assert run_on(file, extract("xlsx")).json() == [{"id": 2**53}, {"id": 2**53 + 1}]


def test_a_picture_is_no_table():
    picture = carrying(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\x08\x06", "a.xlsx")
    assert "neither a workbook" in run_on(picture, extract("xlsx")).error


STRINGS = (
    "<si><t>a &amp; b_x000D__x000A_</t></si><si/>"
    '<si><r><rPr><b/></rPr><t xml:space="preserve">東 </t></r><r><t>京</t></r>'
    "<rPh><t>とう</t></rPh></si>"
)
CELLS = [
    ['<c t="s"><v>0</v></c>', '<c t="s"><v>1</v></c>', '<c s="0" t="s"><v>2</v></c>'],
    ['<c t="inlineStr"><is><t>&lt;row&gt;</t></is></c>', "", '<c t="b"><v>1</v></c>'],
    ['<c><f t="shared" si="0"/><v>1.50</v></c>', '<c t="d"><v>2026-11-25T12:00:00Z</v></c>'],
    ['<c t="inlineStr"><is><r><t>x</t></r><r><t>&lt;</t></r></is></c>', 1e21],
]


def with_prefixes(xml):
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")


@pytest.mark.parametrize(
    "rewrite",
    [
        str,
        with_prefixes,
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r'<(\w+)( r="\w+")([^>/]*)', r'<\1 vm="1"\3\2', xml).replace('"', "'"),
        lambda xml: xml.replace("><", ">\r\n  <"),
        lambda xml: xml.replace("</sheetData>", '<row r="9" ht="20"/></sheetData>'),
    ],
    ids=["plain", "prefixes", "no places", "other attributes", "indented", "formatted row"],
)
def test_each_way_to_spell_a_sheet_is_read_in_pieces(monkeypatch, rewrite):
    monkeypatch.setattr(xlsx_parts, "AT_ONCE", 50)
    file = sheet_of(*CELLS, strings=STRINGS, rewrite=rewrite)
    assert [each["row"] for each in run_on(file, extract("xlsx", headerRow=False)).json()] == [
        ["a & b\n", "", "東 京"],
        ["<row>", None, True],
        [1.5, 46351.5],
        ["x<", 1e21],
    ]


@pytest.mark.parametrize("form", ["<t>{}</t>", "<r><t/></r> <r><t>{}</t></r>"])
def test_text_is_read_by_the_rules_of_xml_and_not_of_html(form):
    text = form.format("&#146;&#11;&#xD83D;&#xDE00;&#128512;&amp;lt;&copy")
    cells = [f'<c t="inlineStr"><is>{text}</is></c>', '<c t="s"><v>0</v></c>']
    cells.append(f'<c t="inlineStr"><is>{form.format("<![CDATA[<o:p>&lt;]]>")}</is></c>')
    file = sheet_of(cells, strings=f"<si>{text}</si>")
    assert run_on(file, extract("xlsx", headerRow=False)).json() == [
        {"row": [*["\x92\x0b😀😀&lt;&copy"] * 2, "<o:p>&lt;"]}
    ]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda xml: re.sub(r'<row r="\d">', "<row>", xml.replace('<row r="2"></row>', "")),
        lambda xml: xml.replace('<c r="B3"', '</row><row r="3"><c r="B3"'),
    ],
    ids=["rows with no number", "a row in two parts"],
)
def test_a_cell_is_where_it_says_it_is(rewrite):
    file = sheet_of(["a", "b"], [], [1, 2], rewrite=rewrite)
    assert run_on(file, extract("xlsx", range="A3:B3", headerRow=False)).json() == [{"row": [1, 2]}]


def test_a_long_id_that_excel_has_rounded_is_a_whole_number():
    file = sheet_of(["id"], ["<c><v>1.23456789012345E+17</v></c>"])
    assert run_on(file, extract("xlsx")).json() == [{"id": 123456789012345000}]


def test_cells_are_counted_while_a_sheet_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 3)
    file = sheet_of([1, 2], [3, 4], ['<c t="s"><v>no such string</v></c>'])
    assert "more than 3 cells" in run_on(file, extract("xlsx")).error


def test_text_that_xml_cannot_hold_is_read_back():
    rows = [{" a ": "\x01\t&lt; _x0041_\n😀"}]
    assert run(chain(convert("xlsx"), extract("xlsx")), rows).json() == rows


def test_a_name_that_excel_refuses_for_a_sheet_is_refused():
    assert "cannot be named 'a/b'" in run(chain(convert("xlsx", sheetName="a/b")), ROWS).error
