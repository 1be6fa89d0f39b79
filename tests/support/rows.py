"""Makes runs as a store sees them, far more quickly than running them would."""

from stepfold.store.rows import Append, EventRow, Identity, Summary


def stored_run(run, status="success", *, data=b"data", at=1000, seq=1, **fields):
    """An `Append` of one event. `fields` are those of `Identity`, or `wake_at` and `held`."""
    summary = Summary(
        status, seq, 0, None, at, fields.pop("wake_at", None), fields.pop("held", None)
    )
    fixed = {"salt": run.encode(), "workflow": "flow", "workflow_name": "Flow", "mode": "cli"}
    identity = Identity(run, started_at=at, **fixed | fields)
    event = EventRow(run, seq, 0, "Kind", at, "{}", b"hash")
    return Append(identity, "me", seq - 1, [event], summary, {"d": data}, release=True)
