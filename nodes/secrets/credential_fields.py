"""Which of a credential's fields are secrets."""

import re
from collections.abc import Iterator
from typing import Any

from ..sdk.json_input import json_or
from ..sdk.values import is_array, is_object, to_text

TOKEN_FIELD = "oauthTokenData"

MIN_UNNAMED_LENGTH = 8
"""A shorter value is more likely a port or a mode, unless its field is named like a secret."""

_SECRET_FIELD = re.compile(
    r"""(?! (?: user | username | userprincipalname | name | headername | .*email | clientid
    | accountname | accountsid | appname | businessaccountid | spaceid | tenant | tenantid
    | account | role | brokers | (?:user|app|application|account|project|workspace|organization)id
    | resourcename | database | db | schema | warehouse | region | .*scopes? | audience | resource
    | authentication | tokentype | granttype | clientcredentialtype | accept.* | contenttype
    | useragent | server | wordpresssite | .*host | .*hostname | .*origin | .*version | .*domains?
    | (?!.*webhook).*(?:ur[li]|endpoint)
    ) $ )""",
    re.VERBOSE,
)
"""Any field of a credential but these, so that an unknown type is safe too."""

_SECRET_IN_TOKEN = re.compile(r".*(?:token|secret|key|signature|code|jwt)$|.*webhook")
"""Servers send account names and ids with a token."""

_SECRET_IN_REQUEST = re.compile(
    r"""(?! (?: accept.* | content(?:type|language) | useragent | cachecontrol | origin | referer
    | host | xrequestedwith | .*version | .*beta | audience | resource | scope ) $ )""",
    re.VERBOSE,
)
"""Any header, or field of a query or a body, but those that requests commonly have."""

_NAMED_LIKE_A_SECRET = re.compile(
    r"pass(?:word|wd|phrase|code)?$|pwd$|secret|token$|key$|pin$|code$|auth(?:orization)?$|sig"
)

_JSON_FIELDS = ("json", "additionalBodyProperties", "template", "placeholderValues", "headers")
"""Fields that hold parts of a request, as JSON or as its text."""

_AFTER_SCHEME = re.compile(r"[\w-]+ +(\S+)")


def secrets_in(value: Any, field: str = "", rule: re.Pattern[str] = _SECRET_FIELD) -> Iterator[str]:
    if field in _JSON_FIELDS:
        rule = _SECRET_IN_REQUEST
        if isinstance(value, str):
            value = json_or(value, value)
    if is_object(value):
        fields = dict(value)
        if isinstance(name := fields.get("name"), str) and "value" in fields:
            del fields["name"]
            if _SECRET_IN_REQUEST.match(_plain(name)):
                yield from secrets_in(fields["value"], "secret")
            del fields["value"]
        for key, each in fields.items():
            yield from secrets_in(each, key, _SECRET_IN_TOKEN if key == TOKEN_FIELD else rule)
    elif is_array(value):
        for each in value:
            yield from secrets_in(each, field, rule)
    elif not isinstance(value, bool | None) and rule.match(name := _plain(field)):
        text = to_text(value).strip()
        if len(text) >= MIN_UNNAMED_LENGTH or _NAMED_LIKE_A_SECRET.search(name):
            yield text
            if header := _AFTER_SCHEME.fullmatch(text):
                yield header[1]


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name.lower())
