"""How a text parts its cells, for the readers that are not told."""

import re
from itertools import islice

LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")

_DELIMITERS = ",;\t|"
_DECLARATION = re.compile(r"sep=([^\r\n])[\r\n]")


def declared_delimiter(text: str) -> str:
    """That of a first line such as `sep=;`, which Excel obeys. Empty if there is no such line."""
    return found[1] if (found := _DECLARATION.match(text)) else ""


def guess_delimiter(text: str, first_line: int = 0, sample_lines: int = 20) -> str:
    """The one that is in most of the first lines, and of those, the most frequent."""
    lines = _sample(text, first_line, sample_lines)

    def score(delimiter: str) -> tuple[int, int]:
        counts = [line.count(delimiter) for line in lines]
        return sum(map(bool, counts)), sum(counts)

    return declared_delimiter(text) or max(_DELIMITERS, key=score)


def is_padded_after(delimiter: str, text: str, first_line: int) -> bool:
    """Whether a space follows each delimiter of the first line, as when a file is typed."""
    line = "".join(_sample(text, first_line, 1)).rstrip().rstrip(delimiter)
    return 0 < line.count(delimiter) == line.count(f"{delimiter} ")


def _sample(text: str, first_line: int, count: int) -> list[str]:
    """Lines that are not blank, with nothing between their quotes."""
    skipped = max(first_line - 1, 1 if declared_delimiter(text) else 0)
    start = next(islice(LINE.finditer(text), skipped, None), None)
    rest = text[start.start() :][:100_000] if start else ""
    lines = (line[0] for line in LINE.finditer(re.sub(r'"[^"]*"', '""', rest)))
    return list(islice(filter(str.strip, lines), count))
