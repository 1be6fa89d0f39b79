"""Makes the HTML and CSS of a workflow safe to put in a page. They may hold anyone's text."""

import re
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

if TYPE_CHECKING:
    from nh3 import Cleaner

_SIZE = {"width", "height"}
_MEDIA = {
    "iframe": {"src", "allowfullscreen", *_SIZE},
    "source": {"src", "type"},
    "video": {"src", "controls", "autoplay", "loop", "muted", "poster", *_SIZE},
}
_WRITTEN_BREAK = re.compile(r"\\(\\?)n")


def sanitised(html: str) -> Markup:
    return Markup(_cleaner().clean(html))


def prose(html: str) -> Markup:
    """A description or a message, in which `\\n` stands for a line break."""
    return sanitised(_WRITTEN_BREAK.sub(lambda found: r"\n" if found[1] else "\n", html))


def stylesheet(css: str) -> Markup:
    """It cannot close the element that it stands in."""
    return Markup(css.replace("</", r"<\/"))


@cache
def _cleaner() -> "Cleaner":
    import nh3

    links = {"a": {"href", "target"}}
    return nh3.Cleaner(
        tags=nh3.ALLOWED_TAGS | _MEDIA.keys() | {"tfoot"},
        attributes=nh3.ALLOWED_ATTRIBUTES | _MEDIA | links,
        url_schemes={"http", "https", "mailto", "tel"},
        set_tag_attribute_values={"iframe": {"sandbox": ""}},
    )
