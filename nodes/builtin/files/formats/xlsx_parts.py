"""The XML files inside an XLSX file, read a little at a time."""

import codecs
import io
import posixpath
import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, ParseError, XMLParser
from zipfile import ZipFile

from ....sdk.errors import NodeError
from ..limits import limited, require_size
from .archive import open_member, refusing_damage
from .text import AT_ONCE

_MAX_WHOLE_BYTES = 20_000_000
"""One row, or a part that describes the workbook. As a tree it is many times as large."""
_ROW_WITHOUT_CELLS = re.compile(r"<(?:\w+:)?row [^<>]*/>")
_ROOT_PREFIX = re.compile(r"<(\w+:)?\w")


def local_name(name: str) -> str:
    """Without its namespace, of which the standard has two for everything."""
    return name.rpartition("}")[2]


def _parse_xml(texts: Iterable[str]) -> Element:
    parser = XMLParser()
    try:
        for text in limited("A part of the workbook", texts, _MAX_WHOLE_BYTES):
            if "<!ENTITY" in text:
                raise ParseError("it declares entities")
            parser.feed(text)
        return parser.close()
    except ParseError as error:
        raise NodeError(f"The workbook cannot be read: {error}") from None


class Parts:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members = {
            member.filename.lower().replace("\\", "/").lstrip("/"): member
            for member in archive.infolist()
        }

    def __contains__(self, path: str) -> bool:
        return path.lower() in self._members

    def related(self, path: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and the path of each part that the part refers to."""
        folder, name = posixpath.split(path)
        return {
            each.get("Id", ""): (
                each.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, each.get("Target", ""))).lstrip("/"),
            )
            for each in self.tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def tree(self, path: str) -> Element:
        """For a small part. One that is missing is empty."""
        return _parse_xml(self._texts(path, ">")) if path in self else Element("missing")

    def runs_of(self, name: str, path: str) -> Iterator[str]:
        """A large part, cut after elements of that name. Names lose the prefix of the root's."""
        prefix = None
        for text in self._texts(path, f"{name}>") if path in self else ():
            if prefix is None:
                prefix = (root := _ROOT_PREFIX.search(text)) and (root[1] or "")
            yield text.replace(f"<{prefix}", "<").replace(f"</{prefix}", "</") if prefix else text

    def _texts(self, path: str, ending: str) -> Iterator[str]:
        with refusing_damage(), open_member(self._archive, self._members[path.lower()]) as stream:
            is_wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            stream.seek(0)
            reader = io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig", "replace", "")
            rest = ""
            while text := reader.read(AT_ONCE):
                if (end := _after_last_closing(ending, text)) is None:
                    # Rows that have only formatting are not closed, and there may be a million.
                    rest += _ROW_WITHOUT_CELLS.sub("", text)
                    require_size("A row of the workbook", len(rest), _MAX_WHOLE_BYTES)
                else:
                    yield rest + text[:end]
                    rest = text[end:]
            yield rest


def _after_last_closing(ending: str, text: str) -> int | None:
    """The same letters may also end an opening tag, or stand in a cell's text."""
    end = len(text)
    while (end := text.rfind(ending, 0, end)) >= 0:
        tag = text[max(end - 20, 0) : end + len(ending)].rpartition("<")[2]
        if ending == ">" or re.fullmatch(rf"/(\w+:)?{ending}", tag):
            return end + len(ending)
    return None
