"""Drives runs: the one place where rules, nodes and the store meet."""
