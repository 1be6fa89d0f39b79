"""Runs the code of a Python workflow so that it does the same each time that it is entered.

`engine/body/state.py` explains what the log keeps for that. Here, `runner.py` tells the code its
answers and logs its requests, `loop.py` is the event loop that the code runs on, `asks.py` has the
kinds of request, and `replay.py` compares them with those in the log.
"""
