"""Where a store is: the path of a SQLite file, or the URL of a PostgreSQL database."""

import re
from urllib.parse import unquote

from ..engine.errors import Refusal

_URL = re.compile(
    r"\s*(?P<scheme>[a-z][a-z0-9+.-]+)://(?:(?P<login>.*)@)?(?P<place>[^?]*)\??(?P<query>.*)",
    re.IGNORECASE | re.DOTALL,
)


def is_url(location: str) -> bool:
    return _URL.fullmatch(location) is not None


def check_url(location: str) -> None:
    """Refuses one that libpq would split elsewhere than we do, and then quote in its errors."""
    if not location.startswith(("postgresql://", "postgres://")):
        raise Refusal("the URL of a database must begin with postgresql://")
    url = _URL.fullmatch(location)
    if url and re.search("[@/?]", url["login"] or ""):
        raise Refusal("in the database's URL, write @, / and ? in a value as %40, %2F and %3F")


def shown(location: str) -> str:
    """Without any password. Only this form may be printed or stored."""
    if (url := _URL.fullmatch(location)) is None:
        return location
    user = (url["login"] or "").partition(":")[0]
    names = ((unquote(each.partition("=")[0]), each) for each in url["query"].split("&"))
    query = "&".join(each for name, each in names if not re.search("password|secret|_key", name))
    return f"{url['scheme']}://{user and f'{user}@'}{url['place']}{query and f'?{query}'}"
