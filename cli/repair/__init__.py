"""The commands that act on runs that have gone wrong."""
