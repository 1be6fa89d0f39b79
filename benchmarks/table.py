"""Results, as Markdown tables."""

from collections.abc import Iterable

Row = dict[str, str | float]


def at_least(value: float, target: float) -> str:
    return f"at least {target:,g}" + ("" if value >= target else ": missed")


def at_most(value: float, target: float) -> str:
    return f"at most {target:,g}" + ("" if value <= target else ": missed")


def print_table(title: str, rows: Iterable[Row]) -> list[Row]:
    """Prints each row as soon as it is known, and returns them all."""
    headings: list[str] = []
    printed: list[Row] = []
    for row in rows:
        if list(row) != headings:
            headings = list(row)
            print(f"\n{title}\n\n| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
        print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)
        printed.append(row)
    return printed


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
