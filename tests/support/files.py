"""Items that carry files, and the file nodes that most tests need."""

import base64
import io

import pypdf
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from .running import run
from .workflows import chain, node


def carrying(data, name="file.txt", mime_type="text/plain", **json):
    """A pinned item whose field `data` holds the bytes or text."""
    file = {
        "data": base64.b64encode(data.encode() if isinstance(data, str) else data).decode(),
        "mimeType": mime_type,
        "fileName": name,
        "fileExtension": name.rpartition(".")[2],
    }
    return {"json": json, "binary": {"data": file}}


def run_on(item, *nodes, **options):
    """The nodes in turn, after a start that gives the item or the list of items."""
    items = item if isinstance(item, list) else [item]
    return run(chain(*nodes, pinData={"Start": items}), **options)


def bytes_of(item, field="data"):
    return base64.b64decode(item["binary"][field]["data"])


def extract(operation, **options):
    return node("Extract", "extractFromFile", 1.1, {"operation": operation, "options": options})


def convert(operation, fields=None, **options):
    parameters = {"operation": operation, "options": options, **(fields or {})}
    return node("Convert", "convertToFile", 1.1, parameters)


def pdf(password=None):
    writer = pypdf.PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})
    for drawn in (b"(One) Tj 0 -20 Td (more) Tj", b"(Two) Tj"):
        page, content = writer.add_blank_page(612, 792), DecodedStreamObject()
        content.set_data(b"BT /F 12 Tf 72 700 Td %b ET" % drawn)
        page.replace_contents(content.flate_encode())
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
    writer.add_metadata({"/Title": "Отчёт"})
    if password:
        writer.encrypt(password, algorithm="AES-128")
    writer.write(written := io.BytesIO())
    return carrying(written.getvalue(), "a.pdf", "application/pdf")
