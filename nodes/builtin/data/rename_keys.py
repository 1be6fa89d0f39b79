from pathlib import Path
from typing import Annotated

import msgspec

from ...sandbox import call_trusted_for_each
from ...sdk.context import Context
from ...sdk.each_item import NO_PARAMETERS, each_item
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields, Inside, Options
from ...sdk.paths import get_field, remove_field, set_field
from ...sdk.values import UNDEFINED, JsonObject
from ..configured import Configured

SCRIPT = Path(__file__).with_suffix(".js")


class Renaming(Fields, frozen=True):
    current_key: str = ""
    new_key: str = ""


class PatternOptions(Options, frozen=True):
    case_insensitive: bool = False
    depth: float | None = -1


class Pattern(Fields, frozen=True):
    search_regex: str = ""
    replace_regex: str = ""
    options: PatternOptions = PatternOptions()


class AdditionalOptions(Options, frozen=True):
    regex_replacement: Annotated[list[Pattern], Inside("replacements")] = []


class Settings(Fields, frozen=True):
    keys: Annotated[list[Renaming], Inside("key")] = []
    additional_options: AdditionalOptions = AdditionalOptions()


class RenameKeys(Configured[Settings]):
    """Renames fields: first those that are named, then those that match a regular expression.

    A name may be a path such as `a.b`, and a missing field is left alone. Regular expressions
    are JavaScript's and reach nested objects, down to Max Depth. `$1` stands for a group.
    """

    title = "Rename Keys"
    versions = (1,)
    only_computes = True
    shape = Settings

    async def run(self, context: Context) -> Outputs:
        calls: dict[int, tuple[JsonObject, list[Pattern]]] = {}

        async def rename(index: int, item: Item, settings: Settings) -> list[Item]:
            data = _renamed(item.json, settings.keys)
            if patterns := settings.additional_options.regex_replacement:
                calls[index] = data, patterns
            return [Item(data, index, item.binary)]

        async def finish(index: int, item: Item, _: Fields) -> list[Item]:
            if isinstance(result := results.get(index), NodeError):
                raise result
            return [items[index] if result is None else Item(result, index, item.binary)]

        items = await each_item(context, self.parameters, rename)
        results = await call_trusted_for_each(context, SCRIPT, "renameKeys", calls)
        return [await each_item(context, NO_PARAMETERS, finish) if results else items]


def _renamed(data: JsonObject, renamings: list[Renaming]) -> JsonObject:
    """Each value is read from the item as it came, so that one renaming does not feed the next."""
    renamed: JsonObject = msgspec.to_builtins(data)  # A deep copy.
    for renaming in renamings:
        old, new = renaming.current_key, renaming.new_key
        if old and new and old != new and (value := get_field(data, old)) is not UNDEFINED:
            set_field(renamed, new, value)
            remove_field(renamed, old)
    return renamed
