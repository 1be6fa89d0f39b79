"""Output. Results go to standard output, and progress and errors to standard error.

Names, items and errors come from workflows, so nothing in them may act on the terminal.
"""

import logging
import re
import sys
from collections.abc import Iterable, Sequence

import click
import msgspec

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_CONTROLS_THAT_JSON_ALLOWS = re.compile(
    rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]"
)

STATUS_COLOURS = {
    "success": "green",
    "error": "red",
    "canceled": "yellow",
    "waiting": "cyan",
    "running": "blue",
}


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def say(line: str = "", colour: str | None = None) -> None:
    click.secho(printable(line), fg=colour)


def note(line: str = "", colour: str | None = None) -> None:
    click.secho(printable(line), fg=colour, err=True)


def print_json(value: object, *, one_line: bool = False) -> None:
    data = msgspec.json.encode(value)
    if not one_line:
        data = msgspec.json.format(data, indent=2)
    click.echo(_CONTROLS_THAT_JSON_ALLOWS.sub(lambda m: b"\\u%04x" % ord(m[0].decode()), data))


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
        click.echo("  ".join(styled).rstrip())


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage(), "yellow" if record.levelno > logging.INFO else None)
        if record.exc_info:
            print(logging.Formatter().formatException(record.exc_info), file=sys.stderr)


def show_warnings() -> None:
    logging.getLogger("stepfold").handlers = [_Notes()]
