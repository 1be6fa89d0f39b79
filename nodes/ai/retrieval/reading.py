"""Reads the documents out of a value or a file."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from ...builtin.files import contents
from ...builtin.files.formats import archive, csv
from ...builtin.files.formats.pdf import read_pdf
from ...builtin.files.formats.text import decode
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import File
from ...sdk.json_input import json_from
from ...sdk.parameters import Options
from ...sdk.paths import texts_in
from ...sdk.threads import in_thread
from ...sdk.values import JsonObject, Value, is_array, is_object, is_truthy
from ..schemas import children_of, pointed_at
from .documents import Document, Metadata

JSON, PLAIN, CSV, PDF = "application/json", "text/plain", "text/csv", "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"

MIME_TYPES = {
    "csvLoader": (CSV,),
    "docxLoader": (DOCX,),
    "jsonLoader": (JSON,),
    "pdfLoader": (PDF,),
    "textLoader": (PLAIN, "text/markdown", "text/md", "text/mdx"),
}
"""What each loader takes."""


class ReadingOptions(Options, frozen=True):
    pointers: str = ""
    separator: str = ","
    column: str = ""
    split_pages: bool = False
    metadata: Metadata = Metadata()


def from_value(value: Value, options: ReadingOptions) -> list[Document]:
    if isinstance(value, str):
        return _numbered([value], PLAIN)
    if not (is_object(value) or is_array(value)):
        raise NodeError("The data to load must be text, an object or a list")
    pointers = [each.strip() for each in options.pointers.split(",")]
    if bad := [each for each in pointers if each and not each.startswith("/")]:
        raise NodeError(f"The pointer {bad[0]!r} must begin with a slash")
    return _numbered([*(_strings(value) if "" in pointers else _pointed(value, pointers))], JSON)


async def from_file(
    context: Context, file: File, loader: str, options: ReadingOptions
) -> list[Document]:
    kind = file.mime_type.partition(";")[0].strip().lower()
    taken = [
        each for name, kinds in MIME_TYPES.items() if loader in (name, "auto") for each in kinds
    ]
    if kind not in taken:
        raise NodeError(
            f"A file of the type {kind} cannot be loaded",
            description=f"This loader takes {', '.join(taken)}",
        )
    data = await contents.read(context, file)
    if kind == PDF:
        return _pages(await read_pdf(context, data, "", join_pages=False), options.split_pages)
    if kind == DOCX:
        return _numbered([await in_thread(_docx_text, data)], kind)
    return await in_thread(_from_text, data, kind, options)


def _from_text(data: bytes, kind: str, options: ReadingOptions) -> list[Document]:
    text = decode(data)
    if kind != JSON:
        return _numbered(_rows(text, options) if kind == CSV else [text], kind)
    return from_value(json_from(text, "The file"), options)


def _origin(kind: str) -> JsonObject:
    return {"source": "blob", "blobType": kind}


def _numbered(texts: Sequence[str], kind: str) -> list[Document]:
    return [
        Document(text, _origin(kind) | ({"line": line} if len(texts) > 1 else {}))
        for line, text in enumerate(texts, 1)
    ]


def _strings(value: Value) -> Iterator[str]:
    return (text for _, text in texts_in(value) if text)


def _pointed(value: Value, pointers: Sequence[str], is_beside_one: bool = False) -> Iterator[str]:
    """A pointer also holds from any deeper level, so that `/text` finds each row's text."""
    targets = [target for each in pointers if is_truthy(target := pointed_at(value, each))]
    yield from _strings(targets)
    if targets or not is_beside_one:
        for child in children_of(value).values():
            if all(child is not target for target in targets):
                yield from _pointed(child, pointers, bool(targets))


def _rows(text: str, options: ReadingOptions) -> list[str]:
    dialect = csv.Dialect(options.separator, True, 1, None, True, 0, keeps_empty_cells=True)
    rows = [children_of(row) for row in csv.read_csv(text.strip(), dialect, warn=lambda _: None)]
    if not options.column:
        return ["\n".join(f"{k.strip()}: {v.strip()}" for k, v in row.items()) for row in rows]
    if rows and options.column not in rows[0]:
        raise NodeError(f"The file has no column {options.column!r}")
    return [row[options.column] for row in rows]


def _pages(pdf: JsonObject, apart: bool) -> list[Document]:
    about = {"info": pdf["info"], "metadata": pdf.get("metadata"), "totalPages": pdf["numpages"]}
    metadata = _origin(PDF) | {"pdf": about}
    if not apart:
        return [Document("\n\n".join(pdf["text"]), metadata)]
    pages = enumerate(pdf["text"], 1)
    return [Document(text, metadata | {"loc": {"pageNumber": number}}) for number, text in pages]


def _docx_text(data: bytes) -> str:
    import mammoth  # pyright: ignore[reportMissingTypeStubs]

    for member in archive.read_zip([data]):
        all(member.pieces)  # refuses one that expands beyond the limit
    try:
        read: Any = mammoth.extract_raw_text(io.BytesIO(data))  # pyright: ignore
    except Exception as error:  # it has no class of its own for them
        raise NodeError(f"The file cannot be read as a Word document: {error}") from None
    return read.value
