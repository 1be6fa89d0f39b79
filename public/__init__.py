"""Durable workflows. `__init__.pyi` has all the public names, and every module is private.

Each name is imported on first use, since the command line passes through here as it starts.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
