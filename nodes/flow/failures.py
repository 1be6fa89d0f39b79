from typing import NoReturn

from ..errors import NodeError
from ..items import Item


def fail_node(index: int, item: Item, error: NodeError) -> NoReturn:
    """For versions of nodes in which one bad item fails them all, whatever `onError` says."""
    raise error
