"""Makes one item of several, and settles the fields that they share."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from ...sdk.items import File, Item, Link
from ...sdk.parameters import Fields
from ...sdk.values import JsonObject, Value, is_array, is_object


class Clashes(Fields, frozen=True):
    resolve_clash: str = ""
    """`addSuffix`, `preferLast`, or `preferInput` and a number."""
    merge_mode: Literal["deepMerge", "shallowMerge"] = "deepMerge"
    override_empty: bool = False

    def labelled(self, items: list[Item], number: int) -> list[Item]:
        """The items of that input, with its number after each field's name if so asked."""
        if self.resolve_clash != "addSuffix":
            return items
        return [
            replace(item, json={f"{name}_{number}": value for name, value in item.json.items()})
            for item in items
        ]

    def combine(self, items: Sequence[Item]) -> Item:
        """Later items win. None of them is changed, since each may be combined again."""
        data: JsonObject = {}
        files: dict[str, File] = {}
        links: list[Link] = []
        for item in items:
            data = self._objects(data, item.json) if data else item.json
            files |= item.binary or {}
            links += item.links
        return Item(data, links, files or None)

    def _objects(self, old: JsonObject, new: JsonObject) -> JsonObject:
        merged = old | new
        for name in old.keys() & new.keys():
            merged[name] = self._values(old[name], new[name])
        return merged

    def _values(self, old: Value, new: Value) -> Value:
        if self.override_empty and new in (None, ""):
            return old
        if self.merge_mode == "deepMerge":
            if is_object(old) and is_object(new):
                return self._objects(old, new)
            if is_array(old) and is_array(new):
                return [*map(self._values, old, new), *old[len(new) :], *new[len(old) :]]
            if is_array(old) and is_object(new):
                # As in n8n, the array stays, and takes only the fields that are its indexes.
                return [self._values(each, new.get(str(at), each)) for at, each in enumerate(old)]
        return new
