"""The key, and all that is encrypted with it or derived from it."""
