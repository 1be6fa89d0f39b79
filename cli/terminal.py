"""Output. Results go to standard output, and progress and errors to standard error.

Names, items and errors come from workflows, so nothing in them may act on the terminal.
"""

import io
import logging
import os
import re
import select
import sys
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import click
import msgspec

from ..engine.errors import Refusal

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_CONTROLS_THAT_JSON_ALLOWS = re.compile(
    rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]"
)

FIRST_PROGRESS_S = 2
MAX_SILENCE_S = 30

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2

STATUS_COLOURS = {
    "success": "green",
    "error": "red",
    "canceled": "yellow",
    "waiting": "cyan",
    "running": "blue",
}

Rows = Sequence[Sequence[str]]


class _BlockingFile(io.FileIO):
    """Waits for a slow reader, even if another program has made the pipe non-blocking."""

    def write(self, data: Any, /) -> int:
        while (written := super().write(data)) is None:  # pyright: ignore[reportUnnecessaryComparison]
            select.select([], [self], [])
        return written


def open_output() -> None:
    """Makes standard output deliver all that is written to it.

    A signal can cut a write to a pipe short. A buffer then writes the rest, but with
    PYTHONUNBUFFERED there is none, and the rest is dropped without an error.
    """
    given = sys.__stdout__
    if given is not None and given is sys.stdout:
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(_BlockingFile(given.fileno(), "w", closefd=False)),
            given.encoding,
            errors="backslashreplace",  # as standard error does
            line_buffering=True,
        )


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def say(line: str = "", colour: str | None = None) -> None:
    output(click.style(printable(line), fg=colour))


def say_quoted(text: str, indent: int = 2) -> None:
    """For the lines of someone else's text, such as a traceback."""
    for line in text.splitlines():
        say(f"{'':{indent}}│ {line}")


def note(line: str = "", colour: str | None = None) -> None:
    with ignoring_write_errors(sys.stderr):
        click.secho(printable(line), fg=colour, err=True)


class Pacer:
    """Tells how far long work has come, ever more seldom."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._due = self._began + FIRST_PROGRESS_S

    def note(self, line: Callable[[], str]) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + min(now - self._began, MAX_SILENCE_S)
            note(line())


@contextmanager
def ignoring_write_errors(stream: TextIO) -> Generator[None]:
    """Runs go on when their progress cannot be written, or is no longer read."""
    try:
        yield
    except BrokenPipeError:
        _abandon(stream)
    except OSError:
        pass


def output(result: str | bytes, *, newline: bool = True) -> None:
    try:
        click.echo(result, nl=newline)
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        _abandon(sys.stdout)
        raise Refusal(f"cannot write the output: {error.strerror}") from None


def _abandon(stream: TextIO) -> None:
    """Or Python would try what is left in its buffer again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_json(value: object, *, one_line: bool = False) -> None:
    data = msgspec.json.encode(value)
    print_json_pieces([data if one_line else msgspec.json.format(data, indent=2)])


def print_outcome(as_json: bool, value: object, *in_words: str) -> None:
    """What a command has done: that value for --json, and else those notes."""
    if as_json:
        print_json(value)
    else:
        for line in in_words:
            note(line)


def print_json_pieces(pieces: Iterable[bytes]) -> None:
    """No piece may end within a character. Small ones are gathered, to be written together."""
    ready = b""
    for piece in pieces:
        if len(ready) >= io.DEFAULT_BUFFER_SIZE:
            output(ready, newline=False)
            ready = b""
        if not piece.isascii() or b"\x7f" in piece:  # the search is slow, and files need none
            piece = _CONTROLS_THAT_JSON_ALLOWS.sub(lambda m: b"\\u%04x" % ord(m[0].decode()), piece)
        ready += piece
    output(ready)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A cell that is a status gets its colour. Lines are never wrapped, so they can be piped."""
    from rich.cells import cell_len

    cells = [list(headings), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        styled = (
            click.style(cell, fg=STATUS_COLOURS.get(cell), bold=number == 0 or None)
            + " " * (width - cell_len(cell))
            for cell, width in zip(row, widths, strict=True)
        )
        output("  ".join(styled).rstrip())


def print_list(
    as_json: bool, value: object, headings: Sequence[str], rows: Rows, if_none: str = ""
) -> None:
    """What a command has found: that value for --json, and else a table of the rows."""
    if as_json or (if_none and not rows):
        print_outcome(as_json, value, if_none)
    else:
        print_table(headings, rows)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage(), "yellow" if record.levelno > logging.INFO else None)
        if record.exc_info:
            for line in logging.Formatter().formatException(record.exc_info).splitlines():
                note(line)


def show_warnings() -> None:
    logging.getLogger("stepfold").handlers = [_Notes()]
