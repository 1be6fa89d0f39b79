"""Removes a finished run's data, and keeps its decisions.

An erasure has these parts. Each can be repeated, so that erasing again completes one that was cut
short.

1. `memories`: what the run put in Simple Memory and Simple Vector Stores is taken out.
2. `runs`: one commit logs the erasure and deletes the run's data.
3. `outside`: its rows in the user's own databases are deleted.
4. `leftovers`: stored workflows and private state that only erased runs had are dropped, and the
   deleted bytes are wiped from the files. Its objects are swept from the bucket, if there is one.

`request` does all four for an operator, and first enters the runs in the `ledger`. `unsaved` does
the second and the last for workflows whose settings ask for that, since what a workflow stores on
purpose is no part of a saved run.
"""
