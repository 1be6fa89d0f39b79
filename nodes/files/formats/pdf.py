"""The text of a PDF, and what the file says about itself."""

import io
import logging
from typing import Any

import pypdf
from pypdf.generic import DictionaryObject

from ...errors import NodeError
from ...values import JsonObject

logging.getLogger("pypdf").addHandler(logging.NullHandler())

_INFO = ("Title", "Author", "Subject", "Keywords", "Creator", "Producer", "CreationDate", "ModDate")


def read_pdf(
    data: bytes, password: str = "", max_pages: int | None = None, join_pages: bool = True
) -> JsonObject:
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        if reader.is_encrypted and not reader.decrypt(password):
            raise NodeError(
                "The PDF's password is wrong" if password else "The PDF needs a password"
            )
        pages = [_plain(page.extract_text()).rstrip("\n") for page in reader.pages[:max_pages]]
        return {
            "numpages": len(reader.pages),
            "numrender": len(reader.pages),
            "info": _info(reader),
            "text": "\n\n".join(pages) if join_pages else pages,
            "version": pypdf.__version__,
        }
    except NodeError:
        raise
    except Exception as error:  # pypdf raises built-in errors of every kind for a damaged file.
        raise NodeError(f"The file cannot be read as a PDF: {error}") from None


def _info(reader: pypdf.PdfReader) -> JsonObject:
    root = reader.root_object
    described = reader.metadata or DictionaryObject()
    stated = {name[1:]: _plain(described[name]) for name in described}
    custom = {name: text for name, text in stated.items() if name not in _INFO}
    return {
        "PDFFormatVersion": reader.pdf_header.removeprefix("%PDF-"),
        "Language": _plain(root["/Lang"]) if "/Lang" in root else None,
        "EncryptFilterName": "Standard" if reader.is_encrypted else None,
        **{name: text for name, text in stated.items() if name in _INFO},
        **({"Custom": custom} if custom else {}),
    }


def _plain(value: Any) -> str:
    """A broken font map can give lone surrogates, which JSON cannot hold."""
    return str(value).encode(errors="replace").decode()
