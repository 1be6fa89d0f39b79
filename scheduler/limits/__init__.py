"""Limits on how many calls of a function run at once, and on how often they start.

They hold across all processes on one database, so each is a record that changes under its version.
"""
