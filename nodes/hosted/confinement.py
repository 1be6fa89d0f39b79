"""What a host may reach, as options for Node.js."""

from pathlib import Path

from msgspec import Struct

from ..sdk.permissions import Permissions
from .installation import EXACT_JSON, SCRIPTS, home

FONTS = ("/usr/share/fonts", "/usr/local/share/fonts", "/Library/Fonts", "/System/Library/Fonts")
"""Edit Image writes only in a font that it finds there."""


class Confinement(Struct, frozen=True):
    """Node's permission model holds a node to what the operator allows, whatever it tries."""

    packages: Path
    files: tuple[Path, ...]
    commands: bool

    @classmethod
    def of(cls, permissions: Permissions) -> "Confinement":
        return cls(home(), tuple(permissions.files), permissions.commands)

    def flags(self, scratch: Path) -> list[str]:
        writable = [scratch, *(folder.resolve() for folder in self.files)]
        linked = (self.packages / "node_modules").resolve().parent
        code = dict.fromkeys([SCRIPTS, EXACT_JSON, self.packages.resolve(), linked])
        fonts = FONTS if self.commands else ()
        return [
            "--permission",
            *(f"--allow-fs-read={each}" for each in (*code, *fonts, *writable)),
            *(f"--allow-fs-write={each}" for each in writable),
            *(["--allow-child-process"] if self.commands else []),
        ]
