"""Answers a node from its step's journal, and carries out what the journal has no answer to.

`engine/journal.py` has the record and its rules. Here, `matching.py` finds the entry that a request
belongs to, `calls.py` sends calls, and `requests.py` is what one entry into a node talks to.
"""
