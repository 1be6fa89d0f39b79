"""The steps that the body of a Python workflow requests: their state, and their rules."""
