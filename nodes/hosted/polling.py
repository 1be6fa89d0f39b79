"""A hosted trigger that asks an app for news."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import field

from ...engine.data import Millis
from ..builtin.triggers.cron import Time
from ..builtin.triggers.scheduled import Scheduled
from ..builtin.triggers.timetable import AtOnce, Timetable, cron
from ..sdk.context import Context
from ..sdk.items import Item
from ..sdk.parameters import Fields, Inside
from ..sdk.threads import in_thread_if
from .choices import HostedTrigger
from .job import HostJob
from .marshalling import HostOutputs


class _PollParameters(Fields, frozen=True):
    poll_times: Annotated[list[Time], Inside("item")] = field(
        default_factory=lambda: [Time("everyMinute")]
    )


class Poll(HostedTrigger, Scheduled[_PollParameters]):
    """Its cursor is its static data, which commits with the run that a poll starts."""

    shape = _PollParameters

    def timetable_of(self, parameters: _PollParameters) -> Timetable:
        """The first poll only finds where the news begins, so it cannot wait for its time."""
        return Timetable((AtOnce(), *(cron(each.expression) for each in parameters.poll_times)))

    async def tick(self, context: Context, due: Millis) -> Sequence[Item]:
        made = await HostJob(context, self._choices.credential_types).run("poll", HostOutputs)
        return (await in_thread_if(made.is_large, made.items, context.run.payloads) or [[]])[0]
