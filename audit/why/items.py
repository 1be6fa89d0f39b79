"""Follows one item back to the trigger."""

from collections.abc import Iterator

from ...engine import reasons as r
from ...engine.data import Source
from ...engine.errors import Refusal
from ...nodes.expressions.lineage import Break, Place, item_at, parents
from ..changes import value_shown
from ..phrases import counted
from ..story import Story, Visit
from .answer import Sentence, shortened
from .outputs import outlet

PREVIEW_LENGTH = 100


def trace_item(story: Story, visit: Visit, position: int, output: int | None) -> list[Sentence]:
    """One of the items that it gave, or if it gave none, one of those that it got."""
    story.run.payloads.check_kept()
    place, opening = _chosen(story, visit, position, output)
    sentences: list[Sentence] = []
    pending = [(place, opening)]
    seen = {place}
    while pending:
        place, opening = pending.pop()
        giver = story.giver(place.source)
        assert giver is not None
        item = item_at(story.run, place)
        text = f"{opening} {_named(giver, place)}: {value_shown(item.json, PREVIEW_LENGTH)}"
        sentences.append(Sentence(text, giver.name, giver.last_step))
        found = _sources(story, giver, place)
        if isinstance(found, str):
            sentences.append(Sentence(found, giver.name, giver.last_step))
            continue
        for index, places in reversed(list(enumerate(found))):
            if places[0] not in seen:
                seen.add(places[0])
                subject = f"Item {place.position} of {giver.name} was also" if index else "That was"
                several = f" {len(places):,} items. The first is" if len(places) > 1 else ""
                pending.append((places[0], f"{subject} made from{several}"))
    return shortened(sentences)


def _chosen(story: Story, visit: Visit, position: int, output: int | None) -> tuple[Place, str]:
    at = f" at step {visit.last_step}"
    where = visit.name + at
    if output is None:
        output = next((index for index, batch in enumerate(visit.outputs) if batch.count), None)
    if visit.task and output is not None:
        _check_range(position, visit.count(output), outlet(visit.node, output) + at)
        return Place(Source(visit.name, output, visit.task.run_index), position), "This is"

    fed = next((each for each in visit.inputs if each.items.count), visit.inputs[0])
    _check_range(position, fed.items.count, f"the input of {where}")
    if fed.source is None or isinstance(visit.enqueued.reason, r.AncestorChased):
        raise Refusal(f"{where} gave no items, and no other node's items were its input")
    return Place(fed.source, position), f"{where} gave no items. Its input item {position} was"


def _check_range(position: int, count: int, where: str) -> None:
    if not 0 <= position < count:
        raise Refusal(
            f"there is no item {position}: {where} has {counted(count, 'item')}, numbered from 0"
        )


def _sources(story: Story, giver: Visit, place: Place) -> list[list[Place]] | str:
    """The items that it was made from, output by output, or else why the trail ends."""
    match reason := giver.enqueued.reason:
        case r.StartsRun():
            return f"The run began with that item, at {giver.name}."
        case r.AskedFor():
            return f"{reason.by} asked for {giver.name} while it worked on its item {reason.item}."
        case r.AncestorChased():
            return f"The trail ends there: {giver.name} was started with an empty item, by v0."
        case _:
            found = parents(story.run, place)
    if isinstance(found, Break):
        cause = "is pinned" if found.way == "pinned" else "did not record which item it came from"
        return f"The trail ends there: {giver.name} {cause}."

    by_source: dict[Source, list[Place]] = {}
    for each in _existing(story, found):
        by_source.setdefault(each.source, []).append(each)
    lost = f"The trail ends there: {giver.name} links it to an item that does not exist."
    groups = {source.node: places for source, places in reversed(by_source.items())}
    return list(reversed(groups.values())) or lost


def _existing(story: Story, places: list[Place]) -> Iterator[Place]:
    for place in places:
        giver = story.giver(place.source)
        if (
            giver
            and place.source.output >= 0
            and 0 <= place.position < giver.count(place.source.output)
        ):
            yield place


def _named(giver: Visit, place: Place) -> str:
    source = outlet(giver.node, place.source.output)
    return f"item {place.position} of {source} (step {giver.last_step})"
