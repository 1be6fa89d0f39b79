"""The ways in which Merge 2 and 3 join their inputs."""

from itertools import product, zip_longest
from typing import Annotated, ClassVar, Literal

from msgspec.structs import replace

from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Inside, Options
from ...sdk.paths import same_value
from .clashes import Clashes
from .joins import Inputs, Joining
from .matching import (
    UNNAMED,
    Matches,
    Pair,
    Pairs,
    alike,
    check_named,
    check_present,
    check_product,
    match,
)


class MergeOptions(Options, frozen=True):
    clash_handling: Annotated[Clashes, Inside("values")] = Clashes()
    disable_dot_notation: bool = False
    fuzzy_compare: bool = False
    include_unpaired: bool = False
    multiple_matches: Literal["all", "first"] = "all"


class Append(Joining, frozen=True):
    only_passes_on: ClassVar[bool] = True

    def join(self, inputs: Inputs, version: float) -> Outputs:
        return [[item for items in inputs for item in items]]


class ChooseBranch(Joining, frozen=True):
    only_passes_on: ClassVar[bool] = True
    output: Literal["specifiedInput", "input1", "input2", "empty"] = "specifiedInput"
    use_data_of_input: int = 1

    def join(self, inputs: Inputs, version: float) -> Outputs:
        if self.output == "empty":
            return [[Item({}, [link for item in inputs[0] + inputs[1] for link in item.links])]]
        number = self.use_data_of_input if version >= 3 else 1 + (self.output == "input2")
        if not 1 <= number <= len(inputs):
            raise NodeError(f"There is no input {number}: they go from 1 to {len(inputs)}")
        return [inputs[number - 1]]


class Combining(Joining, frozen=True):
    options: MergeOptions = MergeOptions()

    @property
    def clashes(self) -> Clashes:
        return self.options.clash_handling

    def labelled(self, inputs: Inputs) -> Inputs:
        return [self.clashes.labelled(items, at + 1) for at, items in enumerate(inputs)]

    def winner_last(self, inputs: Inputs) -> Inputs:
        labelled = self.labelled(inputs)
        return labelled[::-1] if self.clashes.resolve_clash == "preferInput1" else labelled


class AllCombinations(Combining, frozen=True):
    def join(self, inputs: Inputs, version: float) -> Outputs:
        first, second = self.winner_last(inputs[:2])
        check_product(first, second)
        return [[self.clashes.combine(pair) for pair in product(first, second)]]


class ByPositionOfTwo(Combining, frozen=True):
    """Version 2, which passes one input on if the other is empty."""

    def join(self, inputs: Inputs, version: float) -> Outputs:
        if not all(inputs):
            return [inputs[0] + inputs[1]]
        first, second = self.winner_last(inputs)
        paired = [self.clashes.combine(pair) for pair in zip(first, second, strict=False)]
        unpaired = first[len(paired) :] + second[len(paired) :]
        return [paired + unpaired if self.options.include_unpaired else paired]


class ByPosition(Combining, frozen=True):
    def join(self, inputs: Inputs, version: float) -> Outputs:
        choices = {f"preferInput{at + 1}": items for at, items in enumerate(inputs)}
        resolution = self.clashes.resolve_clash
        if resolution.startswith("preferInput") and resolution not in choices:
            raise NodeError(f"{resolution} names an input that the node does not have")
        # The winner is laid on top once more, as in n8n, where its fields also keep their
        # plain names beside the suffixed ones.
        layers = [*self.labelled(inputs), choices.get(resolution, inputs[-1])]
        rows = zip_longest(*layers) if self.options.include_unpaired else zip(*layers, strict=False)
        return [[self.clashes.combine([item for item in row if item]) for row in rows]]


class ByFields(Combining, frozen=True):
    merge_by_fields: Pairs = UNNAMED
    fields_to_match_string: str | None = None
    """Names that both inputs share. If given, it stands for `merge_by_fields`."""
    join_mode: Literal[
        "keepMatches", "keepNonMatches", "keepEverything", "enrichInput1", "enrichInput2"
    ] = "keepMatches"
    output_data_from: Literal["both", "input1", "input2"] = "both"

    def join(self, inputs: Inputs, version: float) -> Outputs:
        first, second = inputs[:2]
        pairs, dotted = self._pairs(), not self.options.disable_dot_notation
        check_named(pairs)
        if version < 2.1:
            check_present(first, (pair.field1 for pair in pairs), dotted, "input 1")
            check_present(second, (pair.field2 for pair in pairs), dotted, "input 2")
        if not first or not second:
            return self._with_empty_input(first, second, version)
        if not pairs:
            return [first if self.join_mode in ("keepNonMatches", "enrichInput1") else []]
        matches = match(
            first,
            second,
            pairs,
            equal=alike if self.options.fuzzy_compare else same_value,
            dotted=dotted,
            first_only=self._combines and self.options.multiple_matches == "first",
        )
        return [self._combined(matches, second) if self._combines else self._selected(matches)]

    def _pairs(self) -> list[Pair]:
        if self.fields_to_match_string is None:
            return self.merge_by_fields.values
        return [Pair(name.strip(), name.strip()) for name in self.fields_to_match_string.split(",")]

    @property
    def _combines(self) -> bool:
        if self.join_mode == "keepMatches":
            return self.output_data_from == "both"
        return self.join_mode != "keepNonMatches"

    def _with_empty_input(self, first: list[Item], second: list[Item], version: float) -> Outputs:
        sides = {"input1": first, "input2": second, "both": first + second}
        if self.join_mode == "keepNonMatches":
            return [sides[self.output_data_from]]
        kept = {"enrichInput1": first, "enrichInput2": second, "keepEverything": first + second}
        if items := kept.get(self.join_mode):
            return [items]
        # With no output at all, version 3 is out of the reach of Always Output Data.
        return [] if version >= 3 and self.join_mode != "keepEverything" else [[]]

    def _selected(self, matches: Matches) -> list[Item]:
        if self.join_mode == "keepMatches":
            first = [item for item, _ in matches.matched1]
            return first if self.output_data_from == "input1" else matches.matched2
        sides = {"input1": matches.unmatched1, "input2": matches.unmatched2}
        if self.output_data_from != "both":
            return sides[self.output_data_from]
        return [
            replace(item, json=item.json | {"_source": side})
            for side, items in sides.items()
            for item in items
        ]

    def _combined(self, matches: Matches, second: list[Item]) -> list[Item]:
        matches.check_size(second)
        clashes = self.clashes
        default = "preferInput1" if self.join_mode == "enrichInput2" else "preferLast"
        first_wins = (clashes.resolve_clash or default) == "preferInput1"
        first, second = self.labelled([[item for item, _ in matches.matched1], second])
        items = [
            clashes.combine((second[at], item) if first_wins else (item, second[at]))
            for item, (_, partners) in zip(first, matches.matched1, strict=True)
            for at in partners
        ]
        if self.join_mode in ("keepEverything", "enrichInput1"):
            items += clashes.labelled(matches.unmatched1, 1)
        if self.join_mode in ("keepEverything", "enrichInput2"):
            items += clashes.labelled(matches.unmatched2, 2)
        return items
