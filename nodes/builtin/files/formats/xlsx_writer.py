"""Writes a table as an XLSX file with one sheet. Text goes in text cells, which are no formulas."""

import re
from collections.abc import Iterable, Iterator
from html import escape

from ....sdk.errors import NodeError
from ....sdk.values import MAX_SAFE_INTEGER, Value, to_text
from .archive import Member, write_zip
from .sheet import column_name
from .text import gathered

MAX_TEXT_LENGTH = 32_767

_SHEET_NAME = re.compile(r"(?!'|history\Z)[^:\\/?*\[\]]{1,31}(?<!')", re.IGNORECASE)
_SPECIAL = re.compile(r"[&<>_\0-\x08\x0b-\x1f\ufffe\uffff]")
_NEEDS_CODE = re.compile(r"_(?=x[0-9a-fA-F]{4}_)|[\0-\x08\x0b-\x1f\ufffe\uffff]")

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPES = "application/vnd.openxmlformats-officedocument.spreadsheetml"

_CONTENT_TYPES = (
    f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    '<Default Extension="rels"'
    ' ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPES}.sheet.main+xml"/>'
    f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_TYPES}.worksheet+xml"/>'
    f'<Override PartName="/xl/styles.xml" ContentType="{_TYPES}.styles+xml"/>'
    "</Types>"
)
_STYLES = (
    f'<styleSheet xmlns="{_MAIN}">'
    '<fonts count="1"><font><sz val="12"/><name val="Calibri"/><family val="2"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
    "</styleSheet>"
)


def write_xlsx(
    rows: Iterable[Iterable[Value]], height: int, width: int, sheet_name: str, compressed: bool
) -> Iterator[bytes]:
    if not _SHEET_NAME.fullmatch(sheet_name):
        raise NodeError(
            f"A sheet cannot be named {sheet_name!r}",
            description="A name has at most 31 characters, none of which is : \\ / ? * [ or ]. "
            "It is not History, and neither begins nor ends with an apostrophe.",
        )
    name = _escaped(sheet_name).replace('"', "&quot;")
    parts = {
        "[Content_Types].xml": [_CONTENT_TYPES],
        "_rels/.rels": _relationships(officeDocument="xl/workbook.xml"),
        "xl/workbook.xml": [
            f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}"><workbookPr date1904="0"/>'
            f'<sheets><sheet name="{name}" sheetId="1" r:id="rId1"/></sheets></workbook>'
        ],
        "xl/_rels/workbook.xml.rels": _relationships(
            worksheet="worksheets/sheet1.xml", styles="styles.xml"
        ),
        "xl/styles.xml": [_STYLES],
        "xl/worksheets/sheet1.xml": _sheet(rows, height, width),
    }
    members = (Member(path, _encoded(texts)) for path, texts in parts.items())
    return write_zip(members, compressed)


def _encoded(texts: Iterable[str]) -> Iterator[bytes]:
    yield _DECLARATION.encode()
    yield from (text.encode() for text in gathered(texts))


def _relationships(**targets: str) -> Iterator[str]:
    yield f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    for number, (kind, target) in enumerate(targets.items(), 1):
        yield f'<Relationship Id="rId{number}" Type="{_LINKS}/{kind}" Target="{target}"/>'
    yield "</Relationships>"


def _sheet(rows: Iterable[Iterable[Value]], height: int, width: int) -> Iterator[str]:
    columns = [column_name(column) for column in range(width)]
    area = f"A1:{columns[-1]}{height}" if width and height else "A1"
    yield f'<worksheet xmlns="{_MAIN}"><dimension ref="{area}"/><sheetData>'
    for number, row in enumerate(rows, 1):
        line = str(number)
        cells = [
            f'<c r="{column}{line}"{_content(value)}</c>'
            for column, value in zip(columns, row, strict=True)
            if value is not None
        ]
        yield f'<row r="{line}">{"".join(cells)}</row>' if cells else ""
    # Excel would otherwise flag each text that looks like a number.
    yield (
        f'</sheetData><ignoredErrors><ignoredError sqref="{area}" numberStoredAsText="1"/>'
        "</ignoredErrors></worksheet>"
    )


def _content(value: Value) -> str:
    """The rest of the cell's opening tag, and what is inside it."""
    if type(value) is int and -MAX_SAFE_INTEGER <= value <= MAX_SAFE_INTEGER:
        return f"><v>{value}</v>"
    if type(value) is float:
        return f"><v>{to_text(value)}</v>"
    if type(value) is bool:
        return f' t="b"><v>{value:d}</v>'
    text = str(value)
    if len(text) > MAX_TEXT_LENGTH:
        raise NodeError(f"A cell in xlsx holds at most {MAX_TEXT_LENGTH:,} characters")
    if _SPECIAL.search(text):
        text = _escaped(text)
    if "\n" in text or text != text.strip():
        return f' t="str"><v xml:space="preserve">{text}</v>'
    return f' t="str"><v>{text}</v>'


def _escaped(text: str) -> str:
    return _NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(text, quote=False))
