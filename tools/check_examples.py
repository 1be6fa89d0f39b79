"""Type-checks the Python examples and `tests/library/typed.py` strictly, as users' own code.

pyright cannot follow the editable install, in which `public/` is the package itself. So the
sources are first laid out as a wheel has them.
"""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
CHECKED = [*ROOT.glob("examples/python/*.py"), ROOT / "tests/library/typed.py"]
CONFIG = '{"typeCheckingMode": "strict", "include": ["checked"]}'


def main() -> int:
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pyright"]["include"]
    with TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.copytree(ROOT / "public", scratch / "stepfold")
        for folder in folders:
            shutil.copytree(ROOT / folder, scratch / "stepfold" / folder)
        (scratch / "checked").mkdir()
        for path in CHECKED:
            shutil.copy(path, scratch / "checked")
        (scratch / "pyrightconfig.json").write_text(CONFIG)
        return subprocess.call(["pyright", "--pythonpath", sys.executable, "--project", name])


if __name__ == "__main__":
    sys.exit(main())
