"""The waiting area: items parked at joins until their other inputs arrive."""

from bisect import bisect_left, insort
from typing import TypeVar

from ..data import Input

Slot = list[Input | None]
"""One future run of a join. None is an input that has not arrived, unlike an empty one."""

T = TypeVar("T", int, str)


def missing_from(slot: Slot) -> tuple[int, ...]:
    return tuple(index for index, fed in enumerate(slot) if fed is None)


def _remove(ordered: list[T], value: T) -> None:
    del ordered[bisect_left(ordered, value)]


class Slots:
    """One join's slots. They are indexed, since a loop may park a slot in every round."""

    def __init__(self, inputs: int) -> None:
        self.by_number: dict[int, Slot] = {}
        self.numbers: list[int] = []
        self.numbers_as_text: list[str] = []
        self.lacking: list[list[int]] = [[] for _ in range(inputs)]
        """For each input, the slots that do not have it yet."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Slots) and vars(self) == vars(other)

    def has_any(self, index: int) -> bool:
        return len(self.lacking[index]) < len(self.numbers)

    def park(self, number: int, index: int, fed: Input) -> None:
        if number not in self.by_number:
            self.by_number[number] = [None] * len(self.lacking)
            insort(self.numbers, number)
            insort(self.numbers_as_text, str(number))
            for slots in self.lacking:
                insort(slots, number)
        self.by_number[number][index] = fed
        _remove(self.lacking[index], number)

    def remove(self, number: int) -> None:
        for index in missing_from(self.by_number.pop(number)):
            _remove(self.lacking[index], number)
        _remove(self.numbers, number)
        _remove(self.numbers_as_text, str(number))
