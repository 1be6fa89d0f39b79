"""The sandbox in which JavaScript runs."""
