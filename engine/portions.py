"""Cuts a long stream of things into portions, each of which is a bounded piece of work."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def portions(things: Iterable[T], weigh: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """A portion ends with the thing that brings its weight to the limit. None is empty."""
    portion: list[T] = []
    weight = 0
    for each in things:
        portion.append(each)
        if (weight := weight + weigh(each)) >= limit:
            yield portion
            portion, weight = [], 0
    if portion:
        yield portion
