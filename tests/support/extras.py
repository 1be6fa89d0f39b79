from importlib.util import find_spec

import pytest


def require_ai(*packages):
    """Skips unless they are installed. It imports none, since an SDK takes seconds to import."""
    if not all(map(find_spec, packages)):
        pytest.skip('needs the extra: pip install ".[ai]"', allow_module_level=True)
