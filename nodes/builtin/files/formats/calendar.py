"""iCalendar (ICS) files."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import field, to_builtins

from ....sandbox import call_trusted
from ....sdk.context import Context
from ....sdk.parameters import Fields, Inside, Options
from ....sdk.values import JsonObject

SCRIPT = Path(__file__).with_suffix(".js")


class Person(Fields, frozen=True):
    name: str = ""
    email: str = ""


class Attendee(Person, frozen=True):
    rsvp: bool = False


class Point(Fields, frozen=True):
    lat: float = 0
    lon: float = 0


class Details(Options, frozen=True):
    busy_status: Literal["", "BUSY", "TENTATIVE"] = ""
    cal_name: str = ""
    description: str = ""
    location: str = ""
    recurrence_rule: str = ""
    sequence: int = 0
    status: Literal["", "CANCELLED", "CONFIRMED", "TENTATIVE"] = ""
    uid: str = ""
    url: str = ""

    attendees_ui: Annotated[list[Attendee], Inside("attendeeValues")] = []
    geolocation_ui: Annotated[Point | None, Inside("geolocationValues")] = None
    organizer_ui: Annotated[Person | None, Inside("organizerValues")] = None

    file_name: str = ""
    use_workflow_timezone: bool = False


class CalendarEvent(Fields, frozen=True):
    title: str = ""
    start: str = ""
    end: str = ""
    all_day: bool = False
    binary_property_name: str = "data"
    details: Details = field(default=Details(), name="additionalFields")


async def read_calendar(context: Context, text: str) -> JsonObject:
    return await call_trusted(context, SCRIPT, "readCalendar", text)


async def write_event(context: Context, event: CalendarEvent) -> bytes:
    times: JsonObject = to_builtins(event)
    details: JsonObject = times.pop("additionalFields")
    del details["fileName"]
    zone = context.run.timezone if details.pop("useWorkflowTimezone") else "UTC"
    details |= {
        "attendees": details.pop("attendeesUi"),
        "geo": details.pop("geolocationUi"),
        "organizer": details.pop("organizerUi"),
    }
    stated = {name: detail for name, detail in details.items() if detail}
    text: str = await call_trusted(context, SCRIPT, "writeEvent", times, stated, zone)
    return text.encode()
