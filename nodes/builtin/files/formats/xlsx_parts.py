"""The XML files inside an XLSX file, read a little at a time."""

import codecs
import io
import posixpath
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from zipfile import ZipFile

from ....sdk.errors import NodeError
from ..limits import require_size
from .archive import open_member, refusing_damage

_AT_ONCE = 128 * 1024
_MAX_ELEMENT_BYTES = 20_000_000
"""One row, or one of the lists that describe the workbook. In memory it is many times as large."""
_ROW_WITHOUT_CELLS = re.compile(r"<(?:\w+:)?row [^<>]*/>")


def local_name(name: str) -> str:
    """Without its namespace, of which the standard has two for everything."""
    return name.rpartition("}")[2]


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
            for each in self.elements(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def elements(self, path: str, opened: str = "") -> Iterator[Element]:
        """The children of the part's root. For the one named `opened`, its own children instead.

        What follows that one is not parsed. A part that is missing has none.
        """
        if path not in self:
            return
        builder = TreeBuilder()
        holder = builder.start("holder", {})  # by which the tree can be reached as it grows
        parser = XMLParser(target=builder)
        unfinished = 0
        texts = self._texts(path)
        for text in texts:
            require_size("A row or a list in the workbook", unfinished, _MAX_ELEMENT_BYTES)
            unfinished += len(text or "")
            try:
                parser.close() if text is None else parser.feed(text)
            except ParseError as error:
                raise NodeError(f"The workbook cannot be read: {path}: {error}") from None
            root = holder[0] if len(holder) else holder
            while len(root):
                is_whole = text is None or len(root) > 1
                if local_name(root[0].tag) == opened:
                    children = root[0][: None if is_whole else -1]
                    del root[0][: len(children)]
                    unfinished *= not children
                    yield from children
                    if is_whole:
                        all(texts)  # so that the checksum is compared
                        return
                if not is_whole:
                    break
                children = root[:1]
                del root[0]
                unfinished = 0
                yield from children

    def _texts(self, path: str) -> Iterator[str | None]:
        """Each ends with a tag, and None follows the last."""
        with refusing_damage(), open_member(self._archive, self._members[path.lower()]) as stream:
            is_wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            stream.seek(0)
            reader = io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig", "replace", "")
            rest = ""
            while text := reader.read(_AT_ONCE):
                end = text.rfind(">") + 1 or len(text)
                text, rest = rest + text[:end], text[end:]
                if "<!ENTITY" in text + rest:
                    raise NodeError(f"The workbook cannot be read: {path} declares entities")
                # Such a row has only formatting, and n8n does not count it as part of the sheet.
                yield _ROW_WITHOUT_CELLS.sub("", text) or " "
        yield None
