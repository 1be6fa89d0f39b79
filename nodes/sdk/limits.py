"""Limits for nodes that can make a great deal out of little. Check them before building.

The limit on an output's size is checked as that is encoded. That is early enough for text, which
items share. But each item needs an object of its own, with room for each of its fields.
"""

from .errors import NodeError

MAX_PAIRS = 1_000_000
"""The most items that one run of a node may make by combining others."""
MAX_FIELDS = 40_000_000
"""The most that one run of a node may copy into new items. They take about 1 GB."""


def check_pairs(pairs: int) -> None:
    if pairs > MAX_PAIRS:
        raise NodeError(
            f"Combining these inputs would make more than {MAX_PAIRS:,} items",
            description="Filter the inputs first, or match on fields that tell the items apart.",
        )


def check_fields(fields: int) -> None:
    if fields > MAX_FIELDS:
        raise NodeError(
            f"The new items would have more than {MAX_FIELDS:,} fields in all",
            description="First remove the fields that you do not need, or work in batches.",
        )
