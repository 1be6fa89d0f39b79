"""A Python step's times as readers are shown them, which is plain RFC 3339.

They are stored with their zone, in a form that only stepfold reads.
"""

import re

from ..nodes.sdk.typed_times import MARK, without_zones

# The closing quote has a backslash if the JSON is itself inside a text, as a run's report is.
_ZONED = re.compile(rb'(?<=")\d[-+\w:./\[\]]{,80}' + re.escape(MARK) + rb'[01]\](?=\\?")')


def with_plain_times(json: bytes) -> bytes:
    """It changes nothing else, not even how a number is written."""
    if MARK not in json:
        return json
    return _ZONED.sub(lambda found: str(without_zones(found[0].decode())).encode(), json)
