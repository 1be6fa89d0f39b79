"""Fetches page after page for one item, until the node's condition says that they are all in."""

import re
from functools import partial
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlsplit

from msgspec import field, structs

from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.parameters import F, Fields, Inside, Parameters, Verbatim, When
from ..sdk.paths import get_field
from ..sdk.values import UNDEFINED, JsonObject, Value, is_array, is_expression, is_truthy, to_text
from .addresses import parse_url
from .calls import Caller, Pause
from .decoding import status_error
from .encoding import headers_from, merged, with_body_fields
from .messages import FormBody, JsonBody, Request, Response, TextBody
from .reading_v3 import Page, limit_of, read_page
from .settings_v3 import Reading

MAX_PAGES = 100_000
MAX_IDENTICAL_PAGES = 5

_BY_PARAMETER = "updateAParameterInEachRequest"
_UPDATES = When(pagination_mode=_BY_PARAMETER)
_MAY_READ_THE_PAGE = re.compile(r"response|eval|this", re.IGNORECASE)


class Mode(Fields, frozen=True):
    pagination_mode: Literal["updateAParameterInEachRequest", "responseContainsNextURL"] = (
        _BY_PARAMETER
    )


class Plan(Mode, frozen=True):
    pagination_complete_when: Literal["responseIsEmpty", "receiveSpecificStatusCodes", "other"] = (
        "responseIsEmpty"
    )
    status_codes_when_complete: str = ""
    complete_expression: Verbatim = ""


class Change(Fields, frozen=True):
    type: Literal["qs", "headers", "body"] = "qs"
    name: str = ""
    value: Value = ""


class NextRequest(Mode, frozen=True, rename={"next_url": "nextURL"}):
    next_url: Annotated[Value, When(pagination_mode="responseContainsNextURL")] = ""
    parameters: Annotated[list[Change], Inside("parameters"), _UPDATES] = field(
        default_factory=lambda: [Change()]
    )


class Progress(Fields, frozen=True):
    limit_pages_fetched: bool = False
    max_requests: Annotated[int | None, When(limit_pages_fetched=True)] = 100
    request_interval: float | None = 0


class Pagination:
    def __init__(self, raw: JsonObject, version: float) -> None:
        self._version = version
        self._plan = plan = Parameters(Plan, raw).fixed()
        self._next = Parameters(NextRequest, raw)
        self._progress = Parameters(Progress, raw)
        self._final_statuses: list[str] = []
        if plan.pagination_complete_when == "receiveSpecificStatusCodes":
            self._final_statuses = plan.status_codes_when_complete.replace(",", " ").split()
        # Negated inside the expression: one that fails gives undefined, which ends the paging.
        finished = to_text(plan.complete_expression).strip()[3:-2]
        self._unfinished = Parameters(bool, f"={{{{ !({finished}) }}}}")
        self._fault = _fault_in(plan, raw)

    async def pages(
        self, context: Context, caller: Caller, index: int, first: Request, reading: Reading
    ) -> list[Page]:
        if self._fault:
            raise NodeError(self._fault)
        pause, pages, identical = Pause(caller), list[Page](), 0
        limit = partial(limit_of, reading)
        variables: JsonObject = {
            "$request": _describe(first),
            "$response": {},
            "$version": self._version,
            "$pageCount": 0,
        }
        while len(pages) < MAX_PAGES:
            request = self._apply(first, await _evaluated(self._next, context, index, variables))
            response = await caller.call(index, request, self._is_expected, limit=limit)
            caller.count(response, limit)
            head = response.head
            repeats = pages and pages[-1].response.body == response.body
            identical = identical + 1 if repeats else 1
            if identical == MAX_IDENTICAL_PAGES:
                raise NodeError(
                    f"{identical} pages in a row were the same, so paging was stopped",
                    description="Check what the node takes as the last page.",
                    details={"code": "EPAGES"},
                )
            page = await caller.room.work_on(response.size, read_page, response, reading, True)
            pages.append(page)
            variables |= {
                "$response": {
                    "body": page.body,
                    "headers": head.headers,
                    "statusCode": head.status,
                },
                "$pageCount": len(pages),
            }
            progress = await _evaluated(self._progress, context, index, variables)
            most = progress.max_requests if progress.limit_pages_fetched else None
            if most and len(pages) >= most:
                return pages
            if not await self._goes_on(context, index, page, reading, variables):
                return pages
            if not head.ok:
                raise status_error(response)
            await pause.take(progress.request_interval or 0)
        raise NodeError(f"There are more than {MAX_PAGES:,} pages", details={"code": "EPAGES"})

    def _is_expected(self, response: Response) -> bool:
        return response.head.ok or str(response.head.status) in self._final_statuses

    async def _goes_on(
        self, context: Context, index: int, page: Page, reading: Reading, variables: JsonObject
    ) -> bool:
        head = page.response.head
        match self._plan.pagination_complete_when:
            case "responseIsEmpty":
                return bool(page.body) if is_array(page.body) else is_truthy(page.body)
            case "receiveSpecificStatusCodes":
                return str(head.status) not in self._final_statuses
            case "other":
                if not (head.ok or reading.never_error):
                    raise status_error(page.response)
                return await _evaluated(self._unfinished, context, index, variables)

    def _apply(self, first: Request, changes: NextRequest) -> Request:
        if self._plan.pagination_mode != _BY_PARAMETER:
            return first if changes.next_url is UNDEFINED else _at(first, to_text(changes.next_url))
        query, headers, body = (
            {each.name: each.value for each in changes.parameters if each.type == part}
            for part in ("qs", "headers", "body")
        )
        changed = structs.replace(
            first,
            query=merged(first.query, query),
            headers=headers_from(merged(first.headers, headers)),
        )
        return with_body_fields(changed, body)


async def _evaluated(
    parameters: Parameters[F], context: Context, index: int, variables: JsonObject
) -> F:
    """A page may be large, so it is sent to the sandbox only for expressions that may read it."""
    if not any(map(_MAY_READ_THE_PAGE.search, parameters.sources)):
        variables = variables | {"$response": {}}
    return await parameters.for_item(context, index, variables)


def _at(request: Request, url: str) -> Request:
    """What the next URL says of a query parameter takes the place of what the node says."""
    own = dict(parse_qsl(urlsplit(parse_url(url).href).query, keep_blank_values=True))
    query = {name: value for name, value in request.query.items() if name not in own}
    return structs.replace(request, url=url, query=query)


def _fault_in(plan: Plan, raw: JsonObject) -> str | None:
    if plan.pagination_complete_when == "other" and not is_expression(plan.complete_expression):
        return "Pagination needs an expression that says when it is complete"
    changes = get_field(raw, "parameters.parameters") if "parameters" in raw else [None]
    if plan.pagination_mode == _BY_PARAMETER and is_array(changes):
        for change in changes:
            if any(get_field(change, part) in ("", UNDEFINED) for part in ("name", "value")):
                return "Each parameter that pagination updates needs a name and a value"
    return None


def _describe(request: Request) -> JsonObject:
    """n8n's `$request`."""
    described = {
        "method": request.method,
        "uri": request.url,
        "headers": request.headers,
        "qs": request.query,
    }
    match request.body:
        case JsonBody(body) | TextBody(body):
            return described | {"body": body}
        case FormBody(fields):
            return described | {"form": fields}
        case _:
            return described
