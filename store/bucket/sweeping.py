"""Deletes the objects that no row points to.

No commit covers both the database and the bucket. So the commit that may leave such objects behind
records that their run is due for a sweep, and the record goes only when the sweep has succeeded.
An upload has a record too, which tells a sweep that pointers are still to come. If its process
dies, the upload is called off, and the run is swept.

A sweep lists the objects first, then looks for uploads, and reads the pointers last. So the upload
of each object that it deletes had ended before the pointers were read.
"""

from collections.abc import Collection
from contextlib import suppress

from ...engine.data import Millis
from ...engine.events import UNFINISHED
from ..interface import Conflict, Store, write_now
from ..records import Records
from ..rows import Change, Write
from .choice import BUCKETS, RUN_FOLDERS, bucket_named
from .outages import BucketError
from .pointers import pointers_of

ABANDONED_AFTER_MS = 3_600_000
"""A process that has stored nothing more of a write for so long is taken to have died."""

UPLOADS = Records("bucket uploads", Millis)
"""By `FOLDER/RUN/UPLOAD`, when it last made progress."""
SWEEPS = Records("bucket sweeps", Millis)
"""By `FOLDER/RUN`, until when more objects may arrive from an upload that has been called off."""


def letting_go(store: Store, runs: Collection[str]) -> list[Change]:
    """For the commit that erases or deletes the runs."""
    folders = (f"{folder}/{run}" for folder in BUCKETS.all(store) for run in runs)
    if not (used := [each for each in folders if RUN_FOLDERS.get(store, each) is not None]):
        return []
    changes = [SWEEPS.put(each, SWEEPS.get(store, each) or 0) for each in used]
    uploads = (each for each in UPLOADS.all(store) if _run_folder(each) in used)
    return changes + [change for upload in uploads for change in calling_off(store, upload)]


def calling_off(store: Store, upload: str, version: int | None = None) -> list[Change]:
    until = store.now() + ABANDONED_AFTER_MS
    return [UPLOADS.delete(upload, version), SWEEPS.put(_run_folder(upload), until)]


def may_need_sweeping(store: Store) -> bool:
    return bool(SWEEPS.all(store) or UPLOADS.all(store))


def sweep(store: Store) -> None:
    """Raises `BucketError` if it must be done again. It goes on with the other buckets first."""
    for upload, (at, version) in UPLOADS.read_all(store).items():
        row = store.run(upload.split("/")[1])
        has_finished = row and row.summary.status not in UNFINISHED
        if has_finished or at < store.now() - ABANDONED_AFTER_MS:
            with suppress(Conflict):  # it is alive after all
                write_now(store, Write(changes=calling_off(store, upload, version)))

    errors: dict[str, BucketError] = {}
    for name, (until, version) in SWEEPS.read_all(store).items():
        folder, _, run = name.partition("/")
        try:
            if folder not in errors:
                _sweep_run(store, folder, run, until, version)
        except BucketError as error:
            errors[folder] = error
    for error in errors.values():
        raise error


def _sweep_run(store: Store, folder: str, run: str, until: Millis, version: int) -> None:
    name, bucket, is_last = f"{folder}/{run}", bucket_named(store, folder), until <= store.now()
    _, folder_version = RUN_FOLDERS.read(store, name)
    keys = bucket.keys(run)
    is_uploading = name in map(_run_folder, UPLOADS.all(store))
    row, needed = store.run(run), set[str]()
    if not row or row.identity.salt:  # else it is erased, whatever rows are left of it
        if is_uploading:
            return
        pointers = pointers_of(store, run).values()
        needed = {f"{run}/{each.name}" for each in pointers if each.folder == folder}
    bucket.delete([key for key in keys if key not in needed])

    changes = [] if needed else [RUN_FOLDERS.delete(name, folder_version)]
    if is_last and (row or not needed):  # rows without their run may be about to go
        changes.append(SWEEPS.delete(name, version))
    with suppress(Conflict):  # there is more to do, or another process has been quicker
        write_now(store, Write(changes=changes))


def _run_folder(upload: str) -> str:
    return upload.rpartition("/")[0]
