"""Warnings about a table of any format that can be read, but perhaps not as it was meant."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from ....sdk.values import Value

Warn = Callable[[str], None]

_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|итого|合计|合計):?",
    re.IGNORECASE,
)


def check_names(header: Sequence[str], fate_of_twins: str, warn: Warn) -> None:
    counts = Counter(header)
    if repeated := next((name for name in counts if name and counts[name] > 1), None):
        warn(f"Several columns are named {repeated!r}, and {fate_of_twins}.")
    if padded := next((name for name in header if name != name.strip()), None):
        warn(f"The name of the column {padded!r} begins or ends with a space.")


def check_last_row(cells: Sequence[Value], warn: Warn) -> None:
    first = next((cell for cell in cells if cell), None)
    if isinstance(first, str) and _TOTAL.fullmatch(first.strip()):
        warn(f"The last row begins {first!r} and may hold totals. It was read like any other row.")
