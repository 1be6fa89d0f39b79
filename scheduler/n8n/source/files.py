"""The files that n8n keeps beside its database: items' binary data, and some executions."""

from base64 import b64decode
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from ....engine.errors import Refusal
from .database import Database

_STORAGE_FOLDERS = ("storage", "binaryData")
"""The second is the name that older versions gave it."""


class Files:
    def __init__(self, database: Database, folder: Path | None) -> None:
        self._database = database
        self._folder = folder

    def open_binary(self, binary: dict[str, Any]) -> BinaryIO:
        """Takes one entry of an item's `binary`."""
        place, _, name = str(binary.get("id") or "").partition(":")
        if not place:
            try:
                return BytesIO(b64decode(binary.get("data") or ""))
            except ValueError:
                raise Refusal("the data of a file is not base64") from None
        if place.startswith("filesystem"):
            return self.open(name)
        if place != "database":
            raise Refusal(f"n8n keeps the file {name} in {place}, which stepfold does not read")
        if row := self._database.row("binary_data", "fileId", name):
            return BytesIO(row["data"])
        raise Refusal(f"n8n's database no longer has the file {name}")

    def open(self, name: str) -> BinaryIO:
        if self._folder is None:
            raise Refusal(f"the file {name} is in n8n's data folder: name that with --folder")
        for each in _STORAGE_FOLDERS:
            root = (self._folder / each).resolve()
            # A Code node can put any name in an item.
            if (path := (root / name).resolve()).is_relative_to(root) and path.is_file():
                try:
                    return path.open("rb")
                except OSError as error:
                    raise Refusal(f"cannot read {path}: {error.strerror}") from None
        raise Refusal(f"{self._folder} does not have the file {name}")
