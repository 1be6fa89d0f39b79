"""Runs a workflow against the logs of earlier runs, to find what would be different.

A rehearsal has the engine's rules and the real nodes, and a recorded run in place of the world. It
has no writer and no client, so it can neither store nor send.

- `recording` gathers from a log what each step was given, what it asked for and what it gave.
- `rehearsal` lets the rules choose the steps, and pairs each with a recorded one. `course` finds
  the steps that have come, gone or moved.
- `performer` runs one step's node, and `judging` compares that with the recorded step. `noise`
  tells it which deviations come only from the clock or from chance.
- `host`, `script`, `body` and `state` are what a node gets in place of the world.
- `differences` and `words` say what was found.
"""
