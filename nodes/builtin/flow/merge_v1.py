from itertools import product
from typing import Literal

from msgspec import field

from ....engine.workflow import Node, Ports
from ...sdk.items import Item, Link, Outputs
from ...sdk.parameters import Parameters, fixed_choice
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, is_number, is_truthy, to_text
from .clashes import Clashes
from .failures import unknown_choice
from .joins import Inputs, Join, Joining
from .matching import check_product
from .merge_modes import Append

_SHALLOW = Clashes(merge_mode="shallowMerge")


class ByIndex(Joining, frozen=True):
    kind: Literal["inner", "left", "outer"] = field(default="left", name="join")

    def join(self, inputs: Inputs, version: float) -> Outputs:
        first, second = inputs
        paired = [_SHALLOW.combine(pair) for pair in zip(first, second, strict=False)]
        left = first[len(paired) :] if self.kind != "inner" else []
        right = second[len(paired) :] if self.kind == "outer" else []
        return [paired + left + right]


class Multiplex(Joining, frozen=True):
    def join(self, inputs: Inputs, version: float) -> Outputs:
        first, second = inputs
        check_product(first, second)
        return [[Item(a.json | b.json, a.links + b.links) for a, b in product(first, second)]]


class PassThrough(Joining, frozen=True):
    output: str = "input1"

    def join(self, inputs: Inputs, version: float) -> Outputs:
        return [inputs[0 if self.output == "input1" else 1]]


class Wait(Joining, frozen=True):
    def join(self, inputs: Inputs, version: float) -> Outputs:
        return [[Item({}, [Link(index) for index in range(len(inputs[0]))])]]


class ByKey(Joining, frozen=True):
    mode: str = ""
    property_name1: str = ""
    property_name2: str = ""
    overwrite: Literal["always", "blank", "undefined"] = "always"

    def join(self, inputs: Inputs, version: float) -> Outputs:
        first, second = inputs
        if not (self.property_name1 and self.property_name2):
            return [[] if self.mode == "keepKeyMatches" else first]
        keyed = ((get_field(item.json, self.property_name2), item) for item in second)
        partners = {to_text(key): item for key, item in keyed if is_truthy(key)}
        kept: list[Item] = []
        for item in first:
            key = get_field(item.json, self.property_name1)
            usable = key is None or isinstance(key, str) or is_number(key)
            partner = partners.get(to_text(key)) if usable else None
            if self.mode == "mergeByKey" and usable:
                kept.append(self._enriched(item, partner) if partner else item)
            elif self.mode == ("keepKeyMatches" if partner else "removeKeyMatches"):
                kept.append(item)
        return [kept]

    def _enriched(self, item: Item, partner: Item) -> Item:
        gaps = (UNDEFINED, None, "") if self.overwrite == "blank" else (UNDEFINED,)
        item.json |= {
            name: value
            for name, value in partner.json.items()
            if name != self.property_name2
            and (self.overwrite == "always" or item.json.get(name, UNDEFINED) in gaps)
        }
        return item


_WAYS: dict[str, type[Joining]] = {
    "append": Append,
    "keepKeyMatches": ByKey,
    "mergeByIndex": ByIndex,
    "mergeByKey": ByKey,
    "multiplex": Multiplex,
    "passThrough": PassThrough,
    "removeKeyMatches": ByKey,
    "wait": Wait,
}


class MergeV1(Join):
    """Waits for both inputs, then appends them, joins them by index or key, or passes one on.

    Keys are compared as text. If several items of the second input have a key, the last counts.
    """

    title = "Merge"
    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.unknown = unknown_choice(node.parameters, mode=_WAYS)
        if not self.unknown:
            mode = fixed_choice(node.parameters, "mode", "append", _WAYS)
            self.joining = Parameters(_WAYS[mode], node.parameters)
            if _WAYS[mode] is ByKey:
                self.required_fields = ("propertyName1", "propertyName2")

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(inputs=2)
