"""Writes values into a shell command so that they stay text.

A value reaches the command as a shell variable, whose contents a shell never reads as syntax.
The quoting around a value only decides how the variable is referred to. The exception is a value
that stands where a command begins: choosing what runs is its purpose, and it is written in as it
is.
"""

import re
import shlex
from collections.abc import Sequence
from enum import Enum, auto

from msgspec import Struct

_INERT = re.compile(r"[\w@%+=:,./~*?-]*")
"""Text with no syntax in it, wherever it stands."""

# A workflow may quote or escape a value itself. These match a value that it has done so to.
_QUOTED_WORDS = re.compile(r"""(?:[^'"\\;&|<>()$`\n]|\\.|'[^']*'|"(?:[^"\\$`]|\\.)*+")*+""", re.S)
_ESCAPED_FOR_DOUBLE = re.compile(r'(?:[^"\\$`]|\\.)*+', re.S)
_ESCAPED_FOR_SINGLE = re.compile(r"""(?:[^']|'\\''|'"'"')*+""")

_TOKEN = re.compile(
    r"""<<(?P<tabs>-?)[ \t]*(?:(?P<quote>['"])(?P<quoted>[^'"\\$`\n]+)(?P=quote)
                               |(?P<backslash>\\?)(?P<bare>[^\s'"\\$`;&|<>()]+))
    | <<< | \\. | \$\(\( | \$\( | && | >\| | (?<![^\s;&|(])\#[^\n]* | [\w./-]+ | .""",
    re.VERBOSE | re.S,
)
_BEFORE_A_COMMAND = frozenset({"\n", ";", "&&", "|"})
_END = "_end_of_this_document_"
"""Stands for every here-document's delimiter, since it needs no quotes."""


class Place(Enum):
    WORDS = auto()
    BACKTICKS = auto()
    ARITHMETIC = auto()
    SINGLE_QUOTES = auto()
    DOUBLE_QUOTES = auto()
    DOCUMENT = auto()


class _Document(Struct, frozen=True):
    """A here-document. A quoted one is rewritten as unquoted, so that variables work in it."""

    delimiter: str
    quoted: bool
    indented: bool


def write_command(parts: Sequence[str]) -> str:
    """The parts are the workflow's own text and values by turns, beginning with its own."""
    if len(parts) == 1:
        return parts[0]
    command = _Command()
    for at, text in enumerate(parts):
        if at % 2:
            command.add_value(text)
        else:
            command.add_source(text)
    return "".join(command.assignments + command.pieces)


class _Command:
    def __init__(self) -> None:
        self.assignments: list[str] = []
        self.pieces: list[str] = []
        self._places = [Place.WORDS]
        self._at_command = True
        self._documents: list[_Document] = []

    def add_value(self, text: str) -> None:
        place = self._places[-1]
        if place is Place.DOCUMENT:
            self.pieces.append(self._variable(text))
        elif self._places == [Place.WORDS] and self._at_command:
            self.add_source(text)
        elif _INERT.fullmatch(text):
            self.pieces.append(text)
        elif place is Place.SINGLE_QUOTES:
            if _ESCAPED_FOR_SINGLE.fullmatch(text):
                text = re.sub(r"""'\\''|'"'"'""", "'", text)
            self.pieces.append(f"'\"{self._variable(text)}\"'")
        elif place is Place.DOUBLE_QUOTES:
            if _ESCAPED_FOR_DOUBLE.fullmatch(text):
                text = re.sub(r'\\(["\\$`])', r"\1", text)
            self.pieces.append(self._variable(text))
        elif re.search(r"""['"\\]""", text) and _QUOTED_WORDS.fullmatch(text):
            self.pieces.append(" ".join(f'"{self._variable(word)}"' for word in shlex.split(text)))
        else:
            self.pieces.append(self._variable(text))

    def _variable(self, text: str) -> str:
        name = f"_value{len(self.assignments)}"
        self.assignments.append(f"{name}={shlex.quote(text)}; ")
        return f"${{{name}}}"

    def add_source(self, text: str) -> None:
        at = 0
        while at < len(text):
            place = self._places[-1]
            if place is Place.DOCUMENT:
                at = self._read_document_line(text, at)
            elif place is Place.SINGLE_QUOTES:
                at = self._read_single_quoted(text, at)
            elif place is Place.DOUBLE_QUOTES:
                at = self._read_double_quoted(text, at)
            else:
                at = self._read_token(text, at)

    def _read_document_line(self, text: str, at: int) -> int:
        document = self._documents[0]
        end = text.find("\n", at) + 1 or len(text)
        line = text[at:end]
        whole = self.pieces[-1].endswith("\n") and line.lstrip("\t" if document.indented else "")
        if whole in (document.delimiter, f"{document.delimiter}\n"):
            line = f"{_END}\n"
            del self._documents[0]
            if not self._documents:
                self._places.pop()
        self.pieces.append(re.sub(r"[\\$`]", r"\\\g<0>", line) if document.quoted else line)
        return end

    def _read_single_quoted(self, text: str, at: int) -> int:
        if end := text.find("'", at) + 1:
            self._places.pop()
        self.pieces.append(text[at : end or None])
        return end or len(text)

    def _read_double_quoted(self, text: str, at: int) -> int:
        token = next(
            (each for each in ("$((", "$(") if text.startswith(each, at)),
            text[at : at + (2 if text[at] == "\\" else 1)],
        )
        if token == '"':
            self._places.pop()
            self._at_command = False
        elif token in ("$((", "$(", "`"):
            self._enter(token)
        self.pieces.append(token)
        return at + len(token)

    def _read_token(self, text: str, at: int) -> int:
        match = _TOKEN.match(text, at)
        assert match
        token, place = match[0], self._places[-1]
        if delimiter := match["quoted"] or match["bare"]:
            if place is not Place.ARITHMETIC:
                quoted = bool(match["quote"] or match["backslash"])
                self._documents.append(_Document(delimiter, quoted, bool(match["tabs"])))
                token = f"<<{match['tabs']} {_END}"
        elif token == "\n" and self._documents:
            self._places.append(Place.DOCUMENT)
        elif token == ("`" if place is Place.BACKTICKS else ")"):
            self._places = self._places[:-1] or self._places
        else:
            self._enter(token)
        if token not in (" ", "\t", "\\\n"):
            self._at_command = token in _BEFORE_A_COMMAND
        self.pieces.append(token)
        return match.end()

    def _enter(self, token: str) -> None:
        opened = {
            "'": [Place.SINGLE_QUOTES],
            '"': [Place.DOUBLE_QUOTES],
            "`": [Place.BACKTICKS],
            "(": [self._places[-1]],
            "$(": [Place.WORDS],
            "$((": [Place.ARITHMETIC, Place.ARITHMETIC],
        }
        self._places += opened.get(token, [])
