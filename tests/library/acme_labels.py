"""A plugin that imports only what `stepfold` exports."""

from typing import Any, Literal

from stepfold import (
    Context,
    Fields,
    Item,
    Node,
    NodeError,
    NodeType,
    Parameters,
    Ports,
    UnsupportedError,
    each_item,
    to_json,
)


class Settings(Fields, frozen=True):
    label_text: str = ""
    style: Literal["plain", "loud"] = "plain"
    extra: Any = None


class Label(NodeType):
    """Labels each item. It also counts the items, on its second output."""

    title = "Label"
    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if "template" in node.parameters:
            raise UnsupportedError("templates are not supported")
        self._settings = Parameters(Settings, node.parameters)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=2)

    async def run(self, context: Context) -> list[list[Item]]:
        async def label(index: int, item: Item, settings: Settings) -> list[Item]:
            if not (text := settings.label_text):
                raise NodeError("The label is empty")
            text = text.upper() if settings.style == "loud" else text
            return [Item({"label": text, "extra": to_json(settings.extra)}, index)]

        labelled = await each_item(context, self._settings, label)
        return [labelled, [Item({"count": len(labelled)})]]
