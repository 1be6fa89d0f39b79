"""Checks of a text on its way to or from a model."""
