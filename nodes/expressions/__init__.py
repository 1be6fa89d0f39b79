"""Expressions: the `{{ ... }}` parts of a parameter that begins with `=`."""

from .evaluation import evaluate
from .needs import needs_of
from .template import Template

__all__ = ["Template", "evaluate", "needs_of"]
