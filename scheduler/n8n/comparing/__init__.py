"""Rehearses n8n's finished executions, to find whether stepfold would have done the same.

- `recording` gives an execution the form of a recorded run.
- `comparison` chooses the executions, and rehearses each against the workflow that it ran under.
- `report` counts what was found.
"""
