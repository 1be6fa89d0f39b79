"""Runs the real runtime, worker and store through faults that one seed picks.

`python tests/soak.py --seed N` repeats a seed, and prints what happened in it.
"""
