from typing import Literal

from msgspec.structs import replace

from ....engine.workflow import Node, Ports
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Options, Parameters
from ...sdk.paths import field_names, get_field, remove_field, same_value, set_field
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object, is_truthy, to_json
from .joins import Inputs, Join, Joining
from .matching import (
    UNNAMED,
    Equality,
    Pairs,
    alike,
    alike_with_zero,
    check_named,
    check_present,
    match,
)


class CompareOptions(Options, frozen=True):
    skip_fields: str = ""
    fuzzy_compare: bool = False
    disable_dot_notation: bool = False
    multiple_matches: Literal["first", "all"] = "first"


class Settings(Joining, frozen=True):
    merge_by_fields: Pairs = UNNAMED
    resolve: Literal["preferInput1", "preferInput2", "mix", "includeBoth"] = "includeBoth"
    fuzzy_compare: bool = False
    prefer_when_mix: Literal["input1", "input2"] = "input1"
    except_when_mix: Value = ""
    options: CompareOptions = CompareOptions()

    def join(self, inputs: Inputs, version: float) -> Outputs:
        first, second = ([item for item in items if item.json] for items in inputs)
        return _Comparison(self, version).sort(first, second)


class _Comparison:
    def __init__(self, settings: Settings, version: float) -> None:
        self._settings = settings
        self._version = version
        self._pairs = settings.merge_by_fields.values
        self._dotted = not settings.options.disable_dot_notation
        self._skipped = field_names(settings.options.skip_fields)
        self._fuzzy = settings.fuzzy_compare if version >= 2 else settings.options.fuzzy_compare
        fuzzy = alike_with_zero if version >= 2 else alike
        self._equal: Equality = fuzzy if self._fuzzy else same_value

    def sort(self, first: list[Item], second: list[Item]) -> Outputs:
        self._check(first, second)
        first_only = self._settings.options.multiple_matches == "first"
        matches = match(
            first,
            second,
            self._pairs,
            equal=self._equal,
            dotted=self._dotted,
            first_only=first_only,
        )
        matches.check_size(second)
        second_wins = self._fuzzy and self._settings.resolve == "preferInput2"
        same: list[Item] = []
        different: list[Item] = []
        for item, partners in matches.matched1:
            twin = None
            for partner in (second[at] for at in partners):
                if self._are_same(item, partner):
                    twin = twin or partner
                else:
                    different.append(self._resolved(item, partner))
            if twin:
                same.append(twin if second_wins else item)
        return [matches.unmatched1, same, different, matches.unmatched2]

    def _check(self, first: list[Item], second: list[Item]) -> None:
        check_named(self._pairs)
        if first and self._version < 2.2:
            check_present(first, (pair.field1 for pair in self._pairs), self._dotted, "input A")
        if second and self._version < 2.2:
            check_present(second, (pair.field2 for pair in self._pairs), self._dotted, "input B")
        if not self._dotted and any("." in name for name in self._skipped):
            raise NodeError("A field to skip has a dot in its name, but dot notation is off")

    def _compared(self, item: Item) -> JsonObject:
        data = to_json(item.json) if self._skipped else item.json
        for name in self._skipped:
            remove_field(data, name)
        return data

    def _are_same(self, item: Item, partner: Item) -> bool:
        a, b = self._compared(item), self._compared(partner)
        if self._fuzzy:
            return all(self._equal(value, b.get(name, UNDEFINED)) for name, value in a.items())
        return same_value(a, b)

    def _resolved(self, item: Item, partner: Item) -> Item:
        match self._settings.resolve:
            case "preferInput1":
                return item
            case "preferInput2":
                return partner
            case "mix" if self._settings.prefer_when_mix == "input1":
                return self._mixed(item, partner)
            case "mix":
                return self._mixed(partner, item)
            case "includeBoth":
                return Item(self._report(item.json, partner.json), item.links + partner.links)

    def _mixed(self, preferred: Item, other: Item) -> Item:
        data = dict(preferred.json)
        for name in field_names(self._settings.except_when_mix or ""):
            data[name] = get_field(other.json, name, self._dotted)
            if data[name] is UNDEFINED and self._dotted:
                data[name] = None
        return replace(preferred, json=to_json(data))

    def _report(self, a: JsonObject, b: JsonObject) -> JsonObject:
        same: JsonObject = {}
        different: JsonObject = {}
        skipped: JsonObject = {}
        missing_counts = self._fuzzy and self._version >= 2.1
        for name in a | b:
            values = a.get(name, UNDEFINED), b.get(name, UNDEFINED)
            if (missing_counts or UNDEFINED not in values) and self._equal(*values):
                same[name] = values[0]
            elif name in self._skipped:
                skipped[name] = self._sides(*values)
            else:
                different[name] = self._sides(*values)
                if inner := self._take_skipped(name, different[name]):
                    skipped[name] = inner
        keys = {pair.field1: a.get(pair.field1, UNDEFINED) for pair in self._pairs}
        report = {"keys": keys, "same": same, "different": different}
        return to_json(report | {"skipped": skipped} if skipped else report)

    def _sides(self, a: Value, b: Value) -> JsonObject:
        if self._version >= 2:
            return {"inputA": to_json(a), "inputB": to_json(b)}
        return {"input1": a if is_truthy(a) else None, "input2": b if is_truthy(b) else None}

    def _take_skipped(self, name: str, sides: JsonObject) -> JsonObject:
        """Moves the skipped fields that lie inside this one out of both its sides."""
        prefix = f"{name}."
        paths = [path.removeprefix(prefix) for path in self._skipped if path.startswith(prefix)]
        if not paths or self._version < 2.1:
            return {}
        taken: JsonObject = {}
        for side, value in sides.items():
            if not (value is None or is_object(value) or is_array(value)):
                raise NodeError(f"The field {name!r} is no object, so no part of it can be skipped")
            taken[side] = {}
            for path in paths:
                set_field(taken[side], path, get_field(value, path))
                remove_field(sides, f"{side}.{path}")
        return taken


class CompareDatasets(Join):
    """Sorts the items of two inputs into: only in A, the same, different, and only in B.

    Items are paired by the fields to match, and then compared on all fields but the skipped ones.
    For a pair that differs it gives either item, a mix, or a report of both. With Fuzzy Compare,
    3 equals "3" and true equals 1.
    """

    title = "Compare Datasets"
    versions = (1, 2, 2.1, 2.2, 2.3)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        defaults = {"resolve": "preferInput2"} if node.version <= 2 else {}
        self.joining = Parameters[Joining](Settings, defaults | node.parameters)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(inputs=2, outputs=4, required=1)
