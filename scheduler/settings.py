"""What the operator can set."""

from pathlib import Path

from msgspec import Struct

from ..nodes.permissions import Permissions

DEFAULT_MAX_STEPS = 500_000
DEFAULT_BASE_URL = "http://127.0.0.1:5678"


class Settings(Struct, frozen=True):
    db: str = "stepfold.db"
    key_file: Path | None = None
    """By default, beside the database."""
    permissions: Permissions = Permissions()
    max_steps: int = DEFAULT_MAX_STEPS
    base_url: str = DEFAULT_BASE_URL
    """Where the outside world reaches `serve`."""

    @property
    def key_path(self) -> Path:
        return self.key_file or Path(f"{Path(self.db).resolve()}.key")
