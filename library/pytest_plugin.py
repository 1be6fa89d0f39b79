"""pytest loads this in every project that has stepfold, so it imports nothing until it is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .virtual_runtime import VirtualRuntime


@pytest.fixture
def stepfold_runtime(tmp_path_factory: pytest.TempPathFactory) -> "Iterator[VirtualRuntime]":
    """A stepfold runtime with an empty database and a virtual clock."""
    from .virtual_runtime import VirtualRuntime

    with VirtualRuntime(tmp_path_factory.mktemp("stepfold") / "stepfold.db") as runtime:
        yield runtime
