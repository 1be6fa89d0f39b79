"""Drives runs: the one place where rules, nodes and the store meet.

The command line, the server and the library import only the names in `__init__.pyi`: `Runtime`,
the values and errors that its methods take and give, and a few functions that write nothing and
need no runtime. Each is imported on first use, so that commands which only read start quickly.
"""

# pyright: reportMissingTypeStubs=false, reportUnknownVariableType=false

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
