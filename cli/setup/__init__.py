"""The commands that supply what workflows need."""
